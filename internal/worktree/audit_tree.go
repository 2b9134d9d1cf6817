package worktree

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/worktree/git"
)

// fileTree is a tree of the store as a tamper.Tree. It is not safe for concurrent use.
type fileTree struct {
	entries map[string]entry
	read    func(blob string) string
}

// openTree lists a tree of the store. Files are read when they are first asked for, and a failure is put in readErr.
func (s *store) openTree(ctx context.Context, id string, readErr *error) (*fileTree, error) {
	files, err := s.git().ListTree(ctx, id)
	if err != nil {
		return nil, err
	}
	tree := &fileTree{entries: make(map[string]entry, len(files))}
	for path, e := range files {
		if name, inside := strings.CutPrefix(path, s.repository.Prefix); inside {
			tree.entries[name] = e
		}
	}
	contents := map[string]string{}
	tree.read = func(blob string) string {
		if _, known := contents[blob]; !known {
			read, err := s.git().ReadBlobs(ctx, []string{blob})
			if err != nil {
				*readErr = err
			}
			contents[blob] = read[blob]
		}
		return contents[blob]
	}
	return tree, nil
}

// Paths returns the paths of all the files, sorted.
func (t *fileTree) Paths() []string { return slices.Sorted(maps.Keys(t.entries)) }

// Has reports whether there is a file or link at path.
func (t *fileTree) Has(path string) bool { return !t.entries[path].Absent() }

// IsLink reports whether there is a link at path.
func (t *fileTree) IsLink(path string) bool { return t.entries[path].Mode == git.ModeLink }

// Read returns a file's content or a link's target, or "" if there is neither.
func (t *fileTree) Read(path string) string {
	if !t.Has(path) {
		return ""
	}
	return t.read(t.entries[path].Blob)
}
