package dashboard

import (
	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"
)

// choice is a status that a list can be narrowed to, with how many rows have it.
type choice struct {
	status, name string
	count        int
}

// filters narrows the page's list, by those choices that have rows and by a search.
func (p *page) filters(prompt string, choices []choice, more ...g.Node) g.Node {
	all := choice{name: "All"}
	for _, c := range choices {
		all.count += c.count
	}
	links := g.Map(append([]choice{all}, choices...), func(c choice) g.Node {
		target := p.at
		target.status, target.page = c.status, 0
		chosen := c.status == p.at.status
		return g.If(c.count > 0 || chosen, h.A(h.ID("only-"+c.status), h.Href(target.url()), current(chosen), plain(c.name), span("count", number(c.count))))
	})
	keep := func(name, value string) g.Node { return g.If(value != "", hidden(name, value)) }
	return h.Div(h.ID("filters"),
		g.If(len(choices) > 0, h.Nav(h.Aria("label", "Filter by status"), links)),
		h.Form(h.ID("find"), h.Role("search"), h.Aria("label", prompt),
			h.Input(h.Type("search"), h.Name("search"), h.Value(p.at.search), h.Placeholder(prompt), h.Aria("label", prompt)),
			keep("section", p.at.section), keep("team", p.at.team), keep("agent", p.at.agent), keep("status", p.at.status),
		),
		g.Group(more),
	)
}
