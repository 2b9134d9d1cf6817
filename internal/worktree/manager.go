// Package worktree gives workers git checkouts of their own, and merges their changes into the workspace.
//
// The user's repository (repository.go) is only read, but for a commit on a branch. Files are recorded, byte for byte, in a
// private repository for each workspace, the store (store.go), where git runs with no configuration but ours. So no filter,
// hook or other program runs, and nothing that the user does with git can lose a worker's changes.
//
// A worktree is a stack (stack.go): a snapshot or a ref (baseline.go) with changesets on top. redact.go keeps the user's
// uncommitted secrets out of it. checkout.go writes it to disk, with a .git for the worker (gitdir.go) and ignored
// dependencies (copy.go, installed.go), and records what the worker changes, also in ignored files that it wrote
// (written.go). children.go brings in the work of its children, and dependencies.go the newer work of its dependencies.
// diff.go shows the work, and use.go tells whether a worker may still be writing. batch.go starts the members of a batch and
// sums their work, and shelve.go keeps that of a finished one without its checkout.
//
// merge.go and conflict.go work out a merge in the store, and apply.go writes it to the user's files.
// recover.go settles one that was interrupted, and combine.go fits an edit to a file that is not as expected. audit.go
// records what a check passed on, and runs it again with the changes that package tamper finds undone. merge_checks.go
// runs checks on the result of a merge, in a scratch checkout (scratch.go). state.go has what is stored outside git.
//
// history.go remembers what has been merged, standing.go tells where work stands, and undo.go takes a merge back. branch.go and
// commit.go merge onto a branch instead, and checkin.go treats the files as git add would.
// narrow.go and unchanged.go keep the cost of a merge near that of its change.
//
// The packages below know nothing of worktrees: git runs git, disk has locks and the trash, writer edits files, copier copies
// dependencies, and patch pages a diff.
//
// Locks are taken in this order: an agent, its members or the agents that it depends on, the store.
package worktree

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/proc"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree/disk"
)

// Manager keeps the worktrees under one folder, which any number of processes may share.
type Manager struct {
	host      *proc.Host
	root      string
	workspace string            // set by ForWorkspace
	confined  bool              // set by Confined
	guards    []Guard           // set by Guarded
	journal   Journal           // set by WithJournal
	batches   map[string]string // set by ForBatches
	seen      *sync.Map         // set by Steady: the record of each agent, by its id
	histories *sync.Map         // the last *history of each store, by its key
}

// New returns a manager for root, a real path that is made when first needed.
func New(host *proc.Host, root string) *Manager {
	return &Manager{host: host, root: root, histories: &sync.Map{}}
}

// ForWorkspace returns a manager that knows only the worktrees of one workspace. An id alone does not say whose a
// worktree is: an imported agent has the id of its original, which may live on in another workspace.
func (m *Manager) ForWorkspace(workspace string) *Manager {
	narrow := *m
	narrow.workspace = workspace
	return &narrow
}

// Steady returns a manager for one use case that asks several things of the same worktrees. It looks at the files of each
// once, and then answers and merges by what it saw.
func (m *Manager) Steady() *Manager {
	steady := *m
	steady.seen = &sync.Map{}
	return &steady
}

// Checkouts returns the real path of the folder that holds every checkout.
func (m *Manager) Checkouts() string { return m.checkoutOf("") }

// Records returns the real paths of the manager's other folders, which hold copies of the user's files and are no worker's to read.
func (m *Manager) Records() (dirs []string) {
	for _, name := range []string{"stores", "agents", "merges", "locks", "trash"} {
		dirs = append(dirs, filepath.Join(m.root, name))
	}
	return dirs
}

// Plan says what an agent's worktree starts from.
type Plan struct {
	ID, Workspace string
	// Base comes from Manager.Base. If empty, it is the workspace as it is at the first Ensure.
	Base string
	// ForkOf names an agent whose worktree is copied as it is now, in place of Base.
	ForkOf string
	// After names the agents whose changes the worktree holds, in order. Agents with no worktree are skipped, and so
	// is work that was merged before Base was taken.
	After []string
	// Builds says that the worker builds on the work in After, and does not review it. Its git then has that work as a
	// commit, out of reach of git stash and git restore.
	Builds bool
	// Copy names ignored paths to copy into the checkout. One without a slash is looked for in every folder.
	Copy []string
}

// Checkout is a worktree on disk.
type Checkout struct {
	// Dir is the worker's working directory, in place of the workspace.
	Dir string
	// Conflicts lists the files, relative to Dir, that had conflict markers when the server last wrote the worktree.
	Conflicts []string
}

