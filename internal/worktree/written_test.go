//go:build unix

package worktree

import (
	"context"
	"errors"
	"path/filepath"
	"testing"
)

// write runs a script in an agent's checkout as a file tool's write of name.
func (w *world) write(id, name, script string) {
	w.Helper()
	dir := w.ensure(id).Dir
	w.check(w.Writing(w.Context(), id, filepath.Join(dir, name), func() error {
		w.sh(dir, script)
		return nil
	}))
}

func TestAnIgnoredFileThatWasWrittenIsAChange(t *testing.T) {
	for name, test := range map[string]struct{ before, then, changed, merged string }{
		"as written":                   {"true", "touch build.local", "x.local", "grep -qx written x.local; test ! -e build.local"},
		"changed by a command":         {"true", "echo later > x.local", "x.local", "grep -qx later x.local"},
		"deleted by a command":         {"true", "rm x.local", "", "test ! -e x.local"},
		"first made by a command":      {"echo built > x.local", "true", "x.local", "grep -qx written x.local"},
		"ignored only by the worker":   {"echo > .gitignore", "echo 'x*' > .gitignore; touch x.o", ".gitignore,x.local", "test -f x.local"},
		"in a repository that it made": {"git init -q made", "true", "x.local", "test -f x.local"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "echo '*.local' > .gitignore")
			dir := w.worker("a", test.before)
			w.write("a", "x.local", "echo written > x.local")
			w.sh(dir, test.then)
			w.list(w.changed("a"), test.changed)
			w.removeIfMerged("a")
			w.list(w.merge("a"), test.changed)
			w.sh(w.work, test.merged)
		})
	}
}

func TestAWriteCountsFromBeforeItIsMade(t *testing.T) {
	w := newWorld(t, "echo '*.local' > .gitignore")
	dir := w.worker("a", "touch built.local")
	refusal := errors.New("refused")
	err := w.Writing(t.Context(), "a", filepath.Join(dir, "built.local"), func() error {
		stored, err := w.load("a") // as the next process finds it after a kill
		w.check(err)
		w.list(stored.knownFiles(), "built.local")
		return refusal
	})
	if !errors.Is(err, refusal) {
		t.Fatal(err)
	}
	w.list(w.changed("a"), "")
}

func TestAnIgnoredFileReachesOtherWorktrees(t *testing.T) {
	w := newWorld(t, "echo '*.local' > .gitignore")
	w.worker("a", "true")
	w.write("a", "x.local", "echo one > x.local")
	w.has(w.sh(w.worker("reviewer", "true", "a"), "git diff"), "+one")
	w.equal(w.read(w.start(Plan{ID: "fork", ForkOf: "a"}).Dir, "x.local"), "one\n")
	w.merge("a")
	w.removeIfMerged("a")
	w.worker("late", "grep -qx one x.local", "a")
	w.write("a", "x.local", "echo two >> x.local")
	w.merge("a")
	w.equal(w.read(w.work, "x.local"), "one\ntwo\n")
}

func TestTheUsersIgnoredFileIsNotOverwritten(t *testing.T) {
	w := newWorld(t, "echo '*.local' > .gitignore; echo user > x.local")
	dir := w.worker("a", "true")
	w.write("a", "x.local", "echo worker > x.local")
	w.conflict("x.local", "a")
	w.has(w.read(dir, "x.local"), "user\n=======\nworker")
}

func TestATrackedFileThatGitIgnoresCanComeBack(t *testing.T) {
	w := newWorld(t, "echo '*.lock' > .gitignore; echo old > x.lock; git add -f x.lock")
	dir := w.worker("a", "rm x.lock")
	w.list(w.changed("a"), "x.lock")
	w.sh(dir, "echo new > x.lock")
	w.merge("a")
	w.equal(w.read(w.work, "x.lock"), "new\n")
}

func TestAWriteInACopiedDependency(t *testing.T) {
	const file = "node_modules/p/code"
	copies := []string{"node_modules"}
	for name, holder := range map[string]func(*world) string{
		"by itself":   func(*world) string { return "a" },
		"a dependant": func(w *world) string { w.start(Plan{ID: "b", After: []string{"a"}, Copy: copies}); return "b" },
		"a dependant on a ref": func(w *world) string {
			w.start(Plan{ID: "b", Base: w.base(w.work, "main"), After: []string{"a"}, Copy: copies})
			return "b"
		},
		"a fork": func(w *world) string { w.start(Plan{ID: "b", ForkOf: "a", Copy: copies}); return "b" },
		"a parent": func(w *world) string {
			w.start(Plan{ID: "b", Copy: copies})
			w.take("b", "a")
			return "b"
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "echo node_modules > .gitignore; mkdir -p node_modules/p; cp code node_modules/p; touch node_modules/p/other")
			w.start(Plan{ID: "a", Copy: copies})
			w.write("a", file, "change "+file+" 'line 2' patched")
			w.list(w.changed("a"), file)
			id := holder(w)
			w.sh(w.ensure(id).Dir, "grep -qx patched "+file+"; echo built > node_modules/p/other")
			w.has(w.diff(id), "-line 2\n+patched", "!line 10", "!built")
			w.sh(w.work, "change "+file+" 'line 19' user")
			w.list(w.merge(id), file)
			w.equal(w.read(w.work, file), code(map[int]string{2: "patched", 19: "user"}))
		})
	}
}

func TestWhatWasWrittenUnderAnEarlierReleaseIsAChange(t *testing.T) {
	w := newWorld(t, "printf '*.local\\ndeps\\n' > .gitignore; mkdir deps; cp code deps")
	dir := w.start(Plan{ID: "a", Copy: []string{"deps"}}).Dir
	w.sh(dir, "touch x.local built.local; change deps/code 'line 2' patched")
	old, err := w.load("a")
	w.check(err)
	old.TracksWrites = false
	w.check(old.save())
	w.Manager = w.WithJournal(func(context.Context, string) ([]string, error) {
		return []string{"x.local", "deps/code", "deleted.local", ".git/config", "../outside", filepath.Join(w.work, "code")}, nil
	})
	w.removeIfMerged("a")
	w.list(w.changed("a"), "deps/code,x.local")
	w.conflict("deps/code", "a")
	w.has(w.read(dir, "deps/code"), "line 2\n=======\npatched")
}
