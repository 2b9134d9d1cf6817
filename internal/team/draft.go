package team

import (
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
)

const (
	droppedDraft = "That attempt was dropped, and is no part of the conversation."
	partialDraft = "That was only a part of what the model wrote."
)

// withDraft returns the new lines of a transcript for a reader who also sees replies as they are written. draft is the one
// that follows those lines. A draft that the reader has seen is either continued, by more of it or by its reply, or ended by
// a DroppedLine.
func (c *Cursor) withDraft(lines []Line, draft journal.Draft) []Line {
	if len(lines) > 0 && c.draft.Text != "" {
		var reply journal.Draft
		if lines[0].Kind == ReplyLine {
			reply.Text = strings.TrimSpace(lines[0].Text)
		}
		switch {
		case !continues(reply, c.draft):
			lines = append([]Line{{Kind: DroppedLine, Text: droppedDraft}}, lines...)
		case c.draft.Start > 0:
			lines = append([]Line{{Kind: DroppedLine, Text: partialDraft}}, lines...)
		default:
			lines[0].Text = reply.Text
			lines[0].Seen = len(c.draft.Text)
		}
		c.draft = journal.Draft{}
	}
	return append(lines, c.advanceDraft(draft)...)
}

// advanceDraft returns the lines that take the reader from the draft that it has seen to a later one.
func (c *Cursor) advanceDraft(draft journal.Draft) (lines []Line) {
	seen := c.draft
	switch {
	case seen.Text == "":
	case draft.Start > seen.End():
		lines = append(lines, Line{Kind: DroppedLine, Text: partialDraft})
	case !continues(draft, seen):
		lines = append(lines, Line{Kind: DroppedLine, Text: droppedDraft})
	case draft.End() == seen.End():
		return nil
	default:
		c.draft.Text += draft.Text[seen.End()-draft.Start:]
		return []Line{{Kind: DraftLine, Text: c.draft.Text, Seen: len(seen.Text)}}
	}
	c.draft = draft
	if draft.Text == "" {
		return lines
	}
	line := Line{Kind: DraftLine, Text: draft.Text}
	if draft.Start > 0 {
		line.Subject = "without its start"
	}
	return append(lines, line)
}

// continues reports whether later reaches at least as far as earlier, and agrees with it where they overlap. It must not
// start after earlier's end.
func continues(later, earlier journal.Draft) bool {
	from := max(later.Start, earlier.Start)
	return later.End() >= earlier.End() && strings.HasPrefix(later.Text[from-later.Start:], earlier.Text[from-earlier.Start:])
}
