package llm

import (
	"encoding/json"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/think"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/wire"
)

// reply converts what a model answered in the format spoken.
func (m *model) reply(request Request, answered wire.Reply, spoken api) Reply {
	reply := Reply{Model: m.id, Text: think.Answer(answered.Text), Stop: answered.Stop, Usage: m.usageOf(request, answered)}
	reply.Notes = answered.Notes
	for _, call := range answered.Calls {
		reply.Calls = append(reply.Calls, Call{ID: call.ID, Name: call.FunctionCall.Name, Arguments: call.FunctionCall.Arguments})
	}
	if answered.Native != nil && (strings.TrimSpace(reply.Text) != "" || len(reply.Calls) > 0) {
		reply.Raw = json.RawMessage(`{"` + string(spoken) + `":` + string(answered.Native) + `}`)
	}
	return reply
}
