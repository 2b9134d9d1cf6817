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
)

// The files in an entry's folder.
const (
	baselineFile = "baseline"
	notesFile    = "notes"
	spansFile    = "spans"
	lastingFile  = "lasting" // marks an entry that may outlast its turn
	aliveFile    = "alive"   // locked while a process answers for the entry, and touched at each heartbeat
)

const heartbeat = 500 * time.Millisecond

// Entry is work of an agent that must be followed up even if its server dies: a sandboxed command, or a turn whose commands
// change files.
type Entry struct {
	Tree  Tree
	dir   string
	agent string
	alive *flock.Flock
	stop  func() // ends the heartbeat
}

// Open adds an entry for an agent, with what its caller will need to clear up after it. The caller must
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

// Note tells this entry alone that paths are as someone else has left them.
func (e *Entry) Note(paths ...string) { _ = appendTo(filepath.Join(e.dir, notesFile), notesOn(paths)) }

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

// MarkLasting says that the entry may stay open through its agent's turns, so that AwaitTurn does not wait for it.
func (e *Entry) MarkLasting() error {
	return os.WriteFile(filepath.Join(e.dir, lastingFile), nil, 0o600)
}

// Record stores an outcome, and leaves the entry open.
func (e *Entry) Record(outcome Outcome) error { return e.Tree.ledger.addOutcome(e.agent, outcome) }

// Release gives the entry up, so that it counts as abandoned.
func (e *Entry) Release() {
	e.stop()
	_ = e.alive.Unlock()
}

// Close stores the command's outcome, and removes the entry.
func (e *Entry) Close(outcome Outcome) error {
	defer e.remove()
	return e.Record(outcome)
}

// remove deletes the baseline first, so that whoever takes over the rest finds nothing to do.
func (e *Entry) remove() {
	_ = os.Remove(filepath.Join(e.dir, baselineFile))
	e.Release()
	_ = os.RemoveAll(e.dir)
}
