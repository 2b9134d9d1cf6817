package loop

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/llm"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/fault"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
)

// minResult is the least that a tool's result is cut to, in bytes, to make a request for a summary fit.
const minResult = 256

// countTokens returns a request's size: the provider's last count plus an estimate of what has followed it, or an
// estimate of the whole if that is more, since a provider that cuts a prompt in silence counts only the rest.
func (t *turn) countTokens(request llm.Request) int {
	if llm.CountsByTurn(request.Messages) {
		return llm.Estimate(request)
	}
	since := llm.Estimate(llm.Request{Messages: request.Messages[t.state.CountedMessages:]})
	return max(int(t.state.Tokens)+since, llm.Estimate(request))
}

// compactionPoint returns how many of the first messages to summarise, so that the steps after them fit reserve_ratio.
// The latest step always stays. It returns 0 if no step would be summarised.
func (t *turn) compactionPoint(request llm.Request, size, window int) int {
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

// compactionPointAfterOverflow is compactionPoint for a request that the provider has refused as too long. If there is
// only one step, that is summarised, and only the user messages after it stay.
func (t *turn) compactionPointAfterOverflow(request llm.Request, size, window int) int {
	if len(stepStarts(request.Messages)) != 1 {
		return t.compactionPoint(request, size, window)
	}
	end := len(request.Messages)
	for request.Messages[end-1].Role == llm.User {
		end--
	}
	return end
}

// stepStarts returns the indexes of the model's replies. A cut there never separates a call from its result.
func stepStarts(messages []llm.Message) []int {
	var starts []int
	for i, message := range messages {
		if message.Role == llm.Assistant {
			starts = append(starts, i)
		}
	}
	return starts
}

// instructionRoom returns the bytes of orders and skills that a summary keeps: a quarter of the window. It is less where
// that would leave the conversation so near trigger_ratio that every step brings another summary. size is the provider's
// count for request, which tells how long its tokens are.
func (t *turn) instructionRoom(request llm.Request, size, window int) int {
	config := t.Template.ContextConfig
	estimatedWindow := float64(window) * float64(llm.Estimate(request)) / float64(size)
	free := config.TriggerRatio - config.ReserveRatio - float64(llm.Estimate(t.request(nil)))/estimatedWindow
	share := min(max(free*2/3, 1.0/16), 1.0/4)
	return int(share * estimatedWindow * bytesPerToken)
}

// compact has the model summarise the messages before cut. While that request overflows too, it is tried again with
// half of the steps, and at the last step with its results halved. room is as in journal.Summary.
func (t *turn) compact(ctx context.Context, cut, room int) (*Suspension, error) {
	messages := t.request(t.state.Messages).Messages[:cut]
	prompt := llm.Message{Role: llm.User, Text: t.Template.ContextConfig.CompressionPrompt}
	for {
		request := t.request(nil)
		request.Summary = true
		request.Last = true
		request.Messages = append(slices.Clip(messages), prompt)
		reply, err := t.complete(ctx, request, t.newObserver(true))
		if err == nil {
			keep := len(t.state.Messages) - len(messages)
			summary := &journal.Summary{
				Text: summaryOf(reply, messages), Keep: keep, Room: room, Model: reply.Model, Usage: usage(reply.Usage), Notes: reply.Notes,
			}
			return nil, t.commitCall(ctx, journal.Entry{Summary: summary})
		}
		if !isOverflow(err) {
			return t.modelFailed(ctx, err)
		}
		if steps := stepStarts(messages); len(steps) > 1 {
			messages = messages[:steps[len(steps)/2]]
		} else if !halveResults(messages) {
			return t.modelFailed(ctx, err)
		}
	}
}

func isOverflow(err error) bool {
	failed, ok := errors.AsType[*fault.Error](err)
	return ok && failed.Kind == fault.Overflow
}

// halveResults cuts the tool results to half their length and drops their images. It reports whether any got shorter.
func halveResults(messages []llm.Message) (halved bool) {
	for i, m := range messages {
		if m.Role == llm.ToolResult && (len(m.Text) > minResult || m.Images != nil) {
			messages[i].Text = text.Shorten(m.Text, max(len(m.Text)/2, minResult))
			messages[i].Images = nil
			halved = true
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
