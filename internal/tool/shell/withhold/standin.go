package withhold

import (
	"crypto/sha256"
	"encoding/hex"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
)

// standInMaxAge is how long an unused stand-in is kept. It is well above the time that a command may run.
const standInMaxAge = time.Hour

// standIns is the folder of the files that commands are shown in the place of others. Each lies in a folder of its own,
// whose time says when it was last used. None holds a secret, and several processes may share them.
type standIns struct {
	dir    string
	pruned atomic.Int64 // when this process last did so, in epoch milliseconds
}

// StandIn returns the path of a file that holds data, for a sandbox to show in the place of another.
func (k *Keeper) StandIn(data []byte) (string, error) { return k.standIns.write(data) }

// path returns where the stand-in with this key belongs.
func (d *standIns) path(key []byte) string {
	sum := sha256.Sum256(key)
	return filepath.Join(d.dir, hex.EncodeToString(sum[:16]), "file")
}

// write returns the path of a stand-in that holds data.
func (d *standIns) write(data []byte) (string, error) {
	path := d.path(data)
	if d.keep(path) {
		return path, nil
	}
	d.prune()
	return path, fsx.WritePrivate(path, data)
}

// keep marks a stand-in as used, and reports whether it still exists.
func (*standIns) keep(path string) bool {
	now := time.Now()
	if err := os.Chtimes(filepath.Dir(path), now, now); err != nil {
		return false
	}
	_, err := os.Stat(path)
	return err == nil
}

// prune removes the stand-ins that have not been used for long. It has to look at all, so it does nothing if it has lately.
func (d *standIns) prune() {
	if time.Since(time.UnixMilli(d.pruned.Load())) < standInMaxAge/10 {
		return
	}
	d.pruned.Store(time.Now().UnixMilli())
	entries, _ := os.ReadDir(d.dir) // it may not exist yet
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > standInMaxAge {
			_ = os.RemoveAll(filepath.Join(d.dir, entry.Name())) // the next prune tries again
		}
	}
}
