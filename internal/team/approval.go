package team

import (
	"fmt"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

// Approval is a worker's request for permission to make one call.
type Approval struct {
	ID      string `json:"id"`
	Agent   string `json:"agent"`
	Tool    string `json:"tool"`
	Summary string `json:"summary"`
	Reason  string `json:"reason,omitempty"`
}

// NewApproval returns an approval as a report shows it.
func NewApproval(a *db.Approval) Approval {
	const maxReason = 400
	return Approval{ID: a.ID, Agent: a.AgentName, Tool: a.Tool, Summary: a.Summary, Reason: text.Line(text.Plain(a.Reason), maxReason)}
}

// Text returns the text form of the approval.
func (a Approval) Text() string {
	return fmt.Sprintf("Approval %s: %s asks to use %s. %s\nSummary: %s", a.ID, a.Agent, a.Tool, a.Reason, a.Summary)
}

// Details returns what a person should read below the summary before answering.
func (a Approval) Details() string { return a.Reason }

// approvalAdvice returns the notes that say who can answer these open approvals, and how.
func approvalAdvice([]*db.Approval) []string {
	return []string{"An approval waits. The user can answer it with `mcp-subagents approve ID`; " +
		"if you have AgentApprove, call it with the id and the exact summary."}
}
