package worktree

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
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
		return m.Confined(t.Repository.Confined).Base(ctx, t.Repository.Workspace(), ref)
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
		return fmt.Errorf("the worktree of %s belongs to %s", parent.ID, parent.Repository.Workspace())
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
	if err == nil && !t.Repository.IsWorkspace(plan.Workspace) {
		return fmt.Errorf("it belongs to %s: go on with the agent there, or create a new one here", t.Repository.Workspace())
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
		checkout = Checkout{Dir: t.dir(), Conflicts: t.Repository.Relative(t.Conflicts)}
		return err
	})
	return checkout, err
}

// Has reports whether an agent has a worktree here, with or without a checkout.
func (m *Manager) Has(id string) bool {
	_, err := m.load(id)
	return err == nil
}
