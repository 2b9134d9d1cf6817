package main

import (
	"errors"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/mcpsubagents/mcp-subagents/internal/workspace/config"
)

func (c *cli) trustCommand() *cobra.Command {
	var dryRun, remove bool
	cmd := &cobra.Command{
		Use:   "trust [FOLDER]",
		Short: "Let a workspace's files do more than narrow its workers",
		Long: `Until a workspace is trusted, its files can describe workers and narrow them, and nothing else: they cannot run
hooks or MCP servers, allow commands, change limits, choose another provider, offer tools that yours leave out, replace
a built-in template or reach your own memory. This command shows such settings, and approves the files as they are
now. When one of those settings changes, the trust is withdrawn.`,
		Example: `  mcp-subagents trust --dry-run
  mcp-subagents trust
  mcp-subagents trust --remove ~/src/project`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, arguments []string) error {
			cfg, err := c.config(cmd)
			if err != nil {
				return err
			}
			if cfg.NoWorkspace && len(arguments) == 0 {
				return errors.New("this folder is no workspace: go to a project's folder, or name one")
			}
			dir := append(arguments, here(cfg))[0]
			if !remove {
				return c.trust(cfg, dir, dryRun)
			}
			if err := cfg.Grants.Remove(cfg.Path(dir)); err != nil {
				return err
			}
			c.printf("No longer trusted: %s\n", dir)
			return nil
		},
	}
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "Only show what would be approved")
	cmd.Flags().BoolVar(&remove, "remove", false, "Withdraw the trust")
	cmd.MarkFlagsMutuallyExclusive("dry-run", "remove")
	return cmd
}

// trust shows what in the files of dir needs trust, and approves it unless this is a dry run.
func (c *cli) trust(cfg *config.Config, dir string, dryRun bool) error {
	parts, grant, err := cfg.Grants.Review(cfg.Path(dir), cfg.TrustRequest)
	if err != nil {
		return err
	}
	verdict := "Trust would approve"
	if !dryRun {
		if err := cfg.Grants.Save(grant); err != nil {
			return err
		}
		verdict = "Trusted"
	}
	c.printf("%s: %s\n", verdict, grant.Workspace)
	if len(parts) == 0 && len(grant.Links) == 0 {
		c.printf("Nothing in its files needs trust now.\n")
	}
	for i, part := range parts {
		if i == 0 || part.File != parts[i-1].File {
			c.printf("\n%s\n", part.File)
		}
		c.printf("  %s: %s\n", part.Key, part.Shown())
	}
	for _, link := range slices.Sorted(maps.Keys(grant.Links)) {
		c.printf("\n%s\n  leads to %s\n", link, grant.Links[link])
	}
	return nil
}
