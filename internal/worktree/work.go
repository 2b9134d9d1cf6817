package worktree

import (
	"context"
	"maps"
	"slices"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree/disk"
)

// Changed returns the files that the agent itself has changed, merged or not, relative to its Dir and with slashes.
func (m *Manager) Changed(ctx context.Context, id string) ([]string, error) {
	t, err := m.current(ctx, id)
	if err != nil {
		return nil, ignoreMissing(err)
	}
	return t.Repository.Relative(slices.Sorted(maps.Keys(t.Own))), nil
}

// Unmerged reports whether a merge would bring anything.
func (m *Manager) Unmerged(ctx context.Context, id string) (bool, error) {
	t, err := m.current(ctx, id)
	if err != nil {
		return false, ignoreMissing(err)
	}
	work, err := t.unmerged(ctx)
	return !work.empty(), err
}

// UnmergedAuthors returns the agents whose changes a merge of the worktree id would bring, or none if it would bring
// nothing. Changes that the worktree keeper has taken are left out. keeper may be "".
func (m *Manager) UnmergedAuthors(ctx context.Context, id, keeper string) (authors []string, err error) {
	t, err := m.current(ctx, id)
	if err != nil {
		return nil, ignoreMissing(err)
	}
	work, err := t.unmerged(ctx)
	if err != nil || work.empty() {
		return nil, err
	}
	var kept set
	if other, err := m.load(keeper); err == nil {
		kept = setOf(other.held())
	}
	for _, c := range work.changesets {
		if !kept[c.ID] && !slices.Contains(authors, c.Author) {
			authors = append(authors, c.Author)
		}
	}
	return authors, nil
}

// IncludedAgents returns the other agents whose changes an agent's worktree holds, directly or through a dependency.
func (m *Manager) IncludedAgents(id string) []string {
	t, err := m.load(id)
	if err != nil {
		return nil
	}
	var authors []string
	for _, c := range t.Stack.Parts {
		if c.Author != id && !slices.Contains(authors, c.Author) {
			authors = append(authors, c.Author)
		}
	}
	return authors
}

// Dependents returns the other agents whose checkouts hold changes of this one. After its merge, RemoveIfMerged may remove them.
func (m *Manager) Dependents(id string) []string {
	t, err := m.load(id)
	if err != nil {
		return nil
	}
	return slices.DeleteFunc(disk.List(m.checkoutOf("")), func(other string) bool {
		return !fsx.Exists(t.store.path("members", other)) || !slices.Contains(m.IncludedAgents(other), id)
	})
}

// OutsideWorkspace reports whether an agent's worktree holds work that the workspace lacks, unmerged or on a branch.
func (m *Manager) OutsideWorkspace(ctx context.Context, id string) (bool, error) {
	t, err := m.current(ctx, id)
	if err != nil {
		return false, ignoreMissing(err)
	}
	work, err := t.outsideWorkspace(ctx)
	return !work.empty(), err
}
