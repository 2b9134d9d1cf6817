package team

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/lifecycle"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/spec"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree"
)

// isolateMember registers the worktree of a member that is about to be stored, for a claimed batch b that has its own.
// After a crash it is called again with the same id. All members start from the files that the first one got, so what a
// dependency changes after that does not reach their worktrees.
func (s *Service) isolateMember(ctx context.Context, ws *workspace.Workspace, b *db.Agent, sp spec.Spec, member string) error {
	if err := s.adoptBatch(ctx, ws, b, sp); err != nil {
		return err
	}
	return s.WorktreesOf(ws, sp).AddMember(ctx, b.ID, member)
}

// adoptBatch gives an imported batch its worktree, since an export holds none.
func (s *Service) adoptBatch(ctx context.Context, ws *workspace.Workspace, b *db.Agent, sp spec.Spec) error {
	if !sp.Imported || !hasOwnWorktree(b) {
		return nil
	}
	return s.WorktreesOf(ws, sp).Adopt(ctx, worktree.Plan{ID: b.ID, Workspace: b.Workspace, Copy: ws.Config.WorktreeCopy})
}

// MakeRoomFor precedes the checkout of an agent. If it is a member of a batch, the checkouts of the finished members are
// deleted first, so that the batch never has more of them on disk than it has members at work.
func (s *Service) MakeRoomFor(ctx context.Context, a *db.Agent) {
	if a.IsMember() && hasOwnWorktree(a) && !slices.Contains(s.Worktrees.CheckedOut(), a.ID) {
		s.shelveMembers(ctx, a.Parent)
		s.Worktrees.EmptyTrash()
	}
}

// shelveMembers takes the checkouts from a batch's finished members. A failure costs only disk space.
func (s *Service) shelveMembers(ctx context.Context, batch string) {
	holders, _ := db.Query(ctx, s.DB, func(tx *db.Tx) ([]*db.Agent, error) { return loadAgents(tx, s.Worktrees.CheckedOut()...) })
	for _, a := range holders {
		if a.Parent == batch && a.Finished {
			s.RemoveIdleWorktree(ctx, a.Workspace, a.ID)
		}
	}
}

// contributors returns the members whose changes are a batch's: those that are done, or the attempt that has won.
func contributors(tx *db.Tx, b *db.Agent) ([]*db.Agent, error) {
	if b.Batch.Kind == db.OverItems {
		return tx.MembersIn(b.ID, db.ItemDone)
	}
	attempts, err := tx.Children(b.ID)
	return slices.DeleteFunc(attempts, func(a *db.Agent) bool { return a.Position != b.Batch.Winner }), err
}

// CollectChanges makes the worktree of a batch hold what its contributors have now. It leaves any other agent alone.
func (s *Service) CollectChanges(ctx context.Context, a *db.Agent) error {
	if !a.IsBatch() || !hasOwnWorktree(a) {
		return nil
	}
	if err := s.discardLosers(ctx, a); err != nil {
		return err
	}
	return s.Worktrees.ForWorkspace(a.Workspace).Collect(ctx, a.ID, func() ([]string, error) {
		return db.Query(ctx, s.DB, func(tx *db.Tx) ([]string, error) {
			current, err := lifecycle.AgentIfAny(tx, a.ID)
			if current == nil {
				return nil, err
			}
			members, err := contributors(tx, current)
			return idsOf(members), err
		})
	})
}

// collectBatchOf is CollectChanges for the batch of a member whose work has changed while it was not running.
func (s *Service) collectBatchOf(ctx context.Context, member *db.Agent) error {
	if !member.IsMember() {
		return nil
	}
	b, err := db.Query(ctx, s.DB, func(tx *db.Tx) (*db.Agent, error) { return lifecycle.AgentIfAny(tx, member.Parent) })
	if b == nil {
		return err
	}
	defer s.reviewWork(ctx, member.User, member.Parent)
	return s.CollectChanges(ctx, b)
}

// RemoveWorktree removes the worktree of an agent that has been deleted, with its work.
func (s *Service) RemoveWorktree(ctx context.Context, a *db.Agent) error {
	if !hasOwnWorktree(a) {
		return nil
	}
	trees := s.Worktrees.ForWorkspace(a.Workspace)
	err := cmp.Or(trees.Remove(ctx, a.ID), s.collectBatchOf(ctx, a))
	for position := 1; position <= a.Batch.Total; position++ {
		// A stop or a kill can come between the registering of a member's worktree and the storing of the member.
		id := memberID(a.ID, position)
		if !trees.Has(id) {
			continue
		}
		if _, lookErr := s.Record(ctx, id); errors.Is(lookErr, db.ErrNotFound) {
			err = errors.Join(err, trees.Remove(ctx, id))
		}
	}
	return err
}

// collected is what a batch reports of its members' work.
type collected struct {
	evidence journal.Evidence // not used if there is a winner, whose evidence stands
	note     string           // for the leader
}

// collect brings the changes of a claimed batch's done members into its worktree, once none is unfinished. If an attempt
// has won, it takes only that one's, and discards the others'. It is called for every batch, with a worktree or not, each
// time that it concludes, and again after a crash.
func (s *Service) collect(ctx context.Context, ws *workspace.Workspace, b *db.Agent, sp spec.Spec) (collected, error) {
	if hasOwnWorktree(b) {
		s.shelveMembers(ctx, b.ID)
	}
	if err := cmp.Or(s.adoptBatch(ctx, ws, b, sp), s.CollectChanges(ctx, b)); err != nil {
		return collected{}, err
	}
	return db.Query(ctx, s.DB, func(tx *db.Tx) (work collected, err error) {
		var members []*db.Agent
		if hasOwnWorktree(b) {
			members, err = contributors(tx, b)
		} else {
			members, err = tx.Children(b.ID) // What a failed one has written is in the files too.
		}
		if err != nil {
			return work, err
		}
		if work.note, err = closingNote(tx, b, members); err != nil {
			return work, err
		}
		work.evidence, err = evidenceOf(tx, members, sp.Template.Check)
		return work, err
	})
}

// evidenceOf sums the evidence of a batch's members. It has their check only if that was tampered with.
func evidenceOf(tx *db.Tx, members []*db.Agent, check string) (sum journal.Evidence, err error) {
	var tampered []string
	for _, member := range members {
		work, err := tx.Work(member.ID)
		if err != nil {
			return sum, err
		}
		sum.FilesChanged = append(sum.FilesChanged, work.Evidence.FilesChanged...)
		sum.Refused = append(sum.Refused, work.Evidence.Refused...)
		sum.MovedAside = append(sum.MovedAside, work.Evidence.MovedAside...)
		tampered = append(tampered, tamperedIn(work.Evidence)...)
	}
	distinct := func(list []string) []string { return slices.Compact(slices.Sorted(slices.Values(list))) }
	sum.FilesChanged = distinct(sum.FilesChanged)
	sum.Refused = distinct(sum.Refused)
	if len(tampered) > 0 {
		sum.Check = &journal.Check{Command: check, Tampered: distinct(tampered)}
	}
	return sum, nil
}

func tamperedIn(evidence journal.Evidence) []string {
	if evidence.Check == nil {
		return nil
	}
	return evidence.Check.Tampered
}

func addressesOf(agents []*db.Agent) (names []string) {
	for _, a := range agents {
		names = append(names, addressOf(a))
	}
	return names
}
