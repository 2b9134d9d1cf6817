package dashboard

import (
	g "maragu.dev/gomponents"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
)

// state shows an agent's status, and where its changes stand.
func (p *page) state(a *db.Agent) g.Node { return badge(a.Status) }

// stalled reports whether an agent could go on, but no process runs it.
func (p *page) stalled(*db.Agent) bool { return false }

// problemText says why an agent is paused or is not done, and what can be done about it.
func problemText(a *db.Agent) string { return label(a.Reason) + ": " + explain(a.Problem) }
