package dashboard

import (
	"cmp"
	"context"
	"time"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/team"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

const latestAgents = 10

// frontPage shows what waits for the person in any team, and then the latest agents.
func (p *page) frontPage(ctx context.Context) (g.Node, error) {
	in, inboxErr := p.readInbox(ctx)
	grants, grantsErr := p.grants(ctx, p.everything())
	latest, latestErr := p.Team.Latest(ctx, p.person, p.everything(), latestAgents)
	if err := cmp.Or(inboxErr, grantsErr, latestErr); err != nil {
		return nil, err
	}
	if len(latest) == 0 && grants == nil {
		return p.welcome(), nil
	}
	summary := counted(in.count(), "thing") + " to settle."
	if in.count() == 0 {
		summary = "Approvals, questions, failures and work to merge appear here."
	}
	halted := func(a *db.Agent) g.Node { return p.halted(ctx, a) }
	return g.Group{
		h.Header(h.ID("heading"), h.Div(h.H1(plain("Needs you")), h.P(h.Class("muted"), plain(summary)))),
		needsList(
			p.stallCards(in.stalls, in.mayStall), p.approvals(ctx, in.Approvals), p.questions(ctx, in.Questions),
			cards(in.Pauses, "paused agent", halted), cards(in.Failures, "failure", halted),
			cards(in.unmerged, "unmerged result", func(a *db.Agent) g.Node { return p.work(ctx, a) }),
			g.If(in.count() == 0, empty("Nothing needs you.")),
		),
		p.latest(ctx, latest),
		grants,
	}, nil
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
			p.pollEvery(time.Second) // The store does not announce an activity.
		}
		return h.Li(h.ID(a.ID), agentLink(a.ID, a.Name), p.teamTag(ctx, a.Team), span("muted", text.Line(line, 200)),
			h.Span(h.Class("state"), p.state(a)))
	}))))
}

// welcome says how to get a first agent. The commands are for the person's own machine, and would not reach a hosted server.
func (p *page) welcome() g.Node {
	step := func(title, example string) g.Node { return h.Li(h.P(plain(title)), h.Pre(plain(example))) }
	steps := h.P(plain("Connect your IDE to this server, and ask its assistant to delegate."))
	if p.Everywhere {
		steps = h.Ol(
			step("Give the workers a model", "mcp-subagents login anthropic"),
			step("Add the server to your IDE, and ask its assistant to delegate", "mcp-subagents install cursor"),
			step("Or start a worker from a terminal", `mcp-subagents run --type explorer "Map this project"`),
		)
	}
	return h.Div(h.Class("welcome"),
		h.H1(plain("No agents yet")),
		h.P(plain("Workers appear here as they start, with what they are doing and what it costs.")),
		steps,
		h.P(h.A(h.Class("button primary"), h.Href(address{section: newSection}.url()), plain("Start a worker here"))),
	)
}
