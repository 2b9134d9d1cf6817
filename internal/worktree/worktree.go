package worktree

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/mcpsubagents/mcp-subagents/internal/worktree/disk"
)

// validID reports whether an agent's id is safe as a file name.
func validID(id string) bool {
	return id != "" && len(id) <= 128 && strings.Trim(id, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-") == ""
}

var errNoWorktree = errors.New("its worktree has been removed, or is in another workspace or on another machine: create a new agent")

func ignoreMissing(err error) error {
	if errors.Is(err, errNoWorktree) {
		return nil
	}
	return err
}

// worktree is one agent's record, with the store that holds its files.
type worktree struct {
	record
	m     *Manager
	store *store
}

func (m *Manager) lockOf(name string) string   { return filepath.Join(m.root, "locks", name) }
func (m *Manager) checkoutOf(id string) string { return filepath.Join(m.root, "checkouts", id) }

// agentPath returns a path in the server's folder for an agent, which is out of its worker's reach.
func (m *Manager) agentPath(id string, names ...string) string {
	return filepath.Join(m.root, "agents", id, filepath.Join(names...))
}

func (t *worktree) path(names ...string) string { return t.m.agentPath(t.ID, names...) }

// top returns the top of the checkout. It has the name of the repository's folder, because some builds depend on that.
func (t *worktree) top() string {
	return filepath.Join(t.m.checkoutOf(t.ID), filepath.Base(t.Repository.Top))
}

func (t *worktree) dir() string { return filepath.Join(t.top(), t.Repository.Prefix) }
func (t *worktree) tip() string { return t.Stack.tip() }
func (t *worktree) save() error { return saveState(t.path("record"), t.record) }

// resetTo replaces the stack by changesets on top of base, which was taken after mergedCount changesets had been merged.
func (t *worktree) resetTo(base baseline, mergedCount int, changesets ...changeset) {
	t.Origin = base
	t.Since = mergedCount
	t.ResetAt = time.Now()
	t.Stack = stack{Base: base.Tree, Parts: changesets}
}

// asBaseline returns the worktree as the base of a child's, whose rules may hide more than its own.
func (t *worktree) asBaseline(ctx context.Context) (baseline, error) {
	base, err := t.redactOwn(ctx, t.tip())
	base.Pinned = true
	base.Holds = t.held()
	return base, err
}

// forkFrom makes the worktree a copy of source, but for what its worker may not read.
func (t *worktree) forkFrom(ctx context.Context, source *worktree) error {
	t.resetTo(source.Origin, source.Since)
	t.Stack = source.Stack
	t.Written = source.Written
	if !source.Filled { // Its stack does not hold its dependencies yet.
		t.After = slices.Concat(source.After, t.After)
	}
	if source.Stack.Base == "" {
		return nil
	}
	visible, err := source.redactOwn(ctx, source.Stack.Base)
	if err != nil || visible.Tree == source.Stack.Base {
		return err
	}
	t.Stack = stack{Base: visible.Tree}
	return t.inherit(ctx, source, delta{from: source.Stack.Base, to: source.tip(), changesets: source.Stack.Parts})
}

// unmerged returns the work that a merge of the worktree would bring.
func (t *worktree) unmerged(ctx context.Context) (delta, error) {
	merged, err := t.store.merged()
	if err != nil {
		return delta{}, err
	}
	return t.store.deltaOf(ctx, t.Stack, setOf(merged))
}

// load reads an agent's record without locking it. It returns errNoWorktree if the manager knows no such worktree.
func (m *Manager) load(id string) (*worktree, error) {
	if !validID(id) {
		return nil, errNoWorktree
	}
	r, err := loadState[record](m.agentPath(id, "record"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, errNoWorktree
	} else if err != nil {
		return nil, err
	}
	return m.worktreeOf(r)
}

func (m *Manager) worktreeOf(r record) (*worktree, error) {
	if m.workspace != "" && !r.Repository.IsWorkspace(m.workspace) {
		return nil, errNoWorktree
	}
	r.Repository.Confined = r.Repository.Confined || m.confined
	return &worktree{record: r, m: m, store: m.storeOf(r.Repository)}, nil
}

// withLock calls f with an agent's worktree, under the agent's lock.
func (m *Manager) withLock(ctx context.Context, id string, f func(*worktree) error) error {
	if _, err := m.load(id); err != nil { // Most agents have no worktree, and get no lock file.
		return err
	}
	return disk.WithLock(ctx, m.lockOf(id), func() error {
		t, err := m.load(id)
		if err != nil {
			return err
		}
		return f(t)
	})
}

// current returns an agent's worktree with all that its worker has changed so far. It is for reading only.
func (m *Manager) current(ctx context.Context, id string) (current *worktree, err error) {
	if m.seen != nil {
		if r, ok := m.seen.Load(id); ok {
			return m.worktreeOf(r.(record))
		}
	}
	err = m.withLock(ctx, id, func(t *worktree) error {
		current = t
		return t.recordChanges(ctx)
	})
	if err == nil && m.seen != nil {
		m.seen.Store(id, current.record)
	}
	return current, err
}

// parallel runs jobs at the same time, and returns the first failure.
func parallel(jobs ...func() error) error {
	var group errgroup.Group
	for _, job := range jobs {
		group.Go(job)
	}
	return group.Wait()
}
