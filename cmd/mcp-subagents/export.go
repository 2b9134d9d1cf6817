package main

import (
	"bufio"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mcpsubagents/mcp-subagents/internal/app"
	"github.com/mcpsubagents/mcp-subagents/store"
)

func (c *cli) exportCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "export",
		Short:   "Write every agent in the store as one JSON object a line",
		Long:    "The lines hold whole conversations, but no key or token that this process knows, and no worktree's files.",
		Example: `  mcp-subagents export > agents.jsonl`,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return c.withApp(cmd, commandGrace, func(a *app.App) error {
				records, err := store.Open(cmd.Context(), a.Config.StoreLocation())
				if err != nil {
					return err
				}
				defer records.Close()
				out := bufio.NewWriter(c.stdout)
				for record, err := range records.Records(cmd.Context()) {
					if err != nil {
						return err
					}
					line, err := record.MarshalJSON()
					if err != nil {
						return err
					}
					fmt.Fprintln(out, strings.TrimSpace(a.Secrets.Redact(string(line))))
				}
				return out.Flush()
			})
		},
	}
}
