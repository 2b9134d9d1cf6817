package dashboard

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/team"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/tasklist"
)

// listSize is how many items of a list a page shows.
const listSize = 200

func (p *page) agentPage(ctx context.Context) (g.Node, error) {
	a := p.agent
	view, err := p.agentView(ctx)
	prompt := "Message " + a.Name
	if a.Finished || a.Status == db.Paused {
		prompt += " to make it go on"
	}
	return g.Group{
		h.Header(h.ID("heading"),
			h.Div(
				h.P(h.Class("trail"), h.A(h.Href(address{team: a.Team}.url()), plain(p.team.Name)), p.creatorLink()),
				h.H1(h.Span(plain(a.Name)), p.state(a.Agent)),
				h.P(h.Class("muted"), plain(a.Description)),
			),
			p.agentControls(ctx),
		),
		p.retryNotice(),
		g.If(a.Note != "", h.Div(h.ID("note"), h.Class("callout queued prose"), plain(a.Note))),
		h.Dl(h.ID("stats"),
			stat("Template", a.Type, a.Model),
			p.timeStat(ctx, a.Agent),
			tokenStat(a.Usage),
			costStat(a.Usage.CostUSD, a.Usage.Steps, a.Usage.UnpricedSteps > 0),
		),
		p.agentNeeds(ctx),
		p.tabs("Overview", "", team.TranscriptView, team.DiffView, team.TasksView, team.MessagesView),
		h.Div(h.ID("view"), view),
		p.composer(ctx, prompt),
	}, err
}

// agentView returns the content of the tab that the address names.
func (p *page) agentView(ctx context.Context) (g.Node, error) {
	if p.at.view != team.DiffView && p.at.part == "" {
		p.pollFor(p.agent.Agent)
	} else if !p.agent.Finished { // these cost too much to follow each step
		p.pollInterval = min(p.pollInterval, time.Second)
	}
	switch p.at.view {
	case team.TranscriptView:
		return p.transcript(ctx)
	case team.DiffView:
		return p.diff(ctx), nil
	case team.TasksView:
		return p.tasks(ctx)
	case team.MessagesView:
		return p.messages(ctx)
	}
	p.at.view = ""
	if p.at.part != "" {
		return p.wholeText(ctx)
	}
	return p.overview(ctx)
}

func (p *page) creatorLink() g.Node {
	if p.agent.Creator == nil {
		return nil
	}
	return g.Group{plain(" / "), h.A(h.Href(address{agent: p.agent.Parent}.url()), plain(p.agent.Creator.Name))}
}

func (p *page) overview(ctx context.Context) (g.Node, error) {
	a := p.agent
	var members g.Node
	conversation, err := p.conversation(ctx)
	if err == nil && a.IsBatch() {
		members, err = p.batchView(ctx)
	}
	return g.Group{members, h.Div(h.Class("columns"),
		h.Div(conversation),
		h.Div(
			p.evidence(),
			g.If(len(a.Dependencies) > 0, card("dependencies", "Depends on", list(a.Dependencies, p.linkWithStatus))),
			g.If(len(a.Children) > 0 && !a.IsBatch(), card("children", "Delegated to", list(a.Children, p.linkWithStatus))),
			card("id", "Id", h.P(h.Class("activity"), plain(a.ID))),
		),
	)}, err
}

func (p *page) linkWithStatus(a *db.Agent) g.Node {
	return g.Group{agentLink(a.ID, a.Name), h.Span(p.state(a))}
}

func list[T any](items []T, show func(T) g.Node) g.Node {
	return h.Ul(
		g.Map(items[:min(len(items), listSize)], func(item T) g.Node { return h.Li(show(item)) }),
		g.If(len(items) > listSize, h.Li(h.Class("muted"), plain("and "+number(len(items)-listSize)+" more"))),
	)
}

func (p *page) evidence() g.Node {
	e := p.agent.Evidence
	item := func(s string) g.Node { return h.Code(plain(text.Shorten(s, 1000))) }
	var parts g.Group
	if check := e.Check; check != nil {
		verdict := span("badge done", "Passed")
		if check.Refused {
			verdict = span("badge failed", "Refused")
		} else if check.ExitCode != 0 {
			verdict = span("badge failed", fmt.Sprint("Exit code ", check.ExitCode))
		}
		parts = append(parts, h.H3(plain("Check")), h.Ul(h.Li(item(check.Command), verdict)),
			g.If(check.Output != "", h.Details(h.ID("check"), h.Summary(plain("Output")), clipped("code", check.Output, proseSize, p.at.inView(team.TranscriptView)))))
		if len(check.Tampered) > 0 {
			parts = append(parts, h.H3(plain("The check fails with these files as they were")), list(check.Tampered, item))
		}
	}
	if len(e.MovedAside) > 0 {
		parts = append(parts, h.H3(plain("Protected paths that its commands made, now moved aside")), list(e.MovedAside, item))
	}
	if len(e.FilesChanged) > 0 {
		parts = append(parts, h.H3(plain(counted(len(e.FilesChanged), "file")+" changed")), list(e.FilesChanged, item))
	}
	if len(e.Refused) > 0 {
		parts = append(parts, h.H3(plain(counted(len(e.Refused), "call")+" refused")), list(e.Refused, item))
	}
	if len(parts) == 0 {
		parts = append(parts, h.P(h.Class("muted"), plain("The server has seen no file changed, no call refused and no check.")))
	}
	return card("evidence", "Evidence", parts)
}

func (p *page) tasks(ctx context.Context) (g.Node, error) {
	tasks, err := p.Team.Tasks(ctx, p.person, "", p.at.agent)
	if len(tasks) == 0 {
		return empty(p.agent.Name + " keeps no task list."), err
	}
	open := slices.DeleteFunc(slices.Clone(tasks), func(t tasklist.Task) bool { return t.State == "completed" })
	return card("tasks", fmt.Sprintf("%d of %d completed", len(tasks)-len(open), len(tasks)), list(tasks, func(t tasklist.Task) g.Node {
		var details []string
		for _, detail := range [][2]string{
			{"Owner: ", t.Owner}, {"Blocked by: ", strings.Join(t.BlockedBy, ", ")}, {"Blocks: ", strings.Join(t.Blocks, ", ")},
		} {
			if detail[1] != "" {
				details = append(details, detail[0]+detail[1])
			}
		}
		return g.Group{
			span("muted", "#"+text.Line(t.ID, 40)),
			h.Div(h.P(plain(text.Line(t.Subject, 400))), formatted(t.Description, passageSize, p.at),
				clipped("prose muted", strings.Join(details, "\n"), passageSize, p.at)),
			badge(t.State),
		}
	})), err
}
