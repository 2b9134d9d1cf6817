package worktree

import (
	"path/filepath"
	"slices"
)

// Changes says where the work in a worktree stands. It is "" for one that has never held any.
type Changes string

// The values of Changes.
const (
	ChangesUnmerged Changes = "unmerged"
	ChangesMerged   Changes = "merged"   // into the workspace, or onto a branch
	ChangesConflict Changes = "conflict" // unmerged, and with conflicts that its worker has yet to resolve
)

// Changes returns where an agent's work stands, as of the last time that its files were recorded, which includes the end of
// each run. It takes no lock and runs no git. An agent without a worktree has no changes.
func (m *Manager) Changes(id string) (Changes, error) {
	t, err := m.load(id)
	if err != nil {
		return "", ignoreMissing(err)
	}
	merged, err := t.store.merged()
	if err != nil {
		return "", err
	}
	known := setOf(merged)
	pending := t.Stack.except(known)
	if from, _ := t.Stack.knownBottom(known); len(pending) > 0 && from != t.tip() {
		if slices.ContainsFunc(conflictsOf(pending), t.isMarked) {
			return ChangesConflict, nil
		}
		return ChangesUnmerged, nil
	}
	if len(pending) < len(t.Stack.Parts) || len(t.Own) > 0 {
		return ChangesMerged, nil
	}
	return "", nil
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
		return slices.ContainsFunc(c.Aids, func(path string) bool { return exists(filepath.Join(t.top(), path)) })
	}
	checkout := repository{Top: t.top(), Confined: true} // No link that the worker has made leads out of it.
	found := countMarkers(string(checkout.readFile(filepath.Join(t.top(), c.Path))))
	return found.starts > 0 || found.ends > 0
}
