package worktree

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

// maxNamedFiles is how many files a note names.
const maxNamedFiles = 10

// GitNote says how a worktree's files, which are all that a merge brings, may not be what its worker means: git holds work
// that they lack, they are those of another commit, or they take back the work of others. It returns "" if none of that is so.
func (m *Manager) GitNote(ctx context.Context, id string) (string, error) {
	t, err := m.current(ctx, id)
	if err != nil || !t.onDisk() {
		return "", ignoreMissing(err)
	}
	var notes []string
	if t.hasStash() {
		notes = append(notes, "Changes are still in the worktree's git stash, or on a branch that is not checked out, and no merge brings those.")
	}
	if t.support().IsAway(ctx, t.store.user().Git, t.Origin.Commit) {
		notes = append(notes, "The worktree's git is amid a bisect or a rebase, or on another commit than it started from, "+
			"and a merge brings all that its files differ in.")
	}
	undone, err := t.takenBack(ctx)
	if len(undone) > 0 {
		names := strings.Join(t.Repository.Relative(undone[:min(len(undone), maxNamedFiles)]), ", ")
		if more := len(undone) - maxNamedFiles; more > 0 {
			names += fmt.Sprintf(" and %d more", more)
		}
		notes = append(notes, "The worktree takes back the user's uncommitted work or another agent's, and so does its merge, in: "+
			text.Line(names, 1000)+".")
	}
	return strings.Join(notes, " "), err
}

// hasStash reports whether work would go with the checkout although its files show none: a stash, or the only commits of a
// worker that has left their branch.
func (t *worktree) hasStash() bool {
	return t.support().HasStash() || (len(t.Own) == 0 && t.support().HasOtherCommits())
}

// takenBack returns the files in which the worker has undone all that the user or another agent had changed. It compares
// whole files, and so misses one in which only a part of that is undone.
func (t *worktree) takenBack(ctx context.Context) (paths []string, err error) {
	work, err := t.unmerged(ctx)
	if err != nil || len(work.changesets) == 0 {
		return nil, err
	}
	edits, err := t.store.git().DiffTrees(ctx, work.from, work.to)
	if err != nil {
		return nil, err
	}
	results := map[string]entry{}
	for _, e := range edits {
		results[e.Path] = e.New
	}
	lastAuthors := map[string]string{}
	byOthers := set{}
	for _, c := range work.changesets {
		for _, path := range c.Files {
			lastAuthors[path] = c.Author
			byOthers[path] = byOthers[path] || c.Author != t.ID
		}
	}
	for path, author := range lastAuthors {
		if _, differs := results[path]; !differs && author == t.ID && byOthers[path] {
			paths = append(paths, path)
		}
	}
	commit, err := t.store.user().Git.ResolveCommit(ctx, t.Origin.Commit) // The user may have dropped it.
	if err != nil {
		return nil, err
	}
	uncommitted, err := t.store.uncommitted(ctx, baseline{Tree: work.from, Commit: commit})
	// To delete a file that the user has not added is ordinary work, unless git may have done it.
	headMoved := t.support().HeadMoved()
	for _, e := range uncommitted {
		if result, differs := results[e.Path]; differs && result == e.Old && (headMoved || !e.Old.Absent()) {
			paths = append(paths, e.Path)
		}
	}
	slices.Sort(paths)
	return paths, err
}
