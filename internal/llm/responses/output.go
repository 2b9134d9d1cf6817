package responses

import (
	"cmp"
	"encoding/json"
	"net/http"
	"slices"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/fault"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/wire"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

type response struct {
	Status            string            `json:"status"`
	Output            []json.RawMessage `json:"output"`
	Usage             usage             `json:"usage"`
	Error             *json.RawMessage  `json:"error"`
	IncompleteDetails struct {
		Reason string `json:"reason"`
	} `json:"incomplete_details"`
}

// usage has floats, because some servers write a count with a decimal point.
type usage struct {
	Input        float64 `json:"input_tokens"`
	Output       float64 `json:"output_tokens"`
	InputDetails struct {
		Cached     float64 `json:"cached_tokens"`
		CacheWrite float64 `json:"cache_write_tokens"`
	} `json:"input_tokens_details"`
}

func (u usage) tokens() wire.Tokens {
	return wire.Tokens{
		Input: wire.Count(u.Input), Output: wire.Count(u.Output),
		Cached: wire.Count(u.InputDetails.Cached), CacheWrite: wire.Count(u.InputDetails.CacheWrite),
	}
}

// stop says why the response ended, or returns its failure.
func (r *response) stop() (wire.Stop, error) {
	switch {
	case r.Status == "completed" || r.Status == "":
		return wire.Finished, nil
	case r.Status == "incomplete":
		return max(wire.StopOf(r.IncompleteDetails.Reason), wire.Truncated), nil
	case r.Error != nil:
		return 0, fault.FromResponse(http.StatusOK, nil, string(*r.Error))
	}
	return 0, wire.GaveUp(r.Status)
}

// outputItem is what is read of a message, a function call or reasoning.
type outputItem struct {
	Type    string       `json:"type"`
	Phase   string       `json:"phase"`
	Content []outputPart `json:"content"`

	CallID string `json:"call_id"`
	Name   string `json:"name"`
	// Arguments is a string, but some servers give the object itself.
	Arguments json.RawMessage `json:"arguments"`

	EncryptedContent string `json:"encrypted_content"`

	raw json.RawMessage // the whole item, with the members that are not read
}

type outputPart struct {
	Type    string `json:"type"`
	Text    string `json:"text"`
	Refusal string `json:"refusal"`
}

func (i outputItem) refuses() bool {
	return slices.ContainsFunc(i.Content, func(part outputPart) bool { return part.Type == "refusal" })
}

func decodeItems(output []json.RawMessage) ([]outputItem, error) {
	items := make([]outputItem, len(output))
	for i, raw := range output {
		item := &items[i]
		item.raw = raw
		err := json.Unmarshal(raw, item)
		// An item of another type may use the same names for other things. It is only sent back.
		if item.Type == "" || (err != nil && (item.Type == "message" || item.Type == "function_call")) {
			return nil, wire.WrongFormat(wire.Event{Data: string(raw)})
		}
	}
	return items, nil
}

// readOutput returns the reply that a response's items make, without its tokens.
func readOutput(output []json.RawMessage, stop wire.Stop, ids *wire.CallIDs) (wire.Reply, error) {
	items, err := decodeItems(output)
	if err != nil {
		return wire.Reply{}, err
	}
	reply := wire.Reply{Stop: stop}
	if slices.ContainsFunc(items, outputItem.refuses) {
		reply.Stop = wire.Filtered
	}
	var native []json.RawMessage
	var end int // of native, without the reasoning that nothing follows, which the provider would refuse
	for _, item := range items {
		switch item.Type {
		case "function_call":
			if reply.Stop != wire.Finished {
				continue
			}
			if item.raw, err = addCall(&reply, item, ids); err != nil {
				return wire.Reply{}, err
			}
		case "reasoning":
			if item.EncryptedContent != "" || len(item.Content) > 0 { // or it is only the id of something that was not stored
				native = append(native, item.raw)
			}
			continue
		}
		native = append(native, item.raw)
		end = len(native)
	}
	reply.Text = textOf(items, reply.Stop == wire.Finished && len(reply.Calls) == 0)
	if end > 0 {
		reply.Native, err = text.JSON(native[:end])
	}
	return reply, err
}

// textOf joins the messages among a reply's items. Commentary announces work, so it is no part of a final answer, and a
// reply with nothing else is empty and gets asked for again.
func textOf(items []outputItem, final bool) (joined string) {
	for _, item := range items {
		if item.Type != "message" || (final && item.Phase == "commentary") {
			continue
		}
		if joined != "" {
			joined += messageSeparator
		}
		for _, part := range item.Content {
			joined += cmp.Or(part.Text, part.Refusal)
		}
	}
	return joined
}

// addCall adds a function call to a reply. It returns the item to send back, which has the call's unique id, and
// arguments that the provider accepts.
func addCall(reply *wire.Reply, item outputItem, ids *wire.CallIDs) (json.RawMessage, error) {
	var written string
	isString := json.Unmarshal(item.Arguments, &written) == nil
	if !isString {
		written = string(item.Arguments)
	}
	id := ids.Unique(item.CallID)
	reply.Calls = append(reply.Calls, wire.ToolCall(id, item.Name, written))

	accepted := wire.ObjectOrEmpty(written)
	if isString && accepted == written && id == item.CallID {
		return item.raw, nil
	}
	var members map[string]any
	if err := json.Unmarshal(item.raw, &members); err != nil {
		return nil, err
	}
	members["call_id"] = id
	members["arguments"] = accepted
	return text.JSON(members)
}
