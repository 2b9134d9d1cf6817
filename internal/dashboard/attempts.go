package dashboard

import (
	"context"
	"fmt"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github.com/mcpsubagents/mcp-subagents/internal/team"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
)

// attempts shows the attempts of the page's batch side by side. Each card has the same parts, so that they line up.
func (p *page) attempts(ctx context.Context, clock team.Clock) (g.Node, error) {
	attempts, err := p.Team.Attempts(ctx, p.person, p.agent.ID)
	b := p.agent.Batch
	summary := fmt.Sprintf("%d of %d have finished. The first to pass its check with changes wins.", b.Done+b.Failed, b.Total)
	if b.Winner > 0 {
		summary = fmt.Sprintf("Attempt %d has won. The changes of the others are discarded.", b.Winner)
	} else if p.agent.Finished {
		summary = "None has won, so all are kept. You can merge the one that you prefer."
	}
	return g.Group{
		h.P(h.ID("outcome"), h.Class("muted"), plain(summary)),
		h.Div(h.ID("attempts"), g.Map(attempts, func(a team.Attempt) g.Node { return p.attempt(a, clock) })),
	}, err
}

func (p *page) attempt(a team.Attempt, clock team.Clock) g.Node {
	p.pollFor(a.Agent)
	winner := p.agent.Batch.Winner
	class := "card attempt"
	if a.Position == winner {
		class += " won"
	}
	part := func(title string, content ...g.Node) g.Node { return h.Section(h.H3(plain(title)), g.Group(content)) }
	usage := fmt.Sprintf(" · %s tokens · %s at work", Compact(a.Usage.InputTokens+a.Usage.OutputTokens), duration(clock.Of(a.Agent)))
	price := capitalized(agentCost(a.Usage))
	if a.Usage.CostUSD == nil {
		price = "Not known"
	}
	return h.Article(h.ID(a.ID), h.Class(class),
		h.Header(
			h.H2(agentLink(a.ID, a.Name), g.If(a.Position == winner, span("badge done", "Winner"))),
			h.P(h.Class("muted"), plain(text.Line(a.Model, 100))),
			h.P(p.state(a.Agent)),
		),
		part("Cost", h.P(h.B(plain(price)), span("muted", usage))),
		part("Check", attemptCheck(a.ID, a.Evidence.Check)),
		part("Changes", attemptChanges(a, winner == 0 || winner == a.Position)),
		h.Div(h.Class("choose"), g.If(winner == 0 && a.Finished, p.workControls(a.Agent, p.Team.Standing(a.Agent)))),
		part("Answer", p.attemptAnswer(a)),
	)
}

func attemptCheck(id string, check *journal.Check) g.Node {
	if check == nil {
		return h.P(h.Class("muted"), plain("Not run"))
	}
	return g.Group{h.P(verdict(check)), g.If(check.Output != "", h.Details(h.ID("check-"+id),
		h.Summary(h.Class("muted"), plain("The end of its output")), h.Div(h.Class("code"), plain(text.Tail(check.Output, passageSize)))))}
}

// attemptChanges lists the first files that an attempt changed, and links to its diff if that is kept.
func attemptChanges(a team.Attempt, kept bool) g.Node {
	const mostFiles = 5
	files := a.Evidence.FilesChanged
	if len(files) == 0 {
		return h.P(h.Class("muted"), plain("No files"))
	}
	summary := span("muted", counted(len(files), "file")+", discarded")
	if kept {
		summary = h.A(h.Href(address{agent: a.ID, view: team.DiffView}.url()), plain("See the diff of "+counted(len(files), "file")))
	}
	return g.Group{
		h.Ul(g.Map(files[:min(len(files), mostFiles)], func(file string) g.Node { return h.Li(h.Code(plain(text.Shorten(file, 200)))) })),
		h.P(summary),
	}
}

func (p *page) attemptAnswer(a team.Attempt) g.Node {
	if a.Response == "" {
		return h.Div(h.Class("muted"), p.statusLine(a.Agent))
	}
	return formatted(a.Response, passageSize, address{agent: a.ID}.inPart(answerPart))
}
