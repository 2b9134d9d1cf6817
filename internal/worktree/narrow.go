package worktree

import (
	"context"
	"errors"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/mcpsubagents/mcp-subagents/internal/worktree/disk"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree/git"
)

// To record a whole workspace or branch costs as much as the repository is large, and most merges need only the files that
// their work touches. So a merge is first worked out on a narrow base: a tree of the worker's, with just those files as the
// target has them. It is worked out again on the whole target whenever the rest could matter. That is so if a check is to run on
// the result, a worktree is to move onto it, or a file is missing or in conflict, since the user may have renamed it.

var errNeedsWhole = errors.New("the files that the work touches do not say enough")

// A target is the workspace or a branch, as the base of a merge.
type target struct {
	// part returns those of paths that the target has. It fails if they alone do not say enough.
	part  func(paths []string) (map[string]entry, error)
	whole func() (tree string, err error)
}

// mergeOnto sets j.base.Tree for a target and calls merge, which builds j.result from it and must write only to the store.
// It calls merge a second time, on the whole target, if a narrow base was not enough. paths are the files that the work touches,
// and froms the trees that its parts start from. If froms is empty, the base is the whole target from the start.
func (j *mergeJob) mergeOnto(ctx context.Context, onto target, froms, paths []string, merge func() error) error {
	start := func(tree string) error {
		j.base.Tree = tree
		j.result = stack{Base: tree}
		j.ignored = nil
		j.conflicted = nil
		return merge()
	}
	if tree := j.narrowBase(ctx, onto, froms, paths); tree != "" && start(tree) == nil && j.conflicted == nil {
		edits, err := j.git().DiffTrees(ctx, tree, j.result.tip())
		if err != nil || len(git.Except(edits, paths)) == 0 {
			return err
		}
	}
	tree, err := onto.whole()
	if err != nil {
		return err
	}
	return start(tree)
}

// narrowBase returns one of froms with paths as the target has them, or "" if the whole target is needed. It leaves a failure
// to be met there too, where it can be explained.
func (j *mergeJob) narrowBase(ctx context.Context, onto target, froms, paths []string) (tree string) {
	if len(j.checks) > 0 || len(froms) == 0 {
		return ""
	}
	found, err := onto.part(paths)
	if err != nil {
		return ""
	}
	var edits []edit
	for _, name := range paths {
		edits = append(edits, edit{Path: name, New: found[name]})
	}
	for _, from := range slices.Compact(slices.Sorted(slices.Values(froms))) { // A file is missing if any of them has it.
		if tree, err = j.git().EditTree(ctx, from, git.InWriteOrder(edits)); err != nil {
			return ""
		}
		differences, err := j.git().DiffTrees(ctx, from, tree)
		if err != nil || slices.ContainsFunc(differences, func(e edit) bool { return e.New.Absent() }) {
			return ""
		}
	}
	return tree
}

// workspaceTarget returns the workspace as a target, for a caller inside withWorkspaceLock. The files in known count even if
// they are ignored.
func (j *mergeJob) workspaceTarget(ctx context.Context, known []string) target {
	return target{
		part: func(paths []string) (map[string]entry, error) { return j.recordFiles(ctx, paths) },
		whole: func() (_ string, err error) {
			j.base, err = j.snapshotLocked(ctx, known)
			return j.base.Tree, err
		},
	}
}

// recordFiles is target.part for the workspace. It leaves files that need redacting to a snapshot.
func (s *store) recordFiles(ctx context.Context, paths []string) (map[string]entry, error) {
	folder := disk.NewTree(s.repository.Top)
	for _, name := range paths {
		if s.hides(name) || s.masks(name) || folder.IsDir(name) || !folder.AdmitsFolder(path.Dir(name)) {
			return nil, errNeedsWhole
		}
	}
	dir := s.tempPath()
	defer os.RemoveAll(dir)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	x := git.OpenIndex(s.git(), s.repository.Top, filepath.Join(dir, "index"))
	if _, err := x.Scan(ctx, nil, paths); err != nil {
		return nil, err
	}
	return x.Git.Staged(ctx, "")
}

// importFiles is target.part for the branch.
func (j *commitJob) importFiles(ctx context.Context, paths []string) (map[string]entry, error) {
	around, err := j.inParent(ctx, paths)
	if err != nil {
		return nil, err
	}
	var present []edit
	for name, e := range around {
		if e.Mode != git.ModeSubmodule && e.Mode != git.ModeFolder {
			present = append(present, edit{Path: name, New: e})
		}
	}
	for _, name := range paths {
		isNoFolder := func(dir string) bool { return !around[dir].Absent() && around[dir].Mode != git.ModeFolder }
		mode := around[name].Mode
		if mode == git.ModeFolder || mode == git.ModeSubmodule || slices.ContainsFunc(git.FoldersOf(name), isNoFolder) {
			return nil, errNeedsWhole
		}
	}
	if err := j.copyMissingBlobs(ctx, git.NewBlobs(present), []string{j.repository.Objects()}); err != nil {
		return nil, err
	}
	tree, err := j.convertedTree(ctx, present)
	if err != nil {
		return nil, err
	}
	return j.git().ListTree(ctx, tree)
}
