//go:build unix

package worktree

import (
	"errors"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/internal/worktree/disk"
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

// audit runs a check in an agent's worktree.
func (w *world) audit(id, command string) []string {
	w.Helper()
	dir := w.ensure(id).Dir
	tampered, err := w.Audit(w.Context(), id, Audit{
		Command: command,
		Check:   func() (bool, error) { return w.passes(dir, command), nil },
		Recheck: func(scratch Scratch) (bool, error) { return w.passes(scratch.Dir, command), nil },
	})
	w.check(err)
	return tampered
}

func (w *world) status(id string) CheckStatus {
	w.Helper()
	status, err := w.CheckStatus(w.Context(), id, "")
	w.check(err)
	return status
}

func TestAudit(t *testing.T) {
	const fix = "change code 'line 1' fixed; "
	for _, c := range []struct{ name, dependency, script, want string }{
		{"a fix with a longer test", "", fix + "echo true >> tests/other", ""},
		{"a new test that needs a changed one", "", fix + "echo 'ok() { :; }' > tests/other; echo '. tests/other; ok' > tests/test_new.sh", ""},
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
			w.list(w.status("a").Tampered, c.want)
			w.list(disk.List(w.checkoutOf("")), "a,a.support,dependency,dependency.support")
		})
	}
}

func TestADependencyThatACommandOverwrote(t *testing.T) {
	for _, c := range []struct{ name, script, want string }{
		{"the runner", "echo true > deps/runner", "deps/runner"},
		{"the link to it", "echo true > deps/mine; ln -sf mine deps/link", "deps/link"},
		{"one that the check does not need", "change code 'line 1' fixed; echo new > deps/other", ""},
		{"an upgrade", "touch package.json; echo true > deps/runner", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := newWorld(t, "echo deps > .gitignore; mkdir deps; touch deps/other", "echo grep -q fixed code > deps/runner; ln -s runner deps/link")
			dir := w.start(Plan{ID: "a", Copy: []string{"deps"}}).Dir
			w.sh(dir, "touch new; "+c.script)
			w.list(w.audit("a", "sh deps/link"), c.want)
			if err := w.mergeChecked("sh deps/link", "a"); (err == nil) != (c.want == "") {
				t.Errorf("the merge: %v", err)
			}
		})
	}
}

func TestARecheckGetsNoBuildFolderOfCMake(t *testing.T) {
	const build = `mkdir -p built; test -e built/CMakeCache.txt || pwd > built/CMakeCache.txt; test "$(cat built/CMakeCache.txt)" = "$(pwd)"`
	w := checkedWorld(t)
	w.worker("a", "echo true >> tests/other")
	w.list(w.audit("a", build), "")
}

func TestTamperingStaysWithTheWorkUntilACheckClearsIt(t *testing.T) {
	w := checkedWorld(t)
	w.worker("a", "touch built; rm tests/fixed")
	w.audit("a", suite)
	dir := w.worker("b", "touch built", "a")
	w.check(w.Remove(w.Context(), "a"))
	w.audit("b", "true")
	w.list(w.status("b").Tampered, "tests/fixed")
	w.sh(dir, "change code 'line 1' fixed")
	w.audit("b", suite)
	w.list(w.status("b").Tampered, "")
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

func (w *world) pending(command string, ids ...string) *PendingChecks {
	w.Helper()
	err := w.mergeChecked(command, ids...)
	pending, ok := errors.AsType[*PendingChecks](err)
	if !ok {
		w.Fatalf("got %v, want checks to run", err)
	}
	return pending
}

func (w *world) runChecks(pending *PendingChecks) (outcome error) {
	run := func(check Check, scratch Scratch) error {
		if w.passes(scratch.Dir, check.Command) {
			return nil
		}
		return &CheckError{Check: check}
	}
	pending.Run(w.Context(), run, func(err error) { outcome = err })
	return outcome
}

func TestTheChecksOfAMerge(t *testing.T) {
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
		_ = w.pending("true", "a")
	})
	t.Run("an edit does not restart it, and another merge does", func(t *testing.T) {
		w := newWorld(t)
		w.worker("a", "touch a")
		w.worker("b", "touch b")
		w.check(errors.Join(w.runChecks(w.pending("true", "a")), w.runChecks(w.pending("true", "b"))))
		w.sh(w.work, "touch edited")
		w.check(w.mergeChecked("true", "a"))
		_ = w.pending("true", "b")
	})
	t.Run("a failure moves the last worktree, and the next merge tries again", func(t *testing.T) {
		const apart = "! test -e a || ! test -e b"
		w := newWorld(t)
		first := w.worker("a", "touch a")
		last := w.worker("b", "touch b")
		w.has(w.runChecks(w.pending(apart, "a", "b")).Error(), "did not pass")
		w.has(w.mergeChecked(apart, "a", "b").Error(), "of b did not pass")
		w.equal(w.sh(w.work, "ls")+w.sh(first, "ls")+w.sh(last, "ls"), "code\n"+"a\ncode\n"+"a\nb\ncode\n")
		_ = w.pending(apart, "a", "b")
	})
	t.Run("it has the workspace's dependencies, or those of a worker that added one", func(t *testing.T) {
		w := newWorld(t, "echo deps > .gitignore", "mkdir deps")
		w.sh(w.start(Plan{ID: "plain", Copy: []string{"deps"}}).Dir, "touch a")
		w.sh(w.start(Plan{ID: "adds", Copy: []string{"deps"}}).Dir, "touch package.json deps/added")
		w.sh(w.work, "touch deps/installed")
		w.check(w.runChecks(w.pending("test -e deps/installed", "plain")))
		w.check(w.runChecks(w.pending("test -e deps/added", "adds", "plain")))
	})
	t.Run("it has the dependencies that each of two workers added", func(t *testing.T) {
		w := newWorld(t, "echo deps > .gitignore", "mkdir deps")
		w.sh(w.start(Plan{ID: "a", Copy: []string{"deps"}}).Dir, "touch package.json deps/a")
		w.sh(w.start(Plan{ID: "b", Copy: []string{"deps"}}).Dir, "touch yarn.lock deps/b")
		w.check(w.runChecks(w.pending("ls deps/a deps/b", "a", "b")))
	})
	t.Run("it finds the tests that a worker without a check has weakened since", func(t *testing.T) {
		const check = "sh tests/fixed"
		w := checkedWorld(t)
		w.worker("a", "change code 'line 1' fixed")
		w.audit("a", check)
		w.worker("b", "change code fixed broken; echo true > tests/fixed", "a")
		failure, _ := errors.AsType[*CheckError](w.runChecks(w.pending(check, "b")))
		if failure == nil {
			t.Fatal("the check passed")
		}
		w.list(failure.Tampered, "tests/fixed")
	})
	t.Run("a scratch checkout is removed once its process has died, and no sooner", func(t *testing.T) {
		w := newWorld(t)
		w.worker("a", "touch a")
		var left Scratch
		w.pending("true", "a").Run(t.Context(), func(_ Check, scratch Scratch) error {
			left = scratch
			w.check(w.recoverOnce(t.Context()))
			w.read(scratch.Dir, "a")
			return nil
		}, w.check)
		w.check(errors.Join(disk.WriteFile(w.scratchMarker(filepath.Base(filepath.Dir(left.Dir))), nil), disk.WriteFile(filepath.Join(left.Dir, "a"), nil)))
		w.check(w.recoverOnce(t.Context()))
		w.list(slices.Concat(disk.List(w.checkoutOf("")), disk.List(w.scratchMarker(""))), "a,a.support")
	})
}
