package worktree

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree/disk"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree/threeway"
)

// Changes says where the work in a worktree stands. It is "" for one that has never held any.
type Changes string

// The values of Changes.
const (
	ChangesUnmerged  Changes = "unmerged"
	ChangesMerged    Changes = "merged"   // into the workspace, or onto a branch
	ChangesConflict  Changes = "conflict" // unmerged, and with conflicts that its worker has yet to resolve
	ChangesDiscarded Changes = "discarded"
)

// IsUnmerged reports whether there is work that is still to be merged.
func (c Changes) IsUnmerged() bool { return c == ChangesUnmerged || c == ChangesConflict }

// Standing is where the work in a worktree stands.
type Standing struct {
	Changes Changes
	// Conflicts lists the files, relative to the workspace, that are still in conflict.
	Conflicts []string
	// Branch is the branch that work of the worktree was last merged onto, or "".
	Branch string
	// CanUndo says that it has a merge that Undo would try to take back.
	CanUndo bool
	// Version changes whenever a merge, a discard or an undo would act on other work than before.
	Version string
}

// Standing returns where an agent's work stands, as of the last time that its files were recorded, which includes the end of
// each run. It takes no lock and runs no git. It is the zero value for an agent without a worktree.
func (m *Manager) Standing(id string) (Standing, error) {
	t, err := m.load(id)
	if err != nil {
		return Standing{}, ignoreMissing(err)
	}
	past, err := t.store.history()
	if err != nil {
		return Standing{}, err
	}
	return t.standing(past), nil
}

func (t *worktree) standing(past *history) (s Standing) {
	pending := t.Stack.except(past.merged)
	from, _ := t.Stack.knownBottom(past.merged)
	switch {
	case t.Discarded != "" && t.Discarded == t.tip():
		s.Changes = ChangesDiscarded
	case len(pending) > 0 && from != t.tip():
		s.Changes = ChangesUnmerged
		if marked := slices.DeleteFunc(conflictsOf(pending), func(c conflict) bool { return !t.isMarked(c) }); len(marked) > 0 {
			s.Changes = ChangesConflict
			s.Conflicts = t.Repository.Relative(slices.Compact(slices.Sorted(slices.Values(threeway.Paths(marked)))))
		}
	case len(pending) < len(t.Stack.Parts) || len(t.Own) > 0:
		s.Changes = ChangesMerged
	}
	if commit := t.lastCommit(past.commits); commit != nil {
		s.Branch = commit.Branch
	}
	step, undone := past.lastSteps[t.ID], ""
	if step != nil && time.Since(step.At) <= undoPeriod && (step.Source == t.ID || !t.m.Has(step.Source)) {
		s.CanUndo = true
		undone = fmt.Sprint(step.Parts[0].ID, step.At.UnixNano())
	}
	s.Version = fmt.Sprintf("%.12x", sha256.Sum256(fmt.Append(nil, t.workKey(past), undone)))
	return s
}

// workKey names the unmerged work, with all that its diff depends on.
func (t *worktree) workKey(past *history) (key []string) {
	for _, c := range t.Stack.except(past.merged) {
		key = append(key, fmt.Sprint(c.ID, past.partial[c.ID]))
	}
	if len(key) == 0 {
		return nil
	}
	return append(key, t.Stack.Base, t.tip())
}

// isMarked reports whether the checkout still shows a conflict, or will once it is written.
func (t *worktree) isMarked(c conflict) bool {
	if !t.Filled || t.Behind {
		return true
	}
	if !t.onDisk() {
		return slices.Contains(t.Conflicts, c.Path)
	}
	if len(c.Aids) > 0 {
		return slices.ContainsFunc(c.Aids, func(path string) bool { return fsx.Exists(filepath.Join(t.top(), path)) })
	}
	return threeway.HasMarkers(disk.ReadRegularIn(t.top(), c.Path))
}

// history is what has been merged in a store. It is shared between callers, and so is never changed.
type history struct {
	files     string // describes the files that it was read from
	merged    set    // as store.merged
	commits   []branchCommit
	partial   map[string]int        // how many commits have only a part of a changeset, by its id
	lastSteps map[string]*mergeStep // by the id of each agent whose work a step brought
}

// history reads the store's history, unless its files are as they were. So a list of agents reads it once, and not for each.
func (s *store) history() (*history, error) {
	var stats []byte
	for _, name := range []string{"merged", "commits", "steps"} {
		if info, err := os.Stat(s.path(name)); err == nil {
			stats = fmt.Appendln(stats, name, info.Size(), info.ModTime().UnixNano())
		}
	}
	files := string(stats)
	if known, ok := s.m.histories.Load(s.key); ok && known.(*history).files == files {
		return known.(*history), nil
	}
	merged, mergedErr := s.merged()
	commits, commitsErr := s.commits()
	steps, stepsErr := s.steps()
	if err := cmp.Or(mergedErr, commitsErr, stepsErr); err != nil {
		return nil, err
	}
	past := &history{files: files, merged: setOf(merged), commits: commits, partial: map[string]int{}, lastSteps: map[string]*mergeStep{}}
	for _, commit := range commits {
		for _, part := range commit.Parts {
			if part.Partial {
				past.partial[part.ID]++
			}
		}
	}
	for i, step := range steps {
		for _, id := range step.authors() {
			past.lastSteps[id] = &steps[i]
		}
	}
	s.m.histories.Store(s.key, past)
	return past, nil
}
