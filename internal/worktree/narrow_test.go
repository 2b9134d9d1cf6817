//go:build unix

package worktree

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/proc"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree/disk"
)

// overhear has the manager's git log all that it is given and prints. The result returns the log since its last call.
func (w *world) overhear() func() string {
	program, err := exec.LookPath("git")
	w.check(err)
	bin, log := filepath.Join(w.home, "bin"), filepath.Join(w.home, "log")
	script := "#!/bin/sh\nout=" + log + ".$$\necho \"$@\" >> " + log + "\ntee -a " + log + " | " + program + " \"$@\" > $out\n" +
		"code=$?; tee -a " + log + " < $out; rm $out; exit $code\n"
	w.check(disk.WriteFile(filepath.Join(w.home, "script"), []byte(script)))
	w.sh(w.home, "mkdir bin; cp script bin/git; chmod +x bin/git")
	w.Manager = New(proc.NewHost(append([]string{"PATH=" + bin + ":" + os.Getenv("PATH")}, w.env[1:]...), nil), w.root)
	return func() string {
		defer os.Remove(log)
		return w.read(log, "")
	}
}

// settle records a checkout once the file system's clock has ticked, after which it is scanned again only if it changes.
func (w *world) settle(id string) {
	w.Helper()
	t, err := w.load(id)
	w.check(err)
	for written := time.Now(); t.survey(w.Context()) == nil; time.Sleep(time.Millisecond) {
		if time.Since(written) > time.Minute {
			w.Fatal("the checkout cannot be surveyed")
		}
	}
	w.changed(id)
}

func TestGitHandlesNoFileThatTheWorkLeavesAlone(t *testing.T) {
	w := newWorld(t, "mkdir far; touch far/bystander; git config user.name u; git config user.email u@example.com")
	w.worker("a", "change code 'line 2' top; mkdir -p new/deep; touch new/deep/file")
	w.settle("a")
	w.sh(w.work, "change code 'line 19' user; echo user > far/bystander")
	heard := w.overhear()

	w.list(w.merge("a"), "code,new/deep/file")
	w.equal(w.read(w.work, "code"), code(map[int]string{2: "top", 19: "user"}))
	w.removeIfMerged("a")
	w.list(w.undo("a"), "code,new/deep/file")
	w.equal(w.read(w.work, "code"), code(map[int]string{19: "user"}))
	w.list(w.commitOn("side", "a").Files, "code,new/deep/file")
	w.has(heard(), "new/deep/file", "!bystander")
	w.equal(w.read(w.work, "far/bystander"), "user\n")
	w.equal(w.sh(w.top, "git diff --name-only main side"), "code\nnew/deep/file\n")

	w.base(w.work, "")
	w.has(heard(), "bystander")
}

func TestALaterPageOfADiffRunsNoGit(t *testing.T) {
	w := newWorld(t)
	w.worker("a", "seq 1000 > log")
	w.settle("a")
	heard := w.overhear()
	whole := w.diff("a")
	w.has(heard(), "\n+1000\n")
	w.equal(w.diff("a"), whole)
	w.has(heard(), "!diff-tree")
	w.sh(w.home, "rm bin/git; ln -s \"$(which false)\" bin/git")
	w.equal(w.diffOf(DiffRequest{ID: "a", Continued: true}), whole)
}

func TestEachKindOfChangeEndsACheckoutsRest(t *testing.T) {
	w := newWorld(t, `mkdir -p src/deep; touch src/deep/f src/g; printf 'build/\n*.log\nsome/*\n!some/kept\n' > .gitignore`)
	dir := w.worker("a", "mkdir -p empty/deep logs build some; touch logs/a.log build/out some/other")
	w.settle("a")
	var want string
	for _, step := range []struct{ script, adds string }{
		{"echo x > build/out", ""},
		{"touch empty/deep/new", "empty/deep/new"},
		{"touch logs/new", "logs/new"},
		{"touch some/kept", "some/kept"},
		{"touch -r src/deep/f ~/time; chmod +x src/deep/f; touch -r ~/time src/deep/f", "src/deep/f"},
		{"rm src/g", "src/g"},
	} {
		w.sh(dir, step.script)
		w.settle("a") // It waits first, since a newer file would be scanned for its age alone.
		want = strings.Trim(want+","+step.adds, ",")
		w.list(w.changed("a"), want)
	}
	w.check(w.Writing(t.Context(), "a", filepath.Join(dir, "build", "out"), func() error { return nil }))
	w.list(w.changed("a"), "build/out,"+want)
}

