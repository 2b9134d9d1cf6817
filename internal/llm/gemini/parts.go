package gemini

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/wire"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

// replyParts collects the parts of a reply. It joins pieces of text that have no signature. A signature belongs to the
// very part that it came on, so such a part is kept as it is, even if its text is empty.
type replyParts []*replyPart

type replyPart struct {
	part
	raw  json.RawMessage // the part as it came, or nil for joined text
	text strings.Builder
}

func (p *replyParts) add(piece part, raw json.RawMessage) {
	plain := piece.Text != nil && piece.ThoughtSignature == "" && piece.FunctionCall == nil
	if plain && *piece.Text == "" {
		return // Gemini refuses it in a request.
	}
	if plain {
		raw = nil
	}
	if n := len(*p); !plain || n == 0 || (*p)[n-1].raw != nil || (*p)[n-1].Thought != piece.Thought {
		*p = append(*p, &replyPart{part: piece, raw: raw})
	}
	if piece.Text != nil {
		(*p)[len(*p)-1].text.WriteString(*piece.Text)
	}
}

// reply returns the reply that the parts make, without its tokens.
func (p replyParts) reply(stop wire.Stop, ids *wire.CallIDs) (reply wire.Reply, err error) {
	reply.Stop = stop
	var answer strings.Builder
	var native []any
	for _, next := range p {
		if !next.Thought {
			answer.WriteString(next.text.String())
		}
		switch {
		case next.raw == nil:
			native = append(native, part{Text: new(next.text.String()), Thought: next.Thought})
		case next.FunctionCall == nil:
			native = append(native, next.raw)
		case stop == wire.Finished:
			native = append(native, addCall(&reply, next, ids))
		}
	}
	reply.Text = answer.String()
	if len(native) > 0 {
		reply.Native, err = text.JSON(native)
	}
	return reply, err
}

// addCall adds a function call to a reply. It returns the part to send back, which has arguments that Gemini accepts and,
// if it came with an id, the call's unique one.
func addCall(reply *wire.Reply, given *replyPart, ids *wire.CallIDs) any {
	function := *given.FunctionCall
	var written string
	asJSON := json.Unmarshal(function.Args, &written) != nil // Some gateways give a string.
	if asJSON && function.Args != nil {
		compact, _ := text.JSON(function.Args) // It has been parsed, so it is valid.
		written = string(compact)
	}
	written = cmp.Or(written, "{}")
	id := ids.Unique(function.ID)
	reply.Calls = append(reply.Calls, wire.ToolCall(id, function.Name, written))

	accepted := wire.ObjectOrEmpty(written)
	if asJSON && accepted == written && (function.ID == "" || function.ID == id) {
		return given.raw
	}
	function.Args = json.RawMessage(accepted)
	if function.ID != "" {
		function.ID = id
	}
	return part{FunctionCall: &function, ThoughtSignature: given.ThoughtSignature}
}
