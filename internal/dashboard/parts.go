package dashboard

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github.com/mcpsubagents/mcp-subagents/internal/dashboard/markup"
	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

// These bound the bytes that a page shows of one text, so that no text can freeze the browser.
const (
	proseSize   = 64 << 10 // a response or an assignment
	passageSize = 8 << 10  // a message, an argument or a result
	wholeSize   = 4 << 20  // any of them, on a page of its own
)

// plain is the one way that text gets into a page: escaped, and without characters that would hide or reorder others.
func plain(s string) g.Node { return g.Text(text.Plain(s)) }

func span(class, s string) g.Node { return h.Span(h.Class(class), plain(s)) }

// clipped shows at most size bytes of a text, and says so if there are more. whole is where the rest is, if anywhere.
func clipped(class, s string, size int, whole address) g.Node {
	return g.Group{h.Div(h.Class(class), plain(strings.TrimRight(text.Head(s, size), "\n"))), cutNote(len(s) > size, whole)}
}

// formatted is clipped for Markdown.
func formatted(s string, size int, whole address) g.Node {
	return g.Group{markup.Markdown(text.Head(s, size)), cutNote(len(s) > size, whole)}
}

// listing is clipped for code.
func listing(language, s string, size int, whole address) g.Node {
	return g.Group{markup.Code(language, text.Head(s, size)), cutNote(len(s) > size, whole)}
}

// cutNote leads from a text that is cut to a page that has only that part, or else to its view as plain text.
func cutNote(isCut bool, whole address) g.Node {
	link := h.A(h.Href(whole.textURL()), plain("Read it all as plain text"))
	if whole.part != "" {
		link = h.A(h.Href(whole.url()), plain("Read it all"))
	}
	return g.If(isCut, h.P(h.Class("cut"), plain("Cut here. "), g.If(whole.agent != "", link)))
}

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

// pager links the pages beside page n of count.
func (p *page) pager(n, count int) g.Node {
	link := func(to int, name string) g.Node {
		target := p.at
		target.page = to
		return g.If(to >= 1 && to <= count, h.A(h.Class("button"), h.Href(target.url()), plain(name)))
	}
	return g.If(count > 1, h.Nav(h.ID("pager"), h.Aria("label", "Pages"),
		span("muted", fmt.Sprintf("Page %d of %d", n, count)), link(n-1, "Previous"), link(n+1, "Next")))
}

// pages returns the page number n that an address asks for, and the count of pages that the items fill.
func pages(at address, items, size int) (n, count int) {
	count = max(1, (items+size-1)/size)
	return min(max(at.page, 1), count), count
}

func stat(name, value, detail string) g.Node {
	return h.Div(h.Dt(plain(name)), h.Dd(h.B(plain(value)), span("muted", detail)))
}

// number writes 12345 as 12,345.
func number(n int) string {
	if n < 1000 {
		return strconv.Itoa(n)
	}
	return fmt.Sprintf("%s,%03d", number(n/1000), n%1000)
}

func counted(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return number(n) + " " + noun + "s"
}

// Compact writes 12345 as 12.3k.
func Compact(n int64) string {
	switch {
	case n < 1000:
		return strconv.FormatInt(n, 10)
	case n < 999_950:
		return fmt.Sprintf("%.1fk", float64(n)/1e3)
	default:
		return fmt.Sprintf("%.1fM", float64(n)/1e6)
	}
}

func duration(milliseconds int64) string {
	const minute, hour, day = 60, 60 * 60, 24 * 60 * 60
	switch s := milliseconds / 1000; {
	case s < 1:
		return "<1s"
	case s < minute:
		return fmt.Sprintf("%ds", s)
	case s < hour:
		return fmt.Sprintf("%dm %02ds", s/minute, s%minute)
	case s < day:
		return fmt.Sprintf("%dh %02dm", s/hour, s%hour/minute)
	default:
		return fmt.Sprintf("%dd %dh", s/day, s%day/hour)
	}
}

// timestamp shows a time in UTC, which the script converts to the reader's time zone.
func timestamp(milliseconds int64) g.Node {
	at := time.UnixMilli(milliseconds).UTC()
	return h.Time(g.Attr("datetime", at.Format(time.RFC3339)), plain(at.Format("Jan 2 15:04 UTC")))
}
