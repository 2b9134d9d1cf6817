package dashboard

import (
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"time"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/team"
)

const product = "mcp-subagents"

var errNotFound = errors.New("there is no such team or agent. It may have been deleted, or pruned for its age")

// page holds what one response is rendered from.
type page struct {
	*dashboard
	at     address
	now    int64       // epoch milliseconds, rounded to a second so that the page does not change more often for the time alone
	person team.Caller // in the team's workspace
	teams  []team.Summary
	team   team.Summary // Team is nil if the address names no team or agent
	agent  team.Profile // Agent is nil on a team's page

	notice notice
	status int
	title  string
	main   g.Node
	// pollInterval is how often a long poll renders the page again. The store announces changes of status, but not steps or merges.
	pollInterval time.Duration
}

// notice is the outcome of an action.
type notice struct {
	text   string
	failed bool
	draft  string // the message that was not sent
}

// locate finds the team and the agent that a request is about, among those that its user may see.
func (d *dashboard) locate(r *http.Request) (p *page, err error) {
	ctx := r.Context()
	p = &page{dashboard: d, at: parseAddress(r.URL.Query()), now: time.Now().Unix() * 1000, person: d.Person(ctx), pollInterval: longPollTimeout}
	if p.teams, err = d.Team.Summaries(ctx, p.person); err != nil {
		return p, err
	}
	p.teams = slices.DeleteFunc(p.teams, func(t team.Summary) bool { return !d.Everywhere && t.Workspace != p.person.Workspace })
	wanted := p.at.team
	if p.at.agent != "" {
		if p.agent, err = d.Team.Profile(ctx, p.person, "", p.at.agent, proseSize+1); err != nil {
			if _, unknown := errors.AsType[*team.UnknownAgentError](err); unknown {
				err = errNotFound
			}
			return p, err
		}
		wanted = p.agent.Team
	}
	if wanted == "" {
		return p, nil
	}
	i := slices.IndexFunc(p.teams, func(t team.Summary) bool { return t.ID == wanted })
	if i < 0 {
		return p, errNotFound
	}
	if p.agent.Agent != nil {
		p.at.team = ""
		p.at.agent = p.agent.ID
	}
	p.team = p.teams[i]
	p.person.Workspace = p.team.Workspace
	return p, nil
}

// page returns the page that a request asks for, or one that says why it cannot be had.
func (d *dashboard) page(r *http.Request, outcome notice) *page {
	p, err := d.locate(r)
	p.notice = outcome
	p.status = http.StatusOK
	if err == nil {
		p.main, err = p.route(r.Context())
	}
	if err != nil {
		p.status = statusOf(err, http.StatusInternalServerError)
		p.title = http.StatusText(p.status)
		p.main = h.Div(h.Class("welcome"), h.H1(plain(p.title)), h.P(plain(errorSentence(err))),
			h.P(h.A(h.Class("button"), h.Href("./"), plain("Back to your teams"))))
	}
	return p
}

func statusOf(err error, otherwise int) int {
	if errors.Is(err, errNotFound) {
		return http.StatusNotFound
	}
	if _, ok := errors.AsType[*db.UnavailableError](err); ok {
		return http.StatusServiceUnavailable
	}
	return otherwise
}

// pollFor shortens the poll interval, so that the page shows an agent's steps and its running time.
func (p *page) pollFor(a *db.Agent) {
	if a.Status == db.Running {
		p.pollInterval = min(p.pollInterval, 100*time.Millisecond)
	} else if !a.Finished && a.Status != db.Paused {
		p.pollInterval = min(p.pollInterval, time.Second)
	}
}

func (p *page) document() g.Node {
	title := product
	if p.title != "" {
		title = p.title + " · " + product
	}
	waiting := 0
	for _, t := range p.teams {
		waiting += len(t.Approvals)
	}
	if waiting > 0 {
		title = fmt.Sprintf("(%d) %s", waiting, title)
	}
	return h.Doctype(h.HTML(h.Lang("en"),
		h.Head(
			h.Meta(h.Charset("utf-8")),
			h.Meta(h.Name("viewport"), h.Content("width=device-width, initial-scale=1")),
			h.TitleEl(plain(title)),
			h.Link(h.Rel("icon"), h.Href("assets/icon.svg")),
			h.Link(h.Rel("stylesheet"), h.Href("assets/style.css")),
			h.Script(h.Type("module"), h.Src("assets/live.js")),
		),
		h.Body(
			h.A(h.Class("skip button"), h.Href("#main"), plain("Skip to content")),
			h.Aside(
				h.Div(h.Class("masthead"),
					h.A(h.Class("brand"), h.Href("./"), h.Img(h.Src("assets/icon.svg"), h.Alt("")), plain(product)),
					h.Span(h.ID("connection"), h.Role("status")),
				),
				h.Nav(h.ID("teams"), h.Aria("label", "Teams"), p.teamLinks()),
			),
			h.Main(h.ID("main"), h.TabIndex("-1"), p.main),
			h.Div(h.ID("notice"), g.If(p.notice.failed, h.Class("failed")),
				h.P(h.Role("alert"), plain(p.notice.text)),
				h.A(h.Href(p.at.url()), h.Aria("label", "Dismiss"), plain("×")),
			),
		),
	))
}

// teamLinks lists the teams under their workspaces.
func (p *page) teamLinks() (nodes g.Group) {
	for i, t := range p.teams {
		if i == 0 || t.Workspace != p.teams[i-1].Workspace {
			nodes = append(nodes, h.H2(h.Title(p.displayPath(t.Workspace)), plain(filepath.Base(t.Workspace))))
		}
		state, meaning := "stopped", "at rest"
		if len(t.Approvals) > 0 {
			state, meaning = "needs_approval", "waits for approval"
		} else if t.Unfinished > 0 {
			state, meaning = "running", "at work"
		}
		nodes = append(nodes, h.A(h.ID(t.ID), h.Href(address{team: t.ID}.url()), current(t.Team == p.team.Team),
			h.Span(h.Class("dot "+state), h.Role("img"), h.Aria("label", meaning)),
			span("name", t.Name), span("count", number(t.Agents)),
		))
	}
	return nodes
}

// displayPath returns a workspace's path with ~ for the home directory.
func (p *page) displayPath(workspace string) string {
	if rest, ok := fsx.Rel(p.Home, workspace); ok && rest != "" {
		return filepath.Join("~", rest)
	}
	return workspace
}

func welcome() g.Node {
	step := func(title, example string) g.Node { return h.Li(h.P(plain(title)), h.Pre(plain(example))) }
	return h.Div(h.Class("welcome"),
		h.H1(plain("No agents yet")),
		h.P(plain("Workers appear here as they start, with what they are doing and what it costs.")),
		h.Ol(
			step("Give the workers a model", "mcp-subagents login anthropic"),
			step("Add the server to your IDE, and ask its assistant to delegate", "mcp-subagents install cursor"),
			step("Or start a worker from a terminal", `mcp-subagents run --type explorer "Map this project"`),
		),
	)
}
