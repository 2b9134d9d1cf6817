package worktree

import (
	"context"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree/git"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree/threeway"
)

// CommitRequest says where Commit puts work.
type CommitRequest struct{ Branch, Message string }

// Committed is the outcome of Commit. Its paths are relative to the workspace.
type Committed struct {
	// Hash is the new commit, or "" if the branch, or HEAD in place of a new one, had all the changes.
	Hash  string
	Files []string
	// Ignored lists the changed files that git ignores, which stay unmerged.
	Ignored []string
}

// UncommittedError says that the work of the agent ID cannot be committed without changes that the user has not committed.
type UncommittedError struct {
	ID    string
	Files []string // relative to the workspace
}

func (e *UncommittedError) Error() string {
	return fmt.Sprintf("the changes of %s rest on uncommitted ones in %s", e.ID, strings.Join(e.Files, ", "))
}

// Commit is Merge onto a branch, which it makes from HEAD if it is new. The changes of one or more agents that the branch lacks
// become one commit by the user. Nothing else in the repository changes, and no program but git runs.
func (m *Manager) Commit(
	ctx context.Context, workspace string, ids []string, request CommitRequest, allow func(id, path string) error, checks ...Check,
) (Committed, error) {
	job, err := m.newMergeJob(ctx, workspace, ids)
	if err != nil {
		return Committed{}, err
	}
	job.allow = askedOnce(allow)
	job.checks = checks
	j := &commitJob{mergeJob: job, CommitRequest: request}
	err = j.runLocked(ctx, func() error { return j.ontoBranch(ctx) })
	return j.outcome, err
}

// commitJob is one call of Commit. Its result has the files as a checkout would, which is how checks and workers need them.
type commitJob struct {
	*mergeJob
	CommitRequest
	oldTip     string // "" if the branch is new
	parentTree string // the tree of j.base.Commit as the user's repository has it, or the empty tree
	outcome    Committed
}

// ontoBranch merges the sources in the store, and then commits the result unless it has set j.conflicted.
func (j *commitJob) ontoBranch(ctx context.Context) error {
	if err := j.user().CheckBranch(ctx, j.Branch); err != nil {
		return err
	}
	if err := j.loadParent(ctx); err != nil {
		return err
	}
	committed, err := j.committedIn(ctx, j.base.Commit)
	if err != nil {
		return err
	}
	onto := target{
		part: func(paths []string) (map[string]entry, error) { return j.importFiles(ctx, paths) },
		whole: func() (string, error) {
			base, err := j.importOrEmpty(ctx, j.base.Commit)
			return base.Tree, err
		},
	}
	var froms, paths []string
	has := setOf(committed)
	for _, t := range j.sources {
		work, err := j.deltaOf(ctx, t.Stack, has)
		if err != nil {
			return err
		}
		froms = append(froms, work.from)
		paths = append(paths, filesOf(work.changesets)...)
	}
	if err := j.mergeOnto(ctx, onto, froms, paths, func() error { return j.addAll(ctx, committed) }); err != nil || j.conflicted != nil {
		return err
	}
	j.outcome.Ignored = j.repository.Relative(slices.Sorted(maps.Keys(setOf(git.Paths(j.ignored)))))
	return j.commitResult(ctx)
}

// addAll is addCommittable for all the sources, up to one that conflicts.
func (j *commitJob) addAll(ctx context.Context, committed []string) error {
	for _, group := range j.groups() {
		if len(group) > 1 && j.addAtOnce(ctx, group, committed) {
			continue
		}
		for _, t := range group {
			if err := j.addCommittable(ctx, t, committed); err != nil || j.conflicted != nil {
				return err
			}
		}
	}
	return nil
}

// loadParent finds the commit that the new one is to follow.
func (j *commitJob) loadParent(ctx context.Context) error {
	commit, exists, err := j.user().BranchParent(ctx, j.Branch)
	if err != nil {
		return err
	}
	if exists {
		j.oldTip = commit
	}
	j.base = baseline{Commit: commit, Pinned: true}
	if commit == "" {
		j.parentTree, err = j.git().EmptyTree(ctx)
	} else {
		j.parentTree, err = j.user().Git.Line(ctx, "rev-parse", commit+"^{tree}")
	}
	return err
}

