package worktree

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/mcpsubagents/mcp-subagents/internal/text/remedy"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree/disk"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree/git"
)

// headsPrefix starts the full name of every branch.
const headsPrefix = "refs/heads/"

// CheckBranch returns the error, if any, with which Commit would refuse any work for a branch of a workspace.
func (m *Manager) CheckBranch(ctx context.Context, workspace, branch string) error {
	s, err := m.openStore(ctx, workspace)
	if err != nil {
		return err
	}
	return s.checkBranch(ctx, branch)
}

// checkBranch refuses a branch that cannot be given a commit, and a user who cannot make one.
func (s *store) checkBranch(ctx context.Context, branch string) error {
	if !s.isBranchName(ctx, branch) {
		return remedy.InvalidArgument("branch", "must be the name of a branch, such as fix/parser, which %q is not", branch)
	}
	busy, err := s.busyBranches(ctx)
	if err != nil {
		return err
	}
	if state := busy[branch]; state != "" {
		return remedy.BlameArgument("branch", fmt.Errorf("%s is %s, and cannot move from under those files: "+
			"name another branch, or none to merge into the workspace", branch, state))
	}
	listing, err := s.userGit().Run(ctx, "for-each-ref", "--format=%(refname:strip=2) %(symref)", headsPrefix)
	if err != nil {
		return err
	}
	aliases := map[string]string{} // every branch, with the ref that it stands for if it is symbolic
	for name := range busy {       // One that is checked out may have no commit yet.
		aliases[name] = ""
	}
	for line := range strings.Lines(listing) {
		name, target, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		aliases[name] = target
	}
	if target, exists := aliases[branch]; exists && target == "" {
		return s.checkIdentity(ctx)
	} else if exists {
		return remedy.BlameArgument("branch", fmt.Errorf("%s is only another name for %s: name a branch of its own", branch, target))
	}
	for _, namesake := range []string{"refs/tags/" + branch, "refs/remotes/" + branch} {
		if commit, err := s.userGit().ResolveCommit(ctx, namesake); err != nil {
			return err
		} else if commit != "" {
			return remedy.BlameArgument("branch", fmt.Errorf("git would confuse a new branch %s with %s: choose another name", branch, namesake))
		}
	}
	for other := range aliases {
		// Git keeps a branch as a file, and many file systems ignore case.
		ours, theirs := strings.ToLower(branch)+"/", strings.ToLower(other)+"/"
		if strings.HasPrefix(ours, theirs) || strings.HasPrefix(theirs, ours) {
			return remedy.BlameArgument("branch", fmt.Errorf("%s clashes with the branch %s: choose another name", branch, other))
		}
	}
	return s.checkIdentity(ctx)
}

// isBranchName reports whether git takes name for a branch's, and for nothing else.
func (s *store) isBranchName(ctx context.Context, name string) bool {
	if name == "@" || strings.EqualFold(name, "HEAD") || strings.HasPrefix(name, "-") || strings.HasPrefix(name, "refs/") {
		return false
	}
	return !strings.ContainsFunc(name, unicode.IsControl) && s.userGit().Do(ctx, "check-ref-format", headsPrefix+name) == nil
}

// busyBranches returns the branches that one of the user's working trees depends on, each with the words for how.
func (s *store) busyBranches(ctx context.Context) (map[string]string, error) {
	lines, err := s.userGit().List(ctx, "worktree", "list", "--porcelain", "-z")
	busy := map[string]string{}
	var dir string
	for _, line := range lines {
		switch key, value, _ := strings.Cut(line, " "); key {
		case "worktree":
			dir = value
		case "branch":
			busy[strings.TrimPrefix(value, headsPrefix)] = "checked out in " + dir
		}
	}
	// During a rebase or a bisection HEAD is detached, and only these files name the branches.
	r := s.repository
	gitDirs := []string{r.Common}
	for _, name := range disk.List(filepath.Join(r.Common, "worktrees")) {
		gitDirs = append(gitDirs, filepath.Join(r.Common, "worktrees", name))
	}
	for file, state := range map[string]string{
		"rebase-merge/head-name": "being rebased", "rebase-merge/update-refs": "being rebased",
		"rebase-apply/head-name": "being rebased", "BISECT_START": "being bisected",
	} {
		for _, gitDir := range gitDirs {
			for name := range strings.FieldsSeq(string(r.readFile(filepath.Join(gitDir, file)))) {
				busy[strings.TrimPrefix(name, headsPrefix)] = state
			}
		}
	}
	return busy, err
}

// committingGit returns a git that may write to the user's repository, and that makes up no identity.
func (s *store) committingGit() git.Git {
	return s.userGit().Writable(s.repository.workspace()).Config("user.useConfigOnly=true", "i18n.commitEncoding=UTF-8")
}

func (s *store) checkIdentity(ctx context.Context) error {
	for _, role := range []string{"GIT_AUTHOR_IDENT", "GIT_COMMITTER_IDENT"} {
		if err := s.committingGit().Do(ctx, "var", role); git.ExitedWith(err, 128) {
			return fmt.Errorf("git has no identity for a commit: set one in %s, with git config user.name NAME and "+
				"git config user.email ADDRESS", s.repository.Top)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// branchParent returns the commit that a new one on a branch follows: its tip, or else HEAD, or "" if there is none yet.
func (s *store) branchParent(ctx context.Context, branch string) (commit string, exists bool, err error) {
	if commit, err = s.userGit().ResolveCommit(ctx, headsPrefix+branch); err != nil || commit != "" {
		return commit, commit != "", err
	}
	commit, err = s.userGit().ResolveCommit(ctx, "HEAD")
	return commit, false, err
}

// moveBranch points a branch at a commit if it is still at old, which is "" for a new branch, and records the merge.
func (s *store) moveBranch(ctx context.Context, commit branchCommit, old string) error {
	if err := saveState(s.planPath(), mergePlan{Repository: s.repository, Commit: &commit}); err != nil {
		return err
	}
	ctx = context.WithoutCancel(ctx)
	err := s.committingGit().Do(ctx, "update-ref", "--no-deref", "-m", "mcp-subagents: merge", headsPrefix+commit.Branch, commit.Hash, old)
	if err != nil {
		err = fmt.Errorf("the branch %s could not be moved, perhaps as it changed meanwhile: merge again (%w)", commit.Branch, err)
	}
	return errors.Join(err, s.settleCommit(ctx, commit))
}

// settleCommit ends a merge onto a branch that a crash may have interrupted. It counts only if the branch has its commit.
func (s *store) settleCommit(ctx context.Context, commit branchCommit) error {
	ref := headsPrefix + commit.Branch
	if s.userGit().Do(ctx, "merge-base", "--is-ancestor", commit.Hash, ref) == nil {
		if err := s.recordCommit(commit); err != nil {
			return err
		}
	} else if lock := ref + ".lock"; strings.HasPrefix(string(s.repository.readFile(filepath.Join(s.repository.Common, lock))), commit.Hash) {
		// Only the git that was killed can have written this commit there.
		if common, err := os.OpenRoot(s.repository.Common); err == nil {
			_ = errors.Join(common.Remove(lock), common.Close()) // If it stays, git's next error names it.
		}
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
