package proc

import (
	"fmt"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

// Output is a writer that keeps the start and the end of a program's output, in bounded memory.
type Output struct {
	keep       int
	head, tail []byte
	total      int64
}

// NewOutput returns an Output that can give texts of up to size bytes.
func NewOutput(size int) *Output { return &Output{keep: size} }

// Write never fails.
func (o *Output) Write(p []byte) (int, error) {
	o.total += int64(len(p))
	toHead := min(len(p), o.keep-len(o.head))
	o.head = append(o.head, p[:toHead]...)
	o.tail = append(o.tail, p[toHead:]...)
	if len(o.tail) > 2*o.keep {
		o.tail = append(o.tail[:0], o.tail[len(o.tail)-o.keep:]...)
	}
	return len(p), nil
}

// Len returns the number of bytes written.
func (o *Output) Len() int64 { return o.total }

// Text returns the output as valid text. If that is over size bytes, a note takes the place of its middle.
func (o *Output) Text(size int) string {
	kept := text.Storable(string(o.head) + string(o.tail))
	if len(kept) <= size && int64(len(o.head)+len(o.tail)) == o.total {
		return kept
	}
	note := fmt.Sprintf("\n[… cut from %d bytes. For the rest, filter the output, or send it to a file …]\n", o.total)
	room := min(max(size-len(note), 0), len(kept))
	head, tail := text.Head(kept, room/3), text.Tail(kept, room-room/3)
	// Whole lines read better, and leave no half of a secret that redaction would miss.
	if end := strings.LastIndexByte(head, '\n'); end > len(head)/2 {
		head = head[:end]
	}
	if start := strings.IndexByte(tail, '\n'); start < len(tail)/2 {
		tail = tail[start+1:]
	}
	return head + note + tail
}
