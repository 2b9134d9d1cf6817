package main

import (
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/team"
)

func (c *cli) stopCommand() *cobra.Command {
	var all bool
	var request team.StopRequest
	cmd := &cobra.Command{
		Use:   "stop AGENT... | --all",
		Short: "Stop agents, their descendants and their processes",
		Long: "A stopped agent keeps its conversation and its worktree, and `say` wakes it.\n" +
			"--delete removes both. It refuses unmerged work, unless --force discards that.",
		Example: `  mcp-subagents stop scout fixer
  mcp-subagents stop --all
  mcp-subagents stop --delete scout`,
		Args: func(cmd *cobra.Command, names []string) error {
			if all && len(names) > 0 {
				return errors.New("name agents or pass --all, not both")
			} else if all {
				return nil
			}
			return takes(1, many)(cmd, names)
		},
		ValidArgsFunction: c.completing(agentNames),
	}
	cmd.Flags().BoolVar(&all, "all", false, "Stop every unfinished agent of the team; with --delete, delete the finished ones too")
	cmd.Flags().BoolVar(&request.Delete, "delete", false, "Also remove their data, for good")
	cmd.Flags().BoolVar(&request.Force, "force", false, "With --delete, discard their unmerged work")
	return c.withTeam(cmd, func(ctx context.Context, tc *teamClient, names []string) error {
		agents, err := tc.toStop(ctx, names, request.Delete)
		if err != nil {
			return err
		}
		return tc.stop(ctx, agents, request)
	})
}

// toStop returns the agents that are named, or with no names all that stopping would change.
func (tc *teamClient) toStop(ctx context.Context, names []string, remove bool) (agents []*db.Agent, err error) {
	if len(names) == 0 {
		roster, err := tc.Team.Roster(ctx, tc.caller, tc.teamName, false)
		slices.Reverse(roster.Members)
		return slices.DeleteFunc(roster.Members, func(a *db.Agent) bool { return a.Finished && !remove }), err
	}
	for _, name := range names {
		a, err := tc.agent(ctx, name)
		if err != nil {
			return nil, err
		}
		agents = append(agents, a)
	}
	return agents, nil
}

func (tc *teamClient) stop(ctx context.Context, agents []*db.Agent, request team.StopRequest) error {
	if len(agents) == 0 {
		tc.out.Printf("There is nothing to stop in this workspace's team %s.", tc.teamName)
		return nil
	}
	request.Team = tc.teamName
	for _, a := range agents {
		request.Agents = append(request.Agents, a.ID)
	}
	if _, err := tc.Team.Stop(ctx, tc.caller, request); err != nil {
		return err
	}
	for _, a := range agents {
		switch {
		case request.Delete:
			tc.out.Printf("Deleted %s.", a.Name)
		case a.Finished:
			tc.out.Printf("%s had already finished: it is %s.", a.Name, a.Status)
		default:
			tc.out.Printf("Stopped %s.", a.Name)
		}
	}
	return nil
}
