package loop

import (
	"context"
	"math"

	"github.com/mcpsubagents/mcp-subagents/internal/text"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
)

// Instructions is the source of the project's instructions that apply only to some files, such as a subfolder's AGENTS.md.
type Instructions interface {
	// For returns those for the used files, in about limit bytes, and the names of their sources. It leaves out the
	// sources that are among given.
	For(used, given []string, limit int) (text string, sources []string)
}

// dueInstructions returns a notice with the instructions for the files of the last step, or nil if the worker has them all.
func (t *turn) dueInstructions(ctx context.Context) *journal.Notice {
	if t.Instructions == nil || len(t.state.JustUsed) == 0 {
		return nil
	}
	content, sources := t.Instructions.For(t.state.JustUsed, t.state.Instructed, t.instructionLimit(ctx))
	if len(sources) == 0 {
		return nil
	}
	content = journal.EscapeTags(text.Storable(t.Gate.Secrets.Redact(content)))
	return &journal.Notice{Kind: journal.NoticeInstructions, Text: content, Sources: sources}
}

// instructionLimit returns the bytes that one notice of instructions may have: an eighth of the window, which is half of
// the room that a summary has for them.
func (t *turn) instructionLimit(ctx context.Context) int {
	if window := t.Models.Window(ctx, t.modelOrder()[0]); window > 0 {
		return window / 8 * bytesPerToken
	}
	return math.MaxInt
}
