package dashboard

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/team"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
)

const rowsPerPage = 200

func (p *page) teamPage(ctx context.Context) (g.Node, error) {
	agents, err := p.Team.Members(ctx, p.person, p.team.Name)
	if err != nil {
		return nil, err
	}
	for _, a := range agents {
		p.pollFor(a)
	}
	grants, err := p.grants(ctx)
	if err != nil {
		return nil, err
	}
	var view g.Node
	if p.at.view == team.MessagesView {
		view, err = p.messages(ctx)
	} else {
		p.at.view = ""
		view = p.roster(agents)
	}
	return g.Group{
		h.Header(h.ID("heading"), h.Div(
			h.P(h.Class("trail"), plain(p.displayPath(p.team.Workspace))),
			h.H1(plain(p.team.Name)),
			h.P(h.Class("muted"), plain(text.Line(p.team.Description, 400))),
		)),
		p.teamStats(agents),
		p.approvals(),
		grants,
		p.tabs("Agents", "", team.MessagesView),
		h.Div(h.ID("view"), view),
		g.If(p.at.view == team.MessagesView, p.composer(ctx, "Message every unfinished agent")),
	}, err
}

func (p *page) teamStats(agents []*db.Agent) g.Node {
	var total journal.Usage
	for _, a := range agents {
		total.Steps += a.Usage.Steps
		total.InputTokens += a.Usage.InputTokens
		total.CachedTokens += a.Usage.CachedTokens
		total.OutputTokens += a.Usage.OutputTokens
	}
	return h.Dl(h.ID("stats"),
		stat("Agents", number(len(agents)), number(p.team.Unfinished)+" unfinished"),
		stat("Time", duration(newTimeline(agents, p.now).length), "with an agent at work"),
		tokenStat(total),
		costStat(p.team.CostUSD, total.Steps, p.team.Unpriced),
	)
}

// roster is the tree of agents beside their timeline.
func (p *page) roster(agents []*db.Agent) g.Node {
	if len(agents) == 0 {
		return empty("This team has no agents yet. They appear here as they start.")
	}
	search := strings.ToLower(p.at.search)
	rows := Tree(agents, true, func(a *db.Agent) bool {
		return (p.at.status == "" || p.at.status == string(a.Status)) &&
			(search == "" || strings.Contains(strings.ToLower(strings.Join([]string{a.Name, a.Type, a.Description, a.ID}, "\n")), search))
	})
	if len(rows) == 0 {
		return g.Group{p.filters(agents), empty("No agent matches.")}
	}
	n, count := pages(p.at, len(rows), rowsPerPage)
	rows = rows[(n-1)*rowsPerPage : min(n*rowsPerPage, len(rows))]
	shown := make([]*db.Agent, len(rows))
	for i, node := range rows {
		shown[i] = node.Agent
	}
	axis := newTimeline(shown, p.now)
	column := func(class string, content ...g.Node) g.Node { return h.Th(h.Class(class), g.Group(content)) }
	return g.Group{
		p.filters(agents),
		h.Table(h.ID("roster"), h.Class("card"),
			h.THead(h.Tr(
				column("who", plain("Agent")), column("state", plain("Status")),
				column("timeline", h.Div(plain("Timeline"), h.Span(timestamp(axis.busy[0].from), plain(" – "), timestamp(axis.busy[len(axis.busy)-1].to)))),
				column("figure time", plain("Time")), column("figure tokens", plain("Tokens")), column("figure cost", plain("Cost")),
			)),
			h.TBody(g.Map(rows, func(node TreeNode) g.Node { return row(node, axis, lifeOf(node.Agent, p.now)) })),
		),
		p.pager(n, count),
	}
}

