package worktree

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/worktree/disk"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree/git"
)

// These name the sides of a conflict in its markers.
const (
	ourLabel   = "current"
	theirLabel = "incoming"
)

// ConflictError says that a merge was not made, and that the markers are in the worktree of the agent ID.
type ConflictError struct {
	ID    string
	Files []string // relative to the workspace
}

func (e *ConflictError) Error() string {
	return fmt.Sprintf("the changes of %s conflict in %s", e.ID, strings.Join(e.Files, ", "))
}

func conflictsOf(changesets []changeset) (conflicts []conflict) {
	for _, c := range changesets {
		conflicts = append(conflicts, c.Marks...)
	}
	return conflicts
}

// mergeTrees merges two trees that both come from base. The result has the conflicts marked.
func (s *store) mergeTrees(ctx context.Context, base, ours, theirs string) (tree string, conflicts []conflict, err error) {
	switch {
	case base == ours:
		return theirs, nil, nil
	case base == theirs || ours == theirs:
		return ours, nil, nil
	}
	var items []string // the merged tree, and then each version of each file in conflict
	err = disk.WithLock(ctx, s.lockOf(branchLock), func() (err error) {
		if err := s.setBranches(ctx, base, ours, theirs); err != nil {
			return err
		}
		items, err = s.git().Config("merge.directoryRenames=false").
			List(ctx, "merge-tree", "--write-tree", "--no-messages", "-z", ourLabel, theirLabel)
		return err
	})
	if err == nil {
		return items[0], nil, nil
	} else if !git.ExitedWith(err, 1) || len(items) == 0 {
		return "", nil, err
	}
	var sides []edit // Old is our version, and New is theirs.
	for _, item := range items[1:] {
		fields, path := git.SplitRecord(item) // mode, blob, stage
		if len(sides) == 0 || sides[len(sides)-1].Path != path {
			sides = append(sides, edit{Path: path})
		}
		switch last := &sides[len(sides)-1]; fields[2] {
		case "2":
			last.Old = entry{Mode: fields[0], Blob: fields[1]}
		case "3":
			last.New = entry{Mode: fields[0], Blob: fields[1]}
		}
	}
	return s.markConflicts(ctx, ours, items[0], sides)
}

// setBranches makes a branch for each side of a merge, because merge-tree takes commits and names the markers after them.
func (s *store) setBranches(ctx context.Context, base, ours, theirs string) error {
	_ = os.RemoveAll(s.path("refs", "heads")) // The last merge's branches, or a lock that a crash left, would stop fast-import.
	const ourRef = "refs/heads/" + ourLabel
	const theirRef = "refs/heads/" + theirLabel
	script := []string{git.CommitOf(ourRef, base), "reset " + theirRef, "from " + ourRef, git.CommitOf(ourRef, ours), git.CommitOf(theirRef, theirs)}
	return s.git().Stdin(script, "\n").Do(ctx, "fast-import", "--quiet")
}

// markConflicts describes the conflicts in a merged tree, and adds sidecars for those that git could not mark in the file.
func (s *store) markConflicts(ctx context.Context, ours, tree string, sides []edit) (string, []conflict, error) {
	counts, err := s.markersIn(ctx, ours, tree)
	if err != nil {
		return "", nil, err
	}
	var conflicts []conflict
	var additions []edit
	for _, side := range sides {
		n := counts[side.Path]
		if added := n.after.starts - n.before.starts; added > 0 {
			conflicts = append(conflicts, conflict{Path: side.Path, Rulers: n.after.rulers - added})
			continue
		}
		sidecars, err := s.sidecars(ctx, side)
		if err != nil {
			return "", nil, err
		}
		conflicts = append(conflicts, conflict{Path: side.Path, Rulers: max(n.before.rulers, n.after.rulers), Aids: pathsOf(sidecars)})
		additions = append(additions, sidecars...)
		if !side.Old.Absent() && !side.New.Absent() {
			additions = append(additions, side)
		}
	}
	tree, err = s.git().EditTree(ctx, tree, additions)
	return tree, conflicts, err
}

