package dashboard

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/team"
)

func span(class, s string) g.Node { return h.Span(h.Class(class), plain(s)) }

func card(id, title string, content ...g.Node) g.Node {
	return h.Section(h.ID(id), h.Class("card"), h.H2(plain(title)), g.Group(content))
}

func empty(s string) g.Node { return h.P(h.Class("card empty"), plain(s)) }

// current marks a link as the one to the page that is shown.
func current(is bool) g.Node { return g.If(is, h.Aria("current", "page")) }

func agentLink(id, name string) g.Node {
	if id == db.Leader {
		return h.B(plain(name))
	}
	return h.A(h.Class("agent"), h.Href(address{agent: id}.url()), plain(name))
}

func badge[T ~string](status T) g.Node { return span("badge "+string(status), label(status)) }

// label spells a value such as needs_approval as "Needs approval".
func label[T ~string](value T) string {
	return capitalized(strings.ReplaceAll(string(value), "_", " "))
}

func capitalized(s string) string {
	if s == "" || s[0] < 'a' || s[0] > 'z' {
		return s
	}
	return strings.ToUpper(s[:1]) + s[1:]
}

// tabs links the views of a team or an agent. home is the title of the view "", at which the page opens.
func (p *page) tabs(home string, views ...string) g.Node {
	return h.Nav(h.ID("tabs"), h.Aria("label", "Views"), g.Map(views, func(view string) g.Node {
		return h.A(h.Href(p.at.inView(view).url()), current(p.at.view == view), plain(cmp.Or(label(view), home)))
	}))
}

// timestamp shows a time in UTC, which the script converts to the reader's time zone.
func timestamp(milliseconds int64) g.Node {
	at := time.UnixMilli(milliseconds).UTC()
	return h.Time(g.Attr("datetime", at.Format(time.RFC3339)), plain(at.Format("Jan 2 15:04 UTC")))
}

// viewLink leads to a view of an agent, from any page but that view.
func (p *page) viewLink(agent, view, name string) g.Node {
	link := address{agent: agent, view: view}.url()
	if view == team.TranscriptView {
		link += "#end" // for a browser without the script
	}
	return g.If(p.at.agent != agent || p.at.view != view, h.A(h.Class("aside"), h.Href(link), plain(name)))
}

func backLink(url, name string) g.Node { return h.P(h.A(h.Href(url), plain("← "+name))) }

// listSize is how many items of a list a page shows.
const listSize = 200

func list[T any](items []T, show func(T) g.Node) g.Node {
	return h.Ul(
		g.Map(items[:min(len(items), listSize)], func(item T) g.Node { return h.Li(show(item)) }),
		g.If(len(items) > listSize, h.Li(h.Class("muted"), plain("and "+number(len(items)-listSize)+" more"))),
	)
}

func column(class string, content ...g.Node) g.Node {
	return h.Th(h.Class(class), g.Attr("scope", "col"), g.Group(content))
}

func cell(class string, content ...g.Node) g.Node { return h.Td(h.Class(class), g.Group(content)) }

// share is an attribute of an SVG element, in percent of its picture.
func share(name string, percent float64) g.Node { return g.Attr(name, fmt.Sprintf("%.2f%%", percent)) }
