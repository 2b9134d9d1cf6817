package dashboard

import (
	"context"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/team"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
)

// halted shows why an agent is paused, has failed or was stopped, and offers to make it go on.
func (p *page) halted(ctx context.Context, a *db.Agent) g.Node {
	var controls g.Group
	switch {
	case a.Reason == journal.Expired:
	case a.Status == db.Failed:
		// An agent's own page shows its failure for as long as it stands, and so has nothing to dismiss.
		dismiss := g.If(p.team.Team == nil, p.agentForm(a, "", dismissAction, "Dismiss"))
		controls = g.Group{p.agentForm(a, "primary", retryAction, "Retry"), dismiss, span("muted", "Retry sends it a message to try again.")}
	case a.Status == db.Paused:
		stop := p.form("stop-"+a.ID, hidden("agent", a.ID), button("danger", stopAction, "Stop"))
		controls = g.Group{p.agentForm(a, "primary", resumeAction, "Resume"), g.If(p.team.Team == nil, stop),
			span("muted", "Resume sends it a message to go on.")}
	default:
		controls = g.Group{p.agentForm(a, "", resumeAction, "Resume")}
	}
	return p.needCard(ctx, "halted-"+a.ID, "halted "+string(a.Status), a.Team,
		g.Group{agentLink(a.ID, a.Name), plain(" " + reasonWords(a.Reason))},
		g.If(!a.IsBatch(), p.viewLink(a.ID, team.TranscriptView, "Transcript")),
		h.Div(h.Class("prose"), plain(explain(a.Problem))),
		g.If(len(controls) > 0, decisions(controls)),
	)
}

// prompting returns an action that makes the subject go on with a set message.
func prompting(content string) func(*submission, context.Context) error {
	return func(s *submission, ctx context.Context) error {
		_, err := s.Team.Say(ctx, s.ifUnchanged(), team.SayRequest{To: s.subject.ID, Content: content})
		return s.woken(err)
	}
}

func (s *submission) dismiss(ctx context.Context) error {
	return s.Team.Dismiss(ctx, s.ifUnchanged(), s.subject.ID)
}
