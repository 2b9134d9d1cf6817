package policy

import (
	"fmt"

	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

// How many bytes of a call an approval holds.
const (
	MaxSummary = 4000   // keeps an approval within a report, and short enough for the leader to repeat
	MaxPreview = 32_000 // what a person can be shown of an edit; a report has less
)

// Shown is what an approval shows of a call.
type Shown struct{ Summary, Preview string }

// Cut returns s within the limits. A part that loses its end gets a notice of that, which takes it past its limit.
func (s Shown) Cut() Shown {
	if head := text.Head(s.Summary, MaxSummary); len(head) < len(s.Summary) {
		s.Summary = fmt.Sprintf("[%d more bytes are NOT SHOWN: read the agent's transcript first] %s", len(s.Summary)-len(head), head)
	}
	if head := text.Head(s.Preview, MaxPreview); len(head) < len(s.Preview) {
		s.Preview = fmt.Sprintf("%s\n[Cut: %d more bytes are NOT SHOWN. The agent's transcript has the whole call.]", head, len(s.Preview)-len(head))
	}
	return s
}

// IsCut reports whether a result of Cut lacks a part of the call. It goes by size, which no words in the call can imitate.
func (s Shown) IsCut() bool { return len(s.Summary) > MaxSummary || len(s.Preview) > MaxPreview }
