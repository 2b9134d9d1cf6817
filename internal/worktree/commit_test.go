//go:build unix

package worktree

import (
	"errors"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/internal/proc"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree/git"
)

const identity = "git config user.name Owner; git config user.email owner@example.com"

func (w *world) tryCommit(branch string, ids []string, checks ...Check) (Committed, error) {
	request := CommitRequest{Branch: branch, Message: "Mend it"}
	return w.Commit(w.Context(), w.work, ids, request, func(string, string) error { return nil }, checks...)
}

// commitOn expects a commit to succeed, and to leave the user's files, index and HEAD alone.
func (w *world) commitOn(branch string, ids ...string) Committed {
	w.Helper()
	before := w.files(w.top, "objects", "refs", "logs")
	committed, err := w.tryCommit(branch, ids)
	w.check(err)
	w.sameFiles(w.files(w.top, "objects", "refs", "logs"), before)
	return committed
}

// commitRefused expects a commit to fail, and to change nothing in the user's repository.
func (w *world) commitRefused(branch string, ids ...string) error {
	w.Helper()
	before := w.files(w.top)
	_, err := w.tryCommit(branch, ids)
	if err == nil {
		w.Fatalf("%v were committed on %q", ids, branch)
	}
	w.sameFiles(w.files(w.top), before)
	return err
}

func (w *world) changes(id string, want Changes) {
	w.Helper()
	got, err := w.Standing(id)
	w.check(err)
	w.equal(string(got.Changes), string(want))
}

func TestACommitHasTheWorkAsGitAddWouldAndNothingElse(t *testing.T) {
	const crlf = `sed 's/$/\r/' code > x; cat x > code; rm x`
	const edit = `sed -i.old 's/^line 2\([^0-9]*\)$/top\1/' code; rm code.old`
	top := code(map[int]string{2: "top"})
	for name, test := range map[string]struct{ setup, user, worker, files, code string }{
		"uncommitted work": {"echo old > mine", "echo new > mine; touch untracked; change code 'line 19' user; git add mine", edit, "code", top},
		"every kind of change": {"touch gone; seq 50 > from", "", `rm gone; mv from 'to "é"'; ln -s code link; chmod +x code; printf '\0' > bin`,
			`bin,code,from,gone,link,to "é"`, code(nil)},
		"a file that the user has renamed": {"", "mv code moved", "change moved 'line 2' top", "code", top},
		"autocrlf":                         {"git config core.autocrlf true", crlf, edit, "code", top},
		"CRLF that only checking in fixes": {"echo '* text=auto' > .gitattributes", "change code 'line 19' user; " + crlf, edit, "code", top},
		"attributes that are not in files": {"mkdir -p .git/info; echo '* text eol=crlf' > .git/info/attributes", crlf, edit, "code", top},
		"CRLF that was committed":          {crlf, "git config core.autocrlf true", edit, "code", strings.ReplaceAll(top, "\n", "\r\n")},
		"hooks and signing": {"", `git config commit.gpgSign true; git config gpg.program false; mkdir -p .git/hooks
			printf '#!/bin/sh\nexit 1\n' > .git/hooks/reference-transaction; chmod +x .git/hooks/*`, edit, "code", top},
		"a tracked file that is ignored": {"", "echo code > .gitignore", edit, "code", top},
		"a submodule beside it":          {"git init -q sub; (cd sub; touch inner; " + commit + ")", "", edit, "code", top},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, identity, test.setup)
			w.sh(w.top, test.user)
			w.worker("a", test.worker)
			w.list(w.commitOn("fix/it", "a").Files, test.files)
			w.equal(w.commitOn("fix/it", "a").Hash, "")
			w.equal(w.sh(w.top, "git log --format='%s|%an|%ce' main..fix/it"), "Mend it|Owner|owner@example.com\n")
			w.equal(w.sh(w.top, "git diff --no-renames --name-only -z main fix/it | tr '\\0' ,"), test.files+",")
			w.equal(w.sh(w.top, "git fsck --no-dangling 2>/dev/null; git cat-file blob fix/it:code"), test.code)
			w.changes("a", ChangesMerged)
		})
	}
}

