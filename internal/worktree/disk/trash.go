package disk

import (
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
)

// Trash is a folder of what is to be deleted, which any number of processes may share.
type Trash string

// Put takes folders away at once, however large they are, and leaves their deletion to Empty.
func (t Trash) Put(dirs ...string) (err error) {
	for _, dir := range dirs {
		if fsx.Exists(dir) && errors.Join(os.MkdirAll(string(t), 0o700), os.Rename(dir, filepath.Join(string(t), rand.Text()))) != nil {
			err = errors.Join(err, RemoveAll(dir))
		}
	}
	return err
}

// Empty deletes all that is in the trash. What it cannot is left for the next call.
func (t Trash) Empty() {
	for _, name := range List(string(t)) {
		_ = RemoveAll(filepath.Join(string(t), name))
	}
}
