package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/mcpsubagents/mcp-subagents/cmd/mcp-subagents/internal/console"
	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/team"
	"github.com/mcpsubagents/mcp-subagents/internal/team/direct"
)

// finish merges, prints the result, and returns what decides the exit code. cut is why the run was cut short, if it was.
func (p *person) finish(ctx context.Context, j job, outcome direct.Outcome, cut error) error {
	worker, entry := outcome.Family[0], outcome.Report.Agents[0]
	done := worker.Status == db.Done
	var advice []string
	var mergeErr, printErr error
	if done && j.merge && cut == nil {
		var answer *team.Answer
		if answer, mergeErr = p.Team.Merge(ctx, p.caller, team.MergeRequest{Team: p.teamName, Agents: []string{worker.ID}}); mergeErr == nil {
			advice = answer.Notes
		}
	}
	advice = append(advice, p.nextSteps(ctx, outcome)...)
	if j.asJSON {
		outcome.Report.Notes = append(outcome.Report.Notes, advice...)
		if mergeErr != nil {
			outcome.Report.Notes = append(outcome.Report.Notes, console.Explain(mergeErr))
		}
		printErr = p.out.Report(outcome.Report)
	} else {
		printErr = p.printResult(cmp.Or(string(entry.Output), entry.Response))
	}
	doubtful := done && outcome.Unattended && (entry.Evidence.Check == nil || entry.Evidence.Check.ExitCode != 0)
	if !done || doubtful || p.err.IsTerminal() {
		p.err.State(worker, outcome.Family[1:]...)
		p.err.Evidence(entry.Evidence)
		for _, a := range outcome.Family[1:] {
			if a.Status == db.Paused {
				p.err.State(a)
			}
		}
	}
	for _, line := range advice {
		p.err.Printf("%s", line)
	}
	switch err := errors.Join(mergeErr, printErr); {
	case err != nil:
		return err
	case !done || cut != nil && j.merge:
		return cmp.Or[error](cut, exitError{code: 1})
	case doubtful:
		return exitError{code: 3, err: errors.New("a call had nobody to approve it, so the work may be incomplete. " +
			"Run it in a terminal, allow the call by a rule or with --mode, or prove the work with --check")}
	}
	return nil
}

// printResult sets the result off from the progress where they share a screen.
func (p *person) printResult(result string) error {
	if result != "" && p.out.IsTerminal() && p.err.IsTerminal() {
		p.err.Printf("")
		defer p.err.Printf("")
	}
	return p.out.Result(result)
}

// nextSteps says how to go on with a worker that is not done, and how to get changes that are not merged.
func (p *person) nextSteps(ctx context.Context, outcome direct.Outcome) (advice []string) {
	worker := outcome.Family[0]
	name, merge := console.Address(worker), []string{"merge"}
	if worker.Note != "" {
		advice = append(advice, worker.Note)
	}
	if worker.Status != db.Done {
		advice, merge = append(advice, "To have it go on: "+p.err.Command("say", name, "Go on.")), append(merge, "--force")
	}
	if !worker.Finished {
		advice = append(advice, "To end it:        "+p.err.Command("stop", name))
	}
	if worker.Worktree == worker.ID {
		if unmerged, err := p.Team.Worktrees.Unmerged(ctx, worker.ID); unmerged || err != nil {
			advice = append(advice, fmt.Sprintf("Its changes are in its worktree, not yet in your files.\n  See them:   %s\n  Merge them: %s",
				p.err.Command("diff", name), p.err.Command(append(merge, name)...)))
		}
	}
	return advice
}
