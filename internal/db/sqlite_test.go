package db

import (
	"bytes"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

// group makes the writes wait behind one that holds the writer, and returns their errors.
func group(f fixture, writes ...func(*Tx) error) []error {
	engine := f.engine.(*sqliteEngine)
	outcomes := make([]chan error, len(writes))
	f.write(func(*Tx) {
		for i, write := range writes {
			outcomes[i] = make(chan error, 1)
			go func() { outcomes[i] <- f.Append(f.Context(), "ada", write) }()
			for len(engine.requests) <= i {
				runtime.Gosched()
			}
		}
	})
	errs := make([]error, len(writes))
	for i, outcome := range outcomes {
		errs[i] = receive(f.T, outcome, "the write ends")
	}
	return errs
}

func TestWaitingWritesShareACommit(t *testing.T) {
	f := newFixture(t, emptyStore(t))
	last := func(tx *Tx) error {
		f.gives(Spend{Tokens: 2})(tx.Spend("a"))
		f.gives(int64(0))(f.spent("a")) // the earlier ones are not committed yet
		return nil
	}
	must(t, errors.Join(group(f, charge("a"), charge("a"), last)...))
	f.gives(int64(2))(f.spent("a"))
}

func TestAFailingWriteSparesItsGroup(t *testing.T) {
	f := newFixture(t, emptyStore(t))
	refuses := func(tx *Tx) error { return errors.Join(charge("a")(tx), errOnPurpose) }
	violates := func(tx *Tx) error {
		return errors.Join(charge("a")(tx), tx.AppendEntries("nobody", 0, []string{"{}"}))
	}
	errs := group(f, charge("a"), refuses, violates, charge("a"))
	if errs[0] != nil || !errors.Is(errs[1], errOnPurpose) || errs[2] == nil || errs[3] != nil {
		t.Errorf("the writes ended with %v", errs)
	}
	f.gives(int64(2))(f.spent("a"))
}

func TestAnUnusableFileIsLeftUntouched(t *testing.T) {
	execute := func(t *testing.T, path, script string) {
		file, err := sql.Open("sqlite", path)
		must(t, err)
		_, err = file.Exec(script)
		must(t, errors.Join(err, file.Close()))
	}
	create := func(t *testing.T, path string) []byte {
		d, err := Open(t.Context(), filepath.Dir(path))
		must(t, err)
		must(t, d.Close())
		sound, err := os.ReadFile(path)
		must(t, err)
		return sound
	}
	for name, c := range map[string]struct {
		spoil func(t *testing.T, path string)
		want  string
	}{
		"another kind of file": {func(t *testing.T, path string) {
			must(t, os.WriteFile(path, bytes.Repeat([]byte("not a database. "), 500), 0o600))
		}, "damaged"},
		"cut short": {func(t *testing.T, path string) { must(t, os.WriteFile(path, create(t, path)[:5000], 0o600)) }, "damaged"},
		"overwritten": {func(t *testing.T, path string) {
			sound := create(t, path)
			must(t, os.WriteFile(path, append(sound[:100], bytes.Repeat([]byte{0xab}, len(sound)-100)...), 0o600))
		}, "damaged"},
		"another program's": {func(t *testing.T, path string) { execute(t, path, `CREATE TABLE notes (text)`) }, "another program's"},
		"newer": {func(t *testing.T, path string) {
			create(t, path)
			execute(t, path, `UPDATE schema_version SET version = version + 1`)
		}, "newer"},
	} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "state.db")
			c.spoil(t, path)
			before, err := os.ReadFile(path)
			must(t, err)
			_, err = Open(t.Context(), filepath.Dir(path))
			if err == nil || !strings.Contains(strings.ReplaceAll(err.Error(), path, ""), c.want) {
				t.Errorf("Open returned %v", err)
			}
			if after, err := os.ReadFile(path); err != nil || !bytes.Equal(before, after) {
				t.Errorf("the file has changed: %v", err)
			}
		})
	}
}

func TestAnyFolderCanHoldTheStore(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no ? in names, and no modes")
	}
	for _, name := range []string{"what?mode=memory", "100%25 #1 %", "host=x"} {
		dir := filepath.Join(t.TempDir(), name)
		newFixture(t, dir)
		for path, want := range map[string]os.FileMode{dir: 0o700, filepath.Join(dir, "state.db"): 0o600} {
			if info, err := os.Stat(path); err != nil || info.Mode().Perm() != want {
				t.Errorf("%s: %v, %v", path, info, err)
			}
		}
	}
}

