package db

import (
	"errors"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"testing"

	"github.com/gofrs/flock"
)

func TestABusyProcessLetsOneThatWaitsWriteFirst(t *testing.T) {
	dir := t.TempDir()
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
		queued := busy.engine.(*sqliteEngine).requests
		// If the other never takes the turnstile, it gives up on SQLite's lock, which fails the test and ends this.
		for !t.Failed() && (len(queued) == 0 || !isLocked(filepath.Join(dir, turnstileFile))) {
			runtime.Gosched()
		}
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

func isLocked(path string) bool {
	lock := flock.New(path)
	defer lock.Close()
	free, err := lock.TryLock()
	return err == nil && !free
}
