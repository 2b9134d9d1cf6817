package worktree

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/secret"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree/disk"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree/git"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree/patch"
)

const (
	// maxPatchedFiles keeps the paths of an Update's patch within any system's limit for a command line.
	maxPatchedFiles = 100
	// maxUpdatePatch is far more than a worker is shown, so that what it is shown has no part of a credential that this has cut.
	maxUpdatePatch = 1 << 20
)

// Update says how the server has changed a worktree since its worker was last told.
type Update struct {
	// Files lists what has changed, and Conflicts those of all the files that have markers. Both are relative to its Dir.
	Files, Conflicts []string
	// Patch has the changes to the first maxPatchedFiles of Files that the worker may read, up to maxUpdatePatch.
	Patch string
	// Failure says why newer work could not be brought in, which leaves the worktree without any of it.
	Failure error
}

// CatchUp brings into an agent's checkout what its dependencies, and theirs, have changed since it took their work. It then
// calls tell, under the agent's lock. Until a call of tell has returned nil, later ones are given the same changes again.
func (m *Manager) CatchUp(ctx context.Context, id string, tell func(Update) error) error {
	return m.withLock(ctx, id, func(t *worktree) error {
		if err := t.recordChanges(ctx); err != nil {
			return err
		}
		next := *t
		next.Stack.Parts = slices.Clone(t.Stack.Parts)
		failure := next.takeNewerWork(ctx)
		if failure == nil {
			if err := t.moveTo(ctx, next.record); err != nil {
				return err
			}
		}
		update, err := t.sinceShown(ctx)
		if err != nil {
			return err
		}
		update.Failure = failure
		if err := tell(update); err != nil {
			return err
		}
		return disk.RemoveAll(t.shownRef())
	})
}

// upstream returns the worktrees of the agent's dependencies in their order, and then those of theirs. So a conflict comes in
// together with the work that has resolved it. complete is false if one of them has been removed.
func (t *worktree) upstream(ctx context.Context) (sources []*worktree, complete bool, err error) {
	complete = true
	seen := set{t.ID: true}
	for queue := slices.Clone(t.After); len(queue) > 0; queue = queue[1:] {
		if seen[queue[0]] {
			continue
		}
		seen[queue[0]] = true
		source, err := t.m.current(ctx, queue[0])
		switch {
		case errors.Is(err, errNoWorktree):
			complete = false
		case err != nil:
			return nil, false, err
		case source.store.key == t.store.key:
			sources = append(sources, source)
			queue = append(queue, source.After...)
		}
	}
	return sources, complete, nil
}

// takeNewerWork adds to the stack what it lacks of the work upstream. It saves nothing.
//
// That work may rest on files that the stack does not have: a dependency starts from the workspace again after a merge or
// a conflict, and what was merged is then in no stack. So unless all have the same base, the stack is made as a new
// dependant's would be, and what else it held goes on top.
func (t *worktree) takeNewerWork(ctx context.Context) error {
	sources, complete, err := t.upstream(ctx)
	if err != nil {
		return err
	}
	old := t.Stack
	defer func() { t.Stack.updateFindings(old, sources) }()
	if lacks, err := t.lacksWork(ctx, sources, complete); err != nil || !lacks {
		return err
	}
	hasOtherBase := func(source *worktree) bool { return source.Stack.Base != old.Base }
	if t.Origin.Pinned || (complete && !slices.ContainsFunc(sources, hasOtherBase)) {
		return t.inheritFrom(ctx, sources)
	}
	files := t.knownFiles()
	for _, source := range sources {
		files = append(files, source.knownFiles()...)
	}
	base, mergedCount, err := t.store.snapshot(ctx, files...)
	if err != nil {
		return err
	}
	t.resetTo(base, mergedCount)
	if err := t.inheritFrom(ctx, sources); err != nil {
		return err
	}
	inBase, err := t.inBase(ctx)
	if err != nil {
		return err
	}
	rest, err := t.store.deltaOf(ctx, old, setOf(slices.Concat(inBase, idsOf(t.Stack.Parts))))
	if err != nil {
		return err
	}
	_, err = t.store.push(ctx, &t.Stack, rest)
	return err
}

