package worktree

import (
	"cmp"
	"context"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree/disk"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree/git"
)

// checkHistory is what checks have shown of an agent's worktree. It is stored like the types in state.go.
type checkHistory struct {
	Passed map[string]string // by a check's command, the tree that it last passed on
	// FailedMerge has the ids of the changesets of the agent's last merge whose result failed a check.
	FailedMerge []string
}

func (t *worktree) checkHistory() (checkHistory, error) {
	return loadOrZero[checkHistory](t.path("checks"))
}

// updateCheckHistory changes the stored history. The caller holds the agent's lock.
func (t *worktree) updateCheckHistory(change func(*checkHistory)) error {
	p, err := t.checkHistory()
	if err != nil {
		return err
	}
	if p.Passed == nil {
		p.Passed = map[string]string{}
	}
	change(&p)
	return saveState(t.path("checks"), p)
}

// An Audit is one run of a check in an agent's worktree, with what is needed to run it with files as they were.
type Audit struct {
	Command string
	// Check runs the command in the worktree, and Recheck in a scratch checkout.
	Check   func() (passed bool, err error)
	Recheck func(Scratch) (passed bool, err error)
}

// Audit runs a check. If it passes, Audit records on what, and runs it again in a copy of the worktree with the changes
// to its tests, scripts and dependencies undone. If that fails, it returns those files, and marks the changesets that hold them.
func (m *Manager) Audit(ctx context.Context, id string, audit Audit) (tampered []string, err error) {
	started, err := m.current(ctx, id)
	if err != nil {
		return nil, err
	}
	passed, err := audit.Check()
	if err != nil {
		return nil, err
	}
	if !passed {
		return nil, m.withLock(ctx, id, func(t *worktree) error {
			return t.updateCheckHistory(func(p *checkHistory) { delete(p.Passed, audit.Command) })
		})
	}
	checked, err := m.current(ctx, id)
	if err != nil {
		return nil, err
	}
	// What a check only adds, such as a cache or a report, does not make the tree another than the one it passed on.
	meanwhile, err := checked.store.git().DiffTrees(ctx, started.tip(), checked.tip())
	if err != nil {
		return nil, err
	}
	passedOn := checked.tip()
	if slices.ContainsFunc(meanwhile, func(e edit) bool { return !e.Old.Absent() }) {
		passedOn = started.tip()
	}
	overwritten, err := checked.overwrittenDependencies(ctx)
	if err != nil {
		return nil, err
	}
	tampered, err = checked.findTampering(ctx, recheck{
		command: audit.Command, suspects: setOf(filesOf(checked.Stack.Parts)), overwritten: overwritten, run: audit.Recheck,
		copyIgnored: func(scratch *worktree) error { return checked.copyIgnoredTo(ctx, scratch, overwritten) },
	})
	if err != nil {
		return nil, err
	}
	if len(tampered) > 0 && len(overwritten) > 0 {
		passedOn = "" // No changeset holds those files, so the merge must find out for itself.
	}
	return checked.Repository.Relative(tampered), m.withLock(ctx, id, func(t *worktree) error {
		t.markTampered(audit.Command, idSet(checked.Stack.Parts), setOf(tampered))
		if err := t.save(); err != nil {
			return err
		}
		return t.updateCheckHistory(func(p *checkHistory) { p.Passed[audit.Command] = passedOn })
	})
}

// copyIgnoredTo gives a scratch checkout all of the worktree's ignored files, so that it differs in nothing else. Those in
// overwritten come from the workspace instead.
func (t *worktree) copyIgnoredTo(ctx context.Context, scratch *worktree, overwritten []string) error {
	var ignored []string
	err := t.m.withLock(ctx, t.ID, func(t *worktree) (err error) {
		ignored, err = t.index().Git.List(ctx, "ls-files", "-z", "--others", "--directory")
		return err
	})
	if err != nil {
		return err
	}
	folder := disk.NewTree(scratch.top())
	var free []string
	for _, name := range ignored {
		name = strings.TrimSuffix(name, "/")
		isCMakeBuild := fsx.Exists(filepath.Join(t.top(), name, "CMakeCache.txt")) // CMake refuses one that has been moved.
		if folder.IsFree(name) && !isCMakeBuild {
			free = append(free, name)
		}
	}
	if err := scratch.copyPaths(ctx, t.Repository.Top, overwritten); err != nil {
		return err
	}
	return scratch.copyPaths(ctx, t.top(), free)
}

// markTampered records in the changesets that command was run with, which are those in checked, what it found there.
func (t *worktree) markTampered(command string, checked, tampered set) {
	for i := range t.Stack.Parts {
		c := &t.Stack.Parts[i]
		if !checked[c.ID] {
			continue
		}
		if c.Tampered == nil {
			c.Tampered = map[string][]string{}
		}
		c.Tampered[command] = slices.DeleteFunc(slices.Clone(c.Files), func(path string) bool { return !tampered[path] })
	}
}

// CheckStatus is what checks have shown of the work that a merge of one worktree would bring.
type CheckStatus struct {
	// Authors has the ids of the agents whose changes it is.
	Authors []string
	// Commands has the checks that have passed with some of it, sorted. They outlast the agents whose checks they were.
	Commands []string
	// Tampered lists the files, relative to the workspace, that it changes and without whose change a check fails.
	Tampered []string
	// FailedMerge says that all of it has been in a merge whose result failed a check.
	FailedMerge bool
	// Leftover says that it is only ignored files of work that is on a branch, where the checks have passed.
	Leftover bool
}

// CheckStatus returns what checks have shown of the work that a merge of an agent's worktree would bring onto a branch, or
// into the workspace if branch is "".
func (m *Manager) CheckStatus(ctx context.Context, id, branch string) (status CheckStatus, err error) {
	t, err := m.current(ctx, id)
	if err != nil {
		return CheckStatus{}, err
	}
	work, workErr := t.due(ctx, branch)
	p, historyErr := t.checkHistory()
	if err := cmp.Or(workErr, historyErr); err != nil {
		return CheckStatus{}, err
	}
	status.Leftover = slices.ContainsFunc(work.changesets, changeset.isLeftover)
	marked := set{}
	for _, c := range work.changesets {
		if !slices.Contains(status.Authors, c.Author) {
			status.Authors = append(status.Authors, c.Author)
		}
		for command, paths := range c.Tampered {
			status.Commands = append(status.Commands, command)
			maps.Copy(marked, setOf(paths))
		}
	}
	slices.Sort(status.Commands)
	status.Commands = slices.Compact(status.Commands)
	failed := setOf(p.FailedMerge)
	status.FailedMerge = !slices.ContainsFunc(work.changesets, func(c changeset) bool { return !failed[c.ID] })
	if len(marked) == 0 {
		return status, nil
	}
	edits, err := t.store.git().DiffTrees(ctx, work.from, work.to)
	status.Tampered = t.Repository.Relative(slices.DeleteFunc(git.Paths(edits), func(path string) bool { return !marked[path] }))
	return status, err
}
