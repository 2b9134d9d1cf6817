package cli

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"
)

// These lie in the data directory. CLIs read settings from the folders above their working directory, so that cannot be in the
// system's temporary folder, where anyone may write.
const (
	rootFolder     = "agent-cli"
	workingFolder  = rootFolder + "/empty"
	privateFolders = rootFolder + "/files"
)

// Folder returns the folder of all CLIs. No worker may touch it, since it has the tokens for other workers' tools.
func Folder(dataDir string) string { return filepath.Join(dataDir, rootFolder) }

// insideVariable is set for a CLI, and so for what it starts.
const insideVariable = "INSIDE_MCP_SUBAGENTS_WORKER"

// IsInside reports whether a process with these variables and this current directory was started by a worker's CLI. The
// directory shows it for a CLI that gives its servers only a few variables, as Codex does.
func IsInside(getenv func(string) string, dir string) bool {
	return getenv(insideVariable) != "" || strings.HasSuffix(filepath.ToSlash(dir), "/"+workingFolder)
}

// makeWorkingFolder returns the working directory of every CLI, without what one that had no sandbox has left there.
func makeWorkingFolder(dataDir string) (string, error) {
	dir := filepath.Join(dataDir, workingFolder)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		_ = os.RemoveAll(filepath.Join(dir, entry.Name())) // On Windows, a CLI that is running may have it open.
	}
	return dir, err
}

// privateFolder holds the files of one CLI. It is in use for as long as a process holds its lock.
type privateFolder struct {
	path string
	lock *flock.Flock
}

func privateFolderAt(path string) privateFolder {
	return privateFolder{path: path, lock: flock.New(path + ".lock")}
}

// makePrivateFolder returns a new folder, and removes those of servers that were killed.
func makePrivateFolder(dataDir string) (privateFolder, error) {
	parent := filepath.Join(dataDir, privateFolders)
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return privateFolder{}, err
	}
	entries, _ := os.ReadDir(parent) // What is missed goes the next time.
	for _, entry := range entries {
		if !entry.IsDir() {
			continue
		}
		other := privateFolderAt(filepath.Join(parent, entry.Name()))
		if abandoned, _ := other.lock.TryLock(); abandoned {
			other.remove()
		}
	}
	folder := privateFolderAt(filepath.Join(parent, rand.Text()))
	if err := folder.lock.Lock(); err != nil { // It comes first, so that no folder in use is ever without one.
		return privateFolder{}, err
	}
	if err := os.Mkdir(folder.path, 0o700); err != nil {
		folder.remove()
		return privateFolder{}, err
	}
	return folder, nil
}

func (f privateFolder) remove() {
	_ = os.RemoveAll(f.path) // What is left counts as abandoned.
	_ = f.lock.Unlock()
	_ = os.Remove(f.lock.Path())
}
