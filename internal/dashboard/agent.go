package dashboard

import (
	"context"
	"time"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/team"
)

func (p *page) agentPage(ctx context.Context) (g.Node, error) {
	a := p.agent
	view, err := p.agentView(ctx)
	prompt := "Message " + a.Name
	if a.Finished || a.Status == db.Paused {
		prompt += " to make it go on"
	}
	// What waits for the reader is where the page opens, which for a transcript is its end.
	var above, below g.Node = g.Group{p.retryNotice(), p.agentNeeds(ctx)}, nil
	if p.at.view == team.TranscriptView {
		above, below = nil, above
	}
	return g.Group{
		h.Header(h.ID("heading"),
			h.Div(
				h.P(h.Class("trail"), h.A(h.Href(address{team: a.Team}.url()), plain(p.team.Name)), p.creatorLink()),
				h.H1(h.Span(plain(a.Name)), p.state(a.Agent)),
				h.P(h.Class("muted"), plain(a.Description)),
			),
			p.agentControls(),
		),
		g.If(a.Note != "", h.Div(h.ID("note"), h.Class("callout queued prose"), plain(a.Note))),
		h.Dl(h.ID("stats"),
			stat("Template", a.Type, a.Model),
			p.timeStat(ctx, a.Agent),
			tokenStat(a.Usage),
			costStat(a.Usage.CostUSD, a.Usage.Steps, a.Usage.UnpricedSteps > 0),
		),
		above,
		p.agentTabs(),
		h.Div(h.ID("view"), view, below),
		p.composer(ctx, prompt),
	}, err
}

func (p *page) agentTabs() g.Node {
	if p.agent.IsBatch() { // Only its members have transcripts and tasks.
		return p.tabs("Overview", "", team.DiffView, team.MessagesView)
	}
	return p.tabs("Overview", "", team.TranscriptView, team.DiffView, team.TasksView, team.MessagesView)
}

// agentView returns the content of the tab that the address names.
func (p *page) agentView(ctx context.Context) (g.Node, error) {
	if p.at.view != team.DiffView && p.at.part == "" {
		p.pollFor(p.agent.Agent)
	} else if !p.agent.Finished { // these cost too much to follow each step
		p.pollEvery(time.Second)
	}
	switch p.at.view {
	case team.TranscriptView:
		return p.transcript(ctx)
	case team.DiffView:
		return p.diff(ctx), nil
	case team.TasksView:
		return p.tasks(ctx)
	case team.MessagesView:
		return p.messages(ctx)
	}
	p.at.view = ""
	if p.at.part != "" {
		return p.wholeText(ctx)
	}
	return p.overview(ctx)
}

func (p *page) creatorLink() g.Node {
	if p.agent.Creator == nil {
		return nil
	}
	return g.Group{plain(" / "), h.A(h.Href(address{agent: p.agent.Parent}.url()), plain(p.agent.Creator.Name))}
}

func (p *page) overview(ctx context.Context) (g.Node, error) {
	a := p.agent
	var members g.Node
	conversation, err := p.conversation(ctx)
	if err == nil && a.IsBatch() {
		members, err = p.batchView(ctx)
	}
	return g.Group{members, h.Div(h.Class("columns"),
		h.Div(conversation),
		h.Div(
			p.evidence(),
			g.If(len(a.Dependencies) > 0, card("dependencies", "Depends on", list(a.Dependencies, p.linkWithStatus))),
			g.If(len(a.Children) > 0 && !a.IsBatch(), card("children", "Delegated to", list(a.Children, p.linkWithStatus))),
			card("id", "Id", h.P(h.Class("activity"), plain(a.ID))),
		),
	)}, err
}

func (p *page) linkWithStatus(a *db.Agent) g.Node {
	return g.Group{agentLink(a.ID, a.Name), h.Span(p.state(a))}
}
