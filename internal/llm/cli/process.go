package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"strings"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/fault"
	"github.com/mcpsubagents/mcp-subagents/internal/proc"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

const (
	maxStderr = 1000
	// maxLine has room for a prompt with many images, which a CLI may repeat in one line.
	maxLine = 256 << 20
)

// Process is a CLI that has been started.
type Process struct {
	Stdin io.WriteCloser
	// Stdout ends when the process does.
	Stdout io.ReadCloser

	command string
	process *proc.Process
	lines   *bufio.Scanner
	stderr  *proc.Output
}

func startProcess(ctx context.Context, host *proc.Host, name string, c proc.Command) (_ *Process, err error) {
	input, stdin := io.Pipe()
	stdout, output := io.Pipe()
	p := &Process{Stdin: stdin, Stdout: stdout, command: name, stderr: proc.NewOutput(maxStderr)}
	p.lines = bufio.NewScanner(stdout)
	p.lines.Buffer(nil, maxLine)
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

// ReadLine returns the next line of Stdout that is not blank. At the end of that, its error is that of Crashed.
func (p *Process) ReadLine() (string, error) {
	for p.lines.Scan() {
		if line := strings.TrimSpace(p.lines.Text()); line != "" {
			return line, nil
		}
	}
	if err := p.lines.Err(); err != nil {
		return "", fault.New(fault.Unreachable, "the output of %s broke off: %v", p.command, err)
	}
	return "", p.Crashed()
}

// end closes the process's input, kills it once the grace has gone by, and waits until it has ended.
func (p *Process) end(grace time.Duration) {
	_ = p.Stdin.Close()
	if grace > 0 { // Nobody reads between turns, and unread output would hold up its end.
		go func() { _, _ = io.Copy(io.Discard, p.Stdout) }()
	}
	select {
	case <-p.process.Done():
	case <-time.After(grace):
	}
	p.process.Kill()
	_ = p.Stdout.Close()
	<-p.process.Done()
}

// Crashed returns the error for a process whose output has ended too soon. That must have been read to its end.
func (p *Process) Crashed() *ExitError {
	code, _ := p.process.Wait() // The code tells of a kill too.
	said := cmp.Or(text.Line(p.stderr.Text(maxStderr), maxStderr), "it gave no reason")
	return &ExitError{fault.New(fault.Unreachable, "%s ended with exit code %d: %s", p.command, code, said)}
}

// ExitError is a CLI that ended before its turn did. It is started again only if it had been at work.
type ExitError struct{ Fault *fault.Error }

func (e *ExitError) Error() string { return e.Fault.Error() }
func (e *ExitError) Unwrap() error { return e.Fault }