// Base records the files of the commit that ref names, or without ref those in dir as they are now, and returns the
// value for Plan.Base. dir is a workspace, or the Dir of a Checkout.
func (m *Manager) Base(ctx context.Context, dir, ref string) (string, error) {
	if inside, ok := fsx.Rel(m.checkoutOf(""), dir); ok {
		id, _, _ := strings.Cut(inside, string(filepath.Separator))
		t, err := m.current(ctx, id)
		if err != nil {
			return "", err
		}
		if ref == "" {
			base, err := t.asBaseline(ctx)
			return base.String(), err
		}
		return m.Confined(t.Repository.Confined).Base(ctx, t.Repository.workspace(), ref)
	}
	s, err := m.openStore(ctx, dir)
	if err != nil {
		return "", err
	}
	var base baseline
	if ref != "" {
		base, err = s.importRef(ctx, ref)
	} else {
		base, _, err = s.snapshot(ctx)
	}
	return base.String(), err
}

// Register stores a plan. The checkout is made later, by Ensure.
func (m *Manager) Register(ctx context.Context, plan Plan) error {
	if !validID(plan.ID) {
		return fmt.Errorf("%q cannot name a worktree: use letters, digits, - and _", plan.ID)
	}
	s, err := m.openStore(ctx, plan.Workspace)
	if err != nil {
		return err
	}
	merged, err := s.mergeLog()
	if err != nil {
		return err
	}
	t := &worktree{m: m, store: s, record: record{ID: plan.ID, Repository: s.repository, After: plan.After, Copy: plan.Copy}}
	t.TracksWrites = true
	t.Builds = plan.Builds
	if plan.Base != "" {
		t.resetTo(parseBaseline(plan.Base), len(merged))
	}
	switch parent, err := m.current(ctx, plan.ForkOf); {
	case errors.Is(err, errNoWorktree): // This is no fork, or the parent's worktree was removed.
	case err != nil:
		return err
	case parent.store.key != s.key:
		return fmt.Errorf("the worktree of %s belongs to %s", parent.ID, parent.Repository.workspace())
	default:
		if err := t.forkFrom(ctx, parent); err != nil {
			return err
		}
	}
	if err := disk.WriteFile(s.path("members", t.ID), nil); err != nil {
		return err
	}
	return t.save()
}

// Adopt is Register for an imported agent. If the agent's worktree is on this machine already, it keeps that, but only in
// the workspace that it was made from.
func (m *Manager) Adopt(ctx context.Context, plan Plan) error {
	t, err := m.ForWorkspace("").load(plan.ID)
	if errors.Is(err, errNoWorktree) {
		return m.Register(ctx, plan)
	}
	if err == nil && !t.Repository.isWorkspace(plan.Workspace) {
		return fmt.Errorf("it belongs to %s: go on with the agent there, or create a new one here", t.Repository.workspace())
	}
	return err
}

// Ensure returns an agent's checkout, and makes it if it is not on disk. Made again after RemoveIfMerged, it starts
// from the workspace as it is then, unless it began at a ref or in another worktree.
func (m *Manager) Ensure(ctx context.Context, id string) (checkout Checkout, err error) {
	err = m.withLock(ctx, id, func(t *worktree) error {
		if t.Filled && len(t.After) > 0 && !t.onDisk() { // The new checkout may have newer work, which CatchUp reports.
			if err := t.markShown(); err != nil {
				return err
			}
		}
		err := t.syncCheckout(ctx)
		checkout = Checkout{Dir: t.dir(), Conflicts: t.Repository.relative(t.Conflicts)}
		return err
	})
	return checkout, err
}

// Has reports whether an agent has a worktree here, with or without a checkout.
func (m *Manager) Has(id string) bool {
	_, err := m.load(id)
	return err == nil
}

// Changed returns the files that the agent itself has changed, merged or not, relative to its Dir and with slashes.
func (m *Manager) Changed(ctx context.Context, id string) ([]string, error) {
	t, err := m.current(ctx, id)
	if err != nil {
		return nil, ignoreMissing(err)
	}
	return t.Repository.relative(slices.Sorted(maps.Keys(t.Own))), nil
}

// Unmerged reports whether a merge would bring anything.
func (m *Manager) Unmerged(ctx context.Context, id string) (bool, error) {
	t, err := m.current(ctx, id)
	if err != nil {
		return false, ignoreMissing(err)
	}
	work, err := t.unmerged(ctx)
	return !work.empty(), err
}

