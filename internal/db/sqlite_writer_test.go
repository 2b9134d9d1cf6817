package db

import (
	"errors"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
)

// It runs on the fake clock, where turnPatience cannot pass while a writer is only held up.
func TestABusyProcessLetsOneThatWaitsWriteFirst(t *testing.T) {
	synctest.Test(t, busyProcessWritesLast)
}

func busyProcessWritesLast(t *testing.T) {
	dir := emptyStore(t)
	busy, busyErr := Open(t.Context(), dir)
	other, otherErr := Open(t.Context(), dir)
	if err := errors.Join(busyErr, otherErr); err != nil {
		t.Fatal(err)
	}
	defer busy.Close()
	defer other.Close()

	var writes sync.WaitGroup
	order := make(chan string, 3)
	write := func(store *DB, name string, meanwhile func()) {
		writes.Go(func() {
			err := store.Write(t.Context(), "ada", func(*Tx) error {
				order <- name
				meanwhile()
				return nil
			})
			if err != nil {
				t.Error(err)
			}
		})
	}
	write(busy, "first", func() {
		write(busy, "next", func() {})
		write(other, "other", func() {})
		synctest.Wait() // the next is queued, and the other waits for SQLite's lock
	})
	writes.Wait()
	close(order)
	var got []string
	for name := range order {
		got = append(got, name)
	}
	if want := []string{"first", "other", "next"}; !slices.Equal(got, want) {
		t.Errorf("they wrote in the order %q, want %q", got, want)
	}
}

func TestARestoredBackupCanBeReadDuringAWrite(t *testing.T) {
	original, restored := t.TempDir(), t.TempDir()
	store, err := Open(t.Context(), original)
	if err != nil {
		t.Fatal(err)
	}
	_, err = store.engine.(*sqliteEngine).pool.ExecContext(t.Context(), "VACUUM INTO ?", filepath.Join(restored, "state.db"))
	if err := errors.Join(err, store.Close()); err != nil {
		t.Fatal(err)
	}
	if store, err = Open(t.Context(), restored); err != nil {
		t.Fatal(err)
	}
	defer store.Close()
	// Outside WAL mode, a reader keeps a write from being committed.
	err = store.Read(t.Context(), func(*Tx) error {
		return store.Write(t.Context(), "ada", func(tx *Tx) error { return tx.SaveTeam(&Team{ID: "team", User: "ada"}) })
	})
	if err != nil {
		t.Error(err)
	}
}
