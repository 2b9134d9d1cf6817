package loop

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/llm"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
	"github.com/mcpsubagents/mcp-subagents/internal/text/remedy"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
)

// step calls the model once: for its next reply or, if the conversation has grown too long, for a summary.
func (t *turn) step(ctx context.Context) (*Rest, error) {
	model := t.choices()[0]
	window := t.Models.Window(ctx, model)
	if fixed := llm.Estimate(t.request(nil)); window > 0 && fixed > window/2 {
		return t.fail(ctx, journal.ProviderError, fmt.Sprintf("Its system prompt and tools take about %d tokens, over half of the %d that %s has. "+
			"Raise %s, or use a template with fewer tools.", fixed, window, model, t.Models.WindowSetting(ctx, model)))
	}
	request := t.request(t.state.Messages)
	size := t.size(request)
	// Straight after a summary the conversation is as short as it should get, so only an overflow brings another.
	if window > 0 && float64(size) >= t.Template.ContextConfig.TriggerRatio*float64(window) && t.state.TokensUpTo > 0 {
		if older := t.older(request, size, window); older > 0 {
			return t.compact(ctx, older)
		}
	}
	reply, err := t.complete(ctx, request)
	if fault, ok := errors.AsType[*llm.Error](err); ok && fault.Kind == llm.Overflow {
		if older := t.olderAfterOverflow(request, size, window); older > 0 {
			return t.compact(ctx, older)
		}
	}
	if err != nil {
		return t.fault(ctx, err)
	}
	entry := t.record(reply)
	if len(entry.Calls) > 0 {
		t.activity = describe(entry.Calls[0])
	}
	return nil, t.commit(ctx, journal.Entry{Reply: entry})
}

func (t *turn) complete(ctx context.Context, request llm.Request) (llm.Reply, error) {
	request.Once = t.Probing
	reply, err := t.Models.Complete(ctx, t.choices(), request)
	t.Probing = t.Probing && err != nil
	return reply, err
}

// choices starts with the model that answered last: a fallback that has taken over stays.
func (t *turn) choices() []string {
	i := max(slices.Index(t.Choices, t.state.Model), 0)
	return slices.Concat(t.Choices[i:], t.Choices[:i])
}

// fault ends the turn on an error of the provider's.
func (t *turn) fault(ctx context.Context, err error) (*Rest, error) {
	fault, ok := errors.AsType[*llm.Error](err)
	if !ok {
		return nil, err
	}
	pause := func(reason journal.Reason, r remedy.Remedy) (*Rest, error) {
		return &Rest{Pause: &journal.Ending{Reason: reason, Problem: remedy.Problem{Cause: fault.Error() + "\n", Remedy: r}}}, nil
	}
	switch fault.Kind {
	case llm.Quota:
		return pause(journal.Quota, remedy.AddCredit)
	case llm.Unreachable:
		return pause(journal.Unreachable, remedy.AwaitOutageEnd)
	case llm.Overflow:
		return t.fail(ctx, journal.ProviderError, fault.Error()+"\nNothing is left to summarise. Give it a shorter prompt, or a model with a larger window.")
	default:
		return t.fail(ctx, journal.ProviderError, fault.Error()+"\nOnce the key, model or setting is put right, a message lets it go on.")
	}
}

// request returns the request for a conversation. Only its latest images go with it.
func (t *turn) request(messages []journal.Message) llm.Request {
	request := llm.Request{
		System: t.Setup.System, Tools: t.Setup.Tools, Messages: make([]llm.Message, 0, len(messages)+1),
		Temperature: t.Template.Temperature, ReasoningEffort: t.Template.ReasoningEffort, MaxOutputTokens: t.Template.MaxOutputTokens,
	}
	keep, total, before := *t.Template.ContextConfig.MaxImageNum, 0, 0
	for _, m := range messages {
		if m.Result != nil {
			total += len(m.Result.Images)
		}
	}
	dropped := max(total-keep, 0)
	for _, m := range messages {
		switch {
		case m.Reply != nil:
			droppedSince := min(dropped, before) > max(before-keep, 0)
			request.Messages = append(request.Messages, assistant(m.Reply, m.Rebased || droppedSince))
		case m.Result != nil:
			request.Messages = append(request.Messages, toolResult(m, max(dropped-before, 0)))
			before += len(m.Result.Images)
		default:
			request.Messages = append(request.Messages, llm.Message{Role: llm.User, Text: m.Text})
		}
	}
	return request
}

func assistant(reply *journal.Reply, rebased bool) llm.Message {
	message := llm.Message{Role: llm.Assistant, Text: reply.Text, Model: reply.Model, Raw: reply.Raw, Rebased: rebased}
	for _, call := range reply.Calls {
		message.Calls = append(message.Calls, llm.Call(call))
	}
	return message
}

// toolResult leaves out the first drop of a result's images.
func toolResult(m journal.Message, drop int) llm.Message {
	message := llm.Message{Role: llm.ToolResult, Text: m.Result.Text, CallID: m.Call.ID, ToolName: m.Call.Name, Failed: m.Result.Failed}
	for _, image := range m.Result.Images[min(drop, len(m.Result.Images)):] {
		message.Images = append(message.Images, llm.Image(image))
	}
	return message
}

// record turns a reply into its entry.
func (t *turn) record(reply llm.Reply) *journal.Reply {
	entry := &journal.Reply{At: time.Now().UnixMilli(), Model: reply.Model, Text: text.Storable(reply.Text), Raw: reply.Raw, Usage: usage(reply)}
	for _, call := range reply.Calls {
		entry.Calls = append(entry.Calls, journal.Call(call))
	}
	switch {
	case reply.Stop == llm.Filtered:
		entry.Flaw = journal.Filtered
	case reply.Stop == llm.Cut:
		entry.Flaw = journal.Cut
	case len(reply.Calls) > 0:
	case strings.TrimSpace(reply.Text) == "":
		entry.Flaw = journal.Empty
	case isCallAsText(reply.Text, t.Setup.Tools) && !t.fitsSchema(reply.Text):
		entry.Flaw = journal.CallAsText
	}
	return entry
}

func (t *turn) fitsSchema(answer string) bool {
	if t.schema == nil {
		return false
	}
	_, err := t.schema.Extract(answer)
	return err == nil
}

func usage(reply llm.Reply) journal.Usage {
	u := reply.Usage
	return journal.Usage{Steps: 1, InputTokens: u.InputTokens, CachedTokens: u.CachedTokens, OutputTokens: u.OutputTokens, CostUSD: u.CostUSD}
}

// describe names a call for onlookers: its tool, and its first argument if that is text.
func describe(call journal.Call) string {
	const size = 120
	decoder := json.NewDecoder(strings.NewReader(call.Arguments))
	var value json.Token
	for range 3 { // the brace, the name and the value
		value, _ = decoder.Token()
	}
	subject, _ := value.(string)
	return text.Storable(text.Line(call.Name+" "+text.Head(subject, size), size))
}
