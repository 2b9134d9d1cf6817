package wire

import (
	"slices"
	"strings"
	"unique"

	"github.com/tmc/langchaingo/llms"

	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

// Encoder writes the request bodies of one conversation. It keeps the pieces of the last one, so a call
// encodes only what is new. It recognizes a message or a list of tools by its address in memory, so neither may be
// changed once it has been passed. It is not safe for concurrent use.
type Encoder struct {
	// Head returns a struct with all of a request but its messages. It must have at least one JSON member.
	Head func(*Call) any
	// Field is the name of the request's list of messages.
	Field string
	// System returns the elements that the system prompt adds to the start of that list. It is nil if Head has the prompt.
	System func(*Call) []any
	// Exchange returns the elements that an exchange adds to that list.
	Exchange func(*Call, Exchange) ([]any, error)
	// CacheMarks has Exchange.CacheMark set on the last exchange, and on the last of the previous request, since
	// Anthropic looks only 20 blocks back for what it has cached.
	CacheMarks bool

	settings  Settings
	tools     []llms.Tool
	head      unique.Handle[string] // up to the list's first exchange; the workers of a template share it
	hasSystem bool                  // the list has an element before that
	messages  []llms.MessageContent
	exchanges []encodedExchange
}

type encodedExchange struct {
	end      int // the index after its last message
	marked   bool
	elements Body // with a comma before each
}

// Encode returns the body of a call's request.
func (e *Encoder) Encode(call *Call) (Body, error) {
	if err := e.encodeHead(call); err != nil {
		return nil, err
	}
	if err := e.encodeExchanges(call); err != nil {
		e.exchanges = nil
		return nil, err
	}
	body := append(make(Body, 0, 2*len(e.exchanges)+2), piece{json: e.head.Value()})
	for _, exchange := range e.exchanges {
		body = append(body, exchange.elements...)
	}
	if !e.hasSystem && len(body) > 1 {
		body[1].json = strings.TrimPrefix(body[1].json, ",")
	}
	return append(body, piece{json: "]}"}), nil
}

func (e *Encoder) encodeHead(call *Call) error {
	if e.head != (unique.Handle[string]{}) && call.Settings == e.settings && isSame(call.Tools, e.tools) {
		return nil
	}
	head, err := text.JSON(e.Head(call))
	if err != nil {
		return err
	}
	var system []byte
	if e.System != nil && call.System != "" {
		if system, err = encodeElements(e.System(call)); err != nil {
			return err
		}
	}
	if call.Model != e.settings.Model {
		e.exchanges = nil
	}
	e.head = unique.Make(string(head[:len(head)-1]) + `,"` + e.Field + `":[` + strings.TrimPrefix(string(system), ","))
	e.hasSystem = len(system) > 0
	e.settings = call.Settings
	e.tools = call.Tools
	return nil
}

func (e *Encoder) encodeExchanges(call *Call) error {
	messages := call.messages
	unchanged := 0
	for unchanged < min(len(messages), len(e.messages)) && isSame(messages[unchanged].Parts, e.messages[unchanged].Parts) {
		unchanged++
	}
	previousEnd := lastReplyIn(messages) // where the previous request ended
	known := e.exchanges
	e.exchanges = e.exchanges[:0] // Each element is read before it is overwritten.
	for start := 0; start < len(messages); {
		end := exchangeEnd(messages, start)
		marked := e.CacheMarks && (end == len(messages) || end == previousEnd)
		encoded := encodedExchange{end: end, marked: marked}
		if i := len(e.exchanges); end <= unchanged && i < len(known) && known[i].end == end && known[i].marked == marked {
			encoded = known[i]
		} else {
			exchange := readExchange(messages[start:end])
			exchange.CacheMark = marked
			elements, err := e.Exchange(call, exchange)
			if err != nil {
				return err
			}
			list, err := encodeElements(elements)
			if err != nil {
				return err
			}
			if len(list) > 0 {
				encoded.elements = NewBody(list, exchange.texts()...)
			}
		}
		e.exchanges = append(e.exchanges, encoded)
		start = end
	}
	e.messages = append(e.messages[:0], messages...)
	return nil
}

// encodeElements returns the elements of a JSON array, with a comma before each.
func encodeElements(elements []any) ([]byte, error) {
	if len(elements) == 0 {
		return nil, nil
	}
	array, err := text.JSON(elements)
	if err != nil {
		return nil, err
	}
	array[0] = ','
	return array[:len(array)-1], nil
}

// lastReplyIn returns the index of the last assistant message, or -1.
func lastReplyIn(messages []llms.MessageContent) int {
	for i, message := range slices.Backward(messages) {
		if message.Role == llms.ChatMessageTypeAI {
			return i
		}
	}
	return -1
}

// isSame reports whether two slices are the very same elements in memory.
func isSame[T any](a, b []T) bool {
	return len(a) == len(b) && (len(a) == 0 || &a[0] == &b[0])
}
