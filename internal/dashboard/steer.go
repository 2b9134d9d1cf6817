package dashboard

import (
	"context"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
)

// agentControls is the heading's button, which stops an unfinished agent. No other button ever takes its place.
func (p *page) agentControls(context.Context) g.Node {
	const hint = "Stops it and the agents that it created. It can be resumed"
	return g.If(!p.agent.Finished, p.form("stop", button("danger", stopAction, "Stop", h.Title(hint))))
}

// agentNeeds shows what the page's agent and its children wait for, why it is halted, and where its work stands.
func (p *page) agentNeeds(ctx context.Context) g.Node {
	a := p.agent.Agent
	scope := db.Scope{Agent: a.ID}
	needs, needsErr := p.Team.Needs(ctx, p.person, scope, cardsPerKind)
	stalls, stallsErr := p.stalls(ctx, scope)
	var halted g.Node
	if a.Status == db.Paused || (a.Finished && a.Status != db.Done) {
		halted = p.halted(ctx, a)
	}
	return orProblem(h.Section(h.ID("needs"), h.Aria("label", "What needs you"),
		stalls, halted, p.approvals(ctx, needs.Approvals), p.questions(ctx, needs.Questions), p.work(ctx, a),
	), needsErr, stallsErr)
}

// teamControls offers to start a worker in the page's team, and to stop all of its agents.
func (p *page) teamControls(ctx context.Context) g.Node {
	start := h.A(h.Class("button"), h.Href(address{section: newSection, team: p.team.ID}.url()), plain("New worker"))
	if p.team.Unfinished == 0 {
		return h.Div(h.ID("team-controls"), start)
	}
	version, err := p.Team.TeamVersion(ctx, p.team.ID)
	const question = "Stop every unfinished agent of this team, with the commands that they run? Each keeps its work, and can be resumed."
	stop := p.form("stop-all", hidden("version", version), button("danger", stopAllAction, "Stop them all"))
	return h.Div(h.ID("team-controls"), orProblem(confirmed("Stop all", question, stop), err), start)
}

// teamNeeds shows what the agents of the page's team wait for, and what they are always allowed.
func (p *page) teamNeeds(ctx context.Context) g.Node {
	scope := db.Scope{Team: p.team.ID}
	needs, needsErr := p.Team.Needs(ctx, p.person, scope, cardsPerKind)
	stalls, stallsErr := p.stalls(ctx, scope)
	grants, grantsErr := p.grants(ctx, scope)
	return orProblem(h.Section(h.ID("needs"), h.Aria("label", "What needs you"),
		stalls, p.approvals(ctx, needs.Approvals), p.questions(ctx, needs.Questions), grants,
	), needsErr, stallsErr, grantsErr)
}
