package dashboard

import (
	"fmt"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
)

const rowsPerPage = 50

// paging asks for the page of a list that the address names.
func (p *page) paging() db.Paging { return db.Paging{Number: p.at.page, Size: rowsPerPage} }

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

// listFooter says which rows of a list a page has, and links to the other pages.
func listFooter[T any](p *page, list db.Page[T]) g.Node {
	link := func(to int, name string) g.Node {
		target := p.at
		target.page = to
		return g.If(to >= 1 && to <= list.Pages, h.A(h.ID("page-"+name), h.Class("button"), h.Href(target.url()), plain(name)))
	}
	first := (list.Number-1)*rowsPerPage + 1
	return g.If(list.Pages > 1, h.Nav(h.ID("pager"), h.Aria("label", "Pages"),
		span("muted", fmt.Sprintf("%s–%s of %s", number(first), number(first+len(list.Rows)-1), number(list.Total))),
		g.If(list.Number > 2, link(1, "First")), link(list.Number-1, "Previous"),
		link(list.Number+1, "Next"), g.If(list.Number < list.Pages-1, link(list.Pages, "Last")),
	))
}

func column(class string, content ...g.Node) g.Node {
	return h.Th(h.Class(class), g.Attr("scope", "col"), g.Group(content))
}

func cell(class string, content ...g.Node) g.Node { return h.Td(h.Class(class), g.Group(content)) }
