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
func (p *page) stalls(ctx context.Context, scope db.Scope) (g.Group, error) {
	stalls, active, err := p.Team.Stalls(ctx, p.person, scope, p.processes)
	if active {
		p.pollEvery(time.Second) // Nothing announces the death of a process.
	}
	return g.Map(stalls, func(stall team.Stall) g.Node {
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
		return h.Article(h.ID("stall-"+a.Team), h.Class("need stall paused"),
			h.Header(h.H2(h.B(plain("Nothing is running")), plain(" in "+p.displayPath(a.Workspace)))),
			h.P(plain("Its agents wait for a process to run them: open the workspace in your IDE, or run "),
				h.Code(plain("mcp-subagents worker")), plain(". No work is lost.")),
			next,
		)
	}), err
}

func (s *submission) run(ctx context.Context) error { return s.woken(s.Team.RecoverDead(ctx)) }
