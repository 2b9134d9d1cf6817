// Package copier copies ignored files, such as installed packages, into a checkout, so that the copy refers to the checkout
// wherever the original refers to its own place. It makes no hard links, through which a worker could alter the originals.
package copier

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/secret"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree/disk"
)

// maxScriptSize is the size up to which a file is searched for the repository's path.
const maxScriptSize = 1 << 20

// Job says what to copy. Names have slashes, and start at From and To.
type Job struct {
	From, To string
	// MadeAt is where the files of From were when they were written, which is the path that they may mention.
	MadeAt string
	Paths  []string
	// Skips reports the files that are left out, and Masks those that are copied without their credentials.
	Skips, Masks func(name string) bool
	// Replaces reports the files that take the place of those in To.
	Replaces func(name string, written time.Time) bool
}

// Copy carries out a job. It returns the targets of the copied links that lead into MadeAt, by the link's name.
func Copy(ctx context.Context, job Job) (targets map[string]string, err error) {
	c := copier{Job: job, links: &links{targets: map[string]string{}}}
	if c.target, err = os.OpenRoot(job.To); err != nil {
		return nil, err
	}
	defer c.target.Close()
	if c.source, err = os.OpenRoot(job.From); err != nil {
		return nil, err
	}
	defer c.source.Close()
	c.mention = regexp.MustCompile(regexp.QuoteMeta(job.MadeAt) + `([/\\'":;\s]|$)`)
	c.group, ctx = errgroup.WithContext(ctx)
	c.group.SetLimit(2 * runtime.GOMAXPROCS(0))
	for _, name := range job.Paths {
		c.group.Go(func() error { return c.copyAll(ctx, path.Dir(name), path.Base(name)) })
	}
	return c.links.targets, c.group.Wait()
}

type copier struct {
	Job
	source, target *os.Root       // are opened at From and To, so that no link that is swapped in meanwhile can lead out of them
	mention        *regexp.Regexp // matches MadeAt in a text
	group          *errgroup.Group
	links          *links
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
	if err == nil && present != nil && !present.IsDir() && !info.IsDir() && !c.Skips(name) &&
		(c.Replaces(name, info.ModTime()) || c.Replaces(name, dir.changed)) {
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
	case c.Skips(name):
		return nil
	case info.Mode()&fs.ModeSymlink != 0:
		return c.copyLink(dir, name)
	case !info.Mode().IsRegular():
		return nil
	}
	source, err := dir.source.OpenFile(base, disk.ReadNonblocking, 0)
	if err != nil {
		return fmt.Errorf("copy %s: %w", name, err)
	}
	defer source.Close()
	target, err := dir.target.OpenFile(base, os.O_WRONLY|os.O_CREATE|os.O_EXCL, info.Mode().Perm())
	if err != nil {
		return err
	}
	if c.Masks(name) {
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
	absolute := filepath.Clean(fsx.Abs(filepath.Join(c.MadeAt, path.Dir(name)), target))
	inside, ok := fsx.Rel(c.MadeAt, absolute)
	if !ok {
		return dir.target.Symlink(absolute, base)
	}
	c.links.add(name, filepath.ToSlash(inside))
	if filepath.IsAbs(target) {
		target = filepath.Join(c.To, inside)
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
		content = c.mention.ReplaceAllString(content, strings.ReplaceAll(c.To, "$", "$$")+"$1")
	}
	// The system ends a #! line's program at the first space. This replacement is valid as both shell and Python.
	first, rest, _ := strings.Cut(content, "\n")
	if command, ok := strings.CutPrefix(first, "#!"+c.To); ok && strings.Contains(c.To, " ") && strings.Contains(first, "python") {
		program, options, _ := strings.Cut(command, " ")
		content = fmt.Sprintf("#!/bin/sh\n'''exec' %q %s \"$0\" \"$@\"\n' '''\n%s", c.To+program, options, rest)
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
