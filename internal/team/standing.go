package team

import (
	"context"
	"slices"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/lifecycle"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree"
)

type (
	// Standing is where the work in an agent's worktree stands.
	Standing = worktree.Standing
	// Changes is the gist of a Standing.
	Changes = worktree.Changes
)

// The values of Changes.
const (
	ChangesUnmerged  = worktree.ChangesUnmerged
	ChangesMerged    = worktree.ChangesMerged
	ChangesConflict  = worktree.ChangesConflict
	ChangesDiscarded = worktree.ChangesDiscarded
)

// Standing returns where an agent's work stands. It reads one record and runs no git. A record that cannot be read must not
// hide the agent, so it gives the zero value, and the agent's diff or merge names the fault.
func (s *Service) Standing(a *db.Agent) (standing Standing) {
	if hasOwnWorktree(a) {
		standing, _ = s.Worktrees.ForWorkspace(a.Workspace).Standing(a.ID)
	}
	return standing
}

// checkVersion returns ErrChanged unless the work of agents, as last recorded, is one agent's of the version that was shown.
// Without a version it takes any.
func (s *Service) checkVersion(ctx context.Context, shown string, agents ...*db.Agent) error {
	if shown == "" {
		return nil
	}
	if len(agents) != 1 {
		return ErrChanged
	}
	if err := s.CollectChanges(ctx, agents[0]); err != nil {
		return err
	}
	if s.Standing(agents[0]).Version != shown {
		return ErrChanged
	}
	return nil
}

// UnmergedWork returns up to limit of the caller's finished agents in a scope that have unmerged work of their own, newest first,
// and how many there are. Members of batches are left out, and so are children whose parents have taken their work. It reads
// the worktrees' records only until it has that many.
func (s *Service) UnmergedWork(ctx context.Context, c Caller, scope db.Scope, limit int) (agents []*db.Agent, total int, err error) {
	scope.User = c.User
	const atOnce = 200
	var settled []string
	err = s.DB.Read(ctx, func(tx *db.Tx) (err error) {
		agents, settled = nil, nil
		if total, err = tx.CountUnsettled(scope); err != nil {
			return err
		}
		for at, end := 0, total; at < end && len(agents) < limit; at += atOnce {
			candidates, err := tx.Unsettled(scope, at, atOnce)
			if err != nil {
				return err
			}
			for ; len(candidates) > 0 && len(agents) < limit; candidates = candidates[1:] {
				a := candidates[0]
				if waiting, err := s.awaitsMerge(tx, a); err != nil {
					return err
				} else if waiting {
					agents = append(agents, a)
					continue
				}
				total--
				if s.Worktrees.Has(a.ID) { // Otherwise another machine may know better.
					settled = append(settled, a.ID)
				}
			}
		}
		return nil
	})
	s.reviewWork(ctx, c.User, settled...)
	return agents, total, err
}

// awaitsMerge reports whether an agent has work of its own that is neither merged nor in its parent's files, or may have.
func (s *Service) awaitsMerge(tx *db.Tx, a *db.Agent) (bool, error) {
	trees := s.Worktrees.ForWorkspace(a.Workspace)
	if standing, err := trees.Standing(a.ID); err != nil || !standing.Changes.IsUnmerged() {
		return err != nil, nil
	}
	keeper := ""
	if a.Parent != "" {
		parent, err := lifecycle.AgentIfAny(tx, a.Parent)
		if err != nil {
			return false, err
		} else if parent != nil {
			keeper = parent.Worktree
		}
	}
	work, err := trees.Delegated(keeper, a.ID)
	return err != nil || work.Outstanding, nil
}

// reviewWork notes in the store which of these agents have work for UnmergedWork, and wakes those who watch them. The records
// are read inside the transaction, so that of two calls the later stands. After a failure, UnmergedWork finds out for itself.
func (s *Service) reviewWork(ctx context.Context, user string, ids ...string) {
	_ = s.noteWork(context.WithoutCancel(ctx), user, ids, s.awaitsMerge)
}

// noteWork stores for each of these agents what waiting says of it.
func (s *Service) noteWork(ctx context.Context, user string, ids []string, waiting func(*db.Tx, *db.Agent) (bool, error)) error {
	const atOnce = 100 // so that it does not hold up the store
	for some := range slices.Chunk(ids, atOnce) {
		err := s.DB.Write(ctx, user, func(tx *db.Tx) error {
			agents, err := loadAgents(tx, some...)
			for _, a := range agents {
				isWaiting, err := waiting(tx, a)
				if err != nil {
					return err
				}
				if err := tx.SetSettled(a, a.Finished && !isWaiting); err != nil {
					return err
				}
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}
