package bedrock

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"iter"
	"net/http"
	"strings"

	"github.com/aws/smithy-go/eventstream"
	"github.com/tidwall/gjson"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/fault"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/wire"
)

// frames returns the events of Anthropic's API that an AWS event stream carries. Their reader notices an early end.
func frames(body io.Reader) iter.Seq2[wire.Event, error] {
	return func(yield func(wire.Event, error) bool) {
		buffered := bufio.NewReader(body)
		decoder := eventstream.NewDecoder()
		for {
			event, err := nextEvent(decoder, buffered)
			if errors.Is(err, io.EOF) || !yield(event, err) || err != nil {
				return
			}
		}
	}
}

// nextEvent reads one message. Its event is empty if it is of a kind that carries none.
func nextEvent(decoder *eventstream.Decoder, body *bufio.Reader) (wire.Event, error) {
	first, err := body.Peek(1)
	if err != nil {
		return wire.Event{}, err
	}
	if first[0] != 0 { // A message starts with its length in four bytes, and is shorter than 16 MiB.
		text, _ := body.Peek(body.Buffered())
		return wire.Event{}, wire.WrongFormat(wire.Event{Data: strings.ToValidUTF8(string(text), "\uFFFD")})
	}
	message, err := decoder.Decode(body, nil)
	if err != nil {
		return wire.Event{}, err
	}
	header := func(name string) string {
		if value := message.Headers.Get(name); value != nil {
			return value.String()
		}
		return ""
	}
	if header(":message-type") != "event" {
		name := cmp.Or(header(":exception-type"), header(":error-code"))
		return wire.Event{}, fault.FromResponse(statusOf(name), nil, cmp.Or(string(message.Payload), header(":error-message"), name))
	}
	if header(":event-type") != "chunk" {
		return wire.Event{}, nil
	}
	var chunk struct{ Bytes []byte }
	if err := json.Unmarshal(message.Payload, &chunk); err != nil {
		return wire.Event{}, err
	}
	return wire.Event{Name: gjson.GetBytes(chunk.Bytes, "type").Str, Data: string(chunk.Bytes)}, nil
}

// statusOf returns the HTTP status that says what an exception in a stream means.
func statusOf(exception string) int {
	statuses := map[string]int{
		"validationexception":         http.StatusBadRequest,
		"accessdeniedexception":       http.StatusForbidden,
		"modeltimeoutexception":       http.StatusRequestTimeout,
		"throttlingexception":         http.StatusTooManyRequests,
		"serviceunavailableexception": http.StatusServiceUnavailable,
	}
	return cmp.Or(statuses[strings.ToLower(exception)], http.StatusInternalServerError)
}
