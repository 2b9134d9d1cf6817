package main

import (
	"fmt"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/mcpsubagents/mcp-subagents/internal/release/version"
)

func (c *cli) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Show the version, and the commit that it was built from",
		Example: `  mcp-subagents version`,
		Args:    cobra.NoArgs,
		Run: func(*cobra.Command, []string) {
			build := version.Read()
			source := ""
			if build.Commit != "" {
				source = fmt.Sprintf("commit %.12s, ", build.Commit)
			}
			if build.Modified {
				source += "modified, "
			}
			c.printf("mcp-subagents %s (%s%s, %s/%s)\n", build.Version, source, runtime.Version(), runtime.GOOS, runtime.GOARCH)
		},
	}
}
