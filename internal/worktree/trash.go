package worktree

import (
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
)

func (m *Manager) trash(name string) string { return filepath.Join(m.root, "trash", name) }

// discard takes folders away at once, however large they are, and leaves their deletion to EmptyTrash.
func (m *Manager) discard(dirs ...string) (err error) {
	for _, dir := range dirs {
		if exists(dir) && errors.Join(os.MkdirAll(m.trash(""), 0o700), os.Rename(dir, m.trash(rand.Text()))) != nil {
			err = errors.Join(err, removeAll(dir))
		}
	}
	return err
}

// EmptyTrash deletes the checkouts that any process has discarded. Every process calls it while it runs and before it exits.
func (m *Manager) EmptyTrash() {
	for _, name := range listDir(m.trash("")) {
		_ = removeAll(m.trash(name)) // The next call tries again.
	}
}
