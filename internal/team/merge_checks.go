package team

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
	"github.com/mcpsubagents/mcp-subagents/internal/text/remedy"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree"
)

const (
	// checksPatience is below the 60 s after which several clients give up on a call.
	checksPatience = 45 * time.Second
	// maxShownCommand is how much of a check's command an error or a note shows.
	maxShownCommand = 300
)

// chooseChecks sets the checks that the result of a merge must pass: those of its agents, and of the others whose unmerged
// work they hold. It refuses tampered work without force. Force leaves out the checks only of work that is not done, or
// that has failed them in a merge before.
func (m *merge) chooseChecks(ctx context.Context) error {
	force := m.Force
	var tampered []*db.Agent // A batch may be forced only for its failed members, so these are named.
	for _, a := range m.sources {
		status, err := m.trees.CheckStatus(ctx, a.ID, m.Branch)
		if len(status.Tampered) > 0 && m.batches[a.ID] != "" {
			tampered = append(tampered, a)
		}
		switch {
		case err != nil:
			return fmt.Errorf("the merge was not made: %s: %w", a.Name, err)
		case len(status.Tampered) > 0 && !force:
			return tamperedError(a.Name, status.Tampered)
		case status.Leftover:
			continue
		case force && (a.Status != db.Done || (status.FailedMerge && len(status.Authors) > 0)):
			continue
		}
		var checks []worktree.Check
		others := slices.DeleteFunc(status.Authors, func(id string) bool { return id == a.ID })
		for _, id := range append(others, a.ID) {
			if author := m.authors[id]; author.check != "" {
				checks = append(checks, worktree.Check{Command: author.check, Agent: author.record.ID, Source: a.ID, Forced: force})
			}
		}
		for _, command := range status.Commands { // That of an agent that has been deleted runs as the one that holds its work.
			if !slices.ContainsFunc(checks, func(c worktree.Check) bool { return c.Command == command }) {
				checks = append(checks, worktree.Check{Command: command, Agent: a.ID, Source: a.ID, Forced: force})
			}
		}
		m.checks = append(m.checks, checks...)
	}
	if len(tampered) > 0 {
		m.notes = append(m.notes, "Force also took members that pass their check only with its tests or scripts changed: "+
			listing(addressesOf(tampered)))
	}
	return nil
}

func tamperedError(name string, files []string) error {
	return remedy.Errorf(remedy.ForceMerge, "nothing was merged: the work of %s changes tests or scripts that a check relies on, "+
		"and the check fails with them as they were: %s. An intended change does that too, so look at those files.", name, listFiles(files))
}

// startChecks runs or joins checks on the process's context, so that the end of a request does not end them. The channel
// gets their outcome.
func (s *Service) startChecks(m *merge, pending *worktree.PendingChecks, announce func(commands []string)) <-chan error {
	if announce != nil {
		announce(commandsOf(pending))
	}
	outcome := make(chan error, 1)
	s.Background(func(ctx context.Context) {
		run := func(check worktree.Check, scratch worktree.Scratch) error {
			result, err := s.RunCheck(ctx, m.authors[check.Agent].record, scratch)
			if err != nil || result.ExitCode == 0 {
				return err
			}
			return &worktree.CheckError{Check: check, Output: result.Output, Refused: result.Refused}
		}
		pending.Run(ctx, run, func(err error) { outcome <- err })
	})
	return outcome
}

func commandsOf(pending *worktree.PendingChecks) (commands []string) {
	for _, check := range pending.Checks {
		commands = append(commands, text.Line(check.Command, maxShownCommand))
	}
	return commands
}

func checksRunningNote(pending *worktree.PendingChecks) string {
	commands := text.Shorten(strings.Join(commandsOf(pending), "; "), maxShownCommand)
	return remedy.Errorf(remedy.AwaitChecks, "Nothing is merged yet: checks are running on the merged result (%s).", commands).Error()
}

func (m *merge) explainFailedCheck(failure *worktree.CheckError) error {
	if len(failure.Tampered) > 0 {
		return tamperedError(m.authors[failure.Source].name, failure.Tampered)
	}
	check := fmt.Sprintf("the check of %s, `%s`,", m.authors[failure.Agent].name, text.Line(failure.Command, maxShownCommand))
	if failure.Refused {
		return remedy.Errorf(remedy.ForceMerge, "nothing was merged: %s cannot run on the merged result.\n%s\n", check, failure.Output)
	}
	state := "The workspace is as it was."
	holds := "the workspace as it is now"
	if m.Branch != "" {
		state = "The branch " + m.Branch + " is as it was."
		holds = "that branch, which has no uncommitted work"
	}
	if failure.Moved {
		if len(m.sources) > 1 {
			holds += ", with all the work of this merge"
		}
		state += fmt.Sprintf(" The worktree of %s has moved onto %s, so that worker can see the failure.", m.authors[failure.Source].name, holds)
	}
	output := journal.EscapeTags(text.Plain(failure.Output))
	return remedy.Errorf(remedy.FixFailedCheck, "nothing was merged: %s fails on the merged result:\n\n%s\n\n%s", check, output, state)
}
