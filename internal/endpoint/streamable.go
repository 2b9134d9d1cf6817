package endpoint

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/mcpsubagents/mcp-subagents/internal/endpoint/auth"
)

const (
	deletedSessionTTL = time.Hour
	getStreamID       = "GET" // takes the place of a request id for a session's notification stream
)

// newStreamable returns mcp-go's streamable HTTP server. It runs stateless, because its own sessions would not survive
// a restart or move to another node (TestASessionGoesOnElsewhereUntilItIsDeleted). Ours are held in their ids.
func newStreamable(protocol *server.MCPServer) *server.StreamableHTTPServer {
	return server.NewStreamableHTTPServer(protocol,
		server.WithStateLess(true),
		server.WithStreamableHTTPLogger(slog.New(slog.DiscardHandler)), // it logs each client that left as an error
		server.WithHTTPContextFunc(func(ctx context.Context, r *http.Request) context.Context {
			if tools := server.ClientSessionFromContext(r.Context()); tools != nil { // from withTools
				return protocol.WithContext(ctx, tools)
			}
			return ctx
		}))
}

// newSessionID returns an id that holds all that lasts of a session: whose it is, and whether its client shows forms.
// So a session takes no memory and never expires. The id needs no secret: one that a user makes up is only their own.
func newSessionID(user, nonce string, forms bool) string {
	return fmt.Sprintf("%s.%t.%s", nonce, forms, auth.Sign(nil, "session", user, nonce))
}

// joinSession puts the client into the session that the request names. If there is none, it refuses the request.
func (c *client) joinSession(w http.ResponseWriter, r *http.Request) (ok bool) {
	id := r.Header.Get(mcp.HeaderSessionID)
	nonce, rest, _ := strings.Cut(id, ".")
	forms := strings.HasPrefix(rest, "true.")
	if id != newSessionID(c.name, nonce, forms) || c.deletedSessions.contains(id) {
		http.Error(w, "no such session: send initialize again", http.StatusNotFound)
		return false
	}
	c.sessionID = id
	if forms {
		c.initialized.Store(&mcp.ClientCapabilities{Elicitation: &mcp.ElicitationCapability{}})
	}
	return true
}

func serveStreamable(w http.ResponseWriter, r *http.Request, held *reservation) {
	out := newResponseWriter(w, r)
	// A request that joins no session has one to itself.
	c := &client{user: held.user, sessionID: rand.Text(), out: out, signingKey: auth.IdentityOf(r.Context()).SigningKey}
	hasSession := r.Header.Get(mcp.HeaderSessionID) != "" && !mcp.IsModernProtocol(r.Header.Get(mcp.HeaderProtocolVersion))
	switch {
	case r.Method == http.MethodPost:
		c.post(w, r, out)
	case r.Method == http.MethodGet && hasSession:
		if c.joinSession(w, r) {
			c.streamNotifications(r, out)
		}
	case r.Method == http.MethodDelete && hasSession:
		if c.joinSession(w, r) {
			c.deleteSession()
			w.WriteHeader(http.StatusNoContent)
		}
	default:
		w.Header().Set("Allow", http.MethodPost)
		http.Error(w, "send MCP messages with POST; clients of the SSE transport connect to /sse", http.StatusMethodNotAllowed)
	}
}

func (c *client) post(w http.ResponseWriter, r *http.Request, out *responseWriter) {
	m := readMessage(w, r)
	version := r.Header.Get(mcp.HeaderProtocolVersion)
	unknownVersion := version != "" && !mcp.IsModernProtocol(version) && !mcp.IsValidProtocolVersion(version)
	switch {
	case m == nil:
		return
	case m.modern(): // has no sessions
	case m.Method == mcp.MethodInitialize:
		w.Header().Set(mcp.HeaderSessionID, newSessionID(c.name, rand.Text(), showsForms(&m.Params.Capabilities)))
	case unknownVersion && m.isRequest(): // mcp-go would refuse it in plain text, without the versions to choose from
		writeRefusal(w, http.StatusBadRequest, m.refuseVersion(version, mcp.ValidProtocolVersions))
		return
	case r.Header.Get(mcp.HeaderSessionID) != "" && !c.joinSession(w, r):
		return
	}
	x := c.accept(r.Context(), m)
	if x == nil {
		w.WriteHeader(http.StatusAccepted)
		return
	}
	out.answerOnly = m.Method != mcp.MethodSubscriptionsListen
	defer out.keepAlive(r.Context())()
	responded := x.run(func(ctx context.Context, m *message) bool {
		c.streamable().Handle(out, &server.HTTPRequest{Method: r.Method, Header: r.Header, Body: m.raw, Context: ctx})
		return out.written && out.answerOnly // what a subscription has written is not its answer
	})
	if !responded && errors.Is(context.Cause(r.Context()), errStopping) {
		x.fail(context.WithoutCancel(r.Context()), errStopping.Error())
	}
}

// streamNotifications serves the stream for messages that belong to no request. A session's new stream ends its last.
func (c *client) streamNotifications(r *http.Request, out *responseWriter) {
	c.cancel(getStreamID)
	ctx, finish := c.begin(r.Context(), getStreamID)
	defer finish()
	defer out.keepAlive(ctx)()
	header := r.Header.Clone()
	header.Del(mcp.HeaderSessionID) // with the id, mcp-go would close this stream together with the last
	c.streamable().Handle(out, &server.HTTPRequest{Method: r.Method, Header: header, Context: ctx})
}

// deleteSession cancels the session's requests, and has this node refuse its id.
func (c *client) deleteSession() {
	c.deletedSessions.put(c.sessionID, deletedSessionTTL)
	for key := range c.cancels.Range {
		if key := key.(requestKey); key.session == c.sessionID {
			c.cancel(key.id)
		}
	}
}
