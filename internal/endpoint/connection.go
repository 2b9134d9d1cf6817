package endpoint

import (
	"context"
	"crypto/rand"
	"sync"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"
)

// A connection is a client whose messages all go out on one stream, as they do over stdio and SSE.
// It passes each request to mcp-go's HandleMessage, and writes the response.
//
// mcp-go's own stdio server runs at most 100 calls at once, so waits would block all others
// (TestStdioWaitsAndBurstsBlockNothing). Its SSE server takes no responses from a client, and like its stdio server it
// does not tell whether an answer was written (TestAnSSEAnswerThatIsNotWrittenIsUndone).
type connection struct {
	*client
	ctx     context.Context      // ends with the connection
	session server.ClientSession // gets list_changed once the client has sent initialize
}

// connect returns the client's connection, which lasts until ctx is done. The caller must then call disconnect.
func (c *client) connect(ctx context.Context) (_ *connection, disconnect func()) {
	session, disconnect := c.openSession(ctx)
	return &connection{client: c, ctx: ctx, session: session}, disconnect
}

// openSession registers a session with mcp-go and sends its notifications to the client. closeSession sends the last ones.
func (c *client) openSession(ctx context.Context) (_ server.ClientSession, closeSession func()) {
	session := server.NewInProcessSession(rand.Text(), nil)
	_ = c.protocol.RegisterSession(ctx, session) // fails only for an id that is in use
	open, stopSending := context.WithCancel(ctx)
	var sending sync.WaitGroup
	sending.Go(func() {
		for queue := session.ClientNotifications(); open.Err() == nil || len(queue) > 0; {
			select {
			case notification := <-queue:
				_ = c.out.send(ctx, notification)
			case <-open.Done():
			}
		}
	})
	return session, func() {
		c.protocol.UnregisterSession(ctx, session.SessionID())
		stopSending()
		sending.Wait()
	}
}

// dispatch has mcp-go answer a request, and reports whether the answer was written.
func (c *connection) dispatch(ctx context.Context, request *message) (written bool) {
	return c.out.send(ctx, c.respond(ctx, request)) == nil
}

func (c *connection) respond(ctx context.Context, request *message) mcp.JSONRPCMessage {
	switch {
	case request.Method == mcp.MethodInitialize && !request.modern():
		ctx = c.protocol.WithContext(ctx, c.session)
	case request.Method == mcp.MethodSubscriptionsListen: // a session holds only one subscription
		session, closeSession := c.openSession(ctx)
		defer closeSession()
		ctx = c.protocol.WithContext(ctx, session)
	}
	return c.protocol.HandleMessage(ctx, request.raw)
}