// inParent returns what the parent has at paths and above them, with the .gitattributes files that bear on them.
func (j *commitJob) inParent(ctx context.Context, paths []string) (map[string]entry, error) {
	return j.user().Git.ListAround(ctx, j.parentTree, paths, ".gitattributes")
}

// importOrEmpty is importRef for a commit that is "" before a repository's first.
func (s *store) importOrEmpty(ctx context.Context, commit string) (baseline, error) {
	if commit != "" {
		return s.importRef(ctx, commit)
	}
	empty, err := s.git().EmptyTree(ctx)
	return baseline{Tree: empty, Pinned: true}, err
}

// groups splits the sources into runs of members of one batch that have one base. Any other source is a group by itself.
func (j *commitJob) groups() (groups [][]*worktree) {
	for i, t := range j.sources {
		batch := j.m.batches[t.ID]
		if i == 0 || batch == "" || batch != j.m.batches[j.sources[i-1].ID] || t.Stack.Base != j.sources[i-1].Stack.Base {
			groups = append(groups, nil)
		}
		groups[len(groups)-1] = append(groups[len(groups)-1], t)
	}
	return groups
}

// addAtOnce is addCommittable for the sum of a group, which costs little more than for one of it. If anything goes wrong it
// adds nothing and reports false, so that adding them one by one can tell whose fault that is.
func (j *commitJob) addAtOnce(ctx context.Context, group []*worktree, committed []string) bool {
	sum := *group[0]
	sum.Stack = stack{Base: sum.Stack.Base}
	for _, t := range group {
		work, err := j.deltaOf(ctx, t.Stack, idSet(sum.Stack.Parts))
		if err != nil {
			return false
		}
		if conflicts, err := j.push(ctx, &sum.Stack, work); err != nil || len(conflicts) > 0 {
			return false
		}
	}
	before := *j.mergeJob
	if j.addCommittable(ctx, &sum, committed) != nil || j.conflicted != nil {
		*j.mergeJob = before
		return false
	}
	return true
}

// addCommittable adds what the branch lacks of a source's work to j.result, but for its ignored files, which it adds to
// j.ignored. committed has the ids of the branch's changesets.
func (j *commitJob) addCommittable(ctx context.Context, t *worktree, committed []string) error {
	work, err := j.deltaOf(ctx, t.Stack, setOf(slices.Concat(committed, idsOf(j.result.Parts))))
	if err != nil || len(work.changesets) == 0 {
		return err
	}
	work, ignored, err := j.committable(ctx, work)
	if err != nil {
		return err
	}
	j.ignored = append(j.ignored, ignored...)
	conflicts, err := j.add(ctx, t, work)
	if err != nil || len(conflicts) == 0 {
		return err
	}
	// If all of the worktree's work conflicts even with the commit that it started from, the branch is not the cause. Then no
	// markers are made, as the worker could resolve them only by copying in what the user has not committed.
	originCommit, err := j.user().Git.ResolveCommit(ctx, t.Origin.Commit)
	if err != nil || (originCommit == "" && t.Origin.Commit != "") {
		return err
	}
	origin, err := j.importOrEmpty(ctx, originCommit)
	if err != nil {
		return err
	}
	whole, _, err := j.committable(ctx, delta{from: t.Stack.Base, to: t.tip()})
	if err != nil {
		return err
	}
	_, own, err := j.merger().Trees(ctx, whole.from, origin.Tree, whole.to)
	conflicted := setOf(threeway.Paths(conflicts))
	files := slices.DeleteFunc(threeway.Paths(own), func(path string) bool { return !conflicted[path] })
	if err != nil || len(files) == 0 {
		return err
	}
	return &UncommittedError{ID: t.ID, Files: j.repository.Relative(files)}
}

