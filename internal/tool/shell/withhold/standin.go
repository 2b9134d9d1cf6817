package withhold

import (
	"crypto/sha256"
	"encoding/hex"
	"os"
	"path/filepath"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
)

// standInMaxAge is how long an unused stand-in is kept. It is well above the time that a command may run.
const standInMaxAge = time.Hour

// standIns is the folder of the files that commands are shown in the place of others. Each lies in a folder of its own,
// whose time says when it was last used. None holds a secret, and several processes may share them.
type standIns string

// StandIn returns the path of a file that holds data, for a sandbox to show in the place of another.
func (k *Keeper) StandIn(data []byte) (string, error) { return k.standIns.write(data) }

// path returns where the stand-in with this key belongs.
func (d standIns) path(key []byte) string {
	sum := sha256.Sum256(key)
	return filepath.Join(string(d), hex.EncodeToString(sum[:16]), "file")
}

// write returns the path of a stand-in that holds data.
func (d standIns) write(data []byte) (string, error) {
	path := d.path(data)
	if d.keep(path) {
		return path, nil
	}
	d.prune()
	return path, fsx.WritePrivate(path, data)
}

// keep marks a stand-in as used, and reports whether it still exists.
func (standIns) keep(path string) bool {
	now := time.Now()
	if err := os.Chtimes(filepath.Dir(path), now, now); err != nil {
		return false
	}
	_, err := os.Stat(path)
	return err == nil
}

// prune removes the stand-ins that have not been used for long.
func (d standIns) prune() {
	entries, _ := os.ReadDir(string(d)) // it may not exist yet
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > standInMaxAge {
			_ = os.RemoveAll(filepath.Join(string(d), entry.Name())) // the next prune tries again
		}
	}
}