func TestSwappedFoldersEndACheckoutsRest(t *testing.T) {
	w := newWorld(t, "mkdir blue green; echo blue > blue/f; echo green > green/f")
	dir := w.worker("a", "touch blue/f green/f") // in one tick of the clock
	w.settle("a")
	w.sh(dir, "mv blue old; mv green blue; mv old green")
	w.settle("a")
	w.list(w.changed("a"), "blue/f,green/f")
}

func TestAFileThatLastedOnlyDuringAScanIsNoWork(t *testing.T) {
	w := newWorld(t)
	dir := w.worker("a", "touch kept")
	w.settle("a")
	w.check(w.withLock(t.Context(), "a", func(tree *worktree) error {
		w.check(os.Remove(tree.path("surveyed")))
		return tree.unlessUnchanged(t.Context(), func() error {
			w.sh(dir, "touch fleeting")
			defer w.sh(dir, "rm fleeting")
			return tree.addChangeset(t.Context())
		})
	}))
	w.settle("a")
	w.list(w.changed("a"), "kept")
}

func TestARuleAboveTheWorkspaceEndsACheckoutsRest(t *testing.T) {
	w := newWorld(t, "mkdir app; touch app/f; echo '*.log' > .gitignore")
	w.work = filepath.Join(w.top, "app")
	dir := w.worker("a", "touch a.log")
	w.settle("a")
	w.sh(dir, ": > ../.gitignore")
	w.settle("a")
	w.list(w.changed("a"), "a.log")
}

func TestARenameIsFoundThatOnlyOneOfSeveralWorkersCouldKnowOf(t *testing.T) {
	const identity = "git config user.name u; git config user.email u@example.com"
	t.Run("merge", func(t *testing.T) {
		w := newWorld(t)
		w.worker("a", "touch a")
		w.sh(w.work, "seq 50 > young")
		w.worker("b", "rm young")
		w.sh(w.work, "mv young moved")
		w.conflict("moved,moved.conflict", "a", "b")
	})
	t.Run("commit", func(t *testing.T) {
		w := newWorld(t, identity)
		w.worker("a", "touch a")
		w.sh(w.work, "seq 50 > young; "+commit)
		w.worker("b", "rm young")
		w.sh(w.work, "mv young moved; "+commit)
		w.has(w.commitRefused("side", "a", "b").Error(), "b conflict in moved")
	})
	t.Run("undo", func(t *testing.T) {
		w := newWorld(t)
		w.worker("a", "seq 50 > young")
		w.worker("b", "touch b")
		w.merge("a")
		w.merge("b")
		w.sh(w.work, "mv young moved")
		w.undoRefused(UndoError{ID: "a", Conflicts: []string{"moved"}}, "a", "b")
	})
}

func TestAMergeRemovesTheRenderedDiffsOfWorkWithoutACheckout(t *testing.T) {
	w := newWorld(t)
	w.check(w.Register(t.Context(), Plan{ID: "batch", Workspace: w.work}))
	w.check(w.AddMember(t.Context(), "batch", "a"))
	w.sh(w.ensure("a").Dir, "touch new")
	w.check(w.Shelve(t.Context(), "a", func() bool { return true }))
	w.check(w.Collect(t.Context(), "batch", func() ([]string, error) { return []string{"a"}, nil }))
	w.equal(w.diff("batch"), w.diff("a"))
	const find = "find agents -path '*/diffs/*' | cut -d/ -f2 | sort"
	w.equal(w.sh(w.root, find), "a\nbatch\n")
	w.Manager = w.ForBatches(map[string]string{"a": "batch"})
	w.merge("a")
	w.equal(w.sh(w.root, find), "")
}
