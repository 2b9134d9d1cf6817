package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/team"
)

// runnerCheckInterval is how often wait makes sure that a process still runs its agents.
const runnerCheckInterval = 3 * time.Second

func (c *cli) waitCommand() *cobra.Command {
	var first, asJSON bool
	var limit timeout
	cmd := &cobra.Command{
		Use:   "wait [AGENT...]",
		Short: "Wait for a result, and print it",
		Long: `Waits until the named agents have finished, and prints their results. With no name it waits for the first result that
the IDE has not had. It ends early if a pause, an approval or a question holds the work up. An IDE's assistant can run it
as a background command, to hear when a worker is done. It stops no worker, and uses up nothing that the IDE has yet to see.

Exit codes:
    0  every result that it prints is done, or there is nothing to wait for
    1  an agent failed, was stopped or deleted, or is paused
    3  an approval or a question waits for an answer
  124  --timeout ran out
  130  Ctrl-C`,
		Example: `  mcp-subagents wait scout
  mcp-subagents wait --timeout 30m parser printer && mcp-subagents merge parser printer
  mcp-subagents wait --json | jq -r '.agents[].response'`,
		Args: takes(0, many), ValidArgsFunction: c.completing(agentNames),
	}
	cmd.Flags().BoolVar(&first, "any", false, "End when the first of the named agents has finished")
	cmd.Flags().Var(&limit, "timeout", "Give up after this long, such as 90s or 10m")
	cmd.Flags().BoolVar(&asJSON, "json", false, "Print the report, with status, usage and evidence")
	return c.withTeam(cmd, func(ctx context.Context, tc *teamClient, names []string) error {
		wait, err := tc.Team.Wait(ctx, tc.caller, team.WaitRequest{Team: tc.teamName, Agents: names})
		if err != nil {
			return err
		}
		wait.Any = first || wait.Own
		if wait, err = tc.Team.Pin(ctx, tc.caller, wait); err != nil {
			return err
		}
		results, err := tc.awaitResults(ctx, wait, limit)
		if err != nil {
			return err
		}
		results.Notes = append(results.Notes, tc.afterWait(ctx, results)...)
		if asJSON {
			err = tc.out.JSON(results.Report)
		} else {
			err = tc.printResults(results, len(names) == 1)
		}
		if err != nil {
			return err
		}
		return exitOf(results)
	})
}

// awaitResults waits, and meanwhile starts a detached worker for the agents that no process runs.
func (tc *teamClient) awaitResults(ctx context.Context, wait team.Wait, limit timeout) (team.Results, error) {
	ctx, stop := untilSignal(ctx)
	defer stop()
	deadline := time.Now().Add(time.Duration(limit))
	aside := *tc
	aside.out = tc.err // Standard output is for the result.
	var checked db.Agent
	// The first look does not wait, and is followed by the check for a process however short the limit is.
	for first, patience := true, time.Duration(0); ; first, patience = false, runnerCheckInterval {
		if limit > 0 {
			patience = min(patience, time.Until(deadline))
		}
		results, err := tc.Team.AwaitResults(ctx, tc.caller, wait, patience)
		switch {
		case errors.Is(context.Cause(ctx), errInterrupted):
			return results, exitError{code: 130}
		case ctx.Err() != nil:
			return results, errors.New("a signal ended the wait")
		case err != nil || results.Over:
			return results, err
		case !first && limit > 0 && !time.Now().Before(deadline):
			return results, exitError{code: 124, err: fmt.Errorf("the time-out of %s ran out, and the work goes on", &limit)}
		case len(results.Due) == 0:
			continue
		}
		// Each claim changes the epoch, so an agent whose epoch is the same has been seen to already.
		if a := results.Due[0]; a.ID != checked.ID || a.Epoch != checked.Epoch {
			if unserved, _ := tc.Runner.Unserved(ctx, tc.Config.StateDir, a); unserved {
				checked = *a
				_ = aside.ensureRunner(ctx, a) // A store that cannot be read fails the next look.
			}
		}
	}
}

// afterWait says how to go on.
func (tc *teamClient) afterWait(ctx context.Context, results team.Results) (notes []string) {
	if len(results.Shown)+len(results.Unfinished) == 0 && !results.Deleted {
		return []string{"No agent of team " + results.Team + " is unfinished or has a new result. Name one to see its result again."}
	}
	for _, question := range results.Messages {
		notes = append(notes, "To answer "+question.From+": "+tc.out.Command("say", question.Asker, "TEXT"))
	}
	if len(results.Unfinished) == 0 {
		return notes
	}
	words := []string{"wait"}
	if len(results.Unfinished) > 1 {
		words = append(words, "--any")
	}
	for _, a := range results.Unfinished {
		words = append(words, tc.address(ctx, a))
	}
	return append(notes, fmt.Sprintf("%d unfinished. To wait on: %s", len(results.Unfinished), tc.out.Command(words...)))
}

// printResults prints the results under their agents' names. If one agent was asked for, its answer stands alone on standard
// output, as that of run does.
func (tc *teamClient) printResults(results team.Results, single bool) (err error) {
	if single && len(results.Unfinished) == 0 && len(results.Agents) == 1 {
		err = tc.out.Result(results.Agents[0].Answer())
		tc.err.Outcome(results.Shown[0], results.Agents[0])
	} else {
		err = tc.out.Results(results)
	}
	for _, note := range results.Notes {
		tc.err.Note(note)
	}
	return err
}

// exitOf returns the error that gives wait its exit code.
func exitOf(results team.Results) error {
	switch {
	case results.Deleted || slices.ContainsFunc(results.Shown, func(a *db.Agent) bool { return a.Status != db.Done }):
		return exitError{code: 1}
	case len(results.Approvals)+len(results.Messages) > 0:
		return exitError{code: 3}
	}
	return nil
}
