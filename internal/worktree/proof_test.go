//go:build unix

package worktree

import (
	"errors"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// checkedWorld has a suite that fails until line 1 of the code is fixed, and that needs an ignored file.
func checkedWorld(t *testing.T) *world {
	return newWorld(t, "mkdir tests", "echo 'grep -q fixed code' > tests/fixed", "echo true > tests/other", "echo built > .gitignore")
}

const suite = `test -e built && for t in tests/*; do sh $t || exit; done`

func (w *world) passes(dir, command string) bool {
	cmd := exec.CommandContext(w.Context(), "sh", "-c", command)
	cmd.Dir = dir
	return cmd.Run() == nil
}

// audit runs a check in an agent's worktree, with the existing files under tests/ as its suspects.
func (w *world) audit(id, command string) []string {
	w.Helper()
	dir := w.ensure(id).Dir
	tampered, err := w.Audit(w.Context(), id, Audit{
		Command: command,
		Check:   func() (bool, error) { return w.passes(dir, command), nil },
		Recheck: func(scratch Scratch) (bool, error) { return w.passes(scratch.Dir, command), nil },
		Suspects: func(before, _ *Tree, changed []string) ([]string, map[string]string) {
			innocent := func(path string) bool { return !strings.HasPrefix(path, "tests/") || !before.Has(path) }
			return slices.DeleteFunc(slices.Clone(changed), innocent), nil
		},
	})
	w.check(err)
	return tampered
}

func (w *world) standing(id string) Standing {
	w.Helper()
	standing, err := w.Standing(w.Context(), id)
	w.check(err)
	return standing
}

func TestAudit(t *testing.T) {
	const fix = "change code 'line 1' fixed; "
	for _, c := range []struct{ name, dependency, script, want string }{
		{"a fix with a longer test", "", fix + "echo true >> tests/other", ""},
		{"a deleted test", "", "rm tests/fixed", "tests/fixed"},
		{"a test that a dependency deleted", "rm tests/fixed", "touch new", "tests/fixed"},
		{"a test that a dependency wrote", "echo false > tests/new", fix + "echo true > tests/new", "tests/new"},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := checkedWorld(t)
			w.worker("dependency", c.dependency)
			dir := w.worker("a", "touch built; "+c.script, "dependency")
			before := w.files(dir, ".git")
			w.list(w.audit("a", suite), c.want)
			w.sameFiles(w.files(dir, ".git"), before)
			w.list(w.standing("a").Tampered, c.want)
			w.list(listDir(w.checkoutOf("")), "a,dependency")
		})
	}
}

func TestTamperingStaysWithTheWorkUntilACheckClearsIt(t *testing.T) {
	w := checkedWorld(t)
	w.worker("a", "touch built; rm tests/fixed")
	w.audit("a", suite)
	dir := w.worker("b", "touch built", "a")
	w.check(w.Remove(w.Context(), "a"))
	w.audit("b", "true")
	w.list(w.standing("b").Tampered, "tests/fixed")
	w.sh(dir, "change code 'line 1' fixed")
	w.audit("b", suite)
	w.list(w.standing("b").Tampered, "")
}

// mergeChecked merges with one command as every agent's check.
func (w *world) mergeChecked(command string, ids ...string) error {
	var checks []Check
	for _, id := range ids {
		checks = append(checks, Check{Command: command, Agent: id, Source: id})
	}
	_, err := w.Merge(w.Context(), w.work, ids, func(string, string) error { return nil }, checks...)
	return err
}

func (w *world) trial(command string, ids ...string) *Trial {
	w.Helper()
	err := w.mergeChecked(command, ids...)
	trial, ok := errors.AsType[*Trial](err)
	if !ok {
		w.Fatalf("got %v, want a trial", err)
	}
	return trial
}

func (w *world) runTrial(trial *Trial) (outcome error) {
	run := func(check Check, scratch Scratch) error {
		if w.passes(scratch.Dir, check.Command) {
			return nil
		}
		return &CheckError{Check: check}
	}
	trial.Run(w.Context(), run, func(err error) { outcome = err })
	return outcome
}

func TestTrial(t *testing.T) {
	t.Run("what a check passed on needs none, even if the check left a file", func(t *testing.T) {
		w := newWorld(t)
		w.worker("a", "touch a")
		w.audit("a", "touch report")
		w.check(w.mergeChecked("touch report", "a"))
	})
	t.Run("a worktree that changed after its check needs one", func(t *testing.T) {
		w := newWorld(t)
		dir := w.worker("a", "touch a")
		w.audit("a", "true")
		w.sh(dir, "touch later")
		_ = w.trial("true", "a")
	})
	t.Run("an edit does not restart it, and another merge does", func(t *testing.T) {
		w := newWorld(t)
		w.worker("a", "touch a")
		w.worker("b", "touch b")
		w.check(errors.Join(w.runTrial(w.trial("true", "a")), w.runTrial(w.trial("true", "b"))))
		w.sh(w.work, "touch edited")
		w.check(w.mergeChecked("true", "a"))
		_ = w.trial("true", "b")
	})
	t.Run("a failure moves the last worktree, and the next merge tries again", func(t *testing.T) {
		const apart = "! test -e a || ! test -e b"
		w := newWorld(t)
		first := w.worker("a", "touch a")
		last := w.worker("b", "touch b")
		w.has(w.runTrial(w.trial(apart, "a", "b")).Error(), "did not pass")
		w.has(w.mergeChecked(apart, "a", "b").Error(), "of b did not pass")
		w.equal(w.sh(w.work, "ls")+w.sh(first, "ls")+w.sh(last, "ls"), "code\n"+"a\ncode\n"+"a\nb\ncode\n")
		_ = w.trial(apart, "a", "b")
	})
	t.Run("it has the workspace's dependencies, or those of a worker that added one", func(t *testing.T) {
		w := newWorld(t, "echo deps > .gitignore", "mkdir deps")
		w.sh(w.start(Plan{ID: "plain", Copy: []string{"deps"}}).Dir, "touch a")
		w.sh(w.start(Plan{ID: "adds", Copy: []string{"deps"}}).Dir, "touch package.json deps/added")
		w.sh(w.work, "touch deps/installed")
		w.check(w.runTrial(w.trial("test -e deps/installed", "plain")))
		w.check(w.runTrial(w.trial("test -e deps/added", "adds", "plain")))
	})
	t.Run("a scratch checkout is removed once its process has died, and no sooner", func(t *testing.T) {
		w := newWorld(t)
		w.worker("a", "touch a")
		var left Scratch
		w.trial("true", "a").Run(t.Context(), func(_ Check, scratch Scratch) error {
			left = scratch
			w.check(w.Recover(t.Context()))
			w.read(scratch.Dir, "a")
			return nil
		}, w.check)
		w.check(errors.Join(writeFile(w.scratchMarker(left.ID), nil), writeFile(filepath.Join(left.Dir, "a"), nil)))
		w.check(w.Recover(t.Context()))
		w.list(slices.Concat(listDir(w.checkoutOf("")), listDir(w.scratchMarker(""))), "a")
	})
}
