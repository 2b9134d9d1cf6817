package endpoint

import (
	"context"
	"errors"
	"runtime/debug"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
)

// An exchange is one request of a client, from its arrival until its answer is confirmed or undone.
type exchange struct {
	*client
	request *message
	ctx     context.Context // ends when the request is cancelled
	finish  func()
	confirm func() // makes the pending answer final; nil if there is nothing to confirm
	undo    func() // takes back the pending answer; nil if there is nothing to take back
}

// run answers the request, and then confirms or undoes the backend's answer. A cancelled request gets no answer.
// dispatch has mcp-go answer over one transport. run reports whether the client has had a response, which may be an error.
func (x *exchange) run(dispatch func(context.Context, *message) (written bool)) (responded bool) {
	defer x.end()
	defer func() {
		if cause := recover(); cause != nil {
			x.log.Error("a request panicked", "method", x.request.Method, "panic", cause, "stack", string(debug.Stack()))
			x.undoAnswer()
			responded = x.fail(x.ctx, "internal error: the server's log has the cause")
		}
	}()
	ctx, err := x.withTools(x.ctx)
	if err != nil {
		return x.fail(x.ctx, err.Error())
	}
	written := dispatch(ctx, x.request)
	if !written || x.cancelledDuringWrite() {
		x.undoAnswer()
	}
	return written
}

// cancelledDuringWrite reports whether the client cancelled while the answer's write was blocked, and so will ignore the answer.
// A cancellation that comes just as the write ends may have been sent after the answer was read, and does not count.
func (x *exchange) cancelledDuringWrite() bool {
	const margin = 20 * time.Millisecond
	cancelled, ok := errors.AsType[cancelledError](context.Cause(x.ctx))
	return ok && time.Since(cancelled.at) > margin
}

// fail answers the request with an internal error, and reports whether that was written.
func (x *exchange) fail(ctx context.Context, reason string) bool {
	return x.out.send(ctx, mcp.NewJSONRPCError(x.request.id, mcp.INTERNAL_ERROR, reason, nil)) == nil
}

// end confirms the answer, unless that was undone. It does so in the background, because an HTTP client would otherwise wait.
func (x *exchange) end() {
	if x.confirm == nil {
		x.finish()
		return
	}
	go func() {
		defer x.finish()
		x.confirm()
	}()
}

func (x *exchange) undoAnswer() {
	x.confirm = nil
	if undo := x.undo; undo != nil {
		x.undo = nil
		undo()
	}
}

// capabilities returns what the client has declared for this request, or nil.
func (x *exchange) capabilities() *mcp.ClientCapabilities {
	if x.request.modern() {
		return x.request.Params.Meta.ClientCapabilities()
	}
	return x.initialized.Load()
}
