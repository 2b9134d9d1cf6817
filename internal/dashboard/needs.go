package dashboard

import (
	"cmp"
	"context"
	"fmt"
	"time"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/team"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

const (
	cardsPerKind = 10
	latestAgents = 10
)

// inbox is all that waits for the person.
type inbox struct {
	team.Needs
	unmerged db.Some[db.Agent]
}

func (in *inbox) count() int {
	return in.Approvals.Total + in.Questions.Total + in.Pauses.Total + in.Failures.Total + in.unmerged.Total
}

// everything is the scope of all that the dashboard shows.
func (p *page) everything() db.Scope {
	if p.Everywhere {
		return db.Scope{}
	}
	return db.Scope{Workspace: p.person.Workspace}
}

// readInbox reads the inbox once for a page.
func (p *page) readInbox(ctx context.Context) (*inbox, error) {
	if p.inbox != nil {
		return p.inbox, nil
	}
	needs, needsErr := p.Team.Needs(ctx, p.person, p.everything(), cardsPerKind)
	unmerged, total, unmergedErr := p.Team.UnmergedWork(ctx, p.person, p.everything(), 0, cardsPerKind)
	if err := cmp.Or(needsErr, unmergedErr); err != nil {
		return nil, err
	}
	p.inbox = &inbox{needs, db.Some[db.Agent]{First: unmerged, Total: total}}
	return p.inbox, nil
}

// need is one thing that waits for the person. Its key stays the same for as long as it does.
type need struct{ key, headline string }

// needed counts what waits for the person, and names those things that the front page shows.
func (p *page) needed(ctx context.Context) (count int, shown []need, err error) {
	in, err := p.readInbox(ctx)
	if err != nil {
		return 0, nil, err
	}
	for _, a := range in.Approvals.First {
		shown = append(shown, need{a.ID, a.AgentName + " asks to use " + a.Tool})
	}
	for _, m := range in.Questions.First {
		shown = append(shown, need{questionID(m), m.SenderName + " has a question"})
	}
	add := func(agents []*db.Agent, kind, what string) {
		for _, a := range agents {
			shown = append(shown, need{fmt.Sprint(kind, "-", a.ID, "-", a.Run), a.Name + what})
		}
	}
	add(in.Pauses.First, "paused", " is paused")
	add(in.Failures.First, "failed", " has failed")
	add(in.unmerged.First, "work", " has changes to merge")
	return in.count(), shown, nil
}

// needsPage is the front page: what waits for the person in any team, and then the latest agents.
func (p *page) needsPage(ctx context.Context) (g.Node, error) {
	in, inboxErr := p.readInbox(ctx)
	stalls, stallsErr := p.stalls(ctx, p.everything())
	grants, grantsErr := p.grants(ctx, p.everything())
	latest, latestErr := p.Team.Latest(ctx, p.person, p.everything().Workspace, latestAgents)
	if err := cmp.Or(inboxErr, stallsErr, grantsErr, latestErr); err != nil {
		return nil, err
	}
	if len(latest) == 0 && grants == nil {
		return welcome(), nil
	}
	summary := counted(in.count(), "thing") + " to settle."
	if in.count() == 0 {
		summary = "Approvals, questions, failures and work to merge appear here."
	}
	halted := func(a *db.Agent) g.Node { return p.halted(ctx, a) }
	return g.Group{
		h.Header(h.ID("heading"), h.Div(h.H1(plain("Needs you")), h.P(h.Class("muted"), plain(summary)))),
		h.Section(h.ID("needs"), h.Aria("label", "What needs you"),
			stalls, p.approvals(ctx, in.Approvals), p.questions(ctx, in.Questions),
			cards(in.Pauses, "paused agent", halted), cards(in.Failures, "failure", halted),
			cards(in.unmerged, "unmerged result", func(a *db.Agent) g.Node { return p.work(ctx, a) }),
			g.If(in.count() == 0 && len(stalls) == 0, empty("Nothing needs you.")),
		),
		p.latest(ctx, latest),
		grants,
	}, nil
}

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

func viewLink(agent, view, fragment, name string) g.Node {
	return h.A(h.Class("aside"), h.Href(address{agent: agent, view: view}.url()+fragment), plain(name))
}

func (p *page) latest(ctx context.Context, agents []*db.Agent) g.Node {
	return g.If(len(agents) > 0, card("latest", "Latest agents", h.Ul(g.Map(agents, func(a *db.Agent) g.Node {
		line := a.Description
		if counts := team.CountsOf(a); counts != nil {
			line = counts.Text()
		} else if !p.stalled(a) {
			line = cmp.Or(a.Activity, line)
		}
		if !a.Finished {
			p.pollInterval = min(p.pollInterval, time.Second) // The store does not announce an activity.
		}
		return h.Li(h.ID(a.ID), agentLink(a.ID, a.Name), p.teamTag(ctx, a.Team), span("muted", text.Line(line, 200)), p.state(a))
	}))))
}
