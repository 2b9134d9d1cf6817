package team

import (
	"context"
	"errors"
	"fmt"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree"
)

// undoMerge takes the last merge of each agent out of the workspace.
func (s *Service) undoMerge(ctx context.Context, c Caller, request MergeRequest) (*Answer, error) {
	m, err := s.prepareMerge(ctx, c, request)
	if err != nil {
		return nil, err
	}
	if err := s.checkVersion(ctx, request.Version, m.agents...); err != nil {
		return nil, err
	}
	// This comes first, so that a crash cannot keep the work out of UnmergedWork.
	if err := s.noteWork(ctx, c.User, s.involvedIn(m), func(*db.Tx, *db.Agent) (bool, error) { return true, nil }); err != nil {
		return nil, err
	}
	files, err := s.announcing(ctx, c.Workspace, func() ([]string, error) {
		return m.trees.Guarded(m.guards()...).Undo(ctx, c.Workspace, idsOf(m.agents))
	})
	if refusal, ok := errors.AsType[*worktree.UndoError](err); ok {
		return nil, s.explainUndo(ctx, refusal)
	} else if err != nil {
		return nil, fmt.Errorf("nothing was undone: %w", err)
	}
	s.followUp(ctx, c, m)
	note := "The merge is undone. The workspace had none of its changes left."
	if len(files) > 0 {
		note = fmt.Sprintf("The merge is undone, and the work can be merged again. Changed in the workspace (%d): %s", len(files), listFiles(files))
	}
	return s.answerMerge(ctx, c, m, append([]string{note}, installNotes("in the workspace", files)...)...)
}

func (s *Service) explainUndo(ctx context.Context, refusal *worktree.UndoError) error {
	nameOf := func(id string) string {
		a, err := s.Record(ctx, id)
		if err != nil {
			return id
		}
		return a.Name
	}
	name := nameOf(refusal.ID)
	switch {
	case len(refusal.Conflicts) > 0:
		return fmt.Errorf("nothing was undone: taking back the merge of %s would conflict with later changes in %s. "+
			"Undo the later merge first if there was one, or edit those files by hand", name, listFiles(refusal.Conflicts))
	case refusal.Via != "":
		return fmt.Errorf("nothing was undone: the work of %s came with the merge of %s, so undo that one", name, nameOf(refusal.Via))
	case refusal.Branch != "":
		return fmt.Errorf("nothing was undone: the work of %s was committed on the branch %s, and only a merge into the workspace "+
			"can be undone. Use git revert, or delete the branch", name, refusal.Branch)
	case refusal.Busy:
		return fmt.Errorf("nothing was undone: %s, whose work that merge brought, is running. Wait for it, or stop it", name)
	}
	return fmt.Errorf("there is nothing to undo for %s: only a worker's last merge into the workspace can be undone, "+
		"once, and for 24 hours", name)
}
