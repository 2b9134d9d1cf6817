package scripted

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"unicode/utf8"
)

// Steps for Reply.Midway, which also takes Fail, and any of the three inside Hold or Slow.
var (
	// GoOn sends the rest of the reply.
	GoOn = Reply{}
	// BreakOff drops the connection.
	BreakOff = Reply{brokenOff: true}
)

// Midway returns r with a step in the middle of its stream: after its thinking and the first half of its text or, if it
// has no text, of its first call's arguments. A request that is not streamed gets r whole.
func (r Reply) Midway(step Step) Reply {
	r.midway = step
	return r
}

// A stream writes one reply as server-sent events. It flushes only midway, which spares the benchmarks a system call
// for each event.
type stream struct {
	w       http.ResponseWriter
	request *Request
	format  api
	midway  Step
	failed  bool
}

// send writes an event. The name may be empty.
func (s *stream) send(name string, data any) {
	encoded, _ := json.Marshal(data) // only strings and numbers
	s.write(name, encoded)
}

func (s *stream) write(name string, data []byte) {
	if s.failed {
		return
	}
	if name != "" {
		fmt.Fprintf(s.w, "event: %s\n", name)
	}
	fmt.Fprintf(s.w, "data: %s\n\n", data)
}

// pieces hands text to send in up to four pieces, and takes the midway step, if it is still to come, after the second.
func (s *stream) pieces(ctx context.Context, text string, send func(piece string)) {
	if text == "" {
		return
	}
	for i, half := range halves(text) {
		if i == 1 {
			s.interrupt(ctx)
		}
		for _, piece := range halves(half) {
			if piece != "" {
				send(piece)
			}
		}
	}
}

func (s *stream) interrupt(ctx context.Context) {
	step := s.midway
	if step == nil {
		return
	}
	s.midway = nil
	_ = http.NewResponseController(s.w).Flush() // a client that has gone needs no answer
	switch next := step.Reply(ctx, s.request); {
	case next.brokenOff:
		panic(http.ErrAbortHandler)
	case next.Failure != nil:
		s.send(s.format.errorEvent(), next.Failure.body())
		s.failed = true
	}
}

// halves cuts text between two characters.
func halves(text string) [2]string {
	middle := len(text) / 2
	for middle > 0 && !utf8.RuneStart(text[middle]) {
		middle--
	}
	return [2]string{text[:middle], text[middle:]}
}