func (p *page) filters(agents []*db.Agent) g.Node {
	counts := map[db.Status]int{"": len(agents)}
	for _, a := range agents {
		counts[a.Status]++
	}
	statuses := slices.DeleteFunc([]db.Status{"", db.Running, db.NeedsApproval, db.Queued, db.Paused, db.Done, db.Failed, db.Stopped},
		func(s db.Status) bool { return counts[s] == 0 && string(s) != p.at.status })
	return h.Div(h.ID("filters"),
		h.Nav(h.Aria("label", "Filter by status"), g.Map(statuses, func(s db.Status) g.Node {
			return h.A(h.ID("only-"+string(s)), h.Href(address{team: p.at.team, status: string(s), search: p.at.search}.url()), current(string(s) == p.at.status),
				plain(cmp.Or(label(s), "All")), span("count", number(counts[s])))
		})),
		h.Form(h.Role("search"),
			h.Input(h.Type("search"), h.Name("search"), h.Value(p.at.search), h.Placeholder("Find an agent"), h.Aria("label", "Find an agent")),
			hidden("team", p.at.team), hidden("status", p.at.status),
		),
	)
}

func row(node TreeNode, axis timeline, life period) g.Node {
	const deepest = 4 // that the style sheet indents
	class := fmt.Sprint("level-", min(node.Level, deepest))
	if node.Last {
		class += " last"
	}
	if node.ancestorOnly {
		class += " context"
	}
	start, width := axis.bar(life)
	return h.Tr(h.ID(node.ID), h.Class(class),
		h.Td(h.Class("who"), h.Div(agentLink(node.ID, node.Name), span("type", node.Type)), statusLine(node.Agent)),
		h.Td(h.Class("state"), badge(node.Status)),
		h.Td(h.Class("timeline"), h.SVG(h.Class(string(node.Status)), h.Aria("hidden", "true"),
			g.El("rect", g.Attr("x", fmt.Sprintf("%.1f%%", start)), h.Width(fmt.Sprintf("%.1f%%", width))))),
		h.Td(h.Class("figure time"), plain(duration(life.length()))),
		h.Td(h.Class("figure tokens"), plain(Compact(node.Usage.InputTokens+node.Usage.OutputTokens))),
		h.Td(h.Class("figure cost"), plain(agentCost(node.Usage))),
	)
}

// statusLine returns one line with an agent's activity, or else its error, or else its description.
func statusLine(a *db.Agent) g.Node {
	const size = 200
	if counts := team.CountsOf(a); counts != nil {
		return h.P(plain(text.Line(counts.Text()+" · "+cmp.Or(explain(a.Problem), a.Description), size)))
	}
	if a.Activity != "" {
		return h.P(h.Class("activity"), plain(a.Activity))
	}
	if a.Problem.Cause != "" {
		return h.P(plain(text.Line(label(a.Reason)+": "+explain(a.Problem), size)))
	}
	return h.P(plain(text.Line(a.Description, size)))
}

// messages lists the latest messages of the page's agent, or of its whole team.
func (p *page) messages(ctx context.Context) (g.Node, error) {
	const limit = 200
	messages, err := p.Team.RecentMessages(ctx, p.person, p.team.Name, p.at.agent, limit, passageSize+1)
	if len(messages) == 0 {
		return empty("No messages yet. Yours are sent as the leader's."), err
	}
	return g.Group{
		g.If(len(messages) == limit, h.P(h.Class("muted"), plain(fmt.Sprintf("These are the latest %d.", limit)))),
		h.Ol(h.ID("log"), g.Map(messages, func(m *db.Message) g.Node {
			class := "card speech"
			if m.Sender == db.Leader {
				class += " incoming"
			}
			return h.Li(h.ID(fmt.Sprint("message-", m.ID)), h.Class(class),
				h.Header(agentLink(m.Sender, m.SenderName), plain(" to "), agentLink(m.Recipient, m.RecipientName), g.If(!m.Taken, span("type", "unread")), timestamp(m.CreatedAt)),
				clipped("prose", m.Content, passageSize, address{agent: cmp.Or(m.Sender, m.Recipient), view: team.MessagesView}),
			)
		})),
	}, err
}
