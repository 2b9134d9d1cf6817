package loop

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/mcpsubagents/mcp-subagents/internal/llm"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/fault"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
	"github.com/mcpsubagents/mcp-subagents/internal/text/remedy"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
)

// step calls the model once: for its next reply or, if the conversation has grown too long, for a summary.
func (t *turn) step(ctx context.Context) (*Suspension, error) {
	model := t.modelOrder()[0]
	window := t.Models.Window(ctx, model)
	if fixed := llm.Estimate(t.request(nil)); window > 0 && fixed > window/2 {
		why := fmt.Sprintf("Its system prompt and tools take about %d tokens, over half of the %d that %s has. "+
			"Raise %s, shorten the project's instruction files, or use a template with fewer tools or with project_instructions: false.",
			fixed, window, model, t.Models.WindowSetting(ctx, model))
		return t.fail(ctx, journal.ProviderError, why)
	}
	request := t.request(t.state.Messages)
	request.Last = t.state.WrappingUp
	size := t.countTokens(request)
	// Straight after a summary the conversation is as short as it should get, so only an overflow brings another.
	if window > 0 && float64(size) >= t.Template.ContextConfig.TriggerRatio*float64(window) && t.state.CountedMessages > 0 {
		if cut := t.compactionPoint(request, size, window); cut > 0 {
			return t.compact(ctx, cut, t.instructionRoom(request, size, window))
		}
	}
	reply, err := t.complete(ctx, request, t.newObserver(false))
	if isOverflow(err) {
		if window == 0 || window > size { // the refusal shows that the real window is smaller than the request
			window = size
		}
		if cut := t.compactionPointAfterOverflow(request, size, window); cut > 0 {
			return t.compact(ctx, cut, t.instructionRoom(request, size, window))
		}
	}
	if err != nil {
		return t.modelFailed(ctx, err)
	}
	entry := t.replyEntry(reply)
	if len(entry.Calls) > 0 {
		t.activity = describe(entry.Calls[0])
	}
	return nil, t.commitCall(ctx, journal.Entry{Reply: entry})
}

// commitCall stores the reply or the summary that a model call gave, and tells the leader of its notes.
func (t *turn) commitCall(ctx context.Context, entry journal.Entry) error {
	if err := t.commit(ctx, entry); err != nil {
		return err
	}
	return t.saveNote(ctx)
}

// complete calls the model. The reply has only those notes that are new.
func (t *turn) complete(ctx context.Context, request llm.Request, observer *observer) (llm.Reply, error) {
	defer t.log.Show(nil)
	request.NoRetry = t.AfterOutage
	request.Observer = observer
	reply, err := t.Models.Complete(ctx, t.modelOrder(), request)
	t.AfterOutage = t.AfterOutage && err != nil
	reply.Notes = slices.DeleteFunc(slices.Clone(reply.Notes), func(note string) bool { return slices.Contains(t.state.Notes, note) })
	return reply, err
}

// modelOrder returns the models to try, starting with the one that answered last: a fallback that has taken over stays.
func (t *turn) modelOrder() []string {
	i := slices.Index(t.ModelNames, t.state.Model)
	if i <= 0 {
		return t.ModelNames
	}
	return slices.Concat(t.ModelNames[i:], t.ModelNames[:i])
}

// modelFailed pauses the agent after a provider's error that can pass, and fails it after any other.
func (t *turn) modelFailed(ctx context.Context, err error) (*Suspension, error) {
	if errors.Is(err, errSpent) {
		return pause(journal.Budget, t.inbox.Spent), nil
	}
	failed, ok := errors.AsType[*fault.Error](err)
	if !ok {
		return nil, err
	}
	cause := failed.Error() + "\n"
	switch failed.Kind {
	case fault.Quota:
		return pause(journal.Quota, remedy.Problem{Cause: cause, Remedy: remedy.AddCredit}), nil
	case fault.Limit:
		suspension := pause(journal.Quota, remedy.Problem{Cause: cause, Remedy: remedy.ResumeAfterReset})
		if failed.RetryAfter > 0 {
			suspension.Pause.ResetsAt = time.Now().Add(failed.RetryAfter).UnixMilli()
		}
		return suspension, nil
	case fault.Unreachable:
		return pause(journal.Unreachable, remedy.Problem{Cause: cause, Remedy: remedy.AwaitOutageEnd}), nil
	case fault.Unpriced:
		return pause(journal.Budget, remedy.Problem{Cause: cause, Remedy: remedy.Resume}), nil
	case fault.Overflow:
		cause += "Nothing is left to summarise. Give it a shorter prompt, or a model with a larger window."
	default:
		cause += "Once the key, model or setting is put right, a message lets it go on."
	}
	return t.fail(ctx, journal.ProviderError, cause)
}

