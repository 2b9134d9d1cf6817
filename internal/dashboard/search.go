package dashboard

import (
	"context"
	"fmt"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github.com/mcpsubagents/mcp-subagents/internal/team"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

func (p *page) searchPage(ctx context.Context) (g.Node, error) {
	p.still = true
	const prompt = "Words in a task, an answer or a transcript"
	var results g.Node
	var err error
	if p.at.search != "" {
		results, err = p.searchResults(ctx)
	}
	return g.Group{
		h.Header(h.ID("heading"), h.H1(plain("Search"))),
		h.Form(h.ID("query"), h.Role("search"), hidden("section", searchSection),
			h.Input(h.Type("search"), h.Name("search"), h.Value(text.Plain(p.at.search)), h.Placeholder(prompt), h.Aria("label", prompt),
				h.Required(), g.If(p.at.search == "", h.AutoFocus())),
			h.Button(h.Class("button primary"), plain("Search")),
		),
		h.Div(h.ID("view"), results),
	}, err
}

func (p *page) searchResults(ctx context.Context) (g.Node, error) {
	const cursorFormat = "%d-%d"
	request := team.SearchRequest{Phrase: p.at.search, Everywhere: p.Everywhere}
	_, _ = fmt.Sscanf(p.at.from, cursorFormat, &request.From.Seq, &request.From.Entries) // without one, it starts at the newest
	result, err := p.Team.Search(ctx, p.person, request)
	if err != nil {
		return nil, err
	}
	var outcome g.Node
	switch {
	case result.Next != team.SearchCursor{}:
		older := address{section: searchSection, search: p.at.search, from: fmt.Sprintf(cursorFormat, result.Next.Seq, result.Next.Entries)}
		outcome = h.P(h.Class("toolbar"),
			h.A(h.ID("older"), h.Class("button"), h.Href(older.url()), plain("Search older")),
			h.Span(h.Class("muted"), plain("Searched back to "), timestamp(result.NextCreatedAt)),
		)
	case len(result.Hits) > 0:
	case p.at.from != "":
		outcome = empty("The search has reached the oldest agent, with nothing to show.")
	default:
		outcome = empty("Nothing matches. The words are looked for just as you wrote them, in upper or lower case.")
	}
	hits := g.Map(result.Hits, func(found team.Hit) g.Node { return p.hit(ctx, found) })
	return g.Group{h.Ol(h.ID("hits"), h.Class("card"), hits), h.Div(h.ID("outcome"), outcome)}, nil
}

func (p *page) hit(ctx context.Context, found team.Hit) g.Node {
	a := found.Agent
	link := address{agent: a.ID}.url()
	if found.Place == team.InTranscript {
		link = address{agent: a.ID, view: team.TranscriptView, entry: found.Entry}.url() + "#at-" + found.Key
	}
	return h.Li(
		h.Header(h.A(h.Href(link), h.B(plain(a.Name))), p.teamTag(ctx, a.Team), span("gist", text.Line(a.Description, 200)),
			span("place", label(found.Place)), timestamp(a.CreatedAt)),
		h.P(plain(found.Before), h.Mark(plain(text.Shorten(found.Match, 400))), plain(found.After)),
	)
}
