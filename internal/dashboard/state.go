package dashboard

import (
	"cmp"
	"strings"

	g "maragu.dev/gomponents"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
)

// state shows an agent's status, and where its changes stand.
func (p *page) state(a *db.Agent) g.Node {
	switch {
	case p.stalled(a):
		return span("badge stalled", "Not running")
	case !a.Finished:
		return badge(a.Status)
	}
	return g.Group{badge(a.Status), changesBadge(p.Team.Standing(a).Changes)}
}

// stalled reports whether an agent could go on, but no process runs it.
func (p *page) stalled(a *db.Agent) bool { return p.processes.Stalled(a) }

// problemText says why an agent is paused or is not done, and what can be done about it.
func problemText(a *db.Agent) string {
	return strings.TrimSpace(capitalized(reasonWords(a.Reason)) + ". " + explain(a.Problem))
}

// reasons words each reason for a pause or an ending, to follow an agent's name.
func reasons() map[journal.Reason]string {
	return map[journal.Reason]string{
		journal.Budget:           "has spent its budget",
		journal.Quota:            "has reached its provider's limit",
		journal.Unreachable:      "cannot reach its provider",
		journal.Stale:            "was left waiting",
		journal.Failing:          "is paused, as its members keep failing",
		journal.MaxIters:         "ran out of steps",
		journal.LoopDetected:     "went round in circles",
		journal.ProviderError:    "got an error from its model",
		journal.Rejected:         "was refused a call",
		journal.CheckFailed:      "did not pass its check",
		journal.InvalidOutput:    "answered in the wrong form",
		journal.DependencyFailed: "needs an agent that did not finish",
		journal.CrashLoop:        "may have crashed the server",
		journal.ItemsFailed:      "has members that failed",
		journal.Stopped:          "was stopped",
		journal.Expired:          "ran out of time",
	}
}

func reasonWords(reason journal.Reason) string { return cmp.Or(reasons()[reason], "is halted") }
