package cli

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/fault"
	"github.com/mcpsubagents/mcp-subagents/internal/proc"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

const maxStderr = 1000

// Launcher starts CLIs. It is safe for concurrent use.
type Launcher struct {
	Host *proc.Host
	// Home is the home directory, and DataDir the folder that has the files of CLIs.
	Home, DataDir string
}

// Find returns the path of a program's command.
func (l *Launcher) Find(program Program) (string, error) {
	return exec.LookPath(program.Command)
}

// Environment is where one conversation's CLI runs.
type Environment struct {
	Program Program
	// Dir is the CLI's working directory. It is empty, and the same for every conversation, since some find a session by it.
	Dir string

	launcher *Launcher
	files    string

	mu        sync.Mutex
	processes []*Process
}

// Prepare returns an Environment in which a program cannot see the hidden folders. It must be closed.
func (l *Launcher) Prepare(program Program, hidden []string) (*Environment, error) {
	files, err := os.MkdirTemp("", "cli-")
	if err != nil {
		return nil, err
	}
	e := &Environment{Program: program, Dir: filepath.Join(os.TempDir(), "cli"), launcher: l, files: files}
	return e, os.MkdirAll(e.Dir, 0o700)
}

// WriteFile makes a private file for the CLI to read, outside Dir, and returns its path. name may have folders.
func (e *Environment) WriteFile(name, content string) (string, error) {
	path := filepath.Join(e.files, name)
	return path, errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600))
}

// Process is a CLI that has been started.
type Process struct {
	Stdin io.WriteCloser
	// Stdout ends when the process does.
	Stdout io.Reader

	command string
	process *proc.Process
	stdout  io.Closer
	stderr  *proc.Output
}

// Start runs the program with more arguments and variables, until ctx is done or the Environment is closed.
func (e *Environment) Start(ctx context.Context, args, env []string) (*Process, error) {
	path, err := e.launcher.Find(e.Program)
	if err != nil {
		return nil, err
	}
	input, stdin := io.Pipe()
	stdout, output := io.Pipe()
	p := &Process{Stdin: stdin, Stdout: stdout, command: e.Program.Command, stdout: stdout, stderr: proc.NewOutput(maxStderr)}
	p.process, err = e.launcher.Host.Start(ctx, proc.Command{
		Argv: slices.Concat([]string{path}, e.Program.Args, args), Dir: e.Dir, Env: slices.Concat(env, e.Program.Env),
		Stdin: input, Stdout: output, Stderr: p.stderr,
	})
	if err != nil {
		return nil, err
	}
	go func() {
		<-p.process.Done()
		_ = errors.Join(input.Close(), output.Close()) // Closing a pipe cannot fail.
	}()
	e.mu.Lock()
	defer e.mu.Unlock()
	e.processes = append(e.processes, p)
	return p, nil
}

// Wait returns the exit code and the standard error of a process whose output has been read to its end.
func (p *Process) Wait() (code int, stderr string) {
	code, _ = p.process.Wait() // The code tells of a kill too.
	return code, p.stderr.Text(maxStderr)
}

// Crashed returns the error for a process whose output has ended too soon.
func (p *Process) Crashed() *ExitError {
	code, stderr := p.Wait()
	return &ExitError{fault.New(fault.Unreachable, "%s ended with exit code %d: %s", p.command, code, text.Line(stderr, maxStderr))}
}

// ExitError is a CLI that ended before its turn did. It is started again only if it had been at work.
type ExitError struct{ Fault *fault.Error }

func (e *ExitError) Error() string { return e.Fault.Error() }
func (e *ExitError) Unwrap() error { return e.Fault }

// Close ends the processes and removes the files. With a grace, each first has that long to save its session.
func (e *Environment) Close(grace time.Duration) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, p := range e.processes {
		_ = p.Stdin.Close()
		select {
		case <-p.process.Done():
		case <-time.After(grace):
		}
		p.process.Kill()
		_ = p.stdout.Close()
		<-p.process.Done()
	}
	_ = os.RemoveAll(e.files)
}
