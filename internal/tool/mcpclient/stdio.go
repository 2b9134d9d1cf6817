package mcpclient

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/mark3labs/mcp-go/client/transport"

	"github.com/mcpsubagents/mcp-subagents/internal/proc"
)

// startProgram runs the server's command. The connection and the program end together, whichever goes first.
func (s *server) startProgram(conn *connection) (transport.Interface, error) {
	stdin, requests := io.Pipe()
	answers, stdout := io.Pipe()
	stderr := proc.NewOutput(4096)
	command := proc.Command{
		Argv: append([]string{s.settings.Command}, s.settings.Args...), Dir: s.dir,
		Stdin: stdin, Stdout: &lineLimit{to: stdout, exceeded: conn.cancel}, Stderr: stderr,
	}
	for name, value := range s.settings.Env {
		command.Env = append(command.Env, name+"="+value)
	}
	process, err := s.pool.host.Start(context.WithoutCancel(conn.ctx), command)
	if err != nil {
		return nil, err
	}
	s.pool.running.Go(func() {
		select {
		case <-process.Done():
			code, _ := process.Wait()
			// Writing to the pipe blocks until the client has read, and so delivered, every answer before this byte.
			context.AfterFunc(conn.ctx, func() { _ = stdout.Close() })
			_, _ = stdout.Write([]byte("\n"))
			conn.cancel(fmt.Errorf("it exited with status %d. %s", code, stderr.Text(4096)))
		case <-conn.ctx.Done():
		}
		// End of input is the protocol's request to exit, and all that reaches a server inside a container.
		_ = errors.Join(requests.Close(), stdout.Close())
		defer time.AfterFunc(closeTimeout, process.Kill).Stop()
		_, _ = process.Wait()
	})
	return transport.NewIO(answers, requests, nil), nil
}

// lineLimit passes a program's output on until one line is too long, which the library would buffer without limit.
type lineLimit struct {
	to       io.Writer
	exceeded func(error)
	length   int
}

func (l *lineLimit) Write(p []byte) (int, error) {
	for line := range bytes.Lines(p) {
		if l.length += len(line); l.length > maxMessage {
			err := errors.New("it sent a message past the limit of 8 MiB")
			l.exceeded(err)
			return 0, err
		}
		if line[len(line)-1] == '\n' {
			l.length = 0
		}
	}
	return l.to.Write(p)
}
