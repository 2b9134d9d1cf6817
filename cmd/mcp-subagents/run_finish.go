package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/mcpsubagents/mcp-subagents/cmd/mcp-subagents/internal/console"
	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/team"
	"github.com/mcpsubagents/mcp-subagents/internal/team/direct"
)

// finish merges, prints the result, and returns the error that decides the exit code. runErr is what stopped the run
// early, if anything did.
func (tc *teamClient) finish(ctx context.Context, j job, outcome direct.Outcome, runErr error) error {
	worker := outcome.Agents[0]
	entry := outcome.Report.Agents[0]
	done := worker.Status == db.Done
	var advice []string
	var mergeErr, printErr error
	if done && j.merge && runErr == nil {
		var answer *team.Answer
		if answer, mergeErr = tc.merge(ctx, j.commit, worker.ID); mergeErr == nil {
			advice = answer.Notes
			for _, merged := range answer.Agents {
				outcome.Report.Agents[0].Changes = merged.Changes
			}
			j.commit = team.MergeRequest{} // Any work that is left is ignored files, which can go only into the workspace.
		}
	}
	// The answer to a merge has the worker's note too.
	advice = slices.DeleteFunc(advice, func(note string) bool { return note == worker.Name+": "+worker.Note })
	if worker.Note != "" && !j.asJSON { // the report has it already
		advice = append(advice, worker.Note)
	}
	advice = append(advice, tc.nextSteps(ctx, outcome, j.commit)...)
	if j.asJSON {
		outcome.Report.Notes = append(outcome.Report.Notes, advice...)
		if mergeErr != nil {
			outcome.Report.Notes = append(outcome.Report.Notes, console.Explain(mergeErr))
		}
		printErr = tc.out.JSON(outcome.Report)
	} else {
		printErr = tc.printResult(cmp.Or(string(entry.Output), entry.Response))
	}
	unproven := done && outcome.Unattended && !tc.isProven(ctx, worker, entry)
	if !done || unproven || isTampered(entry) || tc.err.IsTerminal() {
		tc.err.State(worker, outcome.Agents[1:]...)
		tc.err.Evidence(entry.Evidence)
		for _, a := range outcome.Agents[1:] {
			if direct.HoldsUp(a) {
				tc.err.State(a)
			}
		}
	}
	for _, line := range advice {
		tc.err.Printf("%s", line)
	}
	switch err := errors.Join(mergeErr, printErr); {
	case err != nil:
		return err
	case !done || (runErr != nil && j.merge):
		return cmp.Or[error](runErr, exitError{code: 1})
	case unproven:
		return exitError{code: 3, err: errors.New("a call had nobody to approve it, so the work may be incomplete. " +
			"Run it in a terminal, allow the call by a rule or with --mode, or prove the work with --check")}
	}
	return nil
}

// isProven reports whether a check has passed, with the tests as they were, on the work of an agent that is done.
func (tc *teamClient) isProven(ctx context.Context, a *db.Agent, entry team.Entry) bool {
	if isTampered(entry) {
		return false
	}
	if a.Batch.Kind == db.OverItems { // Each member has passed its own check, if there is one.
		_, batch, _, err := tc.Team.Inspect(ctx, tc.caller, "", a.ID)
		return err == nil && batch.Template.Check != ""
	}
	return entry.Evidence.Check != nil && entry.Evidence.Check.ExitCode == 0
}

func isTampered(entry team.Entry) bool {
	return entry.Evidence.Check != nil && len(entry.Evidence.Check.Tampered) > 0
}

// printResult sets the result off from the progress where they share a screen. If it is already on that screen,
// because it was shown as it was written, it is not printed again.
func (tc *teamClient) printResult(result string) error {
	if result != "" && tc.out.IsTerminal() && tc.err.IsTerminal() {
		tc.err.Printf("")
		if tc.progress.HasShown(result) {
			return nil
		}
		defer tc.err.Printf("")
	}
	return tc.out.Result(result)
}

// nextSteps says how to go on with a worker that is not done, and how to get changes that are not merged.
func (tc *teamClient) nextSteps(ctx context.Context, outcome direct.Outcome, commit team.MergeRequest) (advice []string) {
	worker := outcome.Agents[0]
	name := console.Address(worker)
	merge := []string{"merge"}
	if commit.Branch != "" {
		merge = append(merge, "--branch", commit.Branch)
	}
	if commit.Message != "" {
		merge = append(merge, "--message", commit.Message)
	}
	if worker.Status != db.Done {
		advice = append(advice, "To have it go on: "+tc.err.Command("say", name, "Go on."))
	}
	if worker.Status != db.Done || isTampered(outcome.Report.Agents[0]) {
		merge = append(merge, "--force")
	}
	if !worker.Finished {
		advice = append(advice, "To end it:        "+tc.err.Command("stop", name))
	}
	if worker.Worktree == worker.ID {
		if unmerged, err := tc.Team.Worktrees.Unmerged(ctx, worker.ID); unmerged || err != nil {
			advice = append(advice, fmt.Sprintf("Its changes are in its worktree, not yet in your files.\n  See them:   %s\n  Merge them: %s",
				tc.err.Command("diff", name), tc.err.Command(append(merge, name)...)))
		}
	}
	return advice
}
