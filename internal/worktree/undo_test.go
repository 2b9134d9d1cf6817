//go:build unix

package worktree

import (
	"errors"
	"reflect"
	"testing"
	"time"
)

func (w *world) undo(ids ...string) []string {
	w.Helper()
	files, err := w.Undo(w.Context(), w.work, ids)
	w.check(err)
	return files
}

// undoRefused expects an undo to fail as want says, and to leave the workspace alone.
func (w *world) undoRefused(want UndoError, ids ...string) {
	w.Helper()
	before := w.files(w.top)
	_, err := w.Undo(w.Context(), w.work, ids)
	if got, ok := errors.AsType[*UndoError](err); !ok || !reflect.DeepEqual(*got, want) {
		w.Fatalf("got %#v, want %#v", err, want)
	}
	w.sameFiles(w.files(w.top), before)
}

func TestUndo(t *testing.T) {
	top := code(map[int]string{2: "top"})
	for name, test := range map[string]func(w *world){
		"keeps later edits, and leaves the work to be merged again": func(w *world) {
			w.merge("a")
			w.removeIfMerged("a")
			w.sh(w.work, "change code 'line 19' user")
			w.list(w.undo("a"), "added,code,gone")
			w.equal(w.read(w.work, "code"), code(map[int]string{19: "user"}))
			w.sh(w.work, "test -e gone; test ! -e added")
			w.changes("a", ChangesUnmerged)
			w.undoRefused(UndoError{ID: "a"}, "a")
			w.equal(w.read(w.ensure("a").Dir, "code"), top)
			w.list(w.merge("a"), "added,code,gone")
			w.list(w.undo("a"), "added,code,gone")
		},
		"gives the work back to a worker that was woken since, beneath its new work": func(w *world) {
			w.merge("a")
			w.removeIfMerged("a")
			w.sh(w.ensure("a").Dir, "change code top newer")
			w.undo("a")
			w.equal(w.read(w.work, "code"), code(nil))
			w.has(w.diff("a"), "-line 2", "+newer", "added")
			w.list(w.merge("a"), "added,code,gone")
		},
		"leaves unmerged work in a worktree whose later work was discarded": func(w *world) {
			w.merge("a")
			w.removeIfMerged("a")
			w.sh(w.ensure("a").Dir, "change code top newer")
			w.check(w.Discard(w.Context(), "a", map[string]bool{"a": true}, func() error { return nil }))
			w.undo("a")
			w.changes("a", ChangesUnmerged)
		},
		"takes only the last merge of a worker back, however often it is repeated": func(w *world) {
			w.merge("a")
			w.removeIfMerged("a")
			w.sh(w.ensure("a").Dir, "change code top newer")
			w.merge("a")
			w.undo("a")
			w.equal(w.read(w.work, "code"), top)
			w.undoRefused(UndoError{ID: "a"}, "a")
			w.has(w.diff("a"), "-top", "+newer")
			w.merge("a")
			w.list(w.undo("a"), "code")
		},
		"refuses while an author of the work is writing": func(w *world) {
			w.worker("b", "touch other", "a")
			w.merge("b")
			release, err := w.Use(w.Context(), "a")
			w.check(err)
			defer release()
			err = w.whileIdle(w.Context(), []string{"a", "b"}, time.Millisecond, func() error { return nil })
			if refusal, ok := errors.AsType[*UndoError](err); !ok || refusal.ID != "a" || !refusal.Busy {
				w.Fatalf("got %#v, want a refusal that names a", err)
			}
		},
		"keeps what a woken worker writes after it": func(w *world) {
			w.merge("a")
			w.removeIfMerged("a")
			dir := w.ensure("a").Dir
			w.undo("a")
			w.sh(dir, "change code top newer")
			w.has(w.diff("a"), "-line 2", "+newer", "added")
		},
		"leaves others that were merged in the same call": func(w *world) {
			w.worker("b", "change code 'line 19' bottom")
			w.merge("a", "b")
			w.undo("a")
			w.equal(w.read(w.work, "code"), code(map[int]string{19: "bottom"}))
			w.changes("b", ChangesMerged)
		},
		"takes back all that a dependant brought": func(w *world) {
			w.worker("b", "change code top newer", "a")
			w.merge("b")
			w.undoRefused(UndoError{ID: "a", Via: "b"}, "a")
			w.removeIfMerged("a")
			w.ensure("a")
			w.undo("b")
			w.equal(w.read(w.work, "code"), code(nil))
			w.has(w.diff("a"), "+top")
			w.has(w.diff("b"), "+newer")
		},
		"is not cancelled by a worker that started from the merged files": func(w *world) {
			w.merge("a")
			w.worker("b", "touch other", "a")
			w.undo("a")
			w.check(w.withLock(w.Context(), "b", func(t *worktree) error {
				return errors.Join(t.recordChanges(w.Context()), t.removeCheckout(w.Context()))
			}))
			w.ensure("b")
			w.merge("b")
			w.merge("a")
			w.equal(w.read(w.work, "code"), top)
		},
		"refuses a conflict": func(w *world) {
			w.merge("a")
			w.sh(w.work, "change code top user")
			w.undoRefused(UndoError{ID: "a", Conflicts: []string{"code"}}, "a")
			w.changes("a", ChangesMerged)
		},
		"refuses a merge onto a branch": func(w *world) {
			w.commitOn("x", "a")
			w.undoRefused(UndoError{ID: "a", Branch: "x"}, "a")
		},
		"refuses an old merge": func(w *world) {
			w.merge("a")
			a, err := w.load("a")
			w.check(err)
			steps, err := a.store.steps()
			w.check(err)
			steps[0].At = steps[0].At.Add(-undoPeriod)
			w.check(saveState(a.store.path("steps"), steps))
			w.undoRefused(UndoError{ID: "a"}, "a")
		},
		"is finished after a crash": func(w *world) {
			w.merge("a")
			j, err := w.newMergeJob(w.Context(), w.work, []string{"a"})
			w.check(err)
			steps, err := j.steps()
			w.check(err)
			plan, err := j.planUndo(w.Context(), steps, false)
			w.check(errors.Join(err, saveState(j.planPath(), plan)))
			w.sh(w.work, "rm added")
			w.check(w.recoverOnce(w.Context()))
			w.equal(w.sh(w.work, "git status --porcelain"), "")
			w.changes("a", ChangesUnmerged)
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, identity, "echo old > gone")
			w.worker("a", "change code 'line 2' top; touch added; rm gone")
			test(w)
		})
	}
}

// hidingAll is a Guard that hides every file.
type hidingAll struct{}

func (hidingAll) Hides(string) bool { return true }
func (hidingAll) Masks(string) bool { return false }

func TestUndoReachesAFileThatNoSnapshotShows(t *testing.T) {
	w := newWorld(t)
	w.Manager = w.Guarded(hidingAll{})
	w.sh(w.work, "change code 'line 3' private")
	w.worker("a", "change code 'line 2' top; touch added")
	w.merge("a")
	w.list(w.undo("a"), "added,code")
	w.equal(w.read(w.work, "code"), code(map[int]string{3: "private"}))
}