// explainer records how SQLite would run each query, and runs it.
type explainer struct {
	connection
	plan []string
}

func (e *explainer) query(query string, args ...any) (*sql.Rows, error) {
	type row struct {
		id, parent, unused int
		detail             string
	}
	rows, err := list(newTx(e.connection), func(r *row) []any { return []any{&r.id, &r.parent, &r.unused, &r.detail} },
		"EXPLAIN QUERY PLAN "+query, args...)
	if err != nil {
		return nil, err
	}
	for _, r := range rows {
		e.plan = append(e.plan, r.detail)
	}
	return e.connection.query(query, args...)
}

func TestFinishedAgentsSlowNoFrequentQuery(t *testing.T) {
	f := newFixture(t, emptyStore(t))
	f.write(func(tx *Tx) {
		for i := range 100 { // SQLite keeps no statistics here, so it plans alike for any number
			f.add(tx, fmt.Sprint(i), func(a *Agent) { a.Finished, a.Status, a.DeliveredToLeader = true, Done, true })
		}
	})
	check := func(tx *Tx) {
		spy := &explainer{connection: tx.connection}
		tx = newTx(spy)
		uses := func(index string) func(any, error) {
			return func(_ any, err error) {
				t.Helper()
				plan := strings.Join(spy.plan, " ; ") + " "
				spy.plan = nil
				if (err != nil && !errors.Is(err, ErrNotFound)) || !strings.Contains(plan, "INDEX "+index+" ") {
					t.Errorf("want %s, but the plan is %s(%v)", index, plan, err)
				}
			}
		}
		uses("agents_named")(tx.AgentNamed("t1", "1"))
		uses("agents_listed")(tx.Listed("t1", 0, 50))
		uses("agents_of_parent")(tx.Children("1"))
		uses("agents_of_parent")(tx.Blockers("1"))
		uses("agents_unfinished")(tx.Unfinished("ada", "t1"))
		uses("agents_unfinished")(tx.AnyUnfinished("ada", "t1"))
		uses("agents_unfinished")(tx.CountUnfinished("ada"))
		uses("agents_unfinished")(tx.WorktreeInUse("ada", "1"))
		uses("agents_unfinished")(tx.CountByStatus())
		uses("agents_untold")(tx.Undelivered("t1", 1))
		uses("agents_paused")(tx.PausedAgents("ada"))
		uses("agents_due")(tx.LaneHeads("/w"))
		uses("agents_owned")(tx.Claims("node"))
		uses("agents_owned")(tx.Owners())
		uses("agents_owned")(tx.ModelsInUse())
		uses("agents_expiring")(tx.Expired())
		uses("approvals_open")(tx.OpenApprovals("ada"))
		uses("messages_to")(tx.Unread("1"))
		uses("messages_to")(tx.Inbox("ada", 10))
		uses("messages_from")(tx.MessagesOf("1"))
		uses("messages_from")(tx.AgentMessages("1", 1, 1))
		uses("messages_written")(tx.TeamMessages("t1", Paging{Size: 1}, 1))
		uses("messages_written")(tx.LastInstruction("t1", ""))
		uses("agents_due")(tx.DueTurns(Lane{}, &Turn{}, 1))
		uses("agents_due_by_tree")(tx.TurnsByTree(Lane{}, "", 1))
	}
	f.write(check)
}

// SQLite cannot even read without these files, and could not make them again on a disk that has filled up since.
func TestTheLogFilesOutliveTheStore(t *testing.T) {
	dir := t.TempDir()
	for range 2 { // the store is made, and then only opened
		store, err := Open(t.Context(), dir)
		must(t, err)
		must(t, store.Read(t.Context(), func(*Tx) error { return nil }))
		must(t, store.Close())
		index, err := os.Stat(filepath.Join(dir, "state.db-shm"))
		must(t, err)
		log, err := os.Stat(filepath.Join(dir, "state.db-wal"))
		must(t, err)
		if index.Size() == 0 || log.Size() > 0 {
			t.Errorf("the log has %d bytes and its index %d, want an empty log with an index", log.Size(), index.Size())
		}
	}
}
