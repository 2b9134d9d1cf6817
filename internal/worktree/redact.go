package worktree

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/secret"
	"github.com/mcpsubagents/mcp-subagents/internal/text/remedy"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree/git"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree/threeway"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree/writer"
)

// A Guard says what a worker may not see of a file, given its absolute path in the user's repository.
type Guard interface {
	// Hides reports whether the worker may not read the file.
	Hides(path string) bool
	// Masks reports whether it is a file such as .npmrc, which the worker may read only without its credentials.
	Masks(path string) bool
}

// Guarded returns a manager whose worktrees get nothing uncommitted that one of guards hides or masks.
func (m *Manager) Guarded(guards ...Guard) *Manager {
	guarded := *m
	guarded.guards = guards
	return &guarded
}

// hides reports whether a guard hides the file at a path of the repository.
func (s *store) hides(path string) bool {
	return slices.ContainsFunc(s.m.guards, func(g Guard) bool { return g.Hides(filepath.Join(s.repository.Top, path)) })
}

// masks reports whether a guard masks the file at a path of the repository.
func (s *store) masks(path string) bool {
	return secret.FormatOf(path) != secret.None &&
		slices.ContainsFunc(s.m.guards, func(g Guard) bool { return g.Masks(filepath.Join(s.repository.Top, path)) })
}

// redact returns the tree of base as a worker may have it. Of the files that differ from base's commit, a hidden one is
// as in that commit, or missing, and a masked one is without its credentials.
//
// Every tree that a worktree starts from has passed through here, and so has the workspace's side of a merge. No
// checkout, diff or conflict can therefore hold what was taken out. Only fitToRealFiles meets the user's file again.
func (s *store) redact(ctx context.Context, base baseline) (string, error) {
	uncommitted, err := s.uncommitted(ctx, base)
	if err != nil {
		return "", err
	}
	var hidden, settings []edit
	for _, e := range uncommitted {
		switch {
		case e.New.Absent():
		case s.hides(e.Path):
			hidden = append(hidden, e)
		case e.New.IsFile() && s.masks(e.Path):
			settings = append(settings, e)
		}
	}
	reverts, err := s.asCommitted(ctx, base.Commit, hidden)
	if err != nil {
		return "", err
	}
	strips, err := s.withoutCredentials(ctx, settings)
	if err != nil {
		return "", err
	}
	return s.git().EditTree(ctx, base.Tree, slices.Concat(reverts, strips))
}

// redactOwn is redact for one of a worktree's trees, which was redacted for its own worker. Another's rules may hide more.
func (t *worktree) redactOwn(ctx context.Context, tree string) (base baseline, err error) {
	base.Tree = tree
	if base.Commit, err = t.store.user().Git.ResolveCommit(ctx, t.Origin.Commit); err != nil { // The user may have dropped it.
		return base, err
	}
	base.Tree, err = t.store.redact(ctx, base)
	return base, err
}

// inherit pushes work of source, whose worker may have seen more, onto the worktree's stack. That brings only the lines
// which that worker wrote, but a conflict would bring its whole file. So one in a file that is redacted here is an error.
func (t *worktree) inherit(ctx context.Context, source *worktree, work delta) error {
	conflicts, err := t.store.push(ctx, &t.Stack, work)
	if err != nil || len(conflicts) == 0 {
		return err
	}
	visible, err := source.redactOwn(ctx, work.from)
	if err != nil {
		return err
	}
	redactions, err := t.store.git().DiffTrees(ctx, work.from, visible.Tree)
	if err != nil {
		return err
	}
	for _, c := range conflicts {
		if slices.Contains(git.Paths(redactions), c.Path) {
			return fmt.Errorf("the work that it starts from changes uncommitted lines of %s, which this worker may not read: "+
				"merge that work first, or let the worker read the file", strings.TrimPrefix(c.Path, t.Repository.Prefix))
		}
	}
	return nil
}

// uncommitted returns the edits from base's commit to its tree. The files of a submodule all count as new.
func (s *store) uncommitted(ctx context.Context, base baseline) ([]edit, error) {
	g := s.git().Alternates(s.repository.Objects())
	if base.Commit != "" {
		return g.DiffTrees(ctx, base.Commit, base.Tree)
	}
	empty, err := g.EmptyTree(ctx)
	if err != nil {
		return nil, err
	}
	return g.DiffTrees(ctx, empty, base.Tree)
}

// asCommitted returns the edits that put changed files back as they are in a commit, and copies the blobs for that.
func (s *store) asCommitted(ctx context.Context, commit string, changed []edit) ([]edit, error) {
	if len(changed) == 0 {
		return nil, nil
	}
	var files []edit
	var objectDirs []string
	if commit != "" {
		var err error
		if files, objectDirs, err = s.user().ListCommit(ctx, commit); err != nil {
			return nil, err
		}
	}
	committed := make(map[string]entry, len(files))
	for _, e := range files {
		committed[e.Path] = e.New
	}
	var reverts []edit
	for _, e := range changed {
		if committed[e.Path] != e.New {
			reverts = append(reverts, edit{Path: e.Path, Old: e.New, New: committed[e.Path]})
		}
	}
	return reverts, s.copyMissingBlobs(ctx, git.NewBlobs(reverts), objectDirs)
}

// withoutCredentials returns the edits that take the credentials out of settings files.
func (s *store) withoutCredentials(ctx context.Context, files []edit) (strips []edit, err error) {
	contents, err := s.git().ReadBlobs(ctx, git.NewBlobs(files))
	if err != nil {
		return nil, err
	}
	for _, e := range files {
		stripped := string(secret.FormatOf(e.Path).Strip([]byte(contents[e.New.Blob])))
		if stripped == contents[e.New.Blob] {
			continue
		}
		blob, err := s.git().WriteBlob(ctx, stripped)
		if err != nil {
			return nil, err
		}
		strips = append(strips, edit{Path: e.Path, Old: e.New, New: entry{Mode: e.New.Mode, Blob: blob}})
	}
	return strips, nil
}

// fitToRealFiles turns edits of a redacted snapshot into edits of the user's files. Where the two differ, the lines that
// the edit changes are changed in the real file. If that is not possible it fails, and shows nothing of the file.
func (s *store) fitToRealFiles(ctx context.Context, w writer.Writer, edits []edit) ([]edit, error) {
	edits = slices.Clone(edits)
	for i, e := range edits {
		if !s.hides(e.Path) && !s.masks(e.Path) {
			continue
		}
		actual, err := s.recordFile(ctx, w, e.Path)
		if err != nil {
			return nil, err
		}
		if git.SameFile(actual, e.Old) {
			continue
		}
		combined, ok, err := s.merger().Refit(ctx, e, actual, threeway.ByLine) // No worker could resolve a conflict here.
		if err != nil {
			return nil, err
		}
		if !ok {
			return nil, remedy.Errorf(remedy.UndoChange, "a worker's change to %s conflicts with what that file holds in the workspace, "+
				"which no worker may see. Take what you want from the worker's diff by hand, and", w.NameOf(e))
		}
		edits[i] = combined
	}
	return edits, nil
}
