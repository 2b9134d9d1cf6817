//go:build unix

package worktree

import (
	"fmt"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/internal/worktree/disk"
)

// child starts an agent from its parent's worktree, and runs its script.
func (w *world) child(id, parent, script string, after ...string) string {
	w.Helper()
	dir := w.start(Plan{ID: id, Base: w.base(w.ensure(parent).Dir, ""), After: after}).Dir
	w.sh(dir, script)
	w.changed(id) // as when it finishes
	return dir
}

func (w *world) take(parent, child string) Delegated {
	w.Helper()
	w.check(w.Take(w.Context(), parent, child, func() bool { return true }))
	state, err := w.Delegated(parent, child)
	w.check(err)
	return state
}

func TestDelegatedWorkIsMergedOnce(t *testing.T) {
	for name, order := range map[string][]string{"parent": {"parent"}, "child first": {"child", "parent"}, "child last": {"parent", "child"}} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "echo '*.local' > .gitignore")
			dir := w.worker("parent", "change code 'line 2' parent")
			w.child("child", "parent", "change code 'line 10' child")
			w.child("grandchild", "child", "echo appended >> code")
			w.write("grandchild", "x.local", "touch x.local")
			w.changed("grandchild")
			w.take("child", "grandchild")
			w.sh(dir, "touch meanwhile")
			w.list(w.take("parent", "child").Files, "code,x.local")
			w.sh(dir, "change code child mended")
			w.take("parent", "child")
			w.list(w.changed("parent"), "code,meanwhile,x.local")
			w.has(w.diff("parent"), "+parent", "+mended", "+appended")
			for _, id := range order {
				w.merge(id)
			}
			w.equal(w.read(w.work, "code"), code(map[int]string{2: "parent", 10: "mended"})+"appended\n")
			w.list(disk.List(w.work), ".git,.gitignore,code,meanwhile,x.local")
			w.unmerged("grandchild", false)
		})
	}
}

func TestAChildsConflictIsMarkedInItsParent(t *testing.T) {
	w := newWorld(t)
	dir := w.worker("parent", "true")
	w.child("child", "parent", "change code 'line 2' child")
	w.sh(dir, "change code 'line 2' parent")
	w.list(w.take("parent", "child").Conflicts, "code")
	w.has(w.read(dir, "code"), "parent\n=======\nchild")
	w.conflict("code", "parent")
	w.sh(dir, resolveTo("both"))
	w.merge("parent")
	w.equal(w.read(w.work, "code"), code(map[int]string{2: "both"}))
}

func TestWorkThatWasTakenDoesNotComeAgain(t *testing.T) {
	w := newWorld(t)
	dir := w.worker("parent", "true")
	w.child("child", "parent", "change code 'line 2' child")
	w.take("parent", "child")
	w.sh(dir, "change code child 'line 2'")
	w.child("sibling", "parent", "! grep -q child code", "child")
	w.removeIfMerged("parent")
	w.take("parent", "child")
	w.equal(w.read(w.ensure("parent").Dir, "code"), code(nil))
}

func TestWorkThatCannotBeTakenStaysOutstanding(t *testing.T) {
	w := newWorld(t)
	dir := w.worker("parent", "true")
	w.child("child", "parent", "touch added out")
	w.check(w.Take(t.Context(), "parent", "child", func() bool { return false }))
	w.sh(dir, "echo out > .gitignore; mkdir out; touch out/built")
	w.has(fmt.Sprint(w.Take(t.Context(), "parent", "child", func() bool { return true })), "out/built is in the way")
	w.list(w.changed("parent"), ".gitignore")
	if state, err := w.Delegated("parent", "child"); !state.Outstanding {
		t.Fatal(state, err)
	}
}

func TestAnInterruptedTakeIsMadeAgainFromTheStart(t *testing.T) {
	w := newWorld(t)
	dir := w.worker("parent", "true")
	w.child("child", "parent", "change code 'line 2' child; touch added")
	w.sh(dir, "change code 'line 2' parent")

	// This is take up to where it has written the files.
	parent, err := w.current(t.Context(), "parent")
	w.check(err)
	child, err := w.load("child")
	w.check(err)
	marked, _, err := parent.store.merger().Trees(t.Context(), child.Stack.Base, parent.tip(), child.tip())
	w.check(err)
	edits, err := parent.store.git().DiffTrees(t.Context(), parent.tip(), marked)
	w.check(err)
	w.check(parent.editCheckout(t.Context(), edits))

	w.list(w.take("parent", "child").Files, "added,code")
	w.equal(w.read(dir, "code"), code(map[int]string{2: "<<<<<<< current\nparent\n=======\nchild\n>>>>>>> incoming"}))
}
