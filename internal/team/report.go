package team

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree"
)

// Report is the answer of most use cases. Its JSON form is public.
type Report struct {
	Team                  string     `json:"team"`
	TeamCostUSD           *float64   `json:"team_cost_usd,omitempty"`
	TeamCostOmitsUnpriced bool       `json:"team_cost_omits_unpriced,omitempty"`
	Agents                []Entry    `json:"agents,omitempty"`
	Messages              []Message  `json:"messages,omitempty"`
	Approvals             []Approval `json:"approvals,omitempty"`
	NextOffset            int        `json:"next_offset,omitempty"`
	Notes                 []string   `json:"notes,omitempty"`
}

// Entry is an agent in a report.
type Entry struct {
	ID         string           `json:"id"`
	Name       string           `json:"name"`
	Type       string           `json:"type"`
	Model      string           `json:"model,omitempty"`
	Status     db.Status        `json:"status"`
	StopReason journal.Reason   `json:"stop_reason,omitempty"`
	ResumesAt  time.Time        `json:"resumes_at,omitzero"`
	Activity   string           `json:"activity,omitempty"`
	Task       string           `json:"task,omitempty"` // only in a list, like UpdatedAt
	UpdatedAt  time.Time        `json:"updated_at,omitzero"`
	Batch      *BatchCounts     `json:"batch,omitempty"`
	Changes    worktree.Changes `json:"changes,omitempty"`   // unmerged, merged or conflict
	Discarded  bool             `json:"discarded,omitempty"` // in place of Changes: a person has thrown them away
	Response   string           `json:"response,omitempty"`
	NextOffset int              `json:"next_offset,omitempty"`
	Output     json.RawMessage  `json:"output,omitempty"`
	Error      string           `json:"error,omitempty"`
	Usage      journal.Usage    `json:"usage,omitzero"`
	Evidence   journal.Evidence `json:"evidence,omitzero"`
}

// BatchCounts counts a batch's items. A stopped member's counts as failed, and one that never started as unfinished.
type BatchCounts struct {
	Total      int `json:"total"`
	Done       int `json:"done"`
	Failed     int `json:"failed"`
	Unfinished int `json:"unfinished"`
}

// CountsOf returns the counts of a batch, and nil for any other agent.
func CountsOf(a *db.Agent) *BatchCounts {
	if !a.IsBatch() {
		return nil
	}
	return &BatchCounts{Total: a.Batch.Total, Done: a.Batch.Done, Failed: a.Batch.Failed, Unfinished: a.Batch.Unfinished()}
}

// Text returns the counts in words.
func (c BatchCounts) Text() string {
	if c.Total == 0 {
		return "no items so far" // they may yet come from a dependency
	}
	words := fmt.Sprintf("%d of %d done", c.Done, c.Total)
	if c.Failed > 0 {
		words += fmt.Sprintf(", %d failed", c.Failed)
	}
	if c.Unfinished > 0 {
		words += fmt.Sprintf(", %d unfinished", c.Unfinished)
	}
	return words
}

// Message is a worker's message to the leader.
type Message struct {
	From    string `json:"from"`
	Content string `json:"content"`
	// Asker is the sender's id, if it waits for a reply.
	Asker string `json:"-"`
}

// newReport returns a report with a team's name and cost.
func newReport(team *db.Team) Report {
	return Report{Team: team.Name, TeamCostUSD: roundCost(team.CostUSD), TeamCostOmitsUnpriced: team.Unpriced && team.CostUSD != nil}
}

// newEntry returns an agent's entry, without its response, output and evidence.
func newEntry(a *db.Agent) Entry {
	const maxLabel = 200 // an entry that fits no report would hold up all that follow it
	usage := a.Usage
	usage.CostUSD = roundCost(usage.CostUSD)
	if usage.CostUSD == nil {
		usage.UnpricedSteps = 0 // no cost is shown that could mislead
	}
	entry := Entry{
		ID: a.ID, Name: a.Name, Type: text.Line(a.Type, maxLabel), Model: text.Line(a.Model, maxLabel),
		Status: a.Status, StopReason: a.Reason, Activity: a.Activity, Error: a.Problem.Error(), Usage: usage, Batch: CountsOf(a),
	}
	if a.ResumesAt != 0 {
		entry.ResumesAt = time.UnixMilli(a.ResumesAt).UTC()
	}
	return entry
}

// roundCost removes the noise that adding floats leaves in a cost.
func roundCost(usd *float64) *float64 {
	if usd == nil {
		return nil
	}
	return new(math.Round(*usd*1e9) / 1e9)
}