func TestACommitNeedsNoHistoryAndNoWholeRepository(t *testing.T) {
	w := emptyWorld(t)
	w.sh(w.top, "git init -qb main; mkdir app; touch app/mine outer; "+identity)
	w.work += "/app"
	w.worker("a", "echo new > added")
	w.has(w.commitRefused("main/x", "a").Error(), "clashes")
	w.list(w.commitOn("first", "a").Files, "added")
	w.equal(w.sh(w.top, "git ls-tree -r --name-only first; git rev-list --count first"), "app/added\n1\n")
}

func TestACommitIsRefused(t *testing.T) {
	const rebase = "git checkout -qb topic; git -c sequence.editor='echo break >' rebase -qi HEAD"
	for name, test := range map[string]struct{ user, worker, branch, want string }{
		"checked out":            {"", "", "main", "main is checked out"},
		"checked out elsewhere":  {"git worktree add -qb topic ../linked", "", "topic", "linked"},
		"being rebased":          {rebase, "", "topic", "being rebased"},
		"an alias":               {"git symbolic-ref refs/heads/alias refs/heads/main", "", "alias", "another name"},
		"below a branch":         {"git branch a", "", "a/b", "clashes with the branch a"},
		"above a branch":         {"git branch a/b", "", "a", "clashes with the branch a/b"},
		"in another case":        {"", "", "Main", "clashes"},
		"a tag":                  {"git tag v1", "", "v1", "refs/tags/v1"},
		"a remote's branch":      {"git update-ref refs/remotes/origin/x HEAD", "", "origin/x", "refs/remotes/origin/x"},
		"an option":              {"", "", "--force", "name of a branch"},
		"a range":                {"", "", "a..b", "name of a branch"},
		"HEAD":                   {"", "", "HEAD", "name of a branch"},
		"the last branch":        {"", "", "@{-1}", "name of a branch"},
		"no identity":            {"git config --unset user.email", "", "x", "git config user.email"},
		"an uncommitted line":    {"change code 'line 2' user", "change code user top", "x", "rest on uncommitted ones in code"},
		"an untracked file":      {"echo user > mine", "echo more >> mine", "x", "rest on uncommitted ones in mine"},
		"one that it has moved":  {"seq 9 > mine", "mv mine its", "x", "rest on uncommitted ones"},
		"a filter":               {"echo '*.bin filter=lfs' > .gitattributes; " + commit, "echo big > a.bin", "x", `filter "lfs"`},
		"a filter that it added": {"", "echo '*.bin filter=lfs' > .gitattributes; echo big > a.bin", "x", `filter "lfs"`},
		"a submodule":            {"git init -q sub; (cd sub; touch inner; " + commit + "); " + commit, "touch sub/new", "x", "of its own"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, identity)
			w.sh(w.top, test.user)
			dir := w.worker("a", "touch added; "+test.worker)
			files := w.files(dir, ".git")
			w.has(w.commitRefused(test.branch, "a").Error(), test.want)
			w.sameFiles(w.files(dir, ".git"), files)
			w.changes("a", ChangesUnmerged)
		})
	}
}

func TestACommitOfNamesThatTheDiskCannotTellApartIsRefused(t *testing.T) {
	w := newWorld(t, identity, "git config core.ignorecase true")
	w.worker("a", "echo a > Notes.md")
	w.worker("b", "echo b > notes.md")
	w.has(w.commitRefused("x", "a", "b").Error(), "Notes.md", "notes.md", "ignores case")
}

func TestAPipeReportsTheFirstFailure(t *testing.T) {
	w := newWorld(t)
	g := git.New(proc.NewHost(w.env, nil), w.top, nil)
	late := errors.New("the output was cut short")
	err := g.Pipe(w.Context(), func(r io.Reader) error {
		_, _ = io.Copy(io.Discard, r) // as a program's input does, it drops the error
		return late
	}, "cat-file", "blob", "missing")
	w.has(err.Error(), "git cat-file", "missing")
}

