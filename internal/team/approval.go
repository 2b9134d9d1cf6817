package team

import (
	"fmt"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
	"github.com/mcpsubagents/mcp-subagents/internal/text/remedy"
)

// Approval is a worker's request for permission to make one call.
type Approval struct {
	ID      string `json:"id"`
	Agent   string `json:"agent"`
	Tool    string `json:"tool"`
	Summary string `json:"summary"`
	Reason  string `json:"reason,omitempty"`
	// Preview is the change that an edit would make, as a unified diff.
	Preview string `json:"preview,omitempty"`
	// NeedsPerson says that the leader can only deny the call.
	NeedsPerson bool `json:"needs_person,omitempty"`
	// Always is a sentence that says how far an answer of "always" reaches.
	Always string `json:"-"`
}

// WholeApproval returns an approval with its long reason and all that is stored of its preview, for a person's screen.
func WholeApproval(a *db.Approval) Approval {
	const maxReason = 4000
	return Approval{
		ID: a.ID, Agent: a.AgentName, Tool: a.Tool, Summary: a.Summary, Reason: text.Line(text.Plain(a.Reason), maxReason),
		Preview: a.Preview, NeedsPerson: a.NeedsPerson, Always: reach(a),
	}
}

// NewApproval returns an approval as a report shows it. Its summary and preview together always fit in maxApprovals.
func NewApproval(a *db.Approval) Approval {
	const maxReason, maxPreview, maxBoth = 400, 2400, 4000
	approval := WholeApproval(a)
	approval.Reason = text.Line(approval.Reason, maxReason)
	if head := text.Head(a.Preview, min(maxPreview, maxBoth-len(a.Summary))); len(head) < len(a.Preview) {
		approval.Preview = head + "\n[Cut: the rest is NOT SHOWN. `mcp-subagents approve` and the dashboard show more.]"
	}
	return approval
}

// Text returns the text form of the approval.
func (a Approval) Text() string {
	lines := []string{fmt.Sprintf("Approval %s: %s asks to use %s. %s", a.ID, a.Agent, a.Tool, a.Reason)}
	if a.NeedsPerson {
		lines = append(lines, personMustAllow(a.ID).Error())
	}
	lines = append(lines, "Summary: "+a.Summary)
	if a.Preview != "" {
		lines = append(lines, "Preview:", a.Preview)
	}
	return strings.Join(lines, "\n")
}

// Details returns what a person should read below the summary before answering.
func (a Approval) Details() string {
	parts := []string{a.Reason, a.Preview, a.Always}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "\n\n")
}

func personMustAllow(id string) error {
	return remedy.Problem{Cause: "Only a person can allow this call (needs_person).", Remedy: remedy.PersonApproves, Subject: id}
}

// approvalAdvice returns the notes that say who can answer these open approvals, and how.
func approvalAdvice(open []*db.Approval) (notes []string) {
	if slices.ContainsFunc(open, func(a *db.Approval) bool { return !a.NeedsPerson }) {
		notes = append(notes, "An approval waits. The user can answer it with `mcp-subagents approve ID`; "+
			"if you have AgentApprove, call it with the id and the exact summary.")
	}
	if i := slices.IndexFunc(open, func(a *db.Approval) bool { return a.NeedsPerson }); i >= 0 {
		const cause = "An approval with needs_person waits, which you can only deny."
		notes = append(notes, remedy.Problem{Cause: cause, Remedy: remedy.PersonApproves, Subject: open[i].ID}.Error())
	}
	return notes
}
