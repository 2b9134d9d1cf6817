package team

import (
	"context"
	"fmt"
	"slices"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/text/remedy"
)

// sourcesOf returns the agents whose worktrees a merge of a takes: a itself, or the contributors of a batch. So each member is
// judged by its own check and permissions, and even force takes nothing of one that is not done, unless that one is named.
func (s *Service) sourcesOf(tx *db.Tx, a *db.Agent, m *merge) ([]*db.Agent, error) {
	if !a.IsBatch() || m.Undo {
		return []*db.Agent{a}, nil
	}
	members, err := contributors(tx, a)
	if err != nil {
		return nil, err
	}
	if len(members) == 0 && a.Status != db.Done {
		return nil, remedy.BlameArgument("agents", fmt.Errorf("%s has no member that is done or has won, and so nothing to merge: "+
			"send it a message to go on, or merge one member by its own name, such as %s.1", a.Name, a.Name))
	}
	var sources, absent []*db.Agent
	for _, member := range members {
		if s.Worktrees.ForWorkspace(a.Workspace).Has(member.ID) {
			sources = append(sources, member)
			m.batches[member.ID] = a.ID
		} else {
			absent = append(absent, member)
		}
	}
	if len(sources) == 0 {
		return []*db.Agent{a}, nil
	}
	if len(absent) > 0 {
		m.notes = append(m.notes, "Left out, as their worktrees are on another machine or were removed: "+listing(addressesOf(absent)))
	}
	if left := a.Batch.Total - a.Batch.Done; a.Batch.Kind == db.OverItems && left > 0 {
		m.notes = append(m.notes, fmt.Sprintf("The merge of %s took only its members that are done, and left out %d of its %d items. "+
			"A message to it runs those again, and a member can be merged by its own name.", a.Name, left, a.Batch.Total))
	}
	return sources, nil
}

// collectAfter brings the batches of a merge up to date, as it may have moved their members. A failure must not hide the
// merge's outcome, and the next diff tries again.
func (s *Service) collectAfter(ctx context.Context, m *merge) {
	var seen []string
	for _, a := range m.sources {
		if a.IsBatch() {
			_ = s.CollectChanges(ctx, a)
		} else if !slices.Contains(seen, a.Parent) {
			seen = append(seen, a.Parent)
			_ = s.collectBatchOf(ctx, a)
		}
	}
}
