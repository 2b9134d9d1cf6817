//go:build unix

package worktree

import (
	"path/filepath"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/internal/worktree/disk"
)

// userAtWork has two commits, a branch at the first, an uncommitted line and an untracked file.
func userAtWork(t *testing.T) *world {
	t.Helper()
	w := newWorld(t, commit, "git branch old", "echo second > later")
	w.sh(w.work, "change code 'line 1' users; echo draft > untracked")
	return w
}

func (w *world) gitNote(id string) string {
	w.Helper()
	note, err := w.GitNote(w.Context(), id)
	w.check(err)
	return note
}

func TestGitLeavesTheUsersWorkAlone(t *testing.T) {
	for name, script := range map[string]string{
		"stash":    "echo x >> code; git stash -qu; git stash drop",
		"restore":  "echo x >> code; git restore .",
		"reset":    "echo x >> code; git add -A; git reset -q --hard",
		"clean":    "touch junk; git clean -qfd",
		"branches": "git checkout -q old; git checkout -qb mine; git checkout -q main",
		"rebase":   "git checkout -qb mine; git commit -q --allow-empty -m a; git rebase -qi main",
		"bisect":   "git bisect start HEAD old; git bisect reset",
	} {
		t.Run(name, func(t *testing.T) {
			w := userAtWork(t)
			before := w.files(w.work)
			w.worker("a", script+"; echo new > added; git add added; git commit -qm Mine")
			w.list(w.changed("a"), "added")
			w.equal(w.gitNote("a"), "")
			w.sameFiles(w.files(w.work), before)
		})
	}
}

func TestCommitsHaveTheUsersIdentity(t *testing.T) {
	w := newWorld(t, `git config user.name 'Ada "\" #L'; git config --global commit.gpgSign true; git config commit.gpgSign false`)
	dir := w.worker("a", "git commit -q --allow-empty -m Mine")
	w.equal(w.sh(dir, "git log -1 --format='%an <%ae>'"), `Ada "\" #L <mcp-subagents@localhost>`+"\n")
}

func TestGitNote(t *testing.T) {
	for name, test := range map[string]struct {
		script string
		want   []string
		kept   bool
	}{
		"ordinary work":    {"rm untracked; echo x >> code", []string{"!."}, false},
		"stashed":          {"echo x >> code; git stash -q", []string{"stash", "!takes back"}, true},
		"left on a branch": {"git checkout -qb mine; echo x >> code; git commit -qam x; git checkout -q main", []string{"not checked out"}, true},
		"reset too far":    {"git reset -q --hard HEAD~", []string{"takes back", "in: code, untracked.", "!another commit"}, false},
		"old file":         {"git checkout -q old -- code", []string{"in: code."}, false},
		"another branch":   {"git checkout -q old", []string{"another commit"}, false},
		"amid a bisect":    {"git bisect start", []string{"bisect"}, false},
		"pipes":            {`cd "$(git rev-parse --git-dir)"; mkdir -p logs/refs; mkfifo logs/refs/stash logs/HEAD refs/heads/p`, []string{"!."}, false},
	} {
		t.Run(name, func(t *testing.T) {
			w := userAtWork(t)
			w.worker("a", test.script)
			w.has(w.gitNote("a"), test.want...)
			tree, err := w.load("a")
			w.check(err)
			if tree.hasStash() != test.kept {
				t.Errorf("hasStash is %t", !test.kept)
			}
		})
	}
}

func TestGitAndTheWorkOfDependencies(t *testing.T) {
	w := userAtWork(t)
	w.worker("a", "change code 'line 9' theirs; echo new > added")
	dir := w.worker("reviewer", "git stash -q; test ! -e added; git stash pop -q --index", "a")
	w.has(w.sh(dir, "git diff"), "+theirs", "+new", "!users")
	w.equal(w.gitNote("reviewer"), "")
	w.sh(dir, "git reset -q --hard")
	w.has(w.gitNote("reviewer"), "in: added, code.")

	dir = w.start(Plan{ID: "coder", After: []string{"a"}, Builds: true}).Dir
	w.has(w.sh(dir, "git stash -qu; git reset -q --hard; git clean -qfd; git show"), "+theirs", "+new", "!users")
	w.list(w.merge("coder"), "added,code")
}

func TestAMovedWorktreeKeepsItsStash(t *testing.T) {
	w := userAtWork(t)
	dir := w.worker("a", `echo aside >> later; git stash -q; change code 'line 9' mine; git commit -qam Mine; git branch kept
		cd "$(git rev-parse --git-dir)/../sandboxed-git"; rm -r refs; ln -s ~ refs`)
	w.sh(w.work, "change code 'line 9' rival; ln '"+dir+"/.git' ../mounted")
	w.conflict("code", "a")
	w.sh(w.work, "test '"+dir+"/.git' -ef ../mounted")
	w.equal(w.sh(dir, "git status --short --branch"), "## main\n M code\n")
	w.has(w.sh(dir, "git fsck; git show kept; git stash pop -q; cat later"), "+mine", "aside")
	w.list(disk.List(w.home), "")
}

func TestACheckoutOfAnEarlierReleaseGetsItsGitDirectories(t *testing.T) {
	w := userAtWork(t)
	dir := w.worker("a", `echo aside >> later; git stash -q; echo unrecorded >> code
		git=$(git rev-parse --git-dir); rm .git; mv "$git" .git; rm -r "${git%/*}"`)
	w.ensure("a")
	w.has(w.sh(dir, "test -f .git; git diff; git stash show -p"), "+unrecorded", "+aside")
}

func TestARemovedCheckoutIsDeletedLater(t *testing.T) {
	w := newWorld(t)
	w.worker("a", "true")
	w.removeIfMerged("a")
	w.list(disk.List(w.Checkouts()), "")
	if len(disk.List(string(w.trash()))) == 0 {
		t.Error("the removal waited for the deletion")
	}
	w.check(w.recoverOnce(t.Context()))
	w.list(disk.List(string(w.trash())), "")
}

func TestCopiedLinksBringTheirIgnoredFolders(t *testing.T) {
	w := newWorld(t, `printf 'node_modules\n.store\n' > .gitignore; mkdir app; touch app/index`)
	w.sh(w.top, `mkdir -p .store/around app/node_modules app/.store/p app/.store/q; touch app/.store/q/file; cd app
		ln -s ../.store/p node_modules/p; ln -s ../q .store/p/q; ln -s ../../.store/around node_modules/around`)
	w.work = filepath.Join(w.top, "app")
	w.sh(w.start(Plan{ID: "a", Copy: []string{"node_modules"}}).Dir, "test -f node_modules/p/q/file; test ! -e node_modules/around/")
	w.list(w.changed("a"), "")
}
