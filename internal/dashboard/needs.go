package dashboard

import (
	"context"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

const cardsPerKind = 10

// cards shows the first of some things, and says how many more there are.
func cards[T any](some db.Some[T], noun string, show func(*T) g.Node) g.Node {
	more := some.Total - len(some.First)
	return g.Group{
		g.Map(some.First, show),
		g.If(more > 0, h.P(h.Class("muted more"), plain("And "+counted(more, "more "+noun)+". Each appears as you settle one of these."))),
	}
}

// needCard is the frame of one thing that waits. Its tone is a status. aside is a link at the end of its heading.
func (p *page) needCard(ctx context.Context, id, class, teamID string, headline, aside g.Node, content ...g.Node) g.Node {
	return h.Article(h.ID(id), h.Class("need "+class),
		h.Header(h.H2(headline), p.teamTag(ctx, teamID), aside),
		g.Group(content),
	)
}

// teamTag links to a team, on a page that is not about one.
func (p *page) teamTag(ctx context.Context, id string) g.Node {
	if p.team.Team != nil {
		return nil
	}
	t, err := p.Team.TeamByID(ctx, p.person, id)
	if err != nil {
		return nil // It has just been deleted.
	}
	name := t.Name
	if t.Workspace != p.person.Workspace {
		name += " in " + p.displayPath(t.Workspace)
	}
	return h.A(h.Class("type"), h.Href(address{team: id}.url()), h.Title("Its team, in "+text.Plain(p.displayPath(t.Workspace))), plain(name))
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
	return p.orProblem(needsList(
		stalls, halted, p.approvals(ctx, needs.Approvals), p.questions(ctx, needs.Questions), p.work(ctx, a),
	), needsErr, stallsErr)
}

// teamNeeds shows what the agents of the page's team wait for, and what they are always allowed.
func (p *page) teamNeeds(ctx context.Context) g.Node {
	scope := db.Scope{Team: p.team.ID}
	needs, needsErr := p.Team.Needs(ctx, p.person, scope, cardsPerKind)
	stalls, stallsErr := p.stalls(ctx, scope)
	grants, grantsErr := p.grants(ctx, scope)
	return p.orProblem(needsList(
		stalls, p.approvals(ctx, needs.Approvals), p.questions(ctx, needs.Questions), grants,
	), needsErr, stallsErr, grantsErr)
}

func needsList(content ...g.Node) g.Node {
	return h.Section(h.ID("needs"), h.Aria("label", "What needs you"), g.Group(content))
}
