package team

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/ledger"
	"github.com/mcpsubagents/mcp-subagents/internal/lifecycle"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
)

// Commands returns the ledger of this machine's commands.
func (s *Service) Commands() ledger.Ledger { return ledger.In(s.Workspaces.Config.StateDir) }

// wasInterrupted reports whether an agent was ended from outside, and so perhaps in the middle of a call.
func wasInterrupted(a *db.Agent) bool { return a.Status == db.Stopped || a.Reason == journal.CrashLoop }

// RecordCommands completes a finished agent's evidence with what its last command did, whose result it had no chance to
// store. It first waits until that command has been cleared up after.
func (s *Service) RecordCommands(ctx context.Context, a *db.Agent) error {
	commands := s.Commands()
	if !wasInterrupted(a) { // its journal has every outcome
		commands.Forget(a.ID)
		return nil
	}
	commands.Await(ctx, a.ID)
	return s.RecordOutcomes(ctx, a)
}

// RecordOutcomes adds what this machine's ledger has of an agent to its evidence, if its run was interrupted.
func (s *Service) RecordOutcomes(ctx context.Context, a *db.Agent) error {
	outcomes := s.Commands().Outcomes(a.ID) // they stay, for its journal, should it be woken
	if len(outcomes) == 0 {
		return nil
	}
	return s.amendEvidence(ctx, a, func(evidence *journal.Evidence) {
		for _, outcome := range outcomes {
			evidence.FilesChanged = appendNew(evidence.FilesChanged, outcome.Changed)
			evidence.MovedAside = appendNew(evidence.MovedAside, outcome.MovedAside)
		}
	})
}

// amendEvidence changes an agent's stored evidence, if the run in which a was read is still its last, and was interrupted.
func (s *Service) amendEvidence(ctx context.Context, a *db.Agent, amend func(*journal.Evidence)) error {
	return s.DB.Write(ctx, a.User, func(tx *db.Tx) error {
		current, err := lifecycle.AgentIfAny(tx, a.ID)
		if current == nil || current.Run != a.Run || !wasInterrupted(current) { // it was deleted, or goes on
			return err
		}
		work, err := tx.Work(a.ID)
		if err != nil {
			return err
		}
		amend(&work.Evidence)
		return tx.SaveWork(a.ID, work)
	})
}

func appendNew(list, items []string) []string {
	listed := make(map[string]bool, len(list))
	for _, item := range list {
		listed[item] = true
	}
	return append(list, slices.DeleteFunc(items, func(item string) bool { return listed[item] })...)
}

// announcing calls write, which returns the files that it changed relative to workspace, and tells the commands that are
// running there that those changes are none of theirs.
func (s *Service) announcing(ctx context.Context, workspace string, write func() ([]string, error)) (files []string, err error) {
	lockErr := s.Commands().Tree(workspace).Vouch(ctx, func() (paths []string) {
		files, err = write()
		for _, file := range files {
			paths = append(paths, filepath.Join(workspace, file))
		}
		return paths
	})
	return files, cmp.Or(err, lockErr)
}
