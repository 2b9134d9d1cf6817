package proc

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
)

// A Session runs commands that share a temporary folder and a loopback, and that may leave processes running. Those end
// with the session, or when this process ends in any way. Commands outside the sandbox share another folder, and the
// machine's loopback. A session takes nothing until its first command, and is safe for concurrent use.
type Session struct {
	host    *Host
	sandbox func() (sandboxer, error)

	mu       sync.Mutex
	closed   bool
	folders  map[bool]temporaryFolder // the temporary folders on disk, by whether they are for a sandbox
	jobs     []*Job
	launcher // the system's part
}

// NewSession returns a session, which must be closed.
func (h *Host) NewSession() *Session {
	return &Session{host: h, sandbox: h.sandbox, folders: map[bool]temporaryFolder{}}
}

var errSessionClosed = errors.New("the worker's commands have been ended")

// Shell starts line in the shell, with what c says but for Argv, Stdin and Stderr. All output goes to c.Stdout.
// ctx bounds only the start.
func (s *Session) Shell(ctx context.Context, c Command, line string) (*Job, error) {
	if _, err := os.Stat(c.Dir); err != nil {
		return nil, fmt.Errorf("working directory: %w", err)
	}
	// The trap is on the command's first line, so that errors give the right line numbers.
	c.Argv = s.host.Shell("trap '{ " + reportDirectory + "; } 2>/dev/null' EXIT; " + line)
	return s.start(ctx, c)
}

func (s *Session) start(ctx context.Context, c Command) (*Job, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil, errSessionClosed
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	c.Env = s.host.environmentOf(c)
	c.OnlyEnv = true
	if c.Sandbox != nil {
		c.Env = append(c.Env, c.Sandbox.Env...)
	}
	job, err := s.launch(ctx, c)
	if err != nil {
		return nil, err
	}
	s.jobs = append(slices.DeleteFunc(s.jobs, func(j *Job) bool { return isClosed(j.gone) }), job)
	return job, nil
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// Rest ends the processes that only wait for the next command, which then takes longer to start.
func (s *Session) Rest() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.rest()
}

// Close ends all of the session's processes, and deletes its temporary files.
func (s *Session) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	for _, job := range s.jobs {
		job.Kill()
	}
	for _, job := range s.jobs {
		<-job.gone
	}
	s.release()
	for _, folder := range s.folders {
		folder.remove()
	}
	clear(s.folders)
}

// folder returns a temporary folder on disk. A command outside the sandbox must not trust what one inside has left.
func (s *Session) folder(sandboxed bool) (string, error) {
	if old, ok := s.folders[sandboxed]; ok {
		if _, err := os.Stat(old.path); err == nil { // a command may have removed it
			return old.path, nil
		}
		old.release()
		delete(s.folders, sandboxed)
	}
	parent := temporaryParent()
	s.host.tidy.Do(func() { removeAbandonedFolders(parent) })
	folder, err := makeTemporaryFolder(parent)
	if err != nil {
		return "", fmt.Errorf("make a temporary folder: %w", err)
	}
	s.folders[sandboxed] = folder
	return folder.path, nil
}
