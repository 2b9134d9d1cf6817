package worktree

import (
	"context"
	"errors"
	"os"
	"slices"
)

// CheckBranch returns the error, if any, with which Commit would refuse any work for a branch of a workspace.
func (m *Manager) CheckBranch(ctx context.Context, workspace, branch string) error {
	s, err := m.openStore(ctx, workspace)
	if err != nil {
		return err
	}
	return s.user().CheckBranch(ctx, branch)
}

// moveBranch points a branch at a commit if it is still at old, which is "" for a new branch, and records the merge.
func (s *store) moveBranch(ctx context.Context, commit branchCommit, old string) error {
	if err := saveState(s.planPath(), mergePlan{Repository: s.repository, Commit: &commit}); err != nil {
		return err
	}
	ctx = context.WithoutCancel(ctx)
	err := s.user().MoveBranch(ctx, commit.Branch, commit.Hash, old)
	return errors.Join(err, s.settleCommit(ctx, commit))
}

// settleCommit ends a merge onto a branch that a crash may have interrupted. It counts only if the branch has its commit.
func (s *store) settleCommit(ctx context.Context, commit branchCommit) error {
	if !s.user().BranchHas(ctx, commit.Branch, commit.Hash) {
		s.user().RemoveStaleLock(commit.Branch, commit.Hash)
	} else if err := s.recordCommit(commit); err != nil {
		return err
	}
	return os.Remove(s.planPath())
}

// recordCommit adds a merge to the store's commits, unless it is there.
func (s *store) recordCommit(commit branchCommit) error {
	commits, err := s.commits()
	isSame := func(other branchCommit) bool {
		return other.Hash == commit.Hash && slices.Equal(other.ids(nil), commit.ids(nil))
	}
	if err != nil || slices.ContainsFunc(commits, isSame) {
		return err
	}
	return saveState(s.path("commits"), append(commits, commit))
}
