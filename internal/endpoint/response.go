package endpoint

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
	"golang.org/x/sync/semaphore"
)

const (
	// heartbeatInterval is well below the 60 s of silence after which clients and proxies give up.
	heartbeatInterval = 15 * time.Second
	writeTimeout      = 30 * time.Second

	eventStreamType = "text/event-stream"
	jsonType        = "application/json"
	jsonHeartbeat   = "\n" // white space may come before JSON
)

var errNoStream = errors.New("the HTTP response cannot be an event stream")

// A responseWriter is both mcp-go's server.HTTPResponseWriter and a sender, over one HTTP response. An answer that
// comes first and soon goes as plain JSON. Anything before it makes the response an event stream.
//
// It adds what mcp-go lacks: heartbeats during a call (TestALongWaitIsNeverSilentAndNeverCutOff), and knowing whether
// the answer left this process (TestAnAnswerThatIsNotFlushedIsUndone).
type responseWriter struct {
	w         http.ResponseWriter
	canStream bool
	// answerOnly spares mcp-go the queues of a stream, when all that it will write is one answer.
	answerOnly bool

	// These belong to mcp-go, which does not know that the response may have begun.
	header  http.Header
	status  int
	written bool // its last Write succeeded

	lock        *semaphore.Weighted // guards w and the fields below
	contentType string              // "" until the headers are written
	err         error               // why nothing more can be written
}

func newResponseWriter(w http.ResponseWriter, r *http.Request) *responseWriter {
	canStream := r.Method == http.MethodGet || strings.Contains(strings.Join(r.Header.Values("Accept"), ","), eventStreamType)
	return &responseWriter{w: w, canStream: canStream, header: http.Header{}, status: http.StatusOK, lock: semaphore.NewWeighted(1)}
}

func (r *responseWriter) Header() http.Header    { return r.header }
func (r *responseWriter) WriteHeader(status int) { r.status = status }
func (r *responseWriter) CanStream() bool        { return r.canStream && !r.answerOnly }

// Write takes one whole message or event, which is how mcp-go writes them.
func (r *responseWriter) Write(data []byte) (int, error) {
	err := r.write(context.Background(), r.status, r.header.Get("Content-Type"), string(data))
	r.written = err == nil
	return len(data), err
}

// Flush opens a stream that has no message yet. Messages are flushed as they are written.
func (r *responseWriter) Flush() {
	if !r.written {
		r.heartbeat(context.Background())
	}
}

func (r *responseWriter) send(ctx context.Context, message mcp.JSONRPCMessage) error {
	data, err := json.Marshal(message)
	if err != nil {
		return err
	}
	if _, isLast := message.(mcp.JSONRPCError); isLast {
		return r.write(ctx, http.StatusOK, jsonType, string(data)+"\n")
	}
	return r.write(ctx, http.StatusOK, eventStreamType, event("message", string(data)))
}

func event(name, data string) string { return "event: " + name + "\ndata: " + data + "\n\n" }

// heartbeat sends a comment on an event stream, or else jsonHeartbeat.
func (r *responseWriter) heartbeat(ctx context.Context) {
	if errors.Is(r.write(ctx, http.StatusOK, eventStreamType, ": waiting\n\n"), errNoStream) {
		_ = r.write(ctx, http.StatusOK, jsonType, jsonHeartbeat)
	}
}

// keepAlive sends heartbeats until end is called. After that, the response is never touched again.
func (r *responseWriter) keepAlive(ctx context.Context) (end func()) {
	stop := every(ctx, heartbeatInterval, r.heartbeat)
	return func() {
		stop()
		_ = r.lock.Acquire(context.Background(), 1)
		defer r.lock.Release(1)
		r.writeHeaderOnce(http.StatusOK, eventStreamType) // a cancelled request gets an empty stream
		r.err = errors.New("the HTTP response has ended")
	}
}

func (r *responseWriter) writeHeaderOnce(status int, contentType string) {
	if r.contentType != "" {
		return
	}
	r.contentType = contentType
	r.w.Header().Set("Content-Type", contentType)
	r.w.Header().Set("Cache-Control", "no-store, no-transform")
	r.w.Header().Set("X-Accel-Buffering", "no") // nginx would hold events back
	r.w.WriteHeader(status)
}

// write sends and flushes data, which is of the given type. The first write sets the response's status and type.
// JSON that follows on an event stream becomes an event.
func (r *responseWriter) write(ctx context.Context, status int, contentType, data string) error {
	if err := r.lock.Acquire(ctx, 1); err != nil {
		return err
	}
	defer r.lock.Release(1)
	switch {
	case r.err != nil:
		return r.err
	case contentType == eventStreamType && (!r.canStream || r.contentType == jsonType):
		return errNoStream
	case contentType == jsonType && r.contentType == eventStreamType:
		data = event("message", strings.TrimSpace(data))
	case contentType == jsonType && r.contentType == "" && data != jsonHeartbeat:
		r.w.Header().Set("Content-Length", strconv.Itoa(len(data))) // saves the system call for a last chunk
	}
	r.writeHeaderOnce(status, contentType)
	control := http.NewResponseController(r.w)
	_ = control.SetWriteDeadline(time.Now().Add(writeTimeout))
	if _, r.err = io.WriteString(r.w, data); r.err != nil {
		return r.err
	}
	if err := control.Flush(); err != nil && !errors.Is(err, http.ErrNotSupported) {
		r.err = err
		return err
	}
	_ = control.SetWriteDeadline(time.Time{})
	return nil
}
