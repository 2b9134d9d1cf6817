package endpoint

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
)

const (
	maxMessageBytes = 8 << 20
	maxDepth        = 64
	maxMemberBytes  = 256 // of a top-level member that can be the id
	// lingerTimeout is how long the rest of an oversized body is read: a client that is still sending would miss the refusal.
	lingerTimeout = time.Second
)

// A messageBuffer collects one message, and measures its size and nesting. It keeps nothing of an oversized message, but
// still scans it for the id: some clients write that last, and a refusal without it would leave their call hanging.
// mcp-go limits neither nesting nor the length of a line (TestStdioRefusesBadMessagesAndGoesOn).
type messageBuffer struct {
	data              []byte
	size              int
	depth, deepest    int
	inString, escaped bool
	member            []byte // the start of the top-level member being read
	id                json.RawMessage
	hasMethod         bool
}

// Write never fails.
func (buf *messageBuffer) Write(piece []byte) (int, error) {
	for _, b := range piece {
		if buf.inString && !buf.escaped && buf.depth != 1 && b != '"' && b != '\\' {
			continue // most of a message is such text, which scan would ignore
		}
		buf.scan(b)
	}
	buf.size += len(piece)
	if buf.oversized() {
		buf.data = nil
	} else {
		buf.data = append(buf.data, piece...)
	}
	return len(piece), nil
}

func (buf *messageBuffer) oversized() bool { return buf.size > maxMessageBytes }

func (buf *messageBuffer) blank() bool {
	return !buf.oversized() && len(bytes.TrimSpace(buf.data)) == 0
}

// scan follows strings and nesting, and collects each top-level member without its white space or nested values.
func (buf *messageBuffer) scan(b byte) {
	switch {
	case buf.escaped:
		buf.escaped = false
	case buf.inString:
		buf.escaped = b == '\\'
		buf.inString = b != '"'
	case b == '"':
		buf.inString = true
	case b == '{' || b == '[':
		buf.depth++
		buf.deepest = max(buf.deepest, buf.depth)
		return
	case b == '}' || b == ']':
		buf.depth--
		if buf.depth == 0 {
			buf.endMember()
		}
		return
	case b == ',' && buf.depth == 1:
		buf.endMember()
		return
	case b <= ' ':
		return
	}
	if buf.depth == 1 && len(buf.member) < maxMemberBytes {
		buf.member = append(buf.member, b)
	}
}

func (buf *messageBuffer) endMember() {
	if id, ok := bytes.CutPrefix(buf.member, []byte(`"id":`)); ok {
		buf.id = bytes.Clone(id)
	}
	buf.hasMethod = buf.hasMethod || bytes.HasPrefix(buf.member, []byte(`"method":`))
	buf.member = buf.member[:0]
}

// A message is a request, a notification (no id) or a response (no method), read as far as routing it needs.
type message struct {
	envelope
	Params routingParams
	id     mcp.RequestId
	raw    json.RawMessage
}

type envelope struct {
	RawID         json.RawMessage `json:"id"`
	Method        mcp.MCPMethod
	Result, Error json.RawMessage
}

type routingParams struct {
	Name         string                 `json:"name"`
	RequestID    mcp.RequestId          `json:"requestId"`
	Capabilities mcp.ClientCapabilities `json:"capabilities"`
	Meta         *mcp.Meta              `json:"_meta"`
}

// modern reports whether the message is of protocol 2026-07-28 or later, which has no sessions and no requests to clients.
func (m *message) modern() bool { return mcp.IsModernProtocol(m.Params.Meta.ProtocolVersion()) }

func (m *message) isRequest() bool { return m.Method != "" && !m.id.IsNil() }

// refuseVersion returns the error response that names the protocol versions which the client can use instead.
func (m *message) refuseVersion(requested string, supported []string) *mcp.JSONRPCError {
	refusal := mcp.UnsupportedProtocolVersionError{Version: requested, Supported: supported}.JSONRPCError()
	refusal.ID = m.id
	return &refusal
}

