package dashboard

import (
	"context"
	"errors"
	"time"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/team"
)

// stalls says, for each workspace in a scope whose agents no process runs, why that is and how to start one.
func (p *page) stalls(ctx context.Context, scope db.Scope) (g.Node, error) {
	stalls, active, err := p.Team.Stalls(ctx, p.person, scope, p.processes)
	return p.stallCards(stalls, active), err
}

// stallCards shows stalls. active says that there are agents which could yet stall.
func (p *page) stallCards(stalls []team.Stall, active bool) g.Node {
	if active {
		p.pollEvery(time.Second) // Nothing announces the death of a process.
	}
	return g.Map(stalls, p.stall)
}

func (p *page) stall(stall team.Stall) g.Node {
	a, obstacle := stall.Agent, stall.Obstacle
	if obstacle == nil && p.Woken != nil && !p.Team.Workspaces.Config.Detach {
		obstacle = errors.New("DETACH is off")
	}
	var next g.Node
	if obstacle != nil {
		next = h.Div(h.Class("prose"), plain("None could be started from here: "+p.explainFault(obstacle)))
	} else if p.Woken != nil {
		next = decisions(p.form("run-"+a.ID, hidden("agent", a.ID), button("primary", runAction, "Run them in the background")))
	}
	headline := "Nothing is running"
	if p.processes.Busy() {
		headline = "Some agents are not running"
	}
	return h.Article(h.ID("stall-"+a.Team), h.Class("need stall paused"),
		h.Header(h.H2(h.B(plain(headline)), plain(" in "+p.displayPath(a.Workspace)))),
		h.P(plain("Agents such as "), agentLink(a.ID, a.Name), plain(" wait for a process to run them: open the workspace in your IDE, or run "),
			h.Code(plain("mcp-subagents worker")), plain(". No work is lost.")),
		next,
	)
}

func (s *submission) run(ctx context.Context) error { return s.woken(s.Team.RecoverDead(ctx)) }