// committable returns work without its changes to ignored files, and those changes. Both sides of each other file are as a
// commit and a checkout would leave them, so that line endings in the user's files make no difference to the merge.
func (j *commitJob) committable(ctx context.Context, work delta) (_ delta, ignored []edit, err error) {
	edits, err := j.git().DiffTrees(ctx, work.from, work.to)
	if err != nil {
		return work, nil, err
	}
	parent, err := j.inParent(ctx, git.Paths(edits))
	if err != nil {
		return work, nil, err
	}
	if ignored, err = j.ignoredAmong(ctx, work, edits, parent); err != nil {
		return work, nil, err
	}
	edits = git.Except(edits, git.Paths(ignored))
	for _, e := range edits {
		if dir := j.innerRepository(e.Path, parent); dir != "" {
			return work, nil, fmt.Errorf("%s lies in %s, which is a repository of its own, so no commit of this one can hold it: "+
				"merge into the workspace, and commit there", e.Path, dir)
		}
	}
	before, err := j.roundTrip(ctx, git.Reversed(edits), parent)
	if err != nil {
		return work, nil, err
	}
	after, err := j.roundTrip(ctx, edits, parent)
	if err != nil {
		return work, nil, err
	}
	if work.from, err = j.git().EditTree(ctx, work.from, before); err != nil {
		return work, nil, err
	}
	work.to, err = j.git().EditTree(ctx, work.from, after)
	work.changesets = slices.Clone(work.changesets)
	for i := range work.changesets {
		work.changesets[i].Found = nil // Copied dependencies are no part of a branch.
	}
	return work, ignored, err
}

// innerRepository returns the submodule or other repository that a path lies in, on the branch or on disk, or "".
func (j *commitJob) innerRepository(file string, parent map[string]entry) string {
	for _, dir := range git.FoldersOf(file) {
		if parent[dir].Mode == git.ModeSubmodule || fsx.Exists(filepath.Join(j.repository.Top, dir, ".git")) {
			return dir
		}
	}
	return ""
}

// commitResult commits j.result once it has passed its checks. If that would change no file, it only records the work as merged.
func (j *commitJob) commitResult(ctx context.Context) error {
	edits, err := j.git().DiffTrees(ctx, j.base.Tree, j.result.tip())
	if err != nil {
		return err
	}
	parent, err := j.inParent(ctx, git.Paths(edits))
	if err != nil {
		return err
	}
	if edits, err = j.checkIn(ctx, edits, parent); err != nil {
		return err
	}
	edits = slices.DeleteFunc(edits, func(e edit) bool { return e.New == parent[e.Path] })
	commit := branchCommit{Branch: j.Branch, Hash: j.base.Commit, Parts: j.committedParts()}
	if len(edits) == 0 {
		if commit.Hash == "" || len(commit.ids(nil)) == 0 {
			return nil
		}
		return j.recordCommit(commit)
	}
	if err := j.requireChecks(); err != nil {
		return err
	}
	if commit.Hash, err = j.writeCommit(ctx, edits); err != nil {
		return err
	}
	j.outcome.Hash = commit.Hash
	j.outcome.Files = j.repository.Relative(git.Paths(edits))
	return j.moveBranch(ctx, commit, j.oldTip)
}

func (j *commitJob) committedParts() (parts []committedPart) {
	ignored := setOf(git.Paths(j.ignored))
	for _, c := range j.result.Parts {
		part := committedPart{ID: c.ID, Author: c.Author}
		if files := slices.DeleteFunc(slices.Clone(c.Files), func(path string) bool { return ignored[path] }); len(files) < len(c.Files) {
			part.Partial = true
			part.Files = files
		}
		parts = append(parts, part)
	}
	return parts
}

// writeCommit adds a commit of the parent with edits made to the user's objects, and returns it. No ref points to it yet.
func (j *commitJob) writeCommit(ctx context.Context, edits []edit) (string, error) {
	g := j.git().Alternates(j.repository.Objects())
	tree, err := g.EditTree(ctx, j.parentTree, edits)
	if err != nil {
		return "", err
	}
	unpack := func(pack io.Reader) error {
		return j.user().CommittingGit().Stream(pack).Do(ctx, "unpack-objects", "-q")
	}
	err = g.Stdin([]string{tree, "^" + j.parentTree}, "\n").
		Pipe(ctx, unpack, "pack-objects", "--revs", "--quiet", "--window=0", "--compression=0", "--stdout")
	if err != nil {
		return "", err
	}
	args := []string{"commit-tree", "--no-gpg-sign", tree}
	if j.base.Commit != "" {
		args = append(args, "-p", j.base.Commit)
	}
	return j.user().CommittingGit().Stdin([]string{j.Message}, "\n").Line(ctx, args...)
}
