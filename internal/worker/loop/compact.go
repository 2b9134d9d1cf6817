package loop

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/llm"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
)

// minResult is the least that a tool's result is cut to, in bytes, to make a request for a summary fit.
const minResult = 256

// size returns a request's tokens: the provider's last count and an estimate of what has followed, unless an estimate
// of the whole is more.
func (t *turn) size(request llm.Request) int {
	since := llm.Estimate(llm.Request{Messages: request.Messages[t.state.TokensUpTo:]})
	return max(int(t.state.Tokens)+since, llm.Estimate(request))
}

// older returns how many of the first messages to summarise, so that the steps after them fit the reserve.
// The latest step always stays. It returns 0 if no step would be summarised.
func (t *turn) older(request llm.Request, size, window int) int {
	steps := stepStarts(request.Messages)
	if len(steps) < 2 {
		return 0
	}
	// The reserve is in the provider's tokens, and the messages are measured in estimated ones.
	reserve := t.Template.ContextConfig.ReserveRatio * float64(window) * float64(llm.Estimate(request)) / float64(size)
	first := len(steps) - 1
	for first > 1 && float64(llm.Estimate(llm.Request{Messages: request.Messages[steps[first-1]:]})) <= reserve {
		first--
	}
	return steps[first]
}

// olderAfterOverflow is older for a request that the provider has refused. If need be, the latest step goes too.
func (t *turn) olderAfterOverflow(request llm.Request, size, window int) int {
	if window == 0 || window > size {
		window = size
	}
	if len(stepStarts(request.Messages)) != 1 {
		return t.older(request, size, window)
	}
	end := len(request.Messages)
	for request.Messages[end-1].Role == llm.User {
		end--
	}
	return end
}

// stepStarts returns where the conversation can be parted without parting a call from its result.
func stepStarts(messages []llm.Message) []int {
	var starts []int
	for i, message := range messages {
		if message.Role == llm.Assistant {
			starts = append(starts, i)
		}
	}
	return starts
}

// compact has the model summarise the first older messages. If even that is too much for it, it gets fewer, and then
// shorter results.
func (t *turn) compact(ctx context.Context, older int) (*Rest, error) {
	messages := t.request(t.state.Messages).Messages[:older]
	for {
		request := t.request(nil)
		request.Messages = append(slices.Clip(messages), llm.Message{Role: llm.User, Text: t.Template.ContextConfig.CompressionPrompt})
		reply, err := t.complete(ctx, request)
		if err == nil {
			summary := &journal.Summary{Text: summaryOf(reply, messages), Keep: len(t.state.Messages) - len(messages), Model: reply.Model, Usage: usage(reply)}
			return nil, t.commit(ctx, journal.Entry{Summary: summary})
		}
		if fault, ok := errors.AsType[*llm.Error](err); !ok || fault.Kind != llm.Overflow {
			return t.fault(ctx, err)
		}
		if steps := stepStarts(messages); len(steps) > 1 {
			messages = messages[:steps[len(steps)/2]]
		} else if !halveResults(messages) {
			return t.fault(ctx, err)
		}
	}
}

func halveResults(messages []llm.Message) (halved bool) {
	for i, m := range messages {
		if m.Role == llm.ToolResult && (len(m.Text) > minResult || m.Images != nil) {
			messages[i].Text, messages[i].Images, halved = text.Shorten(m.Text, max(len(m.Text)/2, minResult)), nil, true
		}
	}
	return halved
}

// summaryOf returns the model's summary. If it wrote none, a list of its calls is better than nothing.
func summaryOf(reply llm.Reply, messages []llm.Message) string {
	const maxList = 4000
	if strings.TrimSpace(reply.Text) != "" && reply.Stop != llm.Filtered {
		return text.Storable(reply.Text)
	}
	var lines []string
	for _, message := range messages {
		for _, call := range message.Calls {
			lines = append(lines, describe(journal.Call(call)))
		}
	}
	return "No summary could be written. These were your latest calls:\n" + text.Tail(strings.Join(lines, "\n"), maxList)
}