// parse returns the message, or the error that refuses it.
func (buf *messageBuffer) parse() (*message, *mcp.JSONRPCError) {
	switch {
	case buf.oversized():
		return nil, buf.refuse(mcp.INVALID_REQUEST, fmt.Sprintf("the message is over the size limit of %d MiB", maxMessageBytes>>20))
	case buf.deepest > maxDepth:
		return nil, buf.refuse(mcp.INVALID_REQUEST, fmt.Sprintf("the message is over the limit of %d levels of nesting", maxDepth))
	case bytes.HasPrefix(bytes.TrimSpace(buf.data), []byte("[")):
		return nil, buf.refuse(mcp.INVALID_REQUEST, "batches are not supported: send one JSON object a message")
	}
	m := &message{raw: buf.data}
	err := json.Unmarshal(buf.data, m)
	if err != nil { // wrong parameters are left to mcp-go, which refuses them by their method's rules
		err = json.Unmarshal(buf.data, &m.envelope)
	}
	switch {
	case err != nil && !json.Valid(buf.data):
		return nil, buf.refuse(mcp.PARSE_ERROR, "the message is not valid JSON: "+err.Error())
	case err != nil:
		return nil, buf.refuse(mcp.INVALID_REQUEST, "the message must be a JSON object whose method is a string")
	case m.Method == "" && m.Result == nil && m.Error == nil:
		return nil, buf.refuse(mcp.INVALID_REQUEST, "the message has no method, result or error")
	case m.Method != "" && m.Result != nil && string(m.Result) != "null":
		return nil, buf.refuse(mcp.INVALID_REQUEST, "a message cannot have both a method and a result")
	case m.RawID != nil && (json.Unmarshal(m.RawID, &m.id) != nil || (m.id.IsNil() && m.Method != "")):
		return nil, buf.refuse(mcp.INVALID_REQUEST, "the id must be a string or a number")
	}
	return m, nil
}

// refuse returns an error response. It has the message's id only if that is a request: a response's id is one of ours.
func (buf *messageBuffer) refuse(code int, reason string) *mcp.JSONRPCError {
	var id mcp.RequestId
	if buf.hasMethod {
		_ = json.Unmarshal(buf.id, &id) // stays null if there is none
	}
	return new(mcp.NewJSONRPCError(id, code, reason, nil))
}

// readMessage returns the message in an HTTP request's body, or refuses the request and returns nil.
func readMessage(w http.ResponseWriter, r *http.Request) *message {
	var body messageBuffer
	if mediaType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); mediaType != jsonType {
		writeRefusal(w, http.StatusUnsupportedMediaType, body.refuse(mcp.INVALID_REQUEST, "Content-Type must be "+jsonType))
		return nil
	}
	if r.ContentLength > maxMessageBytes {
		body.size = maxMessageBytes + 1
	} else if _, err := io.CopyBuffer(&body, io.LimitReader(r.Body, maxMessageBytes+1), make([]byte, 1<<10)); err != nil {
		if errors.Is(err, errOverQuota) {
			refuseOverQuota(w)
		} else {
			writeRefusal(w, http.StatusRequestTimeout, body.refuse(mcp.INVALID_REQUEST, "the message did not arrive whole and in time"))
		}
		return nil
	}
	status := http.StatusBadRequest
	if body.oversized() {
		status = http.StatusRequestEntityTooLarge
		_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(lingerTimeout))
		_, _ = io.Copy(&body, io.LimitReader(r.Body, 8*maxMessageBytes))
		w.Header().Set("Connection", "close")
	}
	m, refusal := body.parse()
	if refusal != nil {
		writeRefusal(w, status, refusal)
	}
	return m
}

func writeRefusal(w http.ResponseWriter, status int, refusal *mcp.JSONRPCError) {
	w.Header().Set("Content-Type", jsonType)
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(refusal)
}

// An outgoing is a request to the client, or without an id a notification.
type outgoing struct {
	JSONRPC string        `json:"jsonrpc"`
	ID      string        `json:"id,omitempty"`
	Method  mcp.MCPMethod `json:"method"`
	Params  any           `json:"params,omitempty"`
}

func notification(method mcp.MCPMethod, params any) outgoing {
	return outgoing{JSONRPC: mcp.JSONRPC_VERSION, Method: method, Params: params}
}
