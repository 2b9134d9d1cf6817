package endpoint

import (
	"bufio"
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/mark3labs/mcp-go/mcp"
	"golang.org/x/sync/semaphore"
)

// Stdio describes a connection that carries one message on each line.
type Stdio struct {
	In   io.Reader
	Out  io.Writer
	User string
	// Roots, if set, is called once, before the backend's first Tools or Call, with the client's roots:
	// none if it has none or does not answer soon. A client that can be asked only within a call may get Tools first.
	Roots func(paths []string)
}

// ServeStdio serves one client, and returns nil soon after the end of its input or of ctx.
// It returns an error if the input or the output fails. A read or write that is blocked then is left behind.
// If Out is standard output, the program must handle SIGPIPE, or it dies before a lost answer is undone.
func ServeStdio(ctx context.Context, backend Backend, options Options, stdio Stdio) error {
	service := newService(backend, options)
	out := &lineWriter{w: stdio.Out, lock: semaphore.NewWeighted(1)}
	out.failed, out.fail = context.WithCancelCause(context.Background())
	c := &client{user: service.userNamed(stdio.User), out: out, signingKey: []byte(rand.Text())}
	if stdio.Roots != nil {
		c.roots = &rootsReceiver{receive: stdio.Roots}
	}
	conn, disconnect := c.connect(service.ctx)
	defer func() {
		service.close()
		out.fail(errStopping) // frees an answer that is stuck in a pipe which nobody reads
		service.awaitIdle(undoTimeout)
		disconnect()
	}()

	inputEnded := make(chan error, 1)
	go func() { inputEnded <- conn.readLines(stdio.In) }()
	select {
	case err := <-inputEnded:
		service.awaitIdle(finishTimeout)
		return err
	case <-out.failed.Done():
		return context.Cause(out.failed)
	case <-ctx.Done():
		return nil
	}
}

// readLines accepts messages until the input ends. It never waits for a call or for the output.
func (c *connection) readLines(in io.Reader) error {
	lines := bufio.NewReaderSize(in, 64<<10)
	var line messageBuffer
	for {
		piece, err := lines.ReadSlice('\n')
		if c.ctx.Err() != nil {
			return nil
		}
		_, _ = line.Write(bytes.TrimSuffix(piece, []byte("\n")))
		if errors.Is(err, bufio.ErrBufferFull) {
			continue
		}
		if !line.blank() {
			c.acceptLine(&line)
		}
		line = messageBuffer{}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("reading from the client: %w", err)
		}
	}
}

func (c *connection) acceptLine(line *messageBuffer) {
	m, refusal := line.parse()
	if refusal != nil {
		c.log.Warn("refused a message", "reason", refusal.Error.Message)
		done := c.track()
		go func() {
			defer done()
			_ = c.out.send(c.ctx, *refusal)
		}()
	} else if x := c.accept(c.ctx, m); x != nil {
		go x.run(c.dispatch)
	}
}

// A lineWriter is a sender that writes each message as one line.
type lineWriter struct {
	w      io.Writer
	lock   *semaphore.Weighted // a mutex that a cancelled request stops waiting for
	failed context.Context     // done once nothing more can be written
	fail   context.CancelCauseFunc
}

func (l *lineWriter) send(ctx context.Context, message mcp.JSONRPCMessage) error {
	line, err := json.Marshal(message)
	if err != nil {
		return err
	}
	if err := l.lock.Acquire(ctx, 1); err != nil {
		return err
	}
	defer l.lock.Release(1)
	if err := context.Cause(l.failed); err != nil {
		return err
	}
	written := make(chan struct{})
	go func() { // Write cannot be interrupted, so it runs where it can be left behind
		if _, err := l.w.Write(append(line, '\n')); err != nil {
			l.fail(fmt.Errorf("writing to the client: %w", err))
			return
		}
		close(written)
	}()
	select {
	case <-written:
		return nil
	case <-l.failed.Done():
		return context.Cause(l.failed)
	}
}
