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
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/secret"
)

// maxScriptSize is the size up to which a file is searched for the repository's path.
const maxScriptSize = 1 << 20

// copyIgnored copies the ignored paths that t.Copy names into a new checkout.
func (t *worktree) copyIgnored(ctx context.Context) error {
	t.Copied = nil
	t.Installed = nil
	paths, err := t.findIgnored(ctx, t.Repository.Top)
	if err != nil {
		return err
	}
	source := newDirTree(t.Repository.Top)
	t.Withheld = slices.DeleteFunc(slices.Clone(paths), func(name string) bool { return source.isDir(name) || !t.store.hides(name) })
	if err := t.copyPaths(ctx, t.Repository.Top, paths); err != nil {
		return err
	}
	err = t.copyInstalled(ctx)
	_ = t.copyOver(ctx, t) // It brings back what was shelved. As in copyInstalled, a failure must not block the work.
	t.CopiedAt = time.Now()
	return err
}

// Withheld returns the files that Plan.Copy names and an agent's checkout lacks, because its worker may not read them.
func (m *Manager) Withheld(id string) []string {
	t, err := m.load(id)
	if err != nil {
		return nil
	}
	return t.Repository.relative(t.Withheld)
}

// copyPaths copies paths into the checkout from the folder from, which is the top of the repository or of another checkout.
// It adds them to t.Copied.
func (t *worktree) copyPaths(ctx context.Context, from string, paths []string) error {
	return t.copyFrom(ctx, copySource{dir: from, madeAt: from}, paths)
}

// copySource is a folder that ignored paths are copied from.
type copySource struct {
	dir    string
	madeAt string    // where its files were when they were written, which is the path that they may mention
	since  time.Time // unless this is zero, a file that was written later replaces the checkout's
}

// copyFrom is copyPaths for any source.
func (t *worktree) copyFrom(ctx context.Context, from copySource, paths []string) error {
	if len(paths) == 0 {
		return nil
	}
	t.Copied = slices.Sorted(maps.Keys(setOf(slices.Concat(t.Copied, paths))))
	target, err := os.OpenRoot(t.top())
	if err != nil {
		return err
	}
	defer target.Close()
	source, err := os.OpenRoot(from.dir)
	if err != nil {
		return err
	}
	defer source.Close()
	group, copying := errgroup.WithContext(ctx)
	group.SetLimit(2 * runtime.GOMAXPROCS(0))
	mention := regexp.MustCompile(regexp.QuoteMeta(from.madeAt) + `([/\\'":;\s]|$)`)
	changed := setOf(filesOf(t.Stack.Parts))
	skips := func(name string) bool { return changed[name] || t.store.hides(name) }
	c := copier{source: source, from: from.madeAt, to: t.top(), skips: skips, masks: t.store.masks, mention: mention, group: group}
	c.target = target
	c.replaces = func(name string, written time.Time) bool {
		return !from.since.IsZero() && written.After(from.since) && !t.Written[name]
	}
	c.links = &links{targets: map[string]string{}}
	for _, name := range paths {
		group.Go(func() error { return c.copyAll(copying, path.Dir(name), path.Base(name)) })
	}
	if err := group.Wait(); err != nil {
		return fmt.Errorf("%w (worktree_copy says what is copied)", err)
	}
	from.since = time.Time{}
	return t.copyFrom(ctx, from, t.linkedFolders(ctx, from.dir, c.links.targets))
}

// linkedFolders returns the ignored folders that the checkout lacks, and that copied links lead to, as to a package
// manager's store. A command can have made a link in the workspace, so that one brings nothing from around it.
func (t *worktree) linkedFolders(ctx context.Context, from string, targets map[string]string) (dirs []string) {
	source := newDirTree(from)
	checkout := newDirTree(t.top())
	var missing []string
	for link, name := range targets {
		reachable := t.Repository.inWorkspace(name) || !t.Repository.inWorkspace(link)
		if reachable && source.isDir(name) && checkout.isFree(name) && !slices.Contains(strings.Split(name, "/"), ".git") {
			missing = append(missing, name)
		}
	}
	slices.Sort(missing)
	for _, name := range missing {
		if !withinAny(t.Copied, name) && !withinAny(dirs, name) && t.store.userIgnores(ctx, name) {
			dirs = append(dirs, name)
		}
	}
	return dirs
}

