package worktree

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/secret"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree/disk"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree/patch"
)

// keptDiffs is how many rendered diffs of an agent stay on disk. Processes that know different secrets each need their own.
const keptDiffs = 2

// DiffRequest says which diff to read.
type DiffRequest struct {
	ID      string
	Secrets *secret.Set
	// Continued says that the reader has begun earlier. The files are then not looked at again, which keeps the pages in step.
	Continued bool
}

// ReadDiff calls read with what a merge would bring, for a reader, and with the Version of that work. The diff is rendered
// when it is first asked for, and after that a part of it costs only that part.
func (m *Manager) ReadDiff(ctx context.Context, request DiffRequest, read func(p *patch.Patch, version string) error) error {
	t, err := m.load(request.ID)
	if err == nil && !request.Continued {
		t, err = m.current(ctx, request.ID)
	}
	if err != nil {
		return err
	}
	past, err := t.store.history()
	if err != nil {
		return err
	}
	version := t.standing(past).Version
	if len(t.Stack.except(past.merged)) == 0 {
		return read(&patch.Patch{}, version)
	}
	file, err := t.openDiff(ctx, past, request.Secrets)
	if err != nil {
		return err
	}
	defer file.Close()
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	p, err := patch.Open(file, size)
	if err != nil {
		return err
	}
	return read(p, version)
}

// openDiff opens the rendered diff of the unmerged work, and first renders it if need be.
func (t *worktree) openDiff(ctx context.Context, past *history, secrets *secret.Set) (file *os.File, err error) {
	name := fmt.Sprintf("%.16x", sha256.Sum256(fmt.Append(nil, t.workKey(past), secrets.Digest())))
	if file, err = os.Open(t.path("diffs", name)); !errors.Is(err, fs.ErrNotExist) {
		return file, err
	}
	work, err := t.store.deltaOf(ctx, t.Stack, past.merged)
	if err != nil {
		return nil, err
	}
	// The agent's own lock would hold up its worker's writes.
	err = disk.WithLock(ctx, t.path("diffs.lock"), func() error {
		if !fsx.Exists(t.path("diffs", name)) {
			if err := t.renderDiff(ctx, work, secrets, name); err != nil {
				return err
			}
		}
		file, err = os.Open(t.path("diffs", name))
		return err
	})
	return file, err
}

// renderDiff writes the diff of work under a name, in place of the oldest.
func (t *worktree) renderDiff(ctx context.Context, work delta, secrets *secret.Set, name string) error {
	older := disk.List(t.path("diffs"))
	slices.SortFunc(older, func(a, b string) int {
		return disk.ModTime(t.path("diffs", b)).Compare(disk.ModTime(t.path("diffs", a)))
	})
	for _, old := range older[min(keptDiffs-1, len(older)):] {
		_ = os.Remove(t.path("diffs", old)) // Windows refuses while it is being read, and the next call tries again.
	}
	file, err := os.OpenFile(t.path("diffs.new"), os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	err = t.store.git().Pipe(ctx, func(diff io.Reader) error { return patch.Write(file, diff, secrets) }, t.diffArgs("--patch", work)...)
	if err := errors.Join(err, file.Sync(), file.Close(), os.MkdirAll(t.path("diffs"), 0o700)); err != nil {
		return err
	}
	return os.Rename(file.Name(), t.path("diffs", name))
}

// dropDiffs removes the rendered diffs of work that has been merged. Those of a batch and its members go with no checkout.
func (j *mergeJob) dropDiffs() {
	for _, t := range j.sources {
		for _, id := range []string{t.ID, j.m.batches[t.ID]} {
			if id != "" {
				_ = os.RemoveAll(j.m.agentPath(id, "diffs")) // What is left goes with its agent.
			}
		}
	}
}

// Patch calls read with a stream of what a merge would bring, for git apply.
func (m *Manager) Patch(ctx context.Context, id string, read func(io.Reader) error) error {
	t, err := m.current(ctx, id)
	if err != nil {
		return err
	}
	work, err := t.unmerged(ctx)
	if err != nil {
		return err
	}
	if work.empty() { // A worktree that has never been filled has no tree to name.
		return read(strings.NewReader(""))
	}
	return t.store.git().Pipe(ctx, read, t.diffArgs("--binary", work)...)
}

func (t *worktree) diffArgs(format string, work delta) []string {
	return []string{"diff-tree", format, "-M", "--no-ext-diff", "--no-textconv", "--relative=" + t.Repository.Prefix, work.from, work.to}
}
