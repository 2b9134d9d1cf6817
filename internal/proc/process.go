package proc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"slices"
	"sync"
	"syscall"

	"github.com/mcpsubagents/mcp-subagents/internal/proc/landlock"
)

// Command is a program to run.
type Command struct {
	Argv []string
	Dir  string
	// Env is added to the host's clean environment, as it is.
	Env []string
	// OnlyEnv makes Env the whole environment.
	OnlyEnv bool
	// Stdin is empty if nil. A Read that blocks does not hold up the end of the process.
	Stdin io.Reader
	// Stdout and Stderr are discarded if nil. One writer for both keeps the order of the two. Their writes must return.
	Stdout, Stderr io.Writer
	// Sandbox, if set, confines the program. Where no sandbox works, the program does not run.
	Sandbox *Sandbox
	// Connect, if set, is called by a Session just before a sandboxed command starts, and returns more variables for it.
	// During that call, listen opens a new listener on the sandbox's loopback, which the caller must close.
	Connect func(listen func() (net.Listener, error)) (env []string, err error)

	files []*os.File // the program's file descriptors from 4 on
}

// Process is a running program with everything that it has started.
type Process struct {
	cancel context.CancelFunc
	done   chan struct{}
	code   int
	err    error
}

// Run starts c and waits for it, as Start and Wait do.
func (h *Host) Run(ctx context.Context, c Command) (exitCode int, err error) {
	p, err := h.Start(ctx, c)
	if err != nil {
		return -1, err
	}
	return p.Wait()
}

// Start runs c in a process group of its own. The whole group is killed when the program exits, when ctx is done, or
// when this process ends in any way.
func (h *Host) Start(ctx context.Context, c Command) (*Process, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	cleanUp := func() {}
	if c.Sandbox != nil {
		sandboxer, err := h.sandbox()
		if err != nil {
			return nil, err
		}
		c.Env = slices.Concat(c.Env, c.Sandbox.Env)
		if c, cleanUp, err = sandboxer.wrap(c); err != nil {
			return nil, fmt.Errorf("set up the sandbox: %w", err)
		}
	}
	cmd, g, pipes, err := h.launch(c)
	if err != nil {
		cleanUp()
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	p := &Process{cancel: cancel, done: make(chan struct{})}
	go func() {
		defer close(p.done)
		defer cancel()
		defer cleanUp()
		p.code, p.err = supervise(ctx, cmd, g)
		p.err = cmp.Or(p.err, pipes.finish())
	}()
	return p, nil
}

// launch finds the program and starts it, connected to its pipes.
func (h *Host) launch(c Command) (*exec.Cmd, *group, *pipes, error) {
	if len(c.Argv) == 0 {
		return nil, nil, nil, errors.New("no program to run")
	}
	if _, err := os.Stat(cmp.Or(c.Dir, ".")); err != nil {
		return nil, nil, nil, fmt.Errorf("working directory: %w", err)
	}
	env := h.environmentOf(c)
	program, err := findProgram(c.Argv[0], c.Dir, env)
	if err != nil {
		return nil, nil, nil, err
	}
	cmd := &exec.Cmd{Path: program, Args: append([]string{program}, c.Argv[1:]...), Dir: c.Dir, Env: env, ExtraFiles: c.files}
	pipes := new(pipes)
	var g *group
	if err = pipes.connect(cmd, c); err == nil {
		start := func() { g, err = startGroup(cmd) }
		if c.Sandbox != nil && c.Sandbox.Network {
			landlock.ScopeAbstractSockets(start)
		} else {
			start()
		}
	}
	for _, end := range pipes.childEnds {
		_ = end.Close()
	}
	if err != nil {
		return nil, nil, nil, errors.Join(fmt.Errorf("start %s: %w", c.Argv[0], err), pipes.finish())
	}
	return cmd, g, pipes, nil
}

// environmentOf returns all of a command's variables. It never returns nil, which would pass on this process's own.
func (h *Host) environmentOf(c Command) []string {
	if c.OnlyEnv {
		return append([]string{}, c.Env...)
	}
	return append(h.Environ(nil), c.Env...)
}

// supervise waits until the program exits or ctx is done, and kills the group either way.
func supervise(ctx context.Context, cmd *exec.Cmd, g *group) (int, error) {
	kill := sync.OnceFunc(g.kill)
	defer kill()
	stop := context.AfterFunc(ctx, kill)
	err := cmd.Wait()
	if killed := !stop(); killed {
		return -1, ctx.Err()
	}
	if cmd.ProcessState == nil {
		return -1, err
	}
	if status, ok := cmd.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + int(status.Signal()), nil
	}
	return cmd.ProcessState.ExitCode(), nil
}

// Wait returns the exit code once the program has ended and its output is written. A signal gives 128 plus its number.
// The error is nil whatever the code, and the context's if that or Kill ended the program. It may be called many times.
func (p *Process) Wait() (exitCode int, err error) {
	<-p.done
	return p.code, p.err
}

// Done is closed when Wait would return.
func (p *Process) Done() <-chan struct{} { return p.done }

// Kill ends the whole group. It does not wait.
func (p *Process) Kill() { p.cancel() }
