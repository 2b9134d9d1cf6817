// Package sqlitetest gives tests an empty SQLite store. Making the tables takes most of a short test's time, above all under the
// race detector, so a test binary does that once.
package sqlitetest

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"sync"
	"testing"
)

const storeFile = "state.db"

// template is the file of an empty store.
var template struct {
	sync.Mutex
	content []byte
}

// Make puts an empty store into dir, and returns dir. open is db.Open, which is passed in so that db's own tests can import this.
func Make[Store io.Closer](t testing.TB, dir string, open func(context.Context, string) (Store, error)) string {
	t.Helper()
	template.Lock()
	defer template.Unlock()
	path := filepath.Join(dir, storeFile)
	if template.content != nil {
		must(t, errors.Join(os.MkdirAll(dir, 0o700), os.WriteFile(path, template.content, 0o600)))
		return dir
	}
	store, err := open(t.Context(), dir)
	must(t, err)
	must(t, store.Close()) // which empties the log into the file
	template.content, err = os.ReadFile(path)
	must(t, err)
	return dir
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
