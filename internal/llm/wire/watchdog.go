package wire

import (
	"context"
	"io"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/fault"
)

const (
	// keepAliveTimeouts is for how many timeouts a provider may send nothing but keep-alives. They show that a model still
	// thinks, but a gateway also sends them for an upstream that hangs.
	keepAliveTimeouts = 6
	// drainTime is how long the end of an answer may follow its last event, for the connection to be used again.
	drainTime = 50 * time.Millisecond
)

// watchdog cancels a call whose provider is silent. Only the call's goroutine uses its methods.
type watchdog struct {
	timeout   time.Duration
	timer     *time.Timer
	cancel    context.CancelCauseFunc
	lastEvent time.Time
}

// newWatchdog returns a context that ends, with a *fault.Error as its cause, after timeout without a sign of life.
func newWatchdog(ctx context.Context, timeout time.Duration) (context.Context, *watchdog) {
	ctx, cancel := context.WithCancelCause(ctx)
	timer := time.AfterFunc(timeout, func() {
		cancel(fault.New(fault.Unreachable, "no more of the reply came within %s (the provider's timeout_seconds)", timeout))
	})
	return ctx, &watchdog{timeout: timeout, timer: timer, cancel: cancel, lastEvent: time.Now()}
}

func (w *watchdog) stop() {
	w.timer.Stop()
	w.cancel(nil)
}

// progress records an event that is more than a keep-alive.
func (w *watchdog) progress() {
	w.lastEvent = time.Now()
	w.timer.Reset(w.timeout)
}

// drain reads what follows the last event, for a moment.
func (w *watchdog) drain(body io.Reader) {
	w.timer.Reset(drainTime)
	_, _ = io.Copy(io.Discard, body) // A failure costs only the connection.
}

// guardedReader counts the bytes of a body as signs of life.
type guardedReader struct {
	body  io.Reader
	watch *watchdog
}

func (r guardedReader) Read(buffer []byte) (int, error) {
	n, err := r.body.Read(buffer)
	if w := r.watch; n > 0 && time.Since(w.lastEvent)/(keepAliveTimeouts-1) < w.timeout {
		w.timer.Reset(w.timeout)
	}
	return n, err
}
