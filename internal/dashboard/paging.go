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

// pages returns the page number n that an address asks for, and the count of pages that the items fill.
func pages(at address, items, size int) (n, count int) {
	count = max(1, (items+size-1)/size)
	return min(max(at.page, 1), count), count
}

// pageLink leads to another page of what the address names, if that is one of count.
func (p *page) pageLink(id, name string, to, count int) g.Node {
	target := p.at
	target.page = to
	return g.If(to >= 1 && to <= count, h.A(h.ID(id), h.Class("button"), h.Href(target.url()), plain(name)))
}

// pageLinks says where page n of count is, and leads to those beside it and at both ends.
func (p *page) pageLinks(where string, n, count int) g.Node {
	link := func(name string, to int) g.Node { return p.pageLink("page-"+name, name, to, count) }
	return g.If(count > 1, h.Nav(h.ID("pager"), h.Aria("label", "Pages"), span("muted", where),
		g.If(n > 2, link("First", 1)), link("Previous", n-1), link("Next", n+1), g.If(n < count-1, link("Last", count)),
	))
}

// pager is pageLinks for pages that have no rows to count.
func (p *page) pager(n, count int) g.Node {
	return p.pageLinks(fmt.Sprintf("Page %d of %d", n, count), n, count)
}

// listFooter is pageLinks for a list, and says which of its rows the page has.
func listFooter[T any](p *page, list db.Page[T]) g.Node {
	first := (list.Number-1)*rowsPerPage + 1
	rows := fmt.Sprintf("%s–%s of %s", number(first), number(first+len(list.Rows)-1), number(list.Total))
	return p.pageLinks(rows, list.Number, list.Pages)
}
