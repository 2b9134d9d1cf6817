package proc

import (
	"slices"
	"sync"
)

// A Job is a command of a Session, with all that it has started.
type Job struct {
	exited, gone chan struct{}
	kill         func()
	view         view // nil outside a sandbox

	mu   sync.Mutex
	exit Exit
}

// Exit says how a job's program ended.
type Exit struct {
	// Code is 128 plus its number for a signal.
	Code int
	// Dir is the real path of the shell's last directory, or "" if it did not report one.
	Dir string
	// Lingers says that the program has left processes running.
	Lingers bool
	// OverMemory, OverFiles and OverProcesses are the bound for which the job was killed, perhaps after its program had ended, or 0.
	// That of OverFiles is the bytes of all the machine's files in memory.
	OverFiles     int64
	OverMemory    int64
	OverProcesses int
}

func newJob() *Job { return &Job{exited: make(chan struct{}), gone: make(chan struct{})} }

// Exited is closed once the program has ended, and all that it printed is written.
func (j *Job) Exited() <-chan struct{} { return j.exited }

// Gone is closed once all of the job's processes have ended. Nothing is written after that.
func (j *Job) Gone() <-chan struct{} { return j.gone }

// Exit is complete once Exited is closed.
func (j *Job) Exit() Exit {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.exit
}

func (j *Job) update(change func(*Exit)) {
	j.mu.Lock()
	defer j.mu.Unlock()
	change(&j.exit)
}

// Kill ends all of the job's processes. It does not wait.
func (j *Job) Kill() { j.kill() }

// A view returns those of some real paths that can be read in a sandbox.
type view func(paths []string) []string

// Visible returns those of some real paths that the job's sandbox lets it read. A file that was hidden shows once it has been
// replaced. It returns none outside a sandbox, which hides nothing in the first place.
func (j *Job) Visible(paths []string) []string {
	if j.view == nil {
		return nil
	}
	return j.view(slices.Clone(paths))
}