// sidecars returns the files that show a conflict without markers: a note, and our version if theirs takes its place.
func (s *store) sidecars(ctx context.Context, side edit) (sidecars []edit, err error) {
	name := filepath.Base(side.Path)
	describe := func(e entry) string {
		if e.Absent() {
			return "has deleted or moved it, or has a folder or link of that name"
		}
		return "has the file, as it is now in " + name
	}
	ours := describe(side.Old)
	if !side.Old.Absent() && !side.New.Absent() {
		sidecars = []edit{{Path: side.Path + "." + ourLabel, New: side.Old}}
		ours = "has the version in " + name + "." + ourLabel + " (delete that too)"
	}
	note := []string{
		"There is a conflict in " + name + ". Make it what it should be, then delete this note.",
		"<<<<<<< " + ourLabel, ours, "=======", describe(side.New), ">>>>>>> " + theirLabel,
	}
	blob, err := s.git().WriteBlob(ctx, strings.Join(note, "\n")+"\n")
	return append(sidecars, edit{Path: side.Path + ".conflict", New: entry{Mode: git.ModeFile, Blob: blob}}), err
}

// markers counts the lines of a text that start, divide and end a conflict.
type markers struct{ starts, rulers, ends int }

func countMarkers(content io.Reader) (n markers, err error) {
	lines := bufio.NewReader(content)
	for inLongLine := false; ; {
		line, hasMore, err := lines.ReadLine()
		switch {
		case errors.Is(err, io.EOF):
			return n, nil
		case err != nil:
			return n, err
		case inLongLine:
		case bytes.HasPrefix(line, []byte("<<<<<<< "+ourLabel)):
			n.starts++
		case bytes.HasPrefix(line, []byte(">>>>>>> "+theirLabel)):
			n.ends++
		case string(bytes.TrimRight(line, "\r")) == "=======":
			n.rulers++
		}
		inLongLine = hasMore
	}
}

type markerChange struct{ before, after markers }

// markersIn counts the markers, before and after, in each file that the tree to adds to the tree from or changes.
func (s *store) markersIn(ctx context.Context, from, to string) (map[string]markerChange, error) {
	edits, err := s.git().DiffTrees(ctx, from, to)
	if err != nil {
		return nil, err
	}
	edits = slices.DeleteFunc(edits, func(e edit) bool { return e.New.Absent() })
	contents, err := s.git().OpenBlobs(ctx, s.tempPath(), newBlobs(slices.Concat(edits, reversed(edits))))
	if err != nil {
		return nil, err
	}
	defer contents.Close()
	counts := map[string]markerChange{}
	for _, e := range edits {
		before, beforeErr := countMarkers(contents.Reader(e.Old.Blob))
		after, afterErr := countMarkers(contents.Reader(e.New.Blob))
		if err := cmp.Or(beforeErr, afterErr); err != nil {
			return nil, err
		}
		counts[e.Path] = markerChange{before, after}
	}
	return counts, nil
}

// unresolved returns the files of work that still have markers or sidecars, wherever its worker has moved the markers.
func (s *store) unresolved(ctx context.Context, work delta) (files []string, err error) {
	conflicts := conflictsOf(work.changesets)
	if len(conflicts) == 0 {
		return nil, nil
	}
	counts, err := s.markersIn(ctx, work.from, work.to)
	if err != nil {
		return nil, err
	}
	ownRulers := map[string]int{}
	for _, c := range conflicts {
		ownRulers[c.Path] = max(ownRulers[c.Path], c.Rulers)
		for _, sidecar := range c.Aids {
			if _, there := counts[sidecar]; there {
				files = append(files, c.Path, sidecar)
			}
		}
	}
	for path, n := range counts {
		allowed, conflicted := ownRulers[path]
		strayRuler := conflicted && n.after.rulers > max(allowed, n.before.rulers)
		if n.after.starts > n.before.starts || n.after.ends > n.before.ends || strayRuler {
			files = append(files, path)
		}
	}
	slices.Sort(files)
	return slices.Compact(files), nil
}

func pathsIn(conflicts []conflict) (paths []string) {
	for _, c := range conflicts {
		paths = append(paths, c.Path)
	}
	return paths
}
