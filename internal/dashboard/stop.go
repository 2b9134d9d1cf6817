package dashboard

import (
	"context"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github.com/mcpsubagents/mcp-subagents/internal/team"
)

// agentControls is the heading's button, which stops an unfinished agent. No other button ever takes its place.
func (p *page) agentControls() g.Node {
	const hint = "Stops it and the agents that it created. It can be resumed"
	return g.If(!p.agent.Finished, p.form("stop", button("danger", stopAction, "Stop", h.Title(hint))))
}

// stop needs no version: it loses nothing, and leaves an agent that has finished meanwhile as it is.
func (s *submission) stop(ctx context.Context) error {
	_, err := s.Team.Stop(ctx, s.person, team.StopRequest{Agents: []string{s.subject.ID}})
	if s.subject.Finished {
		s.notes = []string{s.subject.Name + " had finished already."}
	}
	return s.woken(err) // a stop wakes the agent's creator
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
	return h.Div(h.ID("team-controls"), p.orProblem(confirmed("Stop all", question, stop), err), start)
}

func (s *submission) stopAll(ctx context.Context) error {
	if s.team.Team == nil {
		return errNotFound
	}
	return s.Team.StopTeam(ctx, s.person.If(team.TeamIs(s.team.ID, s.fields.Get("version"))), s.team.Name)
}
