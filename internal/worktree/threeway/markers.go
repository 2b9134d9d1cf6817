package threeway

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"slices"

	"github.com/mcpsubagents/mcp-subagents/internal/worktree/git"
)

// These name the sides of a conflict in its markers.
const (
	ourLabel   = "current"
	theirLabel = "incoming"
)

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

// HasMarkers reports whether a text has a line that starts or ends a conflict.
func HasMarkers(content []byte) bool {
	n, _ := countMarkers(bytes.NewReader(content)) // That reader cannot fail.
	return n.starts > 0 || n.ends > 0
}

type markerChange struct{ before, after markers }

// markersIn counts the markers, before and after, in each file that the tree to adds to the tree from or changes.
func (m Merger) markersIn(ctx context.Context, from, to string) (map[string]markerChange, error) {
	edits, err := m.Git.DiffTrees(ctx, from, to)
	if err != nil {
		return nil, err
	}
	edits = slices.DeleteFunc(edits, func(e git.Edit) bool { return e.New.Absent() })
	contents, err := m.Git.OpenBlobs(ctx, m.TempPath(), git.NewBlobs(slices.Concat(edits, git.Reversed(edits))))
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

// Unresolved returns the files of the tree to that still have markers or sidecars which the tree from lacks, wherever the
// markers have been moved. conflicts are those that have arisen between the two.
func (m Merger) Unresolved(ctx context.Context, from, to string, conflicts []Conflict) (files []string, err error) {
	if len(conflicts) == 0 {
		return nil, nil
	}
	counts, err := m.markersIn(ctx, from, to)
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
