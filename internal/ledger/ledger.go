// Package ledger keeps, in the state directory, the commands that are running and what the finished ones did to their
// files. It lets any process clear up after a command whose server died, lets commands that run side by side tell each
// other's work from their own, and holds the evidence of a command whose worker was stopped.
//
// ledger.go has the lock and the notes of a working tree, entry.go the work under way, span.go when its commands ran, and
// outcome.go what they did.
package ledger

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
)

// retryDelay is the pause between two tries of something that another goroutine or process holds up.
const retryDelay = 2 * time.Millisecond

// Ledger is the ledger of one state directory. All processes of a machine share it.
type Ledger struct{ dir string }

// In returns the ledger in a state directory. It touches no file.
func In(stateDir string) Ledger { return Ledger{filepath.Join(stateDir, "commands")} }

// Tree is the part of the ledger about one workspace or worktree.
type Tree struct {
	ledger Ledger
	id     string
}

// Tree returns the part of the ledger about the folder dir.
func (l Ledger) Tree(dir string) Tree {
	return Tree{l, fmt.Sprintf("%.8x", sha256.Sum256([]byte(dir)))}
}

// Busy returns the trees that have an open entry.
func (l Ledger) Busy() (trees []Tree) {
	for _, name := range l.entryNames() {
		id, _, _ := strings.Cut(name, ".")
		trees = append(trees, Tree{l, id})
	}
	return slices.Compact(trees)
}

// entryNames returns the open entries in order. Each is named TREE.AGENT.RANDOM.
func (l Ledger) entryNames() (names []string) {
	entries, _ := os.ReadDir(filepath.Join(l.dir, "running")) // it is missing until the first command
	for _, entry := range entries {
		if strings.Count(entry.Name(), ".") >= 2 {
			names = append(names, entry.Name())
		}
	}
	return names
}

// entryDirs returns the folders of the tree's open entries.
func (t Tree) entryDirs() (dirs []string) {
	for _, name := range t.ledger.entryNames() {
		if strings.HasPrefix(name, t.id+".") {
			dirs = append(dirs, filepath.Join(t.ledger.dir, "running", name))
		}
	}
	return dirs
}

// Locked calls fn while nobody else opens an entry in the tree, adds a note to it or vouches for a file in it.
func (t Tree) Locked(ctx context.Context, fn func() error) error {
	return t.holding(ctx, (*flock.Flock).TryLockContext, fn)
}

func (t Tree) holding(ctx context.Context, acquire func(*flock.Flock, context.Context, time.Duration) (bool, error), fn func() error) error {
	// Trees share 256 lock files, since one that may be in use can never be removed.
	lock := flock.New(filepath.Join(t.ledger.dir, "locks", t.id[:2]))
	_, err := acquire(lock, ctx, retryDelay)
	if errors.Is(err, fs.ErrNotExist) {
		if err = os.MkdirAll(filepath.Dir(lock.Path()), 0o700); err == nil {
			_, err = acquire(lock, ctx, retryDelay)
		}
	}
	if err != nil {
		return fmt.Errorf("lock the ledger of commands: %w", err)
	}
	defer func() { _ = lock.Unlock() }()
	return fn()
}

// A Note tells the running commands of a change that the server made to a path, which is therefore none of theirs.
type Note struct {
	Path string
	// Changed is the path's change time afterwards, in epoch nanoseconds, or 0 if it is gone.
	Changed int64
	// Link is its target, if it is a link.
	Link string
}

const noteFormat = "%q %d %q\n"

// Note tells every open entry that paths are as the server has just left them. The caller must hold the tree's lock.
func (t Tree) Note(paths ...string) {
	dirs := t.entryDirs()
	if len(dirs) == 0 || len(paths) == 0 {
		return
	}
	lines := notesOn(paths)
	for _, dir := range dirs {
		_ = appendTo(filepath.Join(dir, notesFile), lines) // the entry may have been closed meanwhile
	}
}

// notesOn returns the stored form of the notes that describe paths as they are.
func notesOn(paths []string) (lines []byte) {
	for _, path := range paths {
		note := Note{Path: path}
		if status, err := fsx.Lstat(path); err == nil {
			note.Changed = status.Changed.UnixNano()
			note.Link, _ = os.Readlink(path) // it stays empty for all but a link
		}
		lines = fmt.Appendf(lines, noteFormat, note.Path, note.Changed, note.Link)
	}
	return lines
}

// Vouch calls write, and tells the running commands of the real paths that it returns. None of them can end in between.
func (t Tree) Vouch(ctx context.Context, write func() []string) error {
	return t.holding(ctx, (*flock.Flock).TryRLockContext, func() error {
		t.Note(write()...)
		return nil
	})
}

func appendTo(path string, data []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	return errors.Join(err, file.Close())
}
