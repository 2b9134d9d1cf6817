package worktree

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
)

// maxScript is the size up to which a file is searched for the workspace's path.
const maxScript = 1 << 20

// bringAlong copies ignored paths into the checkout.
func (t *tree) bringAlong(ctx context.Context, paths []string) error {
	if t.Copied = paths; len(paths) == 0 {
		return nil
	}
	source, err := os.OpenRoot(t.Repository.Top)
	if err != nil {
		return err
	}
	defer source.Close()
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(2 * runtime.GOMAXPROCS(0))
	c := copier{
		source: source, from: t.Repository.Top, to: t.top(), group: group,
		mention: regexp.MustCompile(regexp.QuoteMeta(t.Repository.Top) + `([/\\'":;\s]|$)`),
	}
	for _, name := range t.Copied {
		group.Go(func() error {
			if err := os.MkdirAll(filepath.Join(c.to, path.Dir(name)), 0o777); err != nil {
				return err
			}
			return c.enter(path.Dir(name), func(dir *os.Root) error { return c.copy(ctx, dir, name) })
		})
	}
	if err := group.Wait(); err != nil {
		return fmt.Errorf("%w (worktree_copy says what is copied)", err)
	}
	return nil
}

// ignoredPaths returns the paths of the plan that the workspace has, and the checkout, whose folders are dirs, lacks.
func (t *tree) ignoredPaths(dirs []string) []string {
	source := foldersIn(t.Repository.Top)
	target := foldersIn(t.top())
	found := map[string]bool{}
	for _, name := range t.Copy {
		name = strings.TrimSuffix(filepath.ToSlash(name), "/")
		places := []string{t.Repository.Prefix}
		if !strings.Contains(name, "/") {
			places = slices.Concat(places, dirs, []string{"."})
		}
		if !filepath.IsLocal(name) || slices.Contains(strings.Split(name, "/"), ".git") {
			continue
		}
		for _, dir := range places {
			at := path.Join(dir, name)
			if exists(filepath.Join(source.top, at)) && source.isReal(path.Dir(at)) && target.isFree(at) {
				found[at] = true
			}
		}
	}
	var paths []string
	for _, name := range slices.Sorted(maps.Keys(found)) {
		if !slices.ContainsFunc(paths, func(outer string) bool { return strings.HasPrefix(name, outer+"/") }) {
			paths = append(paths, name)
		}
	}
	return paths
}

// isFree reports whether name can be made without replacing a file or passing through a link.
func (f folders) isFree(name string) bool {
	dir := path.Dir(name)
	return !exists(filepath.Join(f.top, name)) && (f.isReal(dir) || f.isFree(dir))
}

// copiedPatterns returns ignore rules for exactly the copied paths.
func (t *tree) copiedPatterns() []string {
	escape := strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, " ", `\ `)
	var patterns []string
	for _, name := range t.Copied {
		patterns = append(patterns, "/"+escape.Replace(name))
	}
	return patterns
}

// copier copies from the repository's folder to the checkout, so that the copy refers to the checkout wherever the
// original refers to the repository. It makes no hard links, through which a worker could alter the originals.
type copier struct {
	source   *os.Root // at from
	from, to string
	mention  *regexp.Regexp
	group    *errgroup.Group
}

// enter calls f with a folder of the source. No link that is swapped in meanwhile can lead out of it.
func (c copier) enter(name string, f func(dir *os.Root) error) error {
	dir, err := c.source.OpenRoot(name)
	if err != nil {
		return err
	}
	defer dir.Close()
	return f(dir)
}

// copy copies name, which lies in dir.
func (c copier) copy(ctx context.Context, dir *os.Root, name string) error {
	to := filepath.Join(c.to, name)
	info, err := dir.Lstat(path.Base(name))
	switch {
	case errors.Is(err, fs.ErrNotExist): // a cache that is in use
		return nil
	case err != nil || ctx.Err() != nil:
		return cmp.Or(err, ctx.Err())
	case info.IsDir():
		job := func() error { return c.enter(name, func(inner *os.Root) error { return c.folder(ctx, inner, name) }) }
		if c.group.TryGo(job) {
			return nil
		}
		return job()
	case info.Mode()&fs.ModeSymlink != 0:
		return c.link(dir, filepath.Join(c.from, name), to)
	case !info.Mode().IsRegular():
		return nil
	}
	source, err := dir.OpenFile(path.Base(name), forReading, 0)
	if err != nil {
		return fmt.Errorf("copy %s: %w", name, err)
	}
	defer source.Close()
	if info.Size() <= maxScript && holdsPaths(name) {
		return c.script(source, to, info.Mode().Perm())
	}
	return copyFile(source, to, info)
}

func (c copier) folder(ctx context.Context, dir *os.Root, name string) error {
	listing, err := dir.Open(".")
	if err != nil {
		return err
	}
	entries, err := listing.Readdirnames(0)
	if err = cmp.Or(err, listing.Close(), os.Mkdir(filepath.Join(c.to, name), 0o777)); err != nil {
		return err
	}
	for _, entry := range entries {
		if err := c.copy(ctx, dir, path.Join(name, entry)); err != nil {
			return err
		}
	}
	return nil
}

func (c copier) link(dir *os.Root, from, to string) error {
	target, err := dir.Readlink(filepath.Base(from))
	if err != nil {
		return err
	}
	whole := filepath.Clean(target)
	if !filepath.IsAbs(target) {
		whole = filepath.Join(filepath.Dir(from), target)
	}
	if !fsx.Within(c.from, whole) {
		target = whole
	} else if filepath.IsAbs(target) {
		target = c.to + strings.TrimPrefix(whole, c.from)
	}
	return os.Symlink(target, to)
}

// holdsPaths reports whether installers write absolute paths into such a file: launchers, and Python's editable installs.
func holdsPaths(name string) bool {
	dir, file := path.Base(path.Dir(name)), path.Base(name)
	return dir == "bin" || dir == ".bin" || dir == "Scripts" || path.Ext(file) == ".pth" || path.Ext(file) == ".egg-link" ||
		dir == "site-packages" && strings.Contains(file, "editable")
}

func (c copier) script(source io.Reader, to string, mode fs.FileMode) error {
	data, err := io.ReadAll(source)
	if err != nil {
		return err
	}
	content := string(data)
	if !strings.Contains(content, "\x00") {
		content = c.mention.ReplaceAllString(content, strings.ReplaceAll(c.to, "$", "$$")+"$1")
	}
	// The system ends a #! line's program at the first space. This start is both shell and Python.
	if first, rest, _ := strings.Cut(content, "\n"); strings.HasPrefix(first, "#!"+c.to) && strings.Contains(c.to, " ") && strings.Contains(first, "python") {
		program, options, _ := strings.Cut(first[len("#!"+c.to):], " ")
		content = fmt.Sprintf("#!/bin/sh\n'''exec' %q %s \"$0\" \"$@\"\n' '''\n%s", c.to+program, options, rest)
	}
	return os.WriteFile(to, []byte(content), mode)
}

// copyFile shares the blocks where Linux's file system can, and keeps the time, which compiled caches go by.
func copyFile(source *os.File, to string, info fs.FileInfo) error {
	target, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, info.Mode().Perm())
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return cmp.Or(err, target.Close(), os.Chtimes(to, info.ModTime(), info.ModTime()))
}