func pause(reason journal.Reason, why remedy.Problem) *Suspension {
	return &Suspension{Pause: &journal.Ending{Reason: reason, Problem: why}}
}

// request returns the request for a conversation. Only the latest max_image_num images go with it.
func (t *turn) request(messages []journal.Message) llm.Request {
	request := llm.Request{
		System: t.Setup.System, Tools: t.Setup.Tools, Messages: make([]llm.Message, 0, len(messages)+1),
		Temperature: t.Template.Temperature, ReasoningEffort: t.Template.ReasoningEffort, MaxOutputTokens: t.Template.MaxOutputTokens,
	}
	maxImages := *t.Template.ContextConfig.MaxImageNum
	var total, before int // the images in all messages, and in those before m
	for _, m := range messages {
		if m.Result != nil {
			total += len(m.Result.Images)
		}
	}
	dropped := max(total-maxImages, 0)
	for _, m := range messages {
		switch {
		case m.Reply != nil:
			// A provider refuses a reply's thinking if an image that the model saw before it has been dropped since.
			droppedSince := min(dropped, before) > max(before-maxImages, 0)
			request.Messages = append(request.Messages, assistantMessage(m.Reply, m.Rebased || droppedSince))
		case m.Result != nil:
			request.Messages = append(request.Messages, resultMessage(m, max(dropped-before, 0)))
			before += len(m.Result.Images)
		default:
			request.Messages = append(request.Messages, llm.Message{Role: llm.User, Text: m.Text})
		}
	}
	return request
}

func assistantMessage(reply *journal.Reply, rebased bool) llm.Message {
	message := llm.Message{Role: llm.Assistant, Text: reply.Text, Model: reply.Model, Raw: reply.Raw, HistoryChanged: rebased}
	for _, call := range reply.Calls {
		message.Calls = append(message.Calls, llm.Call(call))
	}
	return message
}

// resultMessage returns the message for a call's result, without the first skipImages of its images.
func resultMessage(m journal.Message, skipImages int) llm.Message {
	message := llm.Message{Role: llm.ToolResult, Text: m.Result.Text, CallID: m.Call.ID, ToolName: m.Call.Name, Failed: m.Result.Failed}
	for _, image := range m.Result.Images[min(skipImages, len(m.Result.Images)):] {
		message.Images = append(message.Images, llm.Image(image))
	}
	return message
}

// replyEntry returns the journal's form of a reply, with its defect if it has one.
func (t *turn) replyEntry(reply llm.Reply) *journal.Reply {
	entry := &journal.Reply{
		At: time.Now().UnixMilli(), Model: reply.Model, Text: text.Storable(reply.Text), Raw: reply.Raw, Usage: usage(reply.Usage),
		DroppedThinking: reply.DroppedThinking, Notes: reply.Notes,
	}
	for _, call := range reply.Calls {
		entry.Calls = append(entry.Calls, journal.Call(call))
	}
	switch {
	case reply.Stop == llm.Filtered:
		entry.Defect = journal.Filtered
	case reply.Stop == llm.Truncated:
		entry.Defect = journal.Cut
	case len(reply.Calls) > 0: // with calls, any text or none will do
	case strings.TrimSpace(reply.Text) == "":
		entry.Defect = journal.Empty
	case isCallAsText(reply.Text, t.Setup.Tools) && !t.fitsSchema(reply.Text):
		entry.Defect = journal.CallAsText
	}
	return entry
}

// fitsSchema reports whether a text is valid output, which is an answer even if it looks like a call.
func (t *turn) fitsSchema(answer string) bool {
	if t.schema == nil {
		return false
	}
	_, err := t.schema.Extract(answer)
	return err == nil
}

func usage(u llm.Usage) journal.Usage {
	return journal.Usage{
		Steps: 1, InputTokens: u.InputTokens, CachedTokens: u.CachedTokens, OutputTokens: u.OutputTokens, CostUSD: u.CostUSD,
	}
}

// describe returns a call as an agent's activity shows it: its tool, and its first argument if that is a string.
func describe(call journal.Call) string {
	var subject string
	if arguments := gjson.Parse(call.Arguments); arguments.IsObject() {
		for _, first := range arguments.ForEach {
			subject = first.Str
			break
		}
	}
	return text.Storable(text.Line(call.Name+" "+text.Head(subject, maxActivity), maxActivity))
}
