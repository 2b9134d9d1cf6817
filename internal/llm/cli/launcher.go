package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/fault"
	"github.com/mcpsubagents/mcp-subagents/internal/proc"
)

// Launcher starts CLIs. It is safe for concurrent use.
type Launcher struct {
	Host *proc.Host
	// Getenv returns a variable of the server's, even one that the Host withholds. It may be nil.
	Getenv func(string) string
	// Home is the user's home directory, and DataDir this program's folder for data. Both are real paths.
	Home, DataDir string
	// Workspace is the project's folder, or "". No program is taken from there unless the user gives its path.
	Workspace string
	// DollarLimit names a limit in dollars that the user has set, or is "". With one, no CLI may bill an API key.
	DollarLimit string

	findPath sync.Once
	path     string
}

// Find returns the path of a program's command.
func (l *Launcher) Find(program Program) (string, error) {
	return l.Host.Find(program.Command, append([]string{"PATH=" + l.searchPath()}, program.Env...))
}

// CheckSignIn asks a program's Driver, and gives up on a CLI that is silent.
func (l *Launcher) CheckSignIn(ctx context.Context, program Program) error {
	environment, err := l.Prepare(program, nil)
	if err != nil {
		return err
	}
	defer environment.Close(0)
	patience := min(program.Timeout, time.Minute)
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	err = program.Driver.CheckSignIn(ctx, environment)
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return fault.New(fault.Unreachable, "%s did not answer in %s. Run it in a terminal to see why", program.Command, patience)
	}
	return cmp.Or(ctx.Err(), err)
}

// Environment is where one conversation's CLI runs. Any goroutine may close it.
type Environment struct {
	Program Program
	// Dir is the CLI's working directory. It is empty, and the same for every conversation, since some find a session by it.
	Dir string

	launcher *Launcher
	sandbox  *Sandbox // nil if it has none
	hidden   []string // what the Driver has added to that
	files    privateFolder

	mu        sync.Mutex
	closed    bool
	processes []*Process
}

func errEnded() error { return fault.New(fault.Unreachable, "the CLI was ended") }

// Prepare returns an Environment, which must be closed. With a nil sandbox the program has none.
func (l *Launcher) Prepare(program Program, sandbox *Sandbox) (*Environment, error) {
	if !filepath.IsAbs(l.DataDir) {
		return nil, errors.New("there is no data directory for agent CLIs to run in")
	}
	if sandbox != nil {
		if err := l.Host.SandboxError(); err != nil && sandbox.Required {
			return nil, fmt.Errorf("SANDBOX is required, and %s cannot have one: %w", program.Command, err)
		} else if err != nil {
			sandbox = nil
		}
	}
	dir, err := makeWorkingFolder(l.DataDir)
	if err != nil {
		return nil, fmt.Errorf("make the working directory of %s: %w", program.Command, err)
	}
	files, err := makePrivateFolder(l.DataDir)
	if err != nil {
		return nil, fmt.Errorf("make a folder for the files of %s: %w", program.Command, err)
	}
	return &Environment{Program: program, Dir: dir, launcher: l, sandbox: sandbox, files: files}, nil
}

// WriteFile makes a private file for the CLI to read, outside Dir, and returns its path. name may have folders.
func (e *Environment) WriteFile(name, content string) (string, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.closed {
		return "", errEnded()
	}
	path := filepath.Join(e.files.path, name)
	return path, errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600))
}

// Hide keeps more files and folders from the program, if it has a sandbox. It must be called before Start.
func (e *Environment) Hide(paths ...string) { e.hidden = append(e.hidden, paths...) }

// Getenv returns a variable as the program gets it, unless the Driver gives it to Start.
func (e *Environment) Getenv(name string) string { return proc.Lookup(e.given(nil), name) }

// AllowAPIKey is for a CLI that turns out to bill an API key. It has the person told, or refuses if they have set a limit in dollars.
func (e *Environment) AllowAPIKey(events Events) error {
	billed := e.Program.Command + " is signed in with an API key, which is billed by use, and it reports no cost"
	if limit := e.launcher.DollarLimit; limit != "" {
		return fault.New(fault.Unpriced, "%s, so %s could not hold. Sign it in to a plan, or give the key to its provider's API", billed, limit)
	}
	events.Note(billed + ", so only the limits on tokens hold.")
	return nil
}

// Folder returns the folder that a variable of the program's names, or else the one of this name in its home directory.
func (e *Environment) Folder(variable, name string) string {
	return cmp.Or(e.Getenv(variable), filepath.Join(cmp.Or(e.Getenv("HOME"), e.launcher.Home), name))
}

// Output runs the program with no input, and returns what it prints. Its exit code matters only if it prints nothing.
func (e *Environment) Output(ctx context.Context, args, env []string) (string, error) {
	const maxOutput = 10 << 20
	process, err := e.Start(ctx, args, env)
	if err != nil {
		return "", err
	}
	_ = process.Stdin.Close() // Closing a pipe cannot fail.
	output, err := io.ReadAll(io.LimitReader(process.Stdout, maxOutput))
	if len(output) == 0 {
		return "", process.Crashed()
	}
	return string(output), err
}

// Start runs the program with more arguments and variables, until ctx is done or the Environment is closed. Those variables
// beat the inherited ones, and the Program's own beat both.
func (e *Environment) Start(ctx context.Context, args, env []string) (*Process, error) {
	path, err := e.launcher.Find(e.Program)
	if err != nil {
		return nil, err
	}
	argv, err := commandLine(path, slices.Concat(e.Program.Args, args))
	if err != nil {
		return nil, err
	}
	command := proc.Command{Argv: argv, Dir: e.Dir, Env: e.variables(path, env), OnlyEnv: true}
	if e.sandbox != nil {
		command.Sandbox = e.sandboxFor(path, command.Env)
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.closed {
		return nil, errEnded()
	}
	p, err := startProcess(ctx, e.launcher.Host, e.Program.Command, command)
	if err == nil {
		e.processes = append(e.processes, p)
	}
	return p, err
}

// Close ends the processes and removes the files. With a grace, each first has that long to save its session.
func (e *Environment) Close(grace time.Duration) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.closed = true
	for _, p := range e.processes {
		p.end(grace)
	}
	e.files.remove()
}