// findIgnored returns the paths that t.Copy names, which the folder from has and the checkout lacks, but for
// files in them that a worker has written. None is within another.
func (t *worktree) findIgnored(ctx context.Context, from string) (paths []string, err error) {
	dirs, err := t.store.git().list(ctx, "ls-tree", "-r", "-d", "-z", "--name-only", t.tip())
	if err != nil {
		return nil, err
	}
	source := newDirTree(from)
	target := newDirTree(t.top())
	var found []string
	for _, name := range t.Copy {
		name = strings.TrimSuffix(filepath.ToSlash(name), "/")
		if !filepath.IsLocal(name) || slices.Contains(strings.Split(name, "/"), ".git") {
			continue
		}
		places := []string{t.Repository.Prefix}
		if !strings.Contains(name, "/") {
			places = slices.Concat(places, dirs, []string{"."})
		}
		for _, dir := range places {
			candidate := path.Join(dir, name)
			if _, err := source.lstat(candidate); err != nil || withinAny(t.Copied, candidate) {
				continue
			}
			if target.isFree(candidate) || (target.isDir(candidate) && t.ignoresFolder(ctx, candidate)) {
				found = append(found, candidate)
			}
		}
	}
	slices.Sort(found)
	for _, name := range found {
		if !withinAny(paths, name) {
			paths = append(paths, name)
		}
	}
	return paths, nil
}

// ignoresFolder reports whether the user's git ignores a folder, which the workspace need not have.
func (t *worktree) ignoresFolder(ctx context.Context, name string) bool {
	return t.store.userIgnores(ctx, name) || (!exists(filepath.Join(t.Repository.Top, name)) && t.store.userIgnores(ctx, name+"/"))
}

func withinAny(dirs []string, path string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return fsx.Within(dir, path) })
}

// copiedPatterns returns ignore rules for exactly the copied paths.
func (t *worktree) copiedPatterns() (patterns []string) {
	escape := strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, " ", `\ `)
	for _, name := range t.Copied {
		patterns = append(patterns, "/"+escape.Replace(name))
	}
	return patterns
}

// copier copies from the repository's folder to the checkout, so that the copy refers to the checkout wherever the
// original refers to the repository. It makes no hard links, through which a worker could alter the originals.
type copier struct {
	source   *os.Root // has the files of from, and no link that is swapped in meanwhile can lead out of it
	target   *os.Root // is opened at to, for the same reason
	from, to string
	replaces func(name string, written time.Time) bool // reports the files that take the place of those in the checkout
	skips    func(name string) bool                    // reports the files that a worker has changed or deleted, or may not read
	masks    func(name string) bool                    // reports the files that are copied without their credentials
	mention  *regexp.Regexp                            // matches from in a text
	group    *errgroup.Group
	links    *links
}

// links collects the copied links that lead into the repository.
type links struct {
	mu      sync.Mutex
	targets map[string]string // by the link's path
}

func (l *links) add(name, target string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.targets[name] = target
}

// copyAll copies the given entries of the folder name, or all of them if none is given.
func (c copier) copyAll(ctx context.Context, name string, entries ...string) error {
	dir, err := c.source.OpenRoot(name)
	if err != nil {
		return err
	}
	defer dir.Close()
	if len(entries) == 0 {
		listing, err := dir.Open(".")
		if err != nil {
			return err
		}
		entries, err = listing.Readdirnames(0)
		if err := cmp.Or(err, listing.Close()); err != nil {
			return err
		}
	}
	info, err := dir.Stat(".")
	if err != nil {
		return err
	}
	if err := c.target.MkdirAll(name, 0o777); err != nil {
		return err
	}
	into, err := c.target.OpenRoot(name)
	if err != nil {
		return err
	}
	defer into.Close()
	for _, entry := range entries {
		if err := c.copy(ctx, folders{source: dir, target: into, changed: info.ModTime()}, path.Join(name, entry)); err != nil {
			return err
		}
	}
	return nil
}

// folders are a folder that is being copied, and its copy.
type folders struct {
	source, target *os.Root
	changed        time.Time // when source last gained or lost an entry, which also dates files that an installer gives an old time
}

