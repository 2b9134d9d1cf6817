package gemini

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/fault"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/wire"
)

// chunk is a whole answer, or one event of a stream.
type chunk struct {
	Candidates []struct {
		Content struct {
			Parts []json.RawMessage `json:"parts"`
		} `json:"content"`
		FinishReason string `json:"finishReason"`
	} `json:"candidates"`
	PromptFeedback struct {
		BlockReason string `json:"blockReason"`
	} `json:"promptFeedback"`
	Usage *usage `json:"usageMetadata"`
}

// usage counts the whole call so far. Prompt includes Cached, and no other count includes another.
type usage struct {
	Prompt        float64 `json:"promptTokenCount"`
	ToolUsePrompt float64 `json:"toolUsePromptTokenCount"`
	Cached        float64 `json:"cachedContentTokenCount"`
	Candidates    float64 `json:"candidatesTokenCount"`
	Thoughts      float64 `json:"thoughtsTokenCount"`
}

func (u usage) tokens() wire.Tokens {
	input := wire.Count(u.Prompt + u.ToolUsePrompt)
	return wire.Tokens{Input: input, Cached: wire.Count(u.Cached), Output: wire.Count(u.Candidates + u.Thoughts)}
}

// reader reads a stream to its end, because no event is marked as the last, and usage may follow the finish reason.
type reader struct {
	call         *wire.Call
	parts        replyParts
	finishReason string
	blocked      bool // the prompt was refused
	usage        usage
}

// Read implements wire.Reader.
func (r *reader) Read(ctx context.Context, event wire.Event) (last bool, err error) {
	if event.IsDone() {
		return true, nil
	}
	if event.Whole && strings.HasPrefix(event.Data, "[") {
		return true, r.readArray(ctx, event)
	}
	var next chunk
	if err := event.Decode(&next); err != nil {
		return false, err
	}
	if err := r.add(ctx, next); err != nil || !event.Whole {
		return false, err
	}
	if len(next.Candidates) == 0 && next.Usage == nil && !r.blocked {
		return true, wire.WrongFormat(event)
	}
	r.finishReason = cmp.Or(r.finishReason, "STOP")
	return true, nil
}

// readArray reads the form that a stream has behind a gateway that drops alt=sse from the address.
func (r *reader) readArray(ctx context.Context, event wire.Event) error {
	var chunks []json.RawMessage
	if err := event.Decode(&chunks); err != nil {
		return err
	}
	for _, raw := range chunks {
		data := string(raw)
		if fault.InBody(data) {
			return fault.FromResponse(http.StatusOK, nil, data)
		}
		if _, err := r.Read(ctx, wire.Event{Data: data}); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) add(ctx context.Context, next chunk) error {
	if next.Usage != nil {
		r.usage = cmp.Or(*next.Usage, r.usage) // Vertex AI's chunks may have one without counts.
	}
	if reason := next.PromptFeedback.BlockReason; reason != "" && !strings.HasSuffix(reason, "_UNSPECIFIED") {
		r.blocked = true
	}
	if len(next.Candidates) == 0 {
		return nil
	}
	candidate := next.Candidates[0]
	if candidate.FinishReason != "FINISH_REASON_UNSPECIFIED" {
		r.finishReason = cmp.Or(candidate.FinishReason, r.finishReason)
	}
	for _, raw := range candidate.Content.Parts {
		var piece part
		if json.Unmarshal(raw, &piece) != nil {
			return wire.WrongFormat(wire.Event{Data: string(raw)})
		}
		r.parts.add(piece, raw)
		if err := r.passOn(ctx, piece); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) passOn(ctx context.Context, piece part) error {
	switch {
	case piece.FunctionCall != nil:
		r.call.GotArguments(string(piece.FunctionCall.Args))
	case piece.Text != nil && piece.Thought:
		return r.call.GotThinking(ctx, *piece.Text)
	case piece.Text != nil:
		return r.call.GotText(ctx, *piece.Text)
	}
	return nil
}

// Reply implements wire.Reader. It reads CONTINUATION as a truncated reply, and does not use its token to resume, so
// that the worker checks its budget and its messages before the next call.
func (r *reader) Reply() (wire.Reply, error) {
	stop := wire.StopOf(r.finishReason)
	switch {
	case r.blocked:
		stop = wire.Filtered
	case r.finishReason == "":
		return wire.Reply{}, wire.Incomplete()
	case stop == wire.Finished && r.finishReason != "STOP":
		// MALFORMED_FUNCTION_CALL and its like. What text there is must not pass for a final answer.
		return wire.Reply{Tokens: r.usage.tokens()}, nil
	}
	reply, err := r.parts.reply(stop, &r.call.IDs)
	reply.Tokens = r.usage.tokens()
	return reply, err
}
