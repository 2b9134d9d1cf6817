package threeway

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/worktree/disk"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree/git"
)

// Trees merges two trees that both come from base. The result has the conflicts marked.
func (m Merger) Trees(ctx context.Context, base, ours, theirs string) (tree string, conflicts []Conflict, err error) {
	switch {
	case base == ours:
		return theirs, nil, nil
	case base == theirs || ours == theirs:
		return ours, nil, nil
	}
	var items []string // the merged tree, and then each version of each file in conflict
	err = disk.WithLock(ctx, m.Lock, func() (err error) {
		if err := m.setBranches(ctx, base, ours, theirs); err != nil {
			return err
		}
		items, err = m.Git.Config("merge.directoryRenames=false").
			List(ctx, "merge-tree", "--write-tree", "--no-messages", "-z", ourLabel, theirLabel)
		return err
	})
	if err == nil {
		return items[0], nil, nil
	} else if !git.ExitedWith(err, 1) || len(items) == 0 {
		return "", nil, err
	}
	var sides []git.Edit // Old is our version, and New is theirs.
	for _, item := range items[1:] {
		fields, path := git.SplitRecord(item) // mode, blob, stage
		if len(sides) == 0 || sides[len(sides)-1].Path != path {
			sides = append(sides, git.Edit{Path: path})
		}
		switch last := &sides[len(sides)-1]; fields[2] {
		case "2":
			last.Old = git.Entry{Mode: fields[0], Blob: fields[1]}
		case "3":
			last.New = git.Entry{Mode: fields[0], Blob: fields[1]}
		}
	}
	return m.markConflicts(ctx, ours, items[0], sides)
}

// setBranches makes a branch for each side of a merge, because merge-tree takes commits and names the markers after them.
func (m Merger) setBranches(ctx context.Context, base, ours, theirs string) error {
	// The last merge's branches, or a lock that a crash left, would stop fast-import.
	_ = os.RemoveAll(filepath.Join(m.Git.Dir(), "refs", "heads"))
	const ourRef = "refs/heads/" + ourLabel
	const theirRef = "refs/heads/" + theirLabel
	script := []string{
		git.CommitOf(ourRef, base), "reset " + theirRef, "from " + ourRef, git.CommitOf(ourRef, ours), git.CommitOf(theirRef, theirs),
	}
	return m.Git.Stdin(script, "\n").Do(ctx, "fast-import", "--quiet")
}

// markConflicts describes the conflicts in a merged tree, and adds sidecars for those that git could not mark in the file.
func (m Merger) markConflicts(ctx context.Context, ours, tree string, sides []git.Edit) (string, []Conflict, error) {
	counts, err := m.markersIn(ctx, ours, tree)
	if err != nil {
		return "", nil, err
	}
	var conflicts []Conflict
	var additions []git.Edit
	for _, side := range sides {
		n := counts[side.Path]
		if added := n.after.starts - n.before.starts; added > 0 {
			conflicts = append(conflicts, Conflict{Path: side.Path, Rulers: n.after.rulers - added})
			continue
		}
		sidecars, err := m.sidecars(ctx, side)
		if err != nil {
			return "", nil, err
		}
		conflicts = append(conflicts, Conflict{Path: side.Path, Rulers: max(n.before.rulers, n.after.rulers), Aids: git.Paths(sidecars)})
		additions = append(additions, sidecars...)
		if !side.Old.Absent() && !side.New.Absent() {
			additions = append(additions, side)
		}
	}
	tree, err = m.Git.EditTree(ctx, tree, additions)
	return tree, conflicts, err
}

// sidecars returns the files that show a conflict without markers: a note, and our version if theirs takes its place.
func (m Merger) sidecars(ctx context.Context, side git.Edit) (sidecars []git.Edit, err error) {
	name := filepath.Base(side.Path)
	describe := func(e git.Entry) string {
		if e.Absent() {
			return "has deleted or moved it, or has a folder or link of that name"
		}
		return "has the file, as it is now in " + name
	}
	ours := describe(side.Old)
	if !side.Old.Absent() && !side.New.Absent() {
		sidecars = []git.Edit{{Path: side.Path + "." + ourLabel, New: side.Old}}
		ours = "has the version in " + name + "." + ourLabel + " (delete that too)"
	}
	note := []string{
		"There is a conflict in " + name + ". Make it what it should be, then delete this note.",
		"<<<<<<< " + ourLabel, ours, "=======", describe(side.New), ">>>>>>> " + theirLabel,
	}
	blob, err := m.Git.WriteBlob(ctx, strings.Join(note, "\n")+"\n")
	return append(sidecars, git.Edit{Path: side.Path + ".conflict", New: git.Entry{Mode: git.ModeFile, Blob: blob}}), err
}
