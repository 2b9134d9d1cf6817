package responses

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/wire"
)

// messageSeparator stands between the texts of a reply's messages.
const messageSeparator = "\n\n"

// reader passes deltas on as they arrive, and takes the reply from the last event, which repeats all of it.
type reader struct {
	call *wire.Call

	text      strings.Builder   // of the deltas
	textIndex int               // the output item that the last of those belonged to
	added     int               // how many items the stream has begun
	done      []json.RawMessage // the items that it has finished
	response  *response         // nil until the last event
}

// streamEvent has the members of all the events that are read.
type streamEvent struct {
	Delta       string          `json:"delta"`
	OutputIndex int             `json:"output_index"`
	Item        json.RawMessage `json:"item"`
	Response    *response       `json:"response"`
}

// Read implements wire.Reader.
func (r *reader) Read(ctx context.Context, event wire.Event) (last bool, err error) {
	if event.Whole {
		if event.Decode(&r.response) != nil || r.response.Output == nil {
			return true, wire.WrongFormat(event)
		}
		return true, nil
	}
	if event.IsDone() {
		return true, nil
	}
	kind, err := typeOf(event)
	if err != nil {
		return false, err
	}
	var data streamEvent
	switch kind {
	case "response.output_item.added":
		r.added++
	case "response.output_text.delta", "response.refusal.delta":
		if err = event.Decode(&data); err == nil {
			err = r.addText(ctx, data)
		}
	case "response.reasoning_summary_text.delta", "response.reasoning_text.delta":
		if err = event.Decode(&data); err == nil {
			err = r.call.GotThinking(ctx, data.Delta)
		}
	case "response.function_call_arguments.delta":
		err = event.Decode(&data)
		r.call.GotArguments(data.Delta)
	case "response.output_item.done":
		err = event.Decode(&data)
		r.done = append(r.done, data.Item)
	case "response.completed", "response.incomplete", "response.failed":
		if event.Decode(&data) != nil || data.Response == nil {
			return true, wire.WrongFormat(event)
		}
		r.response = data.Response
		if kind != "response.completed" {
			r.response.Status = strings.TrimPrefix(kind, "response.")
		}
		return true, nil
	}
	return false, err
}

// typeOf prefers an event's name to its JSON, since the first events repeat the instructions and every tool.
func typeOf(event wire.Event) (string, error) {
	if strings.HasPrefix(event.Name, "response.") {
		return event.Name, nil
	}
	var data struct {
		Type string `json:"type"`
	}
	err := event.Decode(&data)
	return data.Type, err
}

func (r *reader) addText(ctx context.Context, data streamEvent) error {
	piece := data.Delta
	if r.text.Len() > 0 && data.OutputIndex != r.textIndex {
		piece = messageSeparator + piece
	}
	r.textIndex = data.OutputIndex
	r.text.WriteString(piece)
	return r.call.GotText(ctx, piece)
}

// Reply implements wire.Reader.
func (r *reader) Reply() (wire.Reply, error) {
	if r.response == nil {
		return wire.Reply{}, wire.Incomplete()
	}
	stop, err := r.response.stop()
	if err != nil {
		return wire.Reply{}, err
	}
	items := r.response.Output
	if len(items) == 0 { // Some servers, such as ChatGPT's, do not repeat the items.
		if stop == wire.Finished && len(r.done) < r.added {
			return wire.Reply{}, wire.Incomplete()
		}
		items = r.done
	}
	reply, err := readOutput(items, stop, &r.call.IDs)
	if len(items) == 0 || stop != wire.Finished { // The text may be in no finished item.
		reply.Text = cmp.Or(reply.Text, r.text.String())
	}
	reply.Tokens = r.response.Usage.tokens()
	return reply, err
}
