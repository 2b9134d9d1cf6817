package team

import (
	"context"
	"fmt"
	"slices"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/lifecycle"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
)

const discardNotice = "The user has discarded the unmerged changes in your worktree, so your files no longer have them. " +
	"Make them again only if you are asked to, and read a file again before you edit it."

// Discard throws away the unmerged work of a finished agent, or of all the members of a batch, and keeps the agent. Workers that
// already hold its changes keep them. version, if set, is that of the Standing that was shown, and other work is refused with ErrChanged.
func (s *Service) Discard(ctx context.Context, c Caller, id, version string) error {
	var doomed []*db.Agent // the newest first, and so the named one last
	a, err := db.Query(ctx, s.DB, withAgent(c, "", id, func(tx *db.Tx, a *db.Agent) (_ *db.Agent, err error) {
		if doomed = []*db.Agent{a}; a.IsBatch() {
			doomed, err = withDescendants(tx, doomed)
		}
		return a, err
	}))
	if err != nil {
		return err
	}
	trees := s.Worktrees.ForWorkspace(a.Workspace)
	if !hasOwnWorktree(a) || !trees.Has(a.ID) {
		return fmt.Errorf("%s has no worktree of its own on this machine, and so no work to discard", a.Name)
	}
	for _, d := range doomed {
		if err := s.checkAtRest(ctx, d); err != nil {
			return err
		}
		if !trees.AwaitIdle(ctx, d.ID, stopPatience) {
			return fmt.Errorf("nothing was discarded, because a process of %s has not ended yet: try again", d.Name)
		}
	}
	if _, err := trees.Changed(ctx, a.ID); err != nil { // This records what has been edited by hand since it was shown.
		return err
	}
	if err := s.checkVersion(ctx, version, a); err != nil {
		return err
	}
	defer s.reviewWork(ctx, a.User, a.ID)
	if err := s.discardAll(ctx, doomed); err != nil {
		return fmt.Errorf("the work of %s was not all discarded: %w", a.Name, err)
	}
	if err := s.tellOfDiscard(ctx, a, doomed); err != nil {
		return fmt.Errorf("the work of %s is discarded, but it will not know that if it is woken: %w", a.Name, err)
	}
	return nil
}

// discardAll takes the work of all the agents out of the worktree of each. A batch must come after its members.
func (s *Service) discardAll(ctx context.Context, agents []*db.Agent) error {
	doomed := map[string]bool{}
	for _, a := range agents {
		doomed[a.ID] = true
	}
	for _, a := range agents {
		if !hasOwnWorktree(a) {
			continue
		}
		if err := s.CollectChanges(ctx, a); err != nil {
			return err
		}
		if err := s.Worktrees.ForWorkspace(a.Workspace).Discard(ctx, a.ID, doomed, func() error { return s.checkAtRest(ctx, a) }); err != nil {
			return err
		}
	}
	return s.collectBatchOf(ctx, agents[len(agents)-1])
}

// tellOfDiscard leaves a message for each worker, a or one below it, that worked in the worktree of one of doomed. It wakes none.
func (s *Service) tellOfDiscard(ctx context.Context, a *db.Agent, doomed []*db.Agent) error {
	emptied := map[string]bool{}
	for _, d := range doomed {
		emptied[d.ID] = true
	}
	return s.DB.Write(context.WithoutCancel(ctx), a.User, func(tx *db.Tx) error {
		workers, err := withDescendants(tx, []*db.Agent{a})
		for _, w := range workers {
			if err == nil && emptied[w.Worktree] && !w.IsBatch() {
				err = lifecycle.SendOnce(tx, w, "discard", discardNotice)
			}
		}
		return err
	})
}

// missesDiscard reports whether an agent's conversation does not yet say that its changes were discarded.
func missesDiscard(tx *db.Tx, a *db.Agent) (bool, error) {
	unread, err := tx.Unread(a.ID)
	return slices.ContainsFunc(unread, func(m *db.Message) bool { return m.Kind == journal.Results && m.Content == discardNotice }), err
}

// checkAtRest fails if an agent has been woken since it was read, or if any agent is at work in its worktree.
func (s *Service) checkAtRest(ctx context.Context, a *db.Agent) error {
	return s.DB.Read(ctx, func(tx *db.Tx) error {
		current, err := tx.Agent(a.ID)
		if err != nil {
			return err
		}
		if inUse, err := tx.WorktreeInUse(a.User, a.ID); err != nil {
			return err
		} else if inUse {
			return fmt.Errorf("the worktree of %s is still being worked in: wait for that to finish, or stop it", a.Name)
		}
		if current.Run != a.Run {
			return ErrChanged
		}
		return nil
	})
}
