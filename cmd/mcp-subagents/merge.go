package main

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mcpsubagents/mcp-subagents/internal/team"
)

func (c *cli) mergeCommand() *cobra.Command {
	var request team.MergeRequest
	cmd := &cobra.Command{
		Use:   "merge AGENT...",
		Short: "Apply agents' worktrees to the workspace, or commit them on a branch",
		Long: `The changes are applied to your files in the order given, all or none, and are left uncommitted.
The workers' checks first run on the result, apart from your files, unless they have passed on exactly that.
A conflict or a failed check leaves the workspace alone and shows in the worktree, so that "say" can have the worker fix it.
With --branch they become one commit of yours on that branch, which is made from HEAD if it is new, and your files stay as they are.
--undo takes a merge into the workspace back for 24 hours, and keeps your later edits.`,
		Example: `  mcp-subagents merge fixer
  mcp-subagents merge api frontend docs
  mcp-subagents merge --force fixer
  mcp-subagents merge --branch fix/cache --message "Fix the flaky test" fixer
  mcp-subagents merge --undo fixer`,
		Args: takes(1, many), ValidArgsFunction: c.completing(worktreeOwners),
	}
	cmd.Flags().BoolVar(&request.Force, "force", false, "Also take work that is not done, passes only with changed tests, or has failed the check of a merge")
	cmd.Flags().BoolVar(&request.Undo, "undo", false, "Take their last merge into the workspace back")
	addCommitFlags(cmd, &request)
	return c.withTeam(cmd, func(ctx context.Context, tc *teamClient, names []string) error {
		answer, err := tc.merge(ctx, request, names...)
		if err != nil {
			return err
		}
		for _, note := range answer.Notes {
			tc.out.Printf("%s", note)
		}
		return nil
	})
}

// addCommitFlags adds the flags that make a merge a commit on a branch.
func addCommitFlags(cmd *cobra.Command, request *team.MergeRequest) {
	cmd.Flags().StringVar(&request.Branch, "branch", "", "Commit the work on the branch of this `name`, and leave your files alone")
	cmd.Flags().StringVarP(&request.Message, "message", "m", "", "The `text` of the commit's message, in place of the task")
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		if cmd.Flag("branch").Changed && request.Branch == "" { // An unset variable in a script must not send the work elsewhere.
			return errors.New("--branch is empty: give the name of a branch")
		}
		return nil
	}
}

// merge merges agents' work, and says which checks it waits for.
func (tc *teamClient) merge(ctx context.Context, request team.MergeRequest, agents ...string) (*team.Answer, error) {
	request.Team = tc.teamName
	request.Agents = agents
	request.OnChecks = func(commands []string) { tc.err.Printf("Checking the merged result: %s", strings.Join(commands, "; ")) }
	return tc.Team.Merge(ctx, tc.caller, request)
}
