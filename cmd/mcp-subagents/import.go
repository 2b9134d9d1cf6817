package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/mcpsubagents/mcp-subagents/internal/app"
	"github.com/mcpsubagents/mcp-subagents/internal/team"
)

func (c *cli) importCommand() *cobra.Command {
	var keepOwners bool
	cmd := &cobra.Command{
		Use:   "import FILE",
		Short: "Read an export into this workspace",
		Long: `The agents become yours, in this workspace and under its permissions. It imports all or nothing, and skips ids that
the store has. Unfinished agents arrive paused, until you send them a message. A FILE of - is standard input.`,
		Example: `  mcp-subagents import agents.jsonl
  mcp-subagents export | mcp-subagents import --keep-owners --database-url "$NEW_DATABASE" -`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, arguments []string) error {
			lines, err := c.readText(arguments[0])
			if err != nil {
				return err
			}
			return c.withApp(cmd, commandGrace, func(a *app.App) error {
				imported, skipped, err := a.Team.Import(cmd.Context(), a.Team.Person(team.LocalUser), lines, keepOwners)
				if err != nil {
					return fmt.Errorf("%s: %w", arguments[0], err)
				}
				c.printf("Imported %d, and skipped %d that were here already.\n", imported, skipped)
				return nil
			})
		},
	}
	cmd.Flags().BoolVar(&keepOwners, "keep-owners", false, "Leave each agent with its own user and workspace, to move a whole store")
	return cmd
}
