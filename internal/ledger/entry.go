package ledger

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
)

// The files in an entry's folder.
const (
	baselineFile = "baseline"
	notesFile    = "notes"
	aliveFile    = "alive" // locked while a process answers for the entry, and touched at each heartbeat
)

const (
	heartbeat = 500 * time.Millisecond
	// maxTickWait bounds the wait for a file system's clock. The kernel's ticks at least every 10 ms.
	maxTickWait = 20 * time.Millisecond
)

// Entry is a command that has started, and has not been cleared up after.
type Entry struct {
	Tree  Tree
	dir   string
	agent string
	alive *flock.Flock
	stop  func() // ends the heartbeat
}

// Open adds an entry for a command of an agent, with what its caller will need to clear up after it. The caller must
// hold the tree's lock, and must Close or Release the entry.
func (t Tree) Open(agent string, baseline []byte) (*Entry, error) {
	e := t.entryAt(filepath.Join(t.ledger.dir, "running", t.id+"."+agent+"."+rand.Text()))
	err := os.MkdirAll(e.dir, 0o700)
	if err == nil {
		err = errors.Join(e.alive.Lock(), os.WriteFile(filepath.Join(e.dir, baselineFile), baseline, 0o600))
	}
	if err != nil {
		e.remove()
		return nil, fmt.Errorf("record the command: %w", err)
	}
	done := make(chan struct{})
	e.stop = func() { close(done) }
	go func() {
		for ticks := time.Tick(heartbeat); ; {
			select {
			case <-done:
				return
			case <-ticks:
				e.touch()
			}
		}
	}()
	return e, nil
}

func (t Tree) entryAt(dir string) *Entry {
	return &Entry{Tree: t, dir: dir, agent: agentOf(filepath.Base(dir)), alive: flock.New(filepath.Join(dir, aliveFile)), stop: func() {}}
}

func agentOf(entryName string) string {
	return entryName[strings.Index(entryName, ".")+1 : strings.LastIndex(entryName, ".")]
}

func (e *Entry) touch() {
	now := time.Now()
	_ = os.Chtimes(e.alive.Path(), now, now) // the entry may just have been closed
}

// AwaitClock returns once files get a later change time than moment. A file system's clock goes in ticks, so without
// this a command's first change could seem older than its start.
func (e *Entry) AwaitClock(moment time.Time) {
	for time.Since(moment) < maxTickWait {
		if status, err := fsx.Lstat(e.alive.Path()); err != nil || status.Changed.After(moment) {
			return
		}
		time.Sleep(200 * time.Microsecond)
		e.touch()
	}
}

// Abandoned takes over the tree's entries that no process answers for. The caller must hold the tree's lock, and must
// Close or Release each entry.
func (t Tree) Abandoned() (entries []*Entry) {
	for _, dir := range t.entryDirs() {
		e := t.entryAt(dir)
		if taken, _ := e.alive.TryLock(); taken { // an error means that it has just been closed
			entries = append(entries, e)
		}
	}
	return entries
}

// Baseline returns what the entry was opened with.
func (e *Entry) Baseline() ([]byte, error) { return os.ReadFile(filepath.Join(e.dir, baselineFile)) }

// EndedBy returns a time by which the command of an abandoned entry had died with its server.
func (e *Entry) EndedBy() time.Time {
	info, err := os.Stat(e.alive.Path())
	if err != nil {
		return time.Now()
	}
	return info.ModTime().Add(4 * heartbeat)
}

// Notes returns the notes that the entry has been given, the oldest first.
func (e *Entry) Notes() (notes []Note) {
	data, _ := os.ReadFile(filepath.Join(e.dir, notesFile)) // most have none
	for line := range strings.Lines(string(data)) {
		var note Note
		if _, err := fmt.Sscanf(line, noteFormat, &note.Path, &note.Changed, &note.Link); err == nil {
			notes = append(notes, note)
		}
	}
	return notes
}

// Release gives the entry up, so that it counts as abandoned.
func (e *Entry) Release() {
	e.stop()
	_ = e.alive.Unlock()
}

// Close stores the command's outcome, and removes the entry.
func (e *Entry) Close(outcome Outcome) error {
	defer e.remove()
	return e.Tree.ledger.addOutcome(e.agent, outcome)
}

// remove deletes the baseline first, so that whoever takes over the rest finds nothing to do.
func (e *Entry) remove() {
	_ = os.Remove(filepath.Join(e.dir, baselineFile))
	e.Release()
	_ = os.RemoveAll(e.dir)
}
