package endpoint

import (
	"crypto/rand"
	"net/http"

	"github.com/mark3labs/mcp-go/mcp"
)

// serveSSE serves the transport of protocol 2024-11-05: a GET opens an event stream that carries all of the server's
// messages, and the client posts its own to the address that the first event names.
func (h *Handler) serveSSE(w http.ResponseWriter, r *http.Request, held *reservation) {
	switch {
	case r.Method == http.MethodGet:
		out := newResponseWriter(w, r)
		defer out.keepAlive(r.Context())()
		conn, disconnect := (&client{user: held.user, sessionID: rand.Text(), out: out}).connect(r.Context())
		defer disconnect()
		held.user.sseConnections.Store(conn.sessionID, conn)
		defer held.user.sseConnections.Delete(conn.sessionID)
		_ = out.write(conn.ctx, http.StatusOK, eventStreamType, event("endpoint", h.ssePath+"?sessionId="+conn.sessionID))
		<-conn.ctx.Done()
	case r.Method == http.MethodPost && r.URL.Query().Has("sessionId"):
		postSSE(w, r, held)
	default: // clients that try streamable HTTP first fall back to SSE on this status
		w.Header().Set("Allow", http.MethodGet)
		http.Error(w, "open the stream with GET; clients of streamable HTTP connect to /mcp", http.StatusMethodNotAllowed)
	}
}

// postSSE accepts a message. A request is answered later, on the stream.
// Only the node that holds the stream knows the session, so a load balancer must keep an SSE client on one node.
func postSSE(w http.ResponseWriter, r *http.Request, held *reservation) {
	found, _ := held.user.sseConnections.Load(r.URL.Query().Get("sessionId"))
	conn, ok := found.(*connection)
	if !ok {
		http.Error(w, "no such session: open the stream again", http.StatusNotFound)
		return
	}
	m := readMessage(w, r)
	if m == nil {
		return
	}
	if m.modern() && m.isRequest() { // SSE is not part of the newer protocol, so the client is told to use an older one
		_ = conn.out.send(conn.ctx, *m.refuseVersion(m.Params.Meta.ProtocolVersion(), mcp.LegacyProtocolVersions()))
	} else if x := conn.accept(conn.ctx, m); x != nil {
		kept := held.transfer()
		go func() {
			defer kept.release()
			x.run(conn.dispatch)
		}()
	}
	w.WriteHeader(http.StatusAccepted)
}
