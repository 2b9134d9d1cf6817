//go:build unix

package worktree

import (
	"errors"
	"testing"
)

func (w *world) catchUp(id string) (update Update) {
	w.Helper()
	w.ensure(id)
	w.check(w.CatchUp(w.Context(), id, func(u Update) error {
		update = u
		return u.Failure
	}))
	return update
}

// again runs a script as an agent that has been woken.
func (w *world) again(id, script string) {
	w.Helper()
	w.sh(w.ensure(id).Dir, script)
}

const (
	firstTry  = "change code 'line 2' first"
	secondTry = "change code first second; echo new > added"
)

func TestADependantCatchesUp(t *testing.T) {
	mergeAndRemove := func(w *world) {
		w.merge("coder")
		w.removeIfMerged("coder")
		w.removeIfMerged("review")
	}
	for name, test := range map[string]struct {
		meanwhile func(*world)
		inGitDiff bool
	}{
		"with a fix": {func(w *world) { w.again("coder", secondTry) }, true},
		"with a fix that follows a merge": {func(w *world) {
			mergeAndRemove(w)
			w.again("coder", secondTry)
		}, true},
		"with a fix that is merged": {func(w *world) {
			w.again("coder", secondTry)
			mergeAndRemove(w)
		}, false},
		"with a fix that is merged, and no longer in its author's worktree": {func(w *world) {
			w.again("coder", secondTry)
			mergeAndRemove(w)
			w.ensure("coder")
		}, false},
		"with a fix that is merged, and whose author is deleted": {func(w *world) {
			w.again("coder", secondTry)
			mergeAndRemove(w)
			w.check(w.Remove(w.Context(), "coder"))
		}, false},
		"with the resolution of a conflict": {func(w *world) {
			w.sh(w.work, "change code 'line 2' users")
			w.conflict("code", "coder")
			w.again("coder", resolveTo("second")+"; echo new > added")
		}, true},
	} {
		for kind, own := range map[string]map[int]string{"a reviewer": {2: "second"}, "a coder": {2: "second", 19: "own"}} {
			t.Run(kind+" "+name, func(t *testing.T) {
				w := newWorld(t)
				w.worker("coder", firstTry)
				dir := w.worker("review", "true", "coder")
				if own[19] != "" {
					w.sh(dir, "change code 'line 19' own")
				}
				test.meanwhile(w)

				update := w.catchUp("review")
				w.list(update.Files, "added,code")
				w.list(update.Conflicts, "")
				w.has(update.Patch, "-first", "+second", "+new", "!own")
				w.equal(w.read(dir, "code"), code(own))
				if test.inGitDiff {
					w.has(w.sh(dir, "git diff"), "+second", "+new")
				}
				w.list(w.catchUp("review").Files, "")

				w.merge("review")
				w.equal(w.read(w.work, "code"), code(own))
				w.unmerged("coder", false)
			})
		}
	}
}

func TestADependantCatchesUpThroughAChain(t *testing.T) {
	w := newWorld(t)
	w.worker("coder", firstTry)
	w.worker("middle", "change code 'line 10' middle", "coder")
	dir := w.worker("review", "true", "middle")
	w.again("coder", secondTry)
	w.list(w.catchUp("review").Files, "added,code")
	w.equal(w.read(dir, "code"), code(map[int]string{2: "second", 10: "middle"}))

	w.catchUp("middle")
	w.list(w.catchUp("review").Files, "")
	w.merge("middle", "review", "coder")
	w.equal(w.read(w.work, "code"), code(map[int]string{2: "second", 10: "middle"}))
}

func TestNewerWorkThatConflictsWithADependantsOwnIsMarked(t *testing.T) {
	for name, users := range map[string]string{"on the same base": "true", "on another base": "echo x > other"} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.worker("coder", firstTry)
			w.sh(w.work, users)
			dir := w.worker("next", "change code first own", "coder")
			w.again("coder", secondTry)
			w.list(w.catchUp("next").Conflicts, "code")
			w.has(w.read(dir, "code"), "<<<<<<<", "own", "second")
			w.conflict("code", "next")

			w.sh(dir, resolveTo("both"))
			w.merge("coder", "next")
			w.equal(w.read(w.work, "code"), code(map[int]string{2: "both"}))
		})
	}
}

func TestADependantKeepsTheWorkOfADeletedDependency(t *testing.T) {
	w := newWorld(t)
	w.worker("gone", "change code 'line 10' kept")
	w.worker("coder", firstTry)
	dir := w.worker("review", "true", "gone", "coder")
	w.check(w.Remove(w.Context(), "gone"))
	w.again("coder", secondTry)
	w.catchUp("review")
	w.equal(w.read(dir, "code"), code(map[int]string{2: "second", 10: "kept"}))
}

func TestADependantIsLeftAloneWithoutNewerWork(t *testing.T) {
	w := newWorld(t)
	w.worker("coder", firstTry)
	w.sh(w.work, "echo x > before")
	dir := w.worker("review", "true", "coder")
	w.sh(w.work, "change code 'line 2' users")
	w.list(w.catchUp("review").Files, "")
	w.equal(w.read(dir, "code"), code(map[int]string{2: "first"}))
}

func TestAnUpdateIsGivenAgainUntilItIsTold(t *testing.T) {
	w := newWorld(t)
	w.worker("coder", firstTry)
	w.worker("review", "true", "coder")
	w.again("coder", secondTry)
	killed := errors.New("killed")
	if err := w.CatchUp(w.Context(), "review", func(Update) error { return killed }); !errors.Is(err, killed) {
		t.Fatal(err)
	}
	w.again("coder", "echo more > later")
	w.list(w.catchUp("review").Files, "added,code,later")
}

func TestADependantGetsWhatItsDependencysCheckFoundLater(t *testing.T) {
	w := newWorld(t)
	w.worker("coder", firstTry)
	w.worker("review", "true", "coder")
	for _, tampered := range [][]string{{"code"}, nil} {
		w.check(w.withLock(w.Context(), "coder", func(coder *worktree) error {
			coder.markTampered("make", idSet(coder.Stack.Parts), setOf(tampered))
			return coder.save()
		}))
		w.catchUp("review")
		review, err := w.load("review")
		w.check(err)
		if found := review.Stack.Parts[0].Tampered["make"]; len(found) != len(tampered) {
			t.Errorf("got %q, want %q", found, tampered)
		}
	}
}

func TestAnUpdateShowsNothingOfAHiddenFile(t *testing.T) {
	w := newWorld(t, "echo committed > private")
	w.worker("coder", firstTry)
	w.worker("review", "true", "coder")
	w.again("coder", secondTry+"; echo changed >> private")
	w.sh(w.work, "echo users > .env")
	w.hide("private", ".env")
	w.has(w.catchUp("review").Patch, "+second", "!committed", "!users")
}