// writeIn is a file tool's write in a worktree.
func (w *world) writeIn(id, dir, name string) {
	w.Helper()
	w.check(w.Writing(w.Context(), id, dir+"/"+name, func() error { return os.WriteFile(dir+"/"+name, []byte("local\n"), 0o644) }))
}

func TestIgnoredFilesStayUnmergedAndCanFollowIntoTheWorkspace(t *testing.T) {
	w := newWorld(t, identity, "echo build/ > .gitignore; mkdir env; echo '*' > env/.gitignore")
	dir := w.worker("a", "mkdir -p build env; change code 'line 2' top")
	w.writeIn("a", dir, "build/out")
	w.writeIn("a", dir, "env/conf")
	for range 2 {
		w.list(w.commitOn("x", "a").Ignored, "build/out,env/conf")
	}
	w.equal(w.sh(w.top, "git diff --name-only main x"), "code\n")
	w.changes("a", ChangesUnmerged)
	w.has(w.diff("a"), "build/out", "!top")
	w.list(w.merge("a"), "build/out,env/conf")
	w.list(w.merge("a"), "")
	w.changes("a", ChangesMerged)
	w.list(w.undo("a"), "build/out,env/conf")
	w.has(w.diff("a"), "build/out", "!top")
}

func TestAConflictWithTheBranchIsResolvedInTheWorktree(t *testing.T) {
	w := newWorld(t, identity, "echo local > .gitignore")
	w.worker("a", "change code 'line 2' first")
	dir := w.worker("b", "change code 'line 2' second")
	w.writeIn("b", dir, "local")
	w.commitOn("x", "a")
	if _, ok := errors.AsType[*ConflictError](w.commitRefused("x", "b")); !ok {
		t.Fatal("want a conflict")
	}
	w.changes("b", ChangesConflict)
	w.has(w.commitRefused("x", "b").Error(), "conflict in code")
	w.sh(dir, "test -e local; "+resolveTo("both"))
	w.changes("b", ChangesUnmerged)
	w.list(w.commitOn("x", "b").Ignored, "local")
	w.equal(w.sh(w.top, "git show x:code"), code(map[int]string{2: "both"}))
}

func TestWorkOnABranchGoesOn(t *testing.T) {
	second := code(map[int]string{2: "second"})
	for name, test := range map[string]func(w *world){
		"a woken worker has it, and adds a commit": func(w *world) {
			w.sh(w.ensure("a").Dir, "grep -qx first code; change code first second")
			w.commitOn("x", "a")
			w.equal(w.sh(w.top, "git rev-list --count main..x; git show x:code"), "2\n"+second)
		},
		"a dependant has it, and brings it into the workspace": func(w *world) {
			w.worker("b", "git diff | grep -qx +first; change code first second", "a")
			w.merge("b")
			w.equal(w.read(w.work, "code"), second)
		},
		"it is not merged again once the user has merged the branch": func(w *world) {
			w.worker("b", "change code first second", "a")
			w.sh(w.top, "git merge -q x")
			w.merge("b")
			w.equal(w.read(w.work, "code"), second)
		},
		"a worker from the branch adds to it": func(w *world) {
			w.sh(w.start(Plan{ID: "b", Base: w.base(w.work, "x")}).Dir, "change code first second")
			w.commitOn("x", "b")
			w.equal(w.sh(w.top, "git rev-list --count main..x; git show x:code"), "2\n"+second)
		},
		"the workspace gets it once its branch is deleted": func(w *world) {
			w.sh(w.top, "git branch -qm x y")
			w.list(w.merge("a"), "")
			w.sh(w.top, "git branch -qD y")
			w.list(w.merge("a"), "code")
		},
		"a branch that was deleted can be made again": func(w *world) {
			w.list(w.merge("a"), "")
			w.sh(w.top, "git branch -qD x; git reflog expire --expire=now --all; git prune")
			w.list(w.commitOn("x", "a").Files, "code")
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, identity)
			w.worker("a", "change code 'line 2' first")
			w.commitOn("x", "a")
			w.removeIfMerged("a")
			test(w)
		})
	}
}

