package cli

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/fault"
	"github.com/mcpsubagents/mcp-subagents/internal/proc"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

const maxStderr = 1000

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

func startProcess(ctx context.Context, host *proc.Host, name string, c proc.Command) (_ *Process, err error) {
	input, stdin := io.Pipe()
	stdout, output := io.Pipe()
	p := &Process{Stdin: stdin, Stdout: stdout, command: name, stdout: stdout, stderr: proc.NewOutput(maxStderr)}
	c.Stdin = input
	c.Stdout = output
	c.Stderr = p.stderr
	if p.process, err = host.Start(ctx, c); err != nil {
		return nil, err
	}
	go func() {
		<-p.process.Done()
		_ = errors.Join(input.Close(), output.Close()) // Closing a pipe cannot fail.
	}()
	return p, nil
}

// end closes the process's input, kills it once the grace has gone by, and waits until it has ended.
func (p *Process) end(grace time.Duration) {
	_ = p.Stdin.Close()
	select {
	case <-p.process.Done():
	case <-time.After(grace):
	}
	p.process.Kill()
	_ = p.stdout.Close() // Output that nobody reads would hold up its end.
	<-p.process.Done()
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

