package cli

import (
	"encoding/json"

	"github.com/tmc/langchaingo/llms"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/wire"
)

// meter gives each step its tokens. Most CLIs count only at the end of their turn, and a budget must hold before that. So a
// step without a count is charged an estimate, which is set off against the next count.
type meter struct {
	charged wire.Tokens
	// running says that the CLI counts in mid-turn. A step without a count is then one more call of a message that was counted.
	running bool
}

// charge returns a step's tokens. counted is all that the CLI has reported so far, and fresh says that some of it is new.
func (m *meter) charge(counted wire.Tokens, fresh, midTurn bool, estimate wire.Tokens) wire.Tokens {
	m.running = m.running || (fresh && midTurn)
	due := estimate
	if fresh || m.running {
		due = wire.Tokens{Input: max(counted.Input-m.charged.Input, 0), Output: max(counted.Output-m.charged.Output, 0)}
		due.Cached = min(counted.Cached-m.charged.Cached, due.Input)
	}
	m.charged = sum(m.charged, due)
	return due
}

func sum(a, b wire.Tokens) wire.Tokens {
	return wire.Tokens{Input: a.Input + b.Input, Cached: a.Cached + b.Cached, Output: a.Output + b.Output}
}

// estimate returns roughly the tokens of a step.
func estimate(call *wire.Call, h history, reply wire.Reply) wire.Tokens {
	const bytesPerToken = 4
	sizeOf := func(text string, calls []llms.ToolCall) int {
		size := len(text)
		for _, call := range calls {
			size += len(call.FunctionCall.Name) + len(call.FunctionCall.Arguments)
		}
		return size
	}
	input := len(call.System)
	for _, tool := range call.Tools {
		schema, _ := tool.Function.Parameters.(json.RawMessage)
		input += len(tool.Function.Description) + len(schema)
	}
	for _, exchange := range h.exchanges {
		input += sizeOf(exchange.Text, exchange.Calls)
		for _, result := range exchange.Results {
			input += len(result.Content)
		}
	}
	return wire.Tokens{Input: int64(input / bytesPerToken), Output: int64(sizeOf(reply.Text, reply.Calls) / bytesPerToken)}
}