// copy copies name, which is an entry of dir. A folder gets a goroutine of its own if the group has room for one.
func (c copier) copy(ctx context.Context, dir folders, name string) error {
	base := path.Base(name)
	info, err := dir.source.Lstat(base)
	present, _ := dir.target.Lstat(base)
	if err == nil && present != nil && !present.IsDir() && !info.IsDir() && !c.skips(name) &&
		(c.replaces(name, info.ModTime()) || c.replaces(name, dir.changed)) {
		err = dir.target.Remove(base)
		present = nil
	}
	switch {
	case errors.Is(err, fs.ErrNotExist): // Files come and go in a cache that is in use.
		return nil
	case err != nil || ctx.Err() != nil:
		return cmp.Or(err, ctx.Err())
	case present != nil && (!present.IsDir() || !info.IsDir()): // The stack's file stays, and its link is not followed.
		return nil
	case info.IsDir():
		if c.group.TryGo(func() error { return c.copyAll(ctx, name) }) {
			return nil
		}
		return c.copyAll(ctx, name)
	case c.skips(name):
		return nil
	case info.Mode()&fs.ModeSymlink != 0:
		return c.copyLink(dir, name)
	case !info.Mode().IsRegular():
		return nil
	}
	source, err := dir.source.OpenFile(base, readNonblocking, 0)
	if err != nil {
		return fmt.Errorf("copy %s: %w", name, err)
	}
	defer source.Close()
	target, err := dir.target.OpenFile(base, os.O_WRONLY|os.O_CREATE|os.O_EXCL, info.Mode().Perm())
	if err != nil {
		return err
	}
	if c.masks(name) {
		return cmp.Or(copySettings(source, target, secret.FormatOf(name)), target.Close())
	}
	if info.Size() <= maxScriptSize && mayHoldPaths(name) {
		return cmp.Or(c.copyScript(source, target), target.Close())
	}
	// This shares the blocks where Linux's file system can. Compiled caches depend on the time.
	_, err = io.Copy(target, source)
	return cmp.Or(err, target.Close(), dir.target.Chtimes(base, info.ModTime(), info.ModTime()))
}

// copyLink copies a link. One into the repository leads into the checkout, and any other leads where it did.
func (c copier) copyLink(dir folders, name string) error {
	base := path.Base(name)
	target, err := dir.source.Readlink(base)
	if err != nil {
		return err
	}
	absolute := filepath.Clean(fsx.Abs(filepath.Join(c.from, path.Dir(name)), target))
	inside, ok := fsx.Rel(c.from, absolute)
	if !ok {
		return dir.target.Symlink(absolute, base)
	}
	c.links.add(name, filepath.ToSlash(inside))
	if filepath.IsAbs(target) {
		target = filepath.Join(c.to, inside)
	}
	return dir.target.Symlink(target, base)
}

// mayHoldPaths reports whether installers write absolute paths into such a file: launchers, and Python's editable installs.
func mayHoldPaths(name string) bool {
	dir := path.Base(path.Dir(name))
	return dir == "bin" || dir == ".bin" || dir == "Scripts" || path.Ext(name) == ".pth" || path.Ext(name) == ".egg-link" ||
		(dir == "site-packages" && strings.Contains(path.Base(name), "editable"))
}

// copyScript copies a file and, unless it is binary, replaces the repository's path in it by the checkout's.
func (c copier) copyScript(source io.Reader, target io.Writer) error {
	data, err := io.ReadAll(source)
	if err != nil {
		return err
	}
	content := string(data)
	if !strings.Contains(content, "\x00") {
		content = c.mention.ReplaceAllString(content, strings.ReplaceAll(c.to, "$", "$$")+"$1")
	}
	// The system ends a #! line's program at the first space. This replacement is valid as both shell and Python.
	first, rest, _ := strings.Cut(content, "\n")
	if command, ok := strings.CutPrefix(first, "#!"+c.to); ok && strings.Contains(c.to, " ") && strings.Contains(first, "python") {
		program, options, _ := strings.Cut(command, " ")
		content = fmt.Sprintf("#!/bin/sh\n'''exec' %q %s \"$0\" \"$@\"\n' '''\n%s", c.to+program, options, rest)
	}
	_, err = io.WriteString(target, content)
	return err
}

// copySettings copies a file such as .npmrc without its credentials.
func copySettings(source io.Reader, target io.Writer, format secret.Format) error {
	data, err := io.ReadAll(source)
	if err != nil {
		return err
	}
	_, err = target.Write(format.Strip(data))
	return err
}
