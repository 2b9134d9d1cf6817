package db

import (
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gofrs/flock"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
)

// diskUse returns the size of a store with its log, in bytes.
func (f fixture) diskUse() (size int64) {
	for _, name := range []string{"state.db", "state.db-wal"} {
		info, err := os.Stat(filepath.Join(f.location, name))
		must(f.T, err)
		size += info.Size()
	}
	return size
}

// earlierStore returns the folder of a store that keeps its free pages, as those of earlier versions do.
func earlierStore(t *testing.T) string {
	dir := t.TempDir()
	d, err := Open(t.Context(), dir)
	must(t, err)
	must(t, d.Close())
	file, err := sql.Open("sqlite", filepath.Join(dir, "state.db"))
	must(t, err)
	_, err = file.Exec(`PRAGMA auto_vacuum = NONE; VACUUM`)
	must(t, errors.Join(err, file.Close()))
	return dir
}

// fillAndEmpty stores 4 MB, and after it an agent that stays. It then deletes the 4 MB.
func (f fixture) fillAndEmpty(kept string) {
	var doomed []*Agent
	f.write(func(tx *Tx) {
		for i := range 20 {
			doomed = append(doomed, f.add(tx, fmt.Sprint(i), nil))
			f.ok(tx.AppendEntries(fmt.Sprint(i), 0, []string{strings.Repeat("x", 200_000)}))
		}
		f.add(tx, kept, nil)
	})
	f.write(func(tx *Tx) { f.ok(tx.DeleteAgents(doomed)) })
}

func (f fixture) isSoundAndSmall(kept string) {
	f.Helper()
	if size := f.diskUse(); size > 500_000 {
		f.Errorf("the store takes %d bytes", size)
	}
	f.write(func(tx *Tx) {
		f.gives("ok")(scalar[string](tx, `PRAGMA integrity_check`))
		f.gives(1)(scalar[int](tx, `SELECT auto_vacuum FROM pragma_auto_vacuum`))
		f.lists(kept)(tx.Listed("t1", 0, 10))
	})
}

func TestAStoreGivesItsSpaceBack(t *testing.T) {
	// On the fake clock no store polls meanwhile, whose read could keep the log from being emptied.
	run := func(name string, test func(*testing.T)) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			synctest.Test(t, test)
		})
	}
	for name, newStore := range map[string]func(*testing.T) string{"new": (*testing.T).TempDir, "earlier": earlierStore} {
		run(name+", beside another process", func(t *testing.T) {
			f := newFixture(t, newStore(t))
			other := newFixture(t, f.location)
			f.fillAndEmpty("a")
			done := make(chan error)
			go func() { done <- other.Shrink(t.Context()) }()
			go func() { done <- other.Append(t.Context(), "ada", charge("a")) }()
			must(t, errors.Join(f.Shrink(t.Context()), <-done, <-done))
			must(t, f.Shrink(t.Context())) // each may have kept the other from emptying the log
			f.gives(int64(1))(f.spent("a"))
			f.isSoundAndSmall("a")

			other.fillAndEmpty("b")
			must(t, other.Shrink(t.Context()))
			other.isSoundAndSmall("b a")
		})
		run(name+", after a crash and a long read", func(t *testing.T) {
			crashed := newFixture(t, newStore(t))
			dir := t.TempDir()
			must(t, crashed.Read(t.Context(), func(tx *Tx) error {
				crashed.fillAndEmpty("a")
				must(t, crashed.Shrink(t.Context()))
				crashed.lists("")(tx.Listed("t1", 0, 10))
				return os.CopyFS(dir, os.DirFS(crashed.location)) // all that it did is still in the log
			}))
			f := newFixture(t, dir)
			must(t, f.Shrink(t.Context()))
			f.isSoundAndSmall("a")
		})
	}
}

func TestAWriteOutwaitsARewrite(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, emptyStore(t))
		f.write(func(tx *Tx) { f.ok(tx.exec(`PRAGMA busy_timeout = 0`)) }) // SQLite waits by the real clock
		rewriter := open(t, f.location).engine.(*sqliteEngine)
		conn, err := rewriter.open(t.Context())
		must(t, err)
		defer conn.close()
		lock := flock.New(rewriter.rewriteLock())
		must(t, errors.Join(lock.Lock(), conn.exec("BEGIN IMMEDIATE")))
		written := make(chan error, 1)
		go func() { written <- f.Append(t.Context(), "ada", charge("a")) }()
		time.Sleep(2 * lockTimeout)
		must(t, errors.Join(conn.end(nil), lock.Close(), <-written))
	})
}

func TestARewriteLeavesRoomOnBothDisks(t *testing.T) {
	store, temporary := t.TempDir(), t.TempDir()
	t.Setenv("SQLITE_TMPDIR", filepath.Join(temporary, "missing"))
	t.Setenv("TMPDIR", temporary)
	t.Setenv("TMP", temporary)
	for disks, want := range map[[2]int64]bool{{300, 200}: true, {250, 1000}: false, {1000, 150}: false} {
		free := func(dir string) (int64, error) {
			return map[string]int64{store: disks[0], temporary: disks[1]}[dir], nil
		}
		if (space{used: 100}).hasRoomToRewrite(store, free) != want {
			t.Errorf("with %d bytes free: want %t", disks, want)
		}
	}
	if free, err := fsx.FreeBytes(store); err != nil || (space{used: free / 2}).hasRoomToRewrite(store, fsx.FreeBytes) {
		t.Errorf("it misjudges what fits into %d bytes (%v)", free, err)
	}
}

func TestALargeStoreIsNotRewrittenForLittle(t *testing.T) {
	for s, want := range map[space]bool{
		{used: 1 << 20, free: 4096}:    false,
		{used: 1 << 20, free: 1 << 18}: true,
		{used: 1 << 30, free: 1 << 20}: false,
		{used: 1 << 30, free: 1 << 29}: true,
	} {
		if s.needsRewrite() != want {
			t.Errorf("%+v: want %t", s, want)
		}
	}
}
