package userrepo

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"path/filepath"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree/disk"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree/git"
)

// ListFiles returns the files that git tracks and the untracked ones in the workspace that it does not ignore, and likewise
// those of the repositories inside it. The untracked files around a workspace are left out, because they may be a whole home
// directory. An inner repository is also listed itself, with a slash at the end.
func (r Repository) ListFiles(ctx context.Context) ([]string, error) {
	return listFiles(ctx, r.Git, r.Prefix)
}

func listFiles(ctx context.Context, g git.Git, prefix string) ([]string, error) {
	var tracked, files []string
	var listing errgroup.Group
	listing.Go(func() (err error) {
		tracked, err = g.List(ctx, "ls-files", "-z", "--stage")
		return err
	})
	listing.Go(func() (err error) {
		files, err = g.List(ctx, "ls-files", "-z", "--others", "--exclude-standard", "--", cmp.Or(prefix, "."))
		return err
	})
	if err := listing.Wait(); err != nil {
		return nil, err
	}
	for _, line := range tracked {
		fields, path := git.SplitRecord(line)
		if fields[0] == git.ModeSubmodule {
			path += "/"
		}
		files = append(files, path)
	}
	folder := disk.NewTree(g.Dir())
	for _, dir := range files {
		// In a submodule whose .git is no repository, git finds the outer one, and lists the submodule itself as "./".
		name, nested := strings.CutSuffix(dir, "/")
		if !nested || path.Clean(name) == "." || !folder.IsDir(name) || !fsx.Exists(filepath.Join(g.Dir(), dir, ".git")) {
			continue
		}
		inner, err := listFiles(ctx, g.In(filepath.Join(g.Dir(), dir)), "")
		if err != nil {
			return nil, fmt.Errorf("in %s: %w", dir, err)
		}
		for _, path := range inner {
			files = append(files, dir+path)
		}
	}
	return files, nil
}

// ListCommit returns the files of a commit and of its submodules, each as the edit that adds it, and the folders that hold
// their blobs.
func (r Repository) ListCommit(ctx context.Context, commit string) (files []git.Edit, objectDirs []string, err error) {
	return listCommit(ctx, r.Git, r.Location, commit, "")
}

// listCommit is ListCommit for the repository r, at whose top g starts. It puts prefix before each path.
func listCommit(ctx context.Context, g git.Git, r Location, commit, prefix string) (files []git.Edit, objectDirs []string, err error) {
	lines, err := g.List(ctx, "ls-tree", "-r", "-z", commit)
	if err != nil {
		return nil, nil, err
	}
	for _, line := range lines {
		fields, path := git.SplitRecord(line)
		e := git.Entry{Mode: fields[0], Blob: fields[2]}
		if e.Mode != git.ModeSubmodule {
			files = append(files, git.Edit{Path: prefix + path, New: e})
			continue
		}
		inner := g.In(filepath.Join(r.Top, path))
		submodule, err := Locate(ctx, inner)
		if err != nil || submodule.Top != inner.Dir() || inner.Do(ctx, "cat-file", "-e", e.Blob) != nil {
			continue // It is not checked out, or lacks that commit.
		}
		innerFiles, innerDirs, err := listCommit(ctx, inner, submodule, e.Blob, prefix+path+"/")
		if err != nil {
			return nil, nil, err
		}
		files = append(files, innerFiles...)
		objectDirs = append(objectDirs, innerDirs...)
	}
	return files, append(objectDirs, r.Objects()), nil
}