// Text returns the text form of the report, which is complete by itself.
func (r Report) Text() string {
	parts := []string{"Team " + r.Team}
	if r.TeamCostUSD != nil {
		parts[0] += ", " + r.CostText()
	}
	for _, entry := range r.Agents {
		parts = append(parts, entry.Text())
	}
	for _, message := range r.Messages {
		parts = append(parts, message.Text())
	}
	for _, approval := range r.Approvals {
		parts = append(parts, approval.Text())
	}
	if r.NextOffset > 0 {
		parts = append(parts, fmt.Sprintf("There are more: call again with offset %d.", r.NextOffset))
	}
	if len(r.Notes) > 0 {
		parts = append(parts, strings.Join(r.Notes, "\n"))
	}
	return strings.Join(parts, "\n\n")
}

// CostText returns the team's cost in words. The report must have one.
func (r Report) CostText() string {
	cost := Cost(*r.TeamCostUSD, r.TeamCostOmitsUnpriced) + " so far"
	if r.TeamCostOmitsUnpriced {
		cost += ", which leaves out unpriced workers"
	}
	return cost
}

// IsUnmerged reports whether the agent's worktree holds changes that are still to be merged.
func (e Entry) IsUnmerged() bool { return e.Changes.IsUnmerged() }

// ChangesText says in a word what has become of the agent's changes. It is "" if there have been none.
func (e Entry) ChangesText() string {
	if e.Discarded {
		return string(ChangesDiscarded)
	}
	return string(e.Changes)
}

// Answer returns the entry's output if it has one, and otherwise its response.
func (e Entry) Answer() string { return cmp.Or(string(e.Output), e.Response) }

// Text returns the text form of the entry. Wrapper tags in what a worker wrote are escaped.
func (e Entry) Text() string {
	var out strings.Builder
	line := func(label, value string) {
		if value != "" {
			fmt.Fprintf(&out, "\n%s: %s", label, journal.EscapeTags(value))
		}
	}
	fmt.Fprintf(&out, "%s (%s, %s, %s): %s", e.Name, e.ID, e.Type, e.Model, e.Status)
	if e.StopReason != "" {
		fmt.Fprintf(&out, " (%s)", e.StopReason)
	}
	line("Task", strings.Join(strings.Fields(e.Task), " "))
	if !e.UpdatedAt.IsZero() {
		line("Updated", e.UpdatedAt.Format(time.RFC3339))
	}
	if !e.ResumesAt.IsZero() {
		line("Resumes at", e.ResumesAt.Format(time.RFC3339))
	}
	if e.Batch != nil {
		line("Batch", e.Batch.Text())
	}
	line("Changes", e.ChangesText())
	line("Activity", e.Activity)
	line("Error", e.Error)
	if u := e.Usage; u.Steps > 0 || u.InputTokens > 0 {
		steps := fmt.Sprintf("%d steps", u.Steps)
		if u.Steps == 1 {
			steps = "1 step"
		}
		line("Usage", fmt.Sprintf("%s, %d tokens in (%d cached), %d out", steps, u.InputTokens, u.CachedTokens, u.OutputTokens))
		if u.CostUSD != nil {
			out.WriteString(", " + Cost(*u.CostUSD, u.UnpricedSteps > 0))
		}
		if u.UnpricedSteps > 0 {
			fmt.Fprintf(&out, " (leaves out %d unpriced steps)", u.UnpricedSteps)
		}
	}
	line("Files changed", strings.Join(e.Evidence.FilesChanged, ", "))
	line("Refused", strings.Join(e.Evidence.Refused, "; "))
	line("Protected paths that its commands made, now moved aside", strings.Join(e.Evidence.MovedAside, "; "))
	if check := e.Evidence.Check; check != nil {
		line("Check", fmt.Sprintf("`%s` gave exit code %d\n%s", check.Command, check.ExitCode, check.Output))
		line("The check fails with these files as they were", strings.Join(check.Tampered, ", "))
	}
	// The response holds the output, so the text has only one of them: the response if that is whole.
	if e.Output != nil && e.NextOffset > 0 {
		line("Output", string(e.Output))
		fmt.Fprintf(&out, "\nAgentRead {\"agent\":%q} has the whole response.", e.ID)
		return out.String()
	}
	if e.Response != "" {
		out.WriteString("\n" + journal.WrapResult(e.Name, string(e.Status), e.Response))
	}
	if e.NextOffset > 0 {
		fmt.Fprintf(&out, "\nThe response is cut. Read on with AgentRead {\"agent\":%q,\"offset\":%d}.", e.ID, e.NextOffset)
	}
	return out.String()
}

// Text returns the text form of the message.
func (m Message) Text() string {
	return journal.WrapMessage(m.From, m.Content)
}

// Cost formats a sum of costs. If it leaves out model calls of unknown price, it is only a lower bound, and says so.
func Cost(usd float64, omitsUnpriced bool) string {
	if omitsUnpriced {
		return "at least " + Dollars(usd)
	}
	return Dollars(usd)
}

// Dollars formats a cost, with enough digits that a small one does not look like nothing.
func Dollars(usd float64) string {
	if usd > 0 && usd < 0.1 {
		return fmt.Sprintf("$%.4f", max(usd, 0.0001))
	}
	return fmt.Sprintf("$%.2f", usd)
}
