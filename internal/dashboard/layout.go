package dashboard

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

const product = "mcp-subagents"

// frame is what the parts around every page's content show.
type frame struct {
	needCount int
	needs     []need // the newest, for desktop notifications
	// hasSession says that a cookie admitted the request, and sessionEnded that it no longer would.
	hasSession, sessionEnded bool
}

func (p *page) readFrame(ctx context.Context) (err error) {
	if p.Session != nil {
		p.frame.hasSession, p.frame.sessionEnded = p.Session(ctx)
	}
	if p.processes, err = p.Team.Processes(ctx); err != nil {
		return err
	}
	p.frame.needCount, p.frame.needs, err = p.needed(ctx)
	return err
}

func (p *page) document() g.Node {
	title := product
	if p.title != "" {
		title = p.title + " · " + product
	}
	if p.frame.needCount > 0 {
		title = fmt.Sprintf("(%s) %s", number(p.frame.needCount), title)
	}
	return h.Doctype(h.HTML(h.Lang("en"), h.Data("user", p.person.User),
		h.Head(
			h.Meta(h.Charset("utf-8")),
			h.Meta(h.Name("viewport"), h.Content("width=device-width, initial-scale=1")),
			h.TitleEl(plain(title)),
			h.Link(h.Rel("icon"), h.Href(p.assetURL("icon.svg"))),
			h.Link(h.Rel("stylesheet"), h.Href(p.assetURL(styleSheetName))),
			h.Script(h.Type("module"), h.Src(p.assetURL("live.js"))),
		),
		h.Body(
			h.A(h.Class("skip button"), h.Href("#main"), plain("Skip to content")),
			p.sidebar(),
			h.Main(h.ID("main"), h.TabIndex("-1"), g.If(p.still, h.Data("still", address{section: p.at.section}.url())), p.main),
			h.Div(h.ID("notice"), g.If(p.notice.failed, h.Class("failed")),
				h.P(h.Role("alert"), plain(p.notice.text)),
				h.A(h.Href(p.at.url()), h.Aria("label", "Dismiss"), plain("×")),
			),
		),
	))
}

// sidebar is one row in a narrow window, where the teams and the account are in a menu.
func (p *page) sidebar() g.Node {
	const menu = "menu"
	return h.Aside(
		h.Div(h.Class("masthead"),
			h.A(h.Class("brand"), h.Href("./"), h.Aria("label", product), h.Img(h.Src(p.assetURL("icon.svg")), h.Alt("")), span("name", product)),
			h.Span(h.ID("connection"), h.Role("status")),
		),
		h.Nav(h.ID("sections"), h.Aria("label", "Sections"), p.sectionLinks()),
		h.Button(h.Type("button"), h.Class("button menu"), g.Attr("popovertarget", menu), plain("Teams")),
		h.Div(h.ID(menu), g.Attr("popover"),
			h.Nav(h.ID("teams"), h.Aria("label", "Teams"), p.teamLinks()),
			h.Div(h.ID("account"),
				h.Label(h.ID("notify"), g.Attr("hidden"), h.Input(h.Type("checkbox")), plain("Desktop notifications")),
				h.Span(h.Class("name"), h.Title("Signed in as "+text.Plain(p.person.User)), plain(p.person.User)),
				g.If(p.frame.hasSession, h.Form(h.ID("sign-out"), h.Method("post"), h.Action("sign-out"), h.Button(h.Class("button"), plain("Sign out")))),
			),
		),
		h.Div(h.ID("news"), g.Attr("hidden"), g.Map(p.frame.needs, func(n need) g.Node {
			return h.P(h.Data("key", n.key), plain(n.headline))
		})),
	)
}

func (p *page) sectionLinks() g.Node {
	link := func(section, name string) g.Node {
		return h.A(h.Href(address{section: section}.url()), current(p.at.section == section), span("name", name))
	}
	front := p.at.section == "" && p.at.team == "" && p.at.agent == ""
	return g.Group{
		h.A(h.Href("./"), current(front), span("name", "Needs you"), g.If(p.frame.needCount > 0, span("count", number(p.frame.needCount)))),
		link(newSection, "New"), link(searchSection, "Search"), link(spendSection, "Spend"),
	}
}

// teamLinks lists the teams under their workspaces.
func (p *page) teamLinks() (nodes g.Group) {
	var workspaces []string
	for _, t := range p.teams {
		workspaces = append(workspaces, p.displayPath(t.Workspace))
	}
	for i, t := range p.teams {
		if i == 0 || t.Workspace != p.teams[i-1].Workspace {
			nodes = append(nodes, h.H2(h.Title(text.Plain(workspaces[i])), plain(shortestEnd(workspaces[i], workspaces))))
		}
		nodes = append(nodes, h.A(h.ID(t.ID), h.Href(address{team: t.ID}.url()), current(p.team.Team != nil && t.ID == p.team.ID),
			p.teamDot(t), span("name", t.Name), span("count", number(t.Agents)),
		))
	}
	return append(nodes, g.If(p.teamCount > len(p.teams), h.A(h.ID("more-teams"), h.Href(address{section: teamsSection}.url()),
		current(p.at.section == teamsSection), span("name muted", "All "+counted(p.teamCount, "team")))))
}

// shortestEnd returns as few of a path's last folders as tell it from the other paths.
func shortestEnd(path string, all []string) string {
	const separator = string(filepath.Separator)
	folders := strings.Split(path, separator)
	for first := len(folders) - 1; first > 0; first-- {
		end := strings.Join(folders[first:], separator)
		if end != "" && !slices.ContainsFunc(all, func(other string) bool { return other != path && strings.HasSuffix(other, separator+end) }) {
			return end
		}
	}
	return path
}

// displayPath returns a workspace's path with ~ for the home directory.
func (p *page) displayPath(workspace string) string {
	if rest, ok := fsx.Rel(p.Home, workspace); ok && rest != "" {
		return filepath.Join("~", rest)
	}
	return workspace
}
