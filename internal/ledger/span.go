package ledger

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
)

// maxTickWait bounds the wait for a file system's clock. The kernel's ticks at least every 10 ms.
const maxTickWait = 20 * time.Millisecond

const spanFormat = "%s %d\n"

// A Span is a stretch of time in which an entry's agent had a command running.
type Span struct{ Start, End time.Time }

// BeginSpan starts a span.
func (e *Entry) BeginSpan() { e.mark("begin", time.Now()) }

// EndSpan ends the span that is open.
func (e *Entry) EndSpan(end time.Time) { e.mark("end", end) }

// mark stores one end of a span, and returns once files get a later change time than that. A file system's clock goes
// in ticks, so without this the next change could seem to lie on the other side.
func (e *Entry) mark(event string, at time.Time) {
	_ = appendTo(filepath.Join(e.dir, spansFile), fmt.Appendf(nil, spanFormat, event, at.UnixNano())) // only evidence depends on it
	for deadline := time.Now().Add(maxTickWait); time.Now().Before(deadline); time.Sleep(100 * time.Microsecond) {
		e.touch()
		if status, err := fsx.Lstat(e.alive.Path()); err != nil || status.Changed.After(at) {
			return
		}
	}
}

// Spans returns the entry's spans in order. One that is open ends at until.
func (e *Entry) Spans(until time.Time) (spans []Span) {
	data, _ := os.ReadFile(filepath.Join(e.dir, spansFile)) // it is missing until the first
	for line := range strings.Lines(string(data)) {
		var event string
		var at int64
		switch _, err := fmt.Sscanf(line, spanFormat, &event, &at); {
		case err != nil: // a kill may have cut a line short
		case event == "begin":
			spans = append(spans, Span{Start: time.Unix(0, at), End: until})
		case len(spans) > 0:
			spans[len(spans)-1].End = time.Unix(0, at)
		}
	}
	return spans
}
