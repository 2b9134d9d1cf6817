package endpoint

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
)

// withdrawTimeout bounds the sending of the notification that withdraws a request of ours.
const withdrawTimeout = 100 * time.Millisecond

// cancelledError is the cause with which a request ends when its client has cancelled it.
type cancelledError struct{ at time.Time }

func (cancelledError) Error() string { return "the client cancelled the request" }

// A sender writes messages to one client.
type sender interface {
	// send returns nil only if the message was written. It starts no write once ctx is done.
	send(ctx context.Context, message mcp.JSONRPCMessage) error
}

// A client is the other end of a stdio or SSE connection, or of one streamable HTTP request.
type client struct {
	*user
	sessionID  string
	out        sender
	signingKey []byte         // signs the state that the client carries between round trips
	roots      *rootsReceiver // nil if nobody wants them
	// initialized holds the capabilities that the client declared in initialize, if it has.
	initialized atomic.Pointer[mcp.ClientCapabilities]
}

// A requestKey names a request within its session, so that no client can cancel or answer another's.
type requestKey struct{ session, id string }

// accept takes the client's next message without blocking. It returns an exchange, which the caller must run, if the
// message is a request. Later messages can cancel the exchange even before it runs.
func (c *client) accept(ctx context.Context, m *message) *exchange {
	switch {
	case m.Method == "": // a response
		if results, ok := c.responses.LoadAndDelete(requestKey{c.sessionID, m.id.String()}); ok {
			results.(chan json.RawMessage) <- m.Result
		}
		return nil
	case m.id.IsNil(): // a notification
		if m.Method == mcp.MethodNotificationCancelled {
			c.cancel(m.Params.RequestID.String())
		}
		return nil
	case m.Method == mcp.MethodInitialize:
		c.initialized.Store(&m.Params.Capabilities)
	}
	ctx, finish := c.begin(ctx, m.id.String())
	return &exchange{client: c, request: m, ctx: ctx, finish: finish}
}

// begin tracks a request, and lets cancel end its context until finish is called. If an id is reused, the newest has it.
//
// mcp-go's own cancellation lets clients without a session cancel each other's calls (TestNobodyCancelsAnothersCall),
// and does not reach an answer that is waiting to be written (TestStdioUndoesExactlyWhatWasNotWritten).
func (c *client) begin(ctx context.Context, id string) (_ context.Context, finish func()) {
	done := c.track()
	ctx, cancel := context.WithCancelCause(ctx)
	key := requestKey{c.sessionID, id}
	c.cancels.Store(key, &cancel)
	return ctx, func() {
		cancel(nil)
		c.cancels.CompareAndDelete(key, &cancel)
		done()
	}
}

func (c *client) cancel(id string) {
	if cancel, ok := c.cancels.Load(requestKey{c.sessionID, id}); ok {
		(*cancel.(*context.CancelCauseFunc))(cancelledError{time.Now()})
	}
}

// ask sends the client a request and returns its result. If ctx ends first, the request is withdrawn.
//
// mcp-go cannot ask over SSE (TestAPersonDecidesAndTheWaitGoesOn) and withdraws nothing (TestAnUnansweredFormIsWithdrawnInTime).
// It numbers its requests from 1, so a form from before a restart would decide a new approval (TestAnOldFormDecidesNothing).
func (c *client) ask(ctx context.Context, method mcp.MCPMethod, params any) (json.RawMessage, error) {
	request := notification(method, params)
	request.ID = rand.Text()
	id := mcp.NewRequestId(request.ID)
	key := requestKey{c.sessionID, id.String()}
	results := make(chan json.RawMessage, 1)
	c.responses.Store(key, results)
	defer c.responses.Delete(key)

	if err := c.out.send(ctx, request); err != nil {
		return nil, fmt.Errorf("sending %s: %w", method, err)
	}
	select {
	case result := <-results:
		if result == nil {
			return nil, errors.New("the client answered without a usable result")
		}
		return result, nil
	case <-ctx.Done():
		withdrawing, cancel := context.WithTimeout(context.WithoutCancel(ctx), withdrawTimeout)
		defer cancel()
		_ = c.out.send(withdrawing, notification(mcp.MethodNotificationCancelled, mcp.CancelledNotificationParams{RequestId: id}))
		return nil, ctx.Err()
	}
}
