//go:build unix

package worktree

import (
	"context"
	"os"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/worktree/disk"
)

func TestRecoveryIsAllOrNothingAroundTheUsersChanges(t *testing.T) {
	// The merge writes "added", "code" and "last", in that order.
	for name, test := range map[string]struct {
		steps  int
		user   string
		merged bool
		want   map[int]string
	}{
		"elsewhere in a file that is due":  {1, "change code 'line 19' user", true, map[int]string{2: "top", 19: "user"}},
		"in a line that is due":            {1, "change code 'line 2' user", false, map[int]string{2: "user"}},
		"elsewhere in the last file made":  {2, "change code 'line 19' user", true, map[int]string{2: "top", 19: "user"}},
		"in a line that was merged":        {3, "change code top user", true, map[int]string{2: "user"}},
		"a made file, and one that is due": {2, "change code 'line 19' user; echo user > last", false, map[int]string{19: "user"}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "echo old > last")
			w.worker("a", "touch added; change code 'line 2' top; echo new > last")
			w.interrupt("a", test.steps)
			w.sh(w.work, test.user)
			w.check(w.recoverOnce(t.Context()))
			w.equal(w.read(w.work, "code"), code(test.want))
			w.unmerged("a", !test.merged)
			if test.merged {
				w.sh(w.work, "test -e added; grep -qx new last")
			} else {
				w.sh(w.work, "test ! -e added; ! grep -qx new last")
			}
		})
	}
}

func TestALiveProcessLooksForMergesAndBacksOffAfterAFailure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := New(nil, t.TempDir()).storeOf(repository{})
		failures := make(chan error, 100)
		ctx, cancel := context.WithCancel(t.Context())
		var running sync.WaitGroup
		running.Go(func() { s.m.KeepRecovering(ctx, func(err error) { failures <- err }) })
		synctest.Wait()
		if err := disk.WriteFile(s.planPath(), []byte("damaged")); err != nil {
			t.Fatal(err)
		}
		time.Sleep(recoverBackoff)
		cancel()
		running.Wait()
		if _, err := os.Stat(s.planPath()); len(failures) != 1 || err != nil {
			t.Errorf("got %d failures and %v, want one, and the plan kept", len(failures), err)
		}
	})
}

func TestARollbackLeavesOnlyTheLinesThatTheUserChanged(t *testing.T) {
	for name, test := range map[string]struct {
		steps int
		user  string
	}{
		"before the file was written": {1, "change code 'line 2' user"},
		"in the last file written":    {2, "change code top user"},
		"in an earlier file":          {3, "change code top user; echo user > last"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "echo old > last")
			w.worker("a", "touch added extra; change code 'line 2' top; change code 'line 19' bottom; echo new > last")
			w.interrupt("a", test.steps)
			w.sh(w.work, test.user)
			w.check(w.recoverOnce(t.Context()))
			w.equal(w.read(w.work, "code"), code(map[int]string{2: "user"}))
			w.sh(w.work, "test ! -e added; test ! -e extra")
			w.unmerged("a", true)
		})
	}
}
