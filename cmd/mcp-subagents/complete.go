package main

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mcpsubagents/mcp-subagents/cmd/mcp-subagents/internal/console"
	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

// A lister offers the words that an argument could be, each with a description.
type lister func(ctx context.Context, tc *teamClient, offer func(word, description string)) error

// completing completes an argument from a list. On an error it offers nothing, as a shell has no place to show one.
func (c *cli) completing(list lister) cobra.CompletionFunc {
	return func(cmd *cobra.Command, given []string, start string) (words []cobra.Completion, _ cobra.ShellCompDirective) {
		_ = c.openTeam(cmd, func(tc *teamClient) error {
			return list(cmd.Context(), tc, func(word, description string) {
				if strings.HasPrefix(strings.ToLower(word), strings.ToLower(start)) && !slices.Contains(given, word) {
					words = append(words, cobra.CompletionWithDesc(text.Plain(text.Line(word, 300)), text.Plain(text.Line(description, 70))))
				}
			})
		})
		return words, cobra.ShellCompDirectiveNoFileComp
	}
}

// firstOnly completes a command's first argument, and no other.
func firstOnly(complete cobra.CompletionFunc) cobra.CompletionFunc {
	return func(cmd *cobra.Command, given []string, start string) ([]cobra.Completion, cobra.ShellCompDirective) {
		if len(given) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return complete(cmd, given, start)
	}
}

func completeFlag(cmd *cobra.Command, flag string, complete cobra.CompletionFunc) {
	_ = cmd.RegisterFlagCompletionFunc(flag, complete) // fails only for a flag that cmd lacks
}

func agentNames(ctx context.Context, tc *teamClient, offer func(word, description string)) error {
	return namesWhere(ctx, tc, offer, func(*db.Agent) bool { return true })
}

func worktreeOwners(ctx context.Context, tc *teamClient, offer func(word, description string)) error {
	return namesWhere(ctx, tc, offer, func(a *db.Agent) bool { return a.Worktree == a.ID })
}

func namesWhere(ctx context.Context, tc *teamClient, offer func(word, description string), wanted func(*db.Agent) bool) error {
	roster, err := tc.Team.Roster(ctx, tc.caller, tc.teamName, false)
	for _, a := range roster.Members {
		if wanted(a) {
			offer(console.Address(a), a.Type+", "+string(a.Status))
		}
	}
	return err
}

func teamNames(ctx context.Context, tc *teamClient, offer func(word, description string)) error {
	roster, err := tc.Team.Roster(ctx, tc.caller, "", false)
	if err != nil {
		return err
	}
	offer(roster.Team, "")
	for _, other := range roster.Others {
		if other.Workspace == tc.caller.Workspace {
			offer(other.Name, other.Description)
		}
	}
	return nil
}

func approvalIDs(ctx context.Context, tc *teamClient, offer func(word, description string)) error {
	open, err := tc.Team.OpenApprovals(ctx, tc.caller)
	for _, approval := range open {
		offer(approval.ID, approval.AgentName+": "+approval.Tool+" "+approval.Summary)
	}
	return err
}

func templateTypes(_ context.Context, tc *teamClient, offer func(word, description string)) error {
	ws, err := tc.Workspaces.Get(tc.caller.Workspace)
	if err != nil {
		return err
	}
	for _, entry := range ws.Catalog.Entries() {
		offer(entry.Template.Type, entry.Template.Description)
	}
	return nil
}
