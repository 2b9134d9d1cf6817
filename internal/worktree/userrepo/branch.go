package userrepo

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"unicode"

	"github.com/mcpsubagents/mcp-subagents/internal/text/remedy"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree/disk"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree/git"
)

// headsPrefix starts the full name of every branch.
const headsPrefix = "refs/heads/"

// CheckBranch refuses a branch that cannot be given a commit, and a user who cannot make one.
func (r Repository) CheckBranch(ctx context.Context, branch string) error {
	if !r.isBranchName(ctx, branch) {
		return remedy.InvalidArgument("branch", "must be the name of a branch, such as fix/parser, which %q is not", branch)
	}
	busy, err := r.busyBranches(ctx)
	if err != nil {
		return err
	}
	if state := busy[branch]; state != "" {
		return remedy.BlameArgument("branch", fmt.Errorf("%s is %s, and cannot move from under those files: "+
			"name another branch, or none to merge into the workspace", branch, state))
	}
	listing, err := r.Git.Run(ctx, "for-each-ref", "--format=%(refname:strip=2) %(symref)", headsPrefix)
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
		return r.checkIdentity(ctx)
	} else if exists {
		return remedy.BlameArgument("branch", fmt.Errorf("%s is only another name for %s: name a branch of its own", branch, target))
	}
	for _, namesake := range []string{"refs/tags/" + branch, "refs/remotes/" + branch} {
		if commit, err := r.Git.ResolveCommit(ctx, namesake); err != nil {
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
	return r.checkIdentity(ctx)
}

// isBranchName reports whether git takes name for a branch's, and for nothing else.
func (r Repository) isBranchName(ctx context.Context, name string) bool {
	if name == "@" || strings.EqualFold(name, "HEAD") || strings.HasPrefix(name, "-") || strings.HasPrefix(name, "refs/") {
		return false
	}
	return !strings.ContainsFunc(name, unicode.IsControl) && r.Git.Do(ctx, "check-ref-format", headsPrefix+name) == nil
}

// busyBranches returns the branches that one of the user's working trees depends on, each with the words for how.
func (r Repository) busyBranches(ctx context.Context) (map[string]string, error) {
	lines, err := r.Git.List(ctx, "worktree", "list", "--porcelain", "-z")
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
	gitDirs := []string{r.Common}
	for _, name := range disk.List(filepath.Join(r.Common, "worktrees")) {
		gitDirs = append(gitDirs, filepath.Join(r.Common, "worktrees", name))
	}
	for file, state := range map[string]string{
		"rebase-merge/head-name": "being rebased", "rebase-merge/update-refs": "being rebased",
		"rebase-apply/head-name": "being rebased", "BISECT_START": "being bisected",
	} {
		for _, gitDir := range gitDirs {
			for name := range strings.FieldsSeq(string(r.ReadFile(filepath.Join(gitDir, file)))) {
				busy[strings.TrimPrefix(name, headsPrefix)] = state
			}
		}
	}
	return busy, err
}

// CommittingGit returns a git that may write to the user's repository, and that makes up no identity.
func (r Repository) CommittingGit() git.Git {
	return r.Git.Writable(r.Workspace()).Config("user.useConfigOnly=true", "i18n.commitEncoding=UTF-8")
}

func (r Repository) checkIdentity(ctx context.Context) error {
	for _, role := range []string{"GIT_AUTHOR_IDENT", "GIT_COMMITTER_IDENT"} {
		if err := r.CommittingGit().Do(ctx, "var", role); git.ExitedWith(err, 128) {
			return fmt.Errorf("git has no identity for a commit: set one in %s, with git config user.name NAME and "+
				"git config user.email ADDRESS", r.Top)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// BranchParent returns the commit that a new one on a branch follows: its tip, or else HEAD, or "" if there is none yet.
func (r Repository) BranchParent(ctx context.Context, branch string) (commit string, exists bool, err error) {
	if commit, err = r.Git.ResolveCommit(ctx, headsPrefix+branch); err != nil || commit != "" {
		return commit, commit != "", err
	}
	commit, err = r.Git.ResolveCommit(ctx, "HEAD")
	return commit, false, err
}

// MoveBranch points a branch at a commit if it is still at old, which is "" for a new branch.
func (r Repository) MoveBranch(ctx context.Context, branch, commit, old string) error {
	err := r.CommittingGit().Do(ctx, "update-ref", "--no-deref", "-m", "mcp-subagents: merge", headsPrefix+branch, commit, old)
	if err != nil {
		return fmt.Errorf("the branch %s could not be moved, perhaps as it changed meanwhile: merge again (%w)", branch, err)
	}
	return nil
}

// BranchHas reports whether a commit is in a branch's history.
func (r Repository) BranchHas(ctx context.Context, branch, commit string) bool {
	return r.Git.Do(ctx, "merge-base", "--is-ancestor", commit, headsPrefix+branch) == nil
}

// RemoveStaleLock removes the lock that a MoveBranch to commit has left on a branch, if it was killed. No other git can have
// written that commit there.
func (r Repository) RemoveStaleLock(branch, commit string) {
	lock := headsPrefix + branch + ".lock"
	if !strings.HasPrefix(string(r.ReadFile(filepath.Join(r.Common, lock))), commit) {
		return
	}
	if common, err := os.OpenRoot(r.Common); err == nil {
		_ = errors.Join(common.Remove(lock), common.Close()) // If it stays, git's next error names it.
	}
}

// StillHas reports whether the user still has the branch that a commit was made on, even if amended or rebased, or another ref
// with that commit.
func (r Repository) StillHas(ctx context.Context, branch, commit string) (bool, error) {
	if tip, err := r.Git.ResolveCommit(ctx, headsPrefix+branch); err != nil || tip != "" {
		return tip != "", err
	}
	if hash, err := r.Git.ResolveCommit(ctx, commit); err != nil || hash == "" {
		return false, err
	}
	ref, err := r.Git.Line(ctx, "for-each-ref", "--count=1", "--format=%(refname)", "--contains", commit)
	return ref != "", err
}
