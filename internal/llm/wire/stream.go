package wire

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"iter"
	"net/http"
	"strings"

	"github.com/tmaxmax/go-sse"
	"github.com/tmc/langchaingo/llms"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/fault"
)

const (
	// maxStreamBytes allows for the longest reply with a few hundred bytes of JSON around each token.
	maxStreamBytes = 256 << 20
	// tailBytes is how much of a stream is kept at each event, since that may hold the start of an error that follows it.
	tailBytes = 4 << 10
)

// Event is one piece of a provider's answer.
type Event struct {
	// Name is the name of a server-sent event, or "".
	Name string
	// Data is valid UTF-8, and not empty.
	Data string
	// Whole says that the answer is no stream, and that Data is all of it. Some gateways answer so whatever they are asked.
	Whole bool
}

// Decode reads the event's JSON into a struct.
func (e Event) Decode(value any) error {
	if err := json.Unmarshal([]byte(e.Data), value); err != nil {
		return WrongFormat(e)
	}
	return nil
}

// IsDone reports whether the event is the mark that ends a stream of Chat Completions. Gateways add it to the other APIs too.
func (e Event) IsDone() bool { return strings.TrimSpace(e.Data) == "[DONE]" }

// isKeepAlive is also true of a comment that a gateway has passed on as data.
func (e Event) isKeepAlive() bool {
	data := strings.TrimSpace(e.Data)
	return data == "" || data[0] == ':' || data == `{"type":"ping"}` || e.Name == "ping" || e.Name == "keepalive"
}

// WrongFormat returns the error for an event in another shape than the API's, such as a gateway's status page.
func WrongFormat(event Event) error {
	return fault.New(fault.Unreachable, "the reply is not in this API's format: %s", event.Data)
}

// Incomplete returns the error for a stream that ended before its reply did.
func Incomplete() error {
	return fault.New(fault.Unreachable, "the reply broke off: its stream ended early")
}

// GaveUp returns the error for a reply that the provider began and could not finish.
func GaveUp(reason string) error {
	return &fault.Error{
		Kind: fault.Unreachable, Message: "the provider gave up on the reply: " + reason, BrokeOff: true,
		MalformedCall: says(reason, "malformedfunctioncall"),
	}
}

func tooLong() error {
	return fault.New(fault.Unreachable, "the reply is longer than %d MiB", maxReplyBytes>>20)
}

// Reader builds the reply to one call from the events of its answer.
type Reader interface {
	// Read takes the next event, and reports whether it was the API's last. An event whose JSON has a member "error" at
	// the top has been turned into an error before.
	Read(ctx context.Context, event Event) (last bool, err error)
	// Reply is called after the last event, or when the answer has ended cleanly without one. It must fail, with
	// Incomplete, unless the provider has said that the reply is whole.
	Reply() (Reply, error)
}

// Send makes the call, and returns its whole reply. Its error is a *fault.Error, also if ctx is done.
func (c *Call) Send(ctx context.Context, endpoint *Endpoint, request Request, reader Reader) (*llms.ContentResponse, error) {
	ctx, watch := newWatchdog(ctx, endpoint.Timeout)
	defer watch.stop()
	var reply Reply
	var began bool
	response, err := endpoint.open(ctx, request)
	if err == nil {
		defer response.Body.Close()
		body := guardedReader{io.LimitReader(response.Body, maxStreamBytes), watch}
		frames := endpoint.Frames
		if frames == nil {
			frames = serverSentEvents
		}
		if began, err = c.read(ctx, frames(body), response.Header, reader, watch); err == nil {
			reply, err = reader.Reply()
		}
		if err == nil {
			watch.drain(response.Body)
			return reply.Response(), nil
		}
	}
	failed := AsFault(err)
	if silence, ok := errors.AsType[*fault.Error](context.Cause(ctx)); ok {
		failed = silence
	}
	failed.BrokeOff = began || ctx.Err() != nil
	failed.Written = c.written
	return nil, failed
}

// read gives the events to the reader, up to the last. It reports whether the reader has taken any.
func (c *Call) read(
	ctx context.Context, events iter.Seq2[Event, error], header http.Header, reader Reader, watch *watchdog,
) (began bool, err error) {
	var surrogates surrogateJoiner
	for event, err := range events {
		if _, classified := errors.AsType[*fault.Error](err); classified {
			return began, err
		} else if err != nil {
			return true, fault.New(fault.Unreachable, "the reply broke off: %v", err)
		}
		if event.isKeepAlive() {
			continue
		}
		event.Data = surrogates.join(strings.ToValidUTF8(event.Data, "\uFFFD"))
		if event.Name == "error" || fault.InBody(event.Data) {
			return began, fault.FromResponse(http.StatusOK, header, event.Data)
		}
		watch.progress()
		last, err := reader.Read(ctx, event)
		if err != nil {
			return began, err
		}
		if last {
			return true, nil
		}
		began = true
		if c.written > maxReplyBytes {
			return true, tooLong()
		}
	}
	return began, nil
}

// serverSentEvents returns the events of a stream, or one for an answer that is a document. It goes by the first
// character, because gateways label both wrongly.
func serverSentEvents(body io.Reader) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		buffered := bufio.NewReaderSize(body, 16) // Longer reads pass it by.
		first, err := firstCharacter(buffered)
		if err != nil {
			yield(Event{}, err)
			return
		}
		if first == '{' || first == '[' || first == '<' {
			document, err := io.ReadAll(io.LimitReader(buffered, maxReplyBytes+1))
			if len(document) > maxReplyBytes {
				err = tooLong()
			}
			yield(Event{Data: string(document), Whole: true}, err)
			return
		}
		// Some servers end their last event without a blank line.
		var tail bytes.Buffer
		terminated := io.MultiReader(io.TeeReader(buffered, &tail), strings.NewReader("\n\n"))
		isStream := first == ':'
		for event, err := range sse.Read(terminated, &sse.ReadConfig{MaxEventSize: maxReplyBytes}) {
			isStream = true
			tail.Next(max(0, tail.Len()-tailBytes))
			if !yield(Event{Name: event.Type, Data: event.Data}, err) {
				return
			}
		}
		// Gemini ends a stream that fails with an error in plain JSON, which is no event.
		if start := bytes.LastIndex(tail.Bytes(), []byte("\n{")); start >= 0 && fault.InBody(tail.String()[start:]) {
			yield(Event{Data: tail.String()[start+1:]}, nil)
		} else if !isStream { // such as a proxy's error in plain words
			yield(Event{}, WrongFormat(Event{Data: strings.ToValidUTF8(tail.String(), "\uFFFD")}))
		}
	}
}

// firstCharacter skips the white space that keeps a connection alive, and returns the next byte without reading it.
func firstCharacter(reader *bufio.Reader) (byte, error) {
	for {
		next, err := reader.ReadByte()
		if err != nil {
			return 0, err
		}
		if !strings.ContainsRune(" \t\r\n", rune(next)) {
			return next, reader.UnreadByte()
		}
	}
}
