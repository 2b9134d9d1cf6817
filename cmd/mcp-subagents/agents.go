package main

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/mcpsubagents/mcp-subagents/internal/team"
)

func (c *cli) agentsCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "agents",
		Short: "Show the team: who does what, what is unmerged, and what waits for you",
		Long:  "Shows the agents of this workspace's team, whether your IDE or `run` made them. Looking uses up nothing that the IDE has yet to see.",
		Example: `  mcp-subagents agents
  mcp-subagents agents --team review
  mcp-subagents agents --json | jq -r '.agents[] | select(.status == "done") | .response'`,
		Args: takes(0, 0), ValidArgsFunction: cobra.NoFileCompletions,
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "Print the whole report, with every response and its evidence")
	return c.withTeam(cmd, func(ctx context.Context, tc *teamClient, _ []string) error {
		roster, err := tc.Team.Roster(ctx, tc.caller, tc.teamName, asJSON)
		if err != nil {
			return err
		}
		roster.Notes = append(roster.Notes, tc.otherTeams(roster)...)
		if asJSON {
			return tc.out.JSON(roster.Report)
		}
		err = tc.out.Roster(roster, time.Now())
		for _, note := range roster.Notes {
			tc.out.Note(note)
		}
		return err
	})
}

// otherTeams says how to see the workspace's other teams. Someone who sees no agents may be in the wrong folder, and
// hears of the other workspaces too.
func (tc *teamClient) otherTeams(roster team.Roster) (notes []string) {
	const limit = 10
	for _, other := range roster.Others {
		words := []string{"agents"}
		if other.Workspace != tc.caller.Workspace {
			if len(roster.Members) > 0 {
				continue
			}
			words = append(words, "--workspace", other.Workspace)
		}
		if other.NameKey != team.DefaultTeam || tc.cmd.Flag("team").Changed {
			words = append(words, "--team", other.Name)
		}
		if len(notes) == limit {
			return append(notes, "There are more teams, which `mcp-subagents ui` shows.")
		}
		notes = append(notes, "There is another team: "+tc.out.Command(words...))
	}
	return notes
}
