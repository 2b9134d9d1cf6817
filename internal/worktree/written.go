package worktree

import (
	"context"
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree/disk"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree/git"
)

// Writing calls write, which writes the file at a real path for a worker in an agent's worktree. From then on that file
// is part of the work even if git ignores it. This is stored before the write, so no stop or kill can come between.
func (m *Manager) Writing(ctx context.Context, id, path string, write func() error) error {
	return m.withLock(ctx, id, func(t *worktree) error {
		if err := t.trackEarlierWrites(ctx); err != nil {
			return err
		}
		name, ok := t.trackable(path)
		if !ok || t.Written[name] {
			return write()
		}
		before := t.record
		if err := t.track(ctx, []string{name}); err != nil {
			return err
		}
		if err := write(); err != nil { // A refused write must not turn a command's output into a change.
			t.record = before
			return errors.Join(err, t.save())
		}
		return nil
	})
}

// A Journal returns the files that file tools have written in an agent's worktree, relative to its Dir.
type Journal func(ctx context.Context, id string) ([]string, error)

// WithJournal returns a manager that asks journal what was written in the worktrees of an earlier release.
func (m *Manager) WithJournal(journal Journal) *Manager {
	informed := *m
	informed.journal = journal
	return &informed
}

// trackEarlierWrites completes t.Written in a record of an earlier release. What a copied dependency was before such a
// write is not known, so its merge is a conflict with the user's file.
func (t *worktree) trackEarlierWrites(ctx context.Context) error {
	if t.TracksWrites || t.m.journal == nil {
		return nil
	}
	files, err := t.m.journal(ctx, t.ID)
	if err != nil {
		return err
	}
	t.Written = setOf(slices.Collect(maps.Keys(t.Written)))
	for _, file := range files {
		if name, ok := t.trackable(fsx.Abs(t.dir(), file)); ok {
			t.Written[name] = true
		}
	}
	t.TracksWrites = true
	return t.save()
}

// trackable returns the repository's path for a real one, and whether a file there can be part of the work.
func (t *worktree) trackable(path string) (name string, ok bool) {
	name, _ = fsx.Rel(t.top(), path)
	name = filepath.ToSlash(name)
	return name, fsx.Within(t.dir(), path) && !slices.Contains(strings.Split(name, "/"), ".git")
}

// track adds paths to t.Written, and saves the record. A copied dependency among them enters the stack as it is now,
// so that only what happens to it later is a change.
func (t *worktree) track(ctx context.Context, paths []string) error {
	var copied []edit
	for _, path := range paths {
		if t.Written[path] || !fsx.WithinAny(t.Copied, path) {
			continue
		}
		if original, _ := disk.NewTree(t.Repository.Top).Lstat(path); !original.IsFileOrLink {
			continue // A command has made it, so it is new to the workspace.
		}
		found, err := t.recordOwnFile(ctx, path)
		if err != nil {
			return err
		}
		if found.IsFile() {
			copied = append(copied, edit{Path: path, New: found})
		}
	}
	if err := t.store.backfill(ctx, &t.Stack, copied); err != nil {
		return err
	}
	t.Written = setOf(slices.AppendSeq(slices.Clone(paths), maps.Keys(t.Written)))
	return t.save()
}

func (t *worktree) recordOwnFile(ctx context.Context, path string) (entry, error) {
	w, err := t.Repository.OpenWriter(t.top())
	if err != nil {
		return entry{}, err
	}
	defer w.Close()
	return t.store.recordFile(ctx, w, path)
}

// knownFiles returns the files that work in the worktree has touched, merged or not. A snapshot that this work is to
// meet must have the workspace's files of those names, even if git ignores them.
func (t *worktree) knownFiles() []string {
	return append(t.ownFiles(), filesOf(t.Stack.Parts)...)
}

// backfill adds files to a stack as if it had had them from its base on. It passes over those that it has or had.
func (s *store) backfill(ctx context.Context, k *stack, files []edit) (err error) {
	for _, tree := range []string{k.Base, k.tip()} {
		if len(files) == 0 {
			return nil
		}
		present, err := s.git().List(ctx, append([]string{"ls-tree", "-z", "--name-only", tree, "--"}, git.Paths(files)...)...)
		if err != nil {
			return err
		}
		files = git.Except(files, present)
	}
	if k.Base, err = s.git().EditTree(ctx, k.Base, files); err != nil {
		return err
	}
	k.Parts = slices.Clone(k.Parts)
	for i, c := range k.Parts {
		if c.Upto == "" {
			continue
		}
		if k.Parts[i].Upto, err = s.git().EditTree(ctx, c.Upto, files); err != nil {
			return err
		}
	}
	return nil
}
