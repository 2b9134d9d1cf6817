package dashboard

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/team"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

func (p *page) teamPage(ctx context.Context) (g.Node, error) {
	tally, tallyErr := p.Team.Tally(ctx, p.person, p.team.Name)
	clock, clockErr := p.clock(ctx)
	if err := cmp.Or(tallyErr, clockErr); err != nil {
		return nil, err
	}
	if tally.ByStatus[db.Running] > 0 { // the totals grow, wherever those agents are listed
		p.pollEvery(time.Second)
	}
	var view, composer g.Node
	var err error
	if p.at.view == team.MessagesView {
		view, err = p.messages(ctx)
		composer = p.composer(ctx, "Message every unfinished agent")
	} else {
		p.at.view = ""
		view, err = p.roster(ctx, tally, clock)
	}
	return g.Group{
		h.Header(h.ID("heading"),
			h.Div(
				h.P(h.Class("trail"), plain(p.displayPath(p.team.Workspace))),
				h.H1(plain(p.team.Name)),
				h.P(h.Class("muted"), plain(text.Line(p.team.Description, 400))),
			),
			p.teamControls(ctx),
		),
		h.Dl(h.ID("stats"),
			stat("Agents", number(p.team.Agents), number(p.team.Unfinished)+" unfinished"),
			stat("Time at work", duration(clock.OfTeam(tally)), "of all its agents"),
			tokenStat(tally.Usage),
			costStat(p.team.CostUSD, tally.Usage.Steps, p.team.Unpriced),
		),
		p.teamNeeds(ctx),
		p.tabs("Agents", "", team.MessagesView),
		h.Div(h.ID("view"), view),
		composer,
	}, err
}

// roster is a page of the team's agents as a tree, beside their timeline.
func (p *page) roster(ctx context.Context, tally db.Tally, clock team.Clock) (g.Node, error) {
	if p.team.Agents == 0 {
		return empty("This team has no agents yet. They appear here as they start."), nil
	}
	var choices []choice
	for _, status := range []db.Status{db.Running, db.NeedsApproval, db.Queued, db.Paused, db.Done, db.Failed, db.Stopped} {
		choices = append(choices, choice{string(status), label(status), tally.ByStatus[status]})
	}
	filters := p.filters("Find an agent", choices)
	filter := db.AgentFilter{Status: db.Status(p.at.status), Search: p.at.search}
	members, err := p.Team.Members(ctx, p.person, p.team.Name, filter, p.paging())
	if len(members.Rows) == 0 {
		return g.Group{filters, empty("No agent matches.")}, err
	}
	nodes := Tree(members.WithAncestors(), true, func(a *db.Agent) bool { return slices.Contains(members.Rows, a) })
	periods := make([]period, len(nodes))
	for i, node := range nodes {
		p.pollFor(node.Agent)
		periods[i] = workOf(node.Agent, clock.Of(node.Agent), clock.Runs(node.Agent), p.now)
	}
	axis := newTimeline(periods)
	rows := make(g.Group, len(nodes))
	for i, node := range nodes {
		rows[i] = p.rosterRow(node, axis.bar(periods[i], node.Status), clock.Of(node.Agent))
	}
	return g.Group{
		filters,
		h.Table(h.ID("roster"), h.Class("card rows"),
			h.THead(h.Tr(
				column("who", plain("Agent")), column("state", plain("Status")), column("timeline", axis.heading()),
				column("figure time", plain("At work")), column("figure tokens", plain("Tokens")), column("figure cost", plain("Cost")),
			)),
			h.TBody(rows),
		),
		listFooter(p, members.Page),
	}, err
}

func (p *page) rosterRow(node TreeNode, bar g.Node, worked int64) g.Node {
	const deepest = 4 // that the style sheet indents
	class := fmt.Sprint("level-", min(node.Level, deepest))
	if node.Last {
		class += " last"
	}
	if node.ancestorOnly {
		class += " context"
	}
	return h.Tr(h.ID(node.ID), h.Class(class),
		cell("who", h.Div(agentLink(node.ID, node.Name), span("type", node.Type)), p.statusLine(node.Agent)),
		cell("state", p.state(node.Agent)),
		cell("timeline", bar),
		cell("figure time", plain(atWork(worked, node.Agent))),
		cell("figure tokens", plain(Compact(node.Usage.InputTokens+node.Usage.OutputTokens))),
		cell("figure cost", plain(agentCost(node.Usage))),
	)
}

// statusLine returns one line with an agent's activity, or else its error, or else its description.
func (p *page) statusLine(a *db.Agent) g.Node {
	const size = 200
	line := a.Description
	if a.Problem.Cause != "" {
		line = problemText(a)
	}
	if counts := team.CountsOf(a); counts != nil {
		line = counts.Text() + " · " + line
	} else if a.Activity != "" && !p.stalled(a) {
		return h.P(h.Class("activity"), plain(a.Activity))
	}
	return h.P(plain(text.Line(line, size)))
}