func TestChecksRunOnTheBranchsTree(t *testing.T) {
	w := newWorld(t, identity)
	w.sh(w.top, "touch uncommitted")
	w.worker("a", "touch added")
	check := Check{Command: "test", Agent: "a", Source: "a"}
	_, err := w.tryCommit("x", []string{"a"}, check)
	pending, ok := errors.AsType[*PendingChecks](err)
	if !ok {
		t.Fatalf("got %v, want checks to run", err)
	}
	pending.Run(t.Context(), func(check Check, scratch Scratch) error {
		return &CheckError{Check: check, Output: w.sh(scratch.Dir, "ls")}
	}, func(error) {})
	_, err = w.tryCommit("x", []string{"a"}, check)
	if failure, ok := errors.AsType[*CheckError](err); !ok || failure.Output != "added\ncode\n" {
		t.Fatalf("got %v, want the failure on the branch's files", err)
	}
	w.equal(w.sh(w.top, "git branch --list x"), "")
}

func TestAnInterruptedCommitCountsOnlyIfTheBranchMoved(t *testing.T) {
	for name, test := range map[string]struct {
		crash string
		want  Changes
	}{
		"after the move":  {"", ChangesMerged},
		"before the move": {"git branch -qD x", ChangesUnmerged},
		"during the move": {"mv .git/refs/heads/x .git/refs/heads/x.lock", ChangesUnmerged},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, identity)
			w.worker("a", "touch added")
			w.commitOn("x", "a")
			a, err := w.load("a")
			w.check(err)
			commits, err := a.store.commits()
			w.check(errors.Join(err, os.Remove(a.store.path("commits"))))
			w.check(saveState(a.store.planPath(), mergePlan{Repository: a.Repository, Commit: &commits[0]}))
			w.sh(w.top, test.crash)
			w.check(w.recoverOnce(t.Context()))
			w.changes("a", test.want)
			w.commitOn("x", "a")
			w.equal(w.sh(w.top, "git rev-list --count main..x"), "1\n")
		})
	}
}

func TestABranchThatMovesMeanwhileIsNotOverwritten(t *testing.T) {
	w := newWorld(t, identity)
	w.worker("a", "touch added")
	_, err := w.Commit(t.Context(), w.work, []string{"a"}, CommitRequest{Branch: "x", Message: "Late"}, func(string, string) error {
		w.sh(w.top, "git branch x $(git commit-tree -m Early -p HEAD 'HEAD^{tree}')")
		return nil
	})
	if err == nil {
		t.Fatal("the commit was made")
	}
	w.equal(w.sh(w.top, "git log --format=%s main..x"), "Early\n")
	w.changes("a", ChangesUnmerged)
}

func TestAConfinedWorkspaceGetsItsCommit(t *testing.T) {
	w := sharedWorld(t)
	w.sh(w.top, identity)
	w.worker("a", "touch added")
	w.commitOn("x", "a")
	w.equal(w.sh(w.top, "git diff --name-only main x"), "added\n")
}

func TestACommitConvertsEachFileByItsOwnAttributes(t *testing.T) {
	w := newWorld(t, identity)
	dir := w.worker("a", `printf 'text text\ncrlf crlf\neol eol=lf\nident ident\nlatin working-tree-encoding=ISO-8859-1\nbinary binary\n' > .gitattributes
		for f in text crlf eol ident binary plain; do printf '$Id: 0 $\r\n' > $f; done; printf 'caf\351\n' > latin`)
	w.commitOn("side", "a")
	w.sh(w.home, "git clone -q -b main "+w.top+" added")
	want := w.sh(w.home+"/added", "for f in .gitattributes text crlf eol ident binary plain latin; do cp '"+dir+"'/$f .; done; git add -A 2>/dev/null; git write-tree")
	w.equal(w.sh(w.top, "git rev-parse side^{tree}"), want)
	w.equal(w.sh(w.top, "git show side:latin side:text side:plain"), "café\n$Id: 0 $\n$Id: 0 $\r\n")
}