// lacksWork reports whether a source has a changeset that the worktree has not. If the sources are not complete, any that
// has been merged may be the work of a missing one.
func (t *worktree) lacksWork(ctx context.Context, sources []*worktree, complete bool) (bool, error) {
	known, err := t.knownChangesets(ctx)
	if err != nil {
		return false, err
	}
	var theirs []string
	if !complete {
		if theirs, err = t.store.merged(); err != nil {
			return false, err
		}
	}
	for _, source := range sources {
		ids, err := source.knownChangesets(ctx)
		if err != nil {
			return false, err
		}
		theirs = slices.AppendSeq(theirs, maps.Keys(ids))
	}
	return slices.ContainsFunc(theirs, func(id string) bool { return !known[id] }), nil
}

// inheritFrom pushes onto the stack what it lacks of each source's work, in order.
func (t *worktree) inheritFrom(ctx context.Context, sources []*worktree) error {
	for _, source := range sources {
		known, err := t.knownChangesets(ctx)
		if err != nil {
			return err
		}
		work, err := t.store.deltaOf(ctx, source.Stack, known)
		if err != nil {
			return err
		}
		if err := t.inherit(ctx, source, work); err != nil {
			return err
		}
	}
	return nil
}

// updateFindings gives the stack's changesets what checks have found of them: in old, which the stack replaces, and above all
// in the worktrees of their authors, where a later run may have cleared a finding.
func (k stack) updateFindings(old stack, sources []*worktree) {
	latest := slices.Clone(old.Parts)
	for _, source := range sources {
		for _, c := range source.Stack.Parts {
			if c.Author == source.ID {
				latest = append(latest, c)
			}
		}
	}
	findings := map[string]map[string][]string{}
	for _, c := range slices.Concat(k.Parts, latest) {
		if findings[c.ID] == nil {
			findings[c.ID] = map[string][]string{}
		}
		maps.Copy(findings[c.ID], c.Tampered)
	}
	for i, c := range k.Parts {
		k.Parts[i].Tampered = findings[c.ID]
	}
}

// moveTo replaces the worktree's record, and has the checkout follow if its files or their base differ.
func (t *worktree) moveTo(ctx context.Context, next record) error {
	if next.Stack.tip() != t.tip() || next.Stack.Base != t.Stack.Base {
		if err := t.markShown(); err != nil {
			return err
		}
		next.Behind = true
	}
	t.record = next
	if err := t.save(); err != nil {
		return err
	}
	return t.syncCheckout(ctx)
}

// shownRef returns the file with the tree that the worker knows, which exists only until the worker has been told of a later
// one. As a ref of the store, it keeps that tree from being pruned.
func (t *worktree) shownRef() string { return t.store.path("refs", "shown", t.ID) }

// markShown must precede a change that the worker is to be told of.
func (t *worktree) markShown() error {
	if fsx.Exists(t.shownRef()) {
		return nil
	}
	return fsx.WritePrivate(t.shownRef(), []byte(t.tip()))
}

// sinceShown returns what has changed since markShown.
func (t *worktree) sinceShown(ctx context.Context) (update Update, err error) {
	shown, err := os.ReadFile(t.shownRef())
	if errors.Is(err, fs.ErrNotExist) {
		return update, nil
	} else if err != nil {
		return update, err
	}
	edits, err := t.store.git().DiffTrees(ctx, string(shown), t.tip())
	if err != nil {
		return update, err
	}
	paths := slices.DeleteFunc(git.Paths(edits), func(path string) bool { return !t.Repository.InWorkspace(path) })
	update.Files = t.Repository.Relative(paths)
	update.Conflicts = t.Repository.Relative(t.Conflicts)
	readable := slices.DeleteFunc(slices.Clone(paths), t.store.hides)
	if len(readable) == 0 {
		return update, nil
	}
	args := []string{"diff-tree", "--patch", "--no-ext-diff", "--no-textconv", "--relative=" + t.Repository.Prefix, string(shown), t.tip(), "--"}
	var start strings.Builder
	err = t.store.git().Pipe(ctx, func(diff io.Reader) error {
		return patch.Clean(&start, io.LimitReader(diff, maxUpdatePatch), &secret.Set{})
	}, append(args, readable[:min(len(readable), maxPatchedFiles)]...)...)
	update.Patch = start.String()
	return update, err
}
