package worktree

import (
	"bytes"
	"context"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/worktree/disk"
)

// overwrittenDependencies returns the files in the copied dependencies that a command has made differ from the
// workspace's. No merge brings those changes. It returns none if the work changes a manifest, since an installation
// overwrites files too.
func (t *worktree) overwrittenDependencies(ctx context.Context) (paths []string, err error) {
	changed := filesOf(t.Stack.Parts)
	if len(t.Copied) == 0 || t.CopiedAt.IsZero() || slices.ContainsFunc(changed, IsManifest) {
		return nil, nil
	}
	workspace, err := os.OpenRoot(t.Repository.Top)
	if err != nil {
		return nil, err
	}
	defer workspace.Close()
	checkout, err := os.OpenRoot(t.top())
	if err != nil {
		return nil, err
	}
	defer checkout.Close()
	visit := func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil: // What cannot be listed or has gone is nothing that a check passes by.
		case entry.IsDir() && isCache(entry.Name()) && !slices.Contains(t.Copied, name):
			return fs.SkipDir
		case !entry.IsDir() && !strings.HasPrefix(entry.Name(), "."):
			info, err := entry.Info()
			if err == nil && info.ModTime().After(t.CopiedAt) && !slices.Contains(changed, name) && differs(workspace, checkout, name) {
				paths = append(paths, name)
			}
		}
		return ctx.Err()
	}
	for _, dir := range t.Copied {
		if err := fs.WalkDir(checkout.FS(), dir, visit); err != nil {
			return nil, err
		}
	}
	return paths, nil
}

// isCache reports whether a folder among the dependencies is one that test runners write to.
func isCache(name string) bool {
	return name == "__pycache__" || strings.HasPrefix(name, ".cache") || strings.HasPrefix(name, ".vite") || name == ".tmp"
}

// differs reports whether the folder original has the file or link name, and the folder copied has something else there.
func differs(original, copied *os.Root, name string) bool {
	was, err := contentOf(original, name)
	if err != nil {
		return false
	}
	is, err := contentOf(copied, name)
	return err != nil || !bytes.Equal(was, is)
}

// contentOf returns a file's content or a link's target.
func contentOf(root *os.Root, name string) ([]byte, error) {
	if target, err := root.Readlink(name); err == nil {
		return []byte(target), nil
	}
	file, err := root.OpenFile(name, disk.ReadNonblocking, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	return io.ReadAll(io.LimitReader(file, info.Size()))
}
