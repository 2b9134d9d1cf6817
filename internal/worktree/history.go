package worktree

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
)

// mergeLog has an entry for each changeset that has been merged into the workspace, oldest first, which is its id. A merge
// that is undone adds the id again after undoneMark. The log only grows, so its length names a moment.
type mergeLog []string

const undoneMark = "-"

// ids returns the changesets that are in the workspace at the end of the log.
func (log mergeLog) ids() set {
	ids := set{}
	for _, entry := range log {
		if id, undone := strings.CutPrefix(entry, undoneMark); undone {
			delete(ids, id)
		} else {
			ids[id] = true
		}
	}
	return ids
}

func (s *store) mergeLog() (mergeLog, error) { return loadOrZero[[]string](s.path("merged")) }

// commits returns the merges onto branches, oldest first.
func (s *store) commits() ([]branchCommit, error) {
	return loadOrZero[[]branchCommit](s.path("commits"))
}

// A commit has only part of a changeset that changes ignored files. fileKey stands for the change to one file of such a
// changeset, in a set of ids. The rest goes into the workspace under the changeset's id with leftoverMark after it.
func fileKey(id, path string) string { return id + "/" + path }

const leftoverMark = "+ignored"

// ids returns the ids of the commit's changesets, given those in the workspace. For one whose ignored files are still to be
// merged, it returns the fileKey of each other file.
func (c branchCommit) ids(inWorkspace set) (ids []string) {
	for _, part := range c.Parts {
		if !part.Partial || inWorkspace[part.ID] || inWorkspace[part.ID+leftoverMark] {
			ids = append(ids, part.ID)
			continue
		}
		for _, path := range part.Files {
			ids = append(ids, fileKey(part.ID, path))
		}
	}
	return ids
}

// merged returns the ids of the changesets that need no merge, because they are in the workspace or have been committed.
func (s *store) merged() ([]string, error) {
	log, logErr := s.mergeLog()
	commits, commitsErr := s.commits()
	inWorkspace := log.ids()
	ids := slices.Collect(maps.Keys(inWorkspace))
	for _, commit := range commits {
		ids = append(ids, commit.ids(inWorkspace)...)
	}
	return ids, errors.Join(logErr, commitsErr)
}

// committedIn returns the ids of the changesets that merges have put in the history of one of the user's revisions. So it
// follows what the user does with a branch: deleting it, resetting it, or merging it into another.
func (s *store) committedIn(ctx context.Context, revision string) (ids []string, err error) {
	commits, err := s.commits()
	if err != nil || len(commits) == 0 {
		return nil, err
	}
	tip, err := s.user().Git.ResolveCommit(ctx, revision)
	if err != nil || tip == "" {
		return nil, err
	}
	var hashes []string
	for _, commit := range commits {
		hashes = append(hashes, commit.Hash)
	}
	g := s.user().Git.Stdin(hashes, "\n")
	existing, existingErr := g.Run(ctx, "rev-list", "--ignore-missing", "--no-walk", "--stdin")
	elsewhere, elsewhereErr := g.Run(ctx, "rev-list", "--ignore-missing", "--stdin", "^"+tip)
	log, logErr := s.mergeLog()
	inWorkspace := log.ids()
	for _, commit := range commits {
		if strings.Contains(existing, commit.Hash) && !strings.Contains(elsewhere, commit.Hash) {
			ids = append(ids, commit.ids(inWorkspace)...)
		}
	}
	return ids, errors.Join(existingErr, elsewhereErr, logErr)
}

// inBase returns the ids of the merged changesets that came with the worktree's base, even if they have been undone since.
func (t *worktree) inBase(ctx context.Context) ([]string, error) {
	log, logErr := t.store.mergeLog()
	committed, err := t.store.committedIn(ctx, t.Origin.Commit)
	return slices.AppendSeq(committed, maps.Keys(log[:min(t.Since, len(log))].ids())), errors.Join(logErr, err)
}

// inWorkspace returns the ids of the changesets that the workspace's files have, from a merge or through HEAD.
func (s *store) inWorkspace(ctx context.Context) (set, error) {
	log, logErr := s.mergeLog()
	committed, err := s.committedIn(ctx, "HEAD")
	ids := log.ids()
	maps.Copy(ids, setOf(committed))
	return ids, errors.Join(logErr, err)
}

// outsideWorkspace returns the worktree's work that the workspace lacks: what is unmerged, and what is only on a branch.
func (t *worktree) outsideWorkspace(ctx context.Context) (delta, error) {
	known, err := t.store.inWorkspace(ctx)
	if err != nil {
		return delta{}, err
	}
	return t.store.deltaOf(ctx, t.Stack, known)
}

// dueInWorkspace returns the work that a merge of a stack brings into a workspace that has the changesets in inWorkspace.
// Work that is still on a branch comes only beneath new work, which may rest on it. Otherwise only its ignored files come.
func (s *store) dueInWorkspace(ctx context.Context, k stack, inWorkspace set) (delta, error) {
	commits, err := s.keptCommits(ctx, k)
	if err != nil {
		return delta{}, err
	}
	committed := set{}
	for _, commit := range commits {
		for _, part := range commit.Parts {
			committed[part.ID] = true
		}
	}
	lacking := k.except(inWorkspace)
	if slices.ContainsFunc(lacking, func(c changeset) bool { return !committed[c.ID] }) {
		return s.deltaOf(ctx, k, inWorkspace)
	}
	known := maps.Clone(inWorkspace)
	for _, commit := range commits {
		maps.Copy(known, setOf(commit.ids(inWorkspace)))
	}
	work, err := s.deltaOf(ctx, k, known)
	for i := range work.changesets {
		work.changesets[i].ID += leftoverMark
	}
	return work, err
}

// keptCommits returns the merges of a stack's work onto branches, but for those that the user has thrown away.
func (s *store) keptCommits(ctx context.Context, k stack) (kept []branchCommit, err error) {
	commits, err := s.commits()
	if err != nil {
		return nil, err
	}
	held := idSet(k.Parts)
	for _, commit := range commits {
		if !slices.ContainsFunc(commit.Parts, func(part committedPart) bool { return held[part.ID] }) {
			continue
		}
		if isKept, err := s.user().StillHas(ctx, commit.Branch, commit.Hash); err != nil {
			return nil, err
		} else if isKept {
			kept = append(kept, commit)
		}
	}
	return kept, nil
}

// due returns the work that a merge of the worktree would bring onto a branch, or into the workspace if branch is "".
func (t *worktree) due(ctx context.Context, branch string) (delta, error) {
	if branch == "" {
		has, err := t.store.inWorkspace(ctx)
		if err != nil {
			return delta{}, err
		}
		return t.store.dueInWorkspace(ctx, t.Stack, has)
	}
	parent, _, err := t.store.user().BranchParent(ctx, branch)
	if err != nil {
		return delta{}, err
	}
	has, err := t.store.committedIn(ctx, parent)
	if err != nil {
		return delta{}, err
	}
	return t.store.deltaOf(ctx, t.Stack, setOf(has))
}

// isLeftover reports whether a changeset stands only for the ignored files that a commit left out.
func (c changeset) isLeftover() bool { return strings.HasSuffix(c.ID, leftoverMark) }

// lastCommit returns the latest of the merges onto branches that had work of the worktree, or nil.
func (t *worktree) lastCommit(commits []branchCommit) *branchCommit {
	held := idSet(t.Stack.Parts)
	for _, commit := range slices.Backward(commits) {
		if slices.ContainsFunc(commit.Parts, func(part committedPart) bool { return held[part.ID] || part.Author == t.ID }) {
			return &commit
		}
	}
	return nil
}