// UnmergedAuthors returns the agents whose changes a merge of the worktree id would bring, or none if it would bring
// nothing. Changes that the worktree keeper has taken are left out. keeper may be "".
func (m *Manager) UnmergedAuthors(ctx context.Context, id, keeper string) (authors []string, err error) {
	t, err := m.current(ctx, id)
	if err != nil {
		return nil, ignoreMissing(err)
	}
	work, err := t.unmerged(ctx)
	if err != nil || work.empty() {
		return nil, err
	}
	var kept set
	if other, err := m.load(keeper); err == nil {
		kept = setOf(other.held())
	}
	for _, c := range work.changesets {
		if !kept[c.ID] && !slices.Contains(authors, c.Author) {
			authors = append(authors, c.Author)
		}
	}
	return authors, nil
}

// IncludedAgents returns the other agents whose changes an agent's worktree holds, directly or through a dependency.
func (m *Manager) IncludedAgents(id string) []string {
	t, err := m.load(id)
	if err != nil {
		return nil
	}
	var authors []string
	for _, c := range t.Stack.Parts {
		if c.Author != id && !slices.Contains(authors, c.Author) {
			authors = append(authors, c.Author)
		}
	}
	return authors
}

// Dependents returns the other agents whose checkouts hold changes of this one. After its merge, RemoveIfMerged may remove them.
func (m *Manager) Dependents(id string) []string {
	t, err := m.load(id)
	if err != nil {
		return nil
	}
	return slices.DeleteFunc(disk.List(m.checkoutOf("")), func(other string) bool {
		return !disk.Exists(t.store.path("members", other)) || !slices.Contains(m.IncludedAgents(other), id)
	})
}

// RemoveIfMerged removes an agent's checkout if it holds nothing unmerged or stashed, and finished reports that nobody works in it.
// It calls finished under the agent's lock, so no Ensure can come between.
func (m *Manager) RemoveIfMerged(ctx context.Context, id string, finished func() bool) error {
	return ignoreMissing(m.withLock(ctx, id, func(t *worktree) error {
		if !disk.Exists(m.checkoutOf(id)) || !finished() || t.hasStash() {
			return nil
		}
		if err := t.recordChanges(ctx); err != nil {
			return err
		}
		if work, err := t.unmerged(ctx); err != nil || !work.empty() {
			return err
		}
		return t.removeCheckout(ctx)
	}))
}

// Discard removes an agent's checkout, and from its stack the unmerged work of the doomed authors and of the children that it
// has taken. What it started from stays. It first calls confirm under the agent's lock, and fails if that does.
func (m *Manager) Discard(ctx context.Context, id string, doomed map[string]bool, confirm func() error) error {
	return ignoreMissing(m.withLock(ctx, id, func(t *worktree) error {
		if err := t.recordChanges(ctx); err != nil {
			return err
		}
		merged, err := t.store.merged()
		if err := cmp.Or(err, confirm()); err != nil {
			return err
		}
		kept := setOf(nil, slices.DeleteFunc(slices.Clone(t.Stack.Parts), func(c changeset) bool { return doomed[c.Author] })...)
		for _, taken := range t.Taken {
			for _, part := range taken.Parts {
				delete(kept, part)
			}
		}
		maps.Copy(kept, setOf(merged))
		_, rest := t.Stack.knownBottom(kept)
		t.Stack.Parts = t.Stack.Parts[:len(t.Stack.Parts)-len(rest)]
		t.Discarded = t.tip()
		t.Own, t.Undo = nil, nil
		t.Present, t.Shelving = false, false
		if err := t.saveWithoutCheckout(ctx); err != nil {
			return err
		}
		if err := t.m.trash().Put(t.support(), t.path(shelvedSupport), t.path(shelvedPackages)); err != nil {
			return err
		}
		return t.removeCheckout(ctx)
	}))
}

// Remove removes all of an agent's worktree, merged or not. Other worktrees that hold its changes keep them.
func (m *Manager) Remove(ctx context.Context, id string) error {
	err := m.withLock(ctx, id, func(t *worktree) error {
		if err := t.removeCheckout(ctx); err != nil {
			return err
		}
		return errors.Join(disk.RemoveAll(t.shownRef()), disk.RemoveAll(t.store.path("members", id)), disk.RemoveAll(t.path()))
	})
	if err != nil {
		return ignoreMissing(err)
	}
	_ = os.Remove(m.lockOf(id)) // Whoever still waits for the lock finds no record.
	_ = os.Remove(m.useLockOf(id))
	return m.collectGarbage(ctx)
}
