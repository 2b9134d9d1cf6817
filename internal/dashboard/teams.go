package dashboard

import (
	"cmp"
	"context"
	"slices"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

const sidebarTeams = 20

// findTeams returns a page of those of the teams that the person may see here which pass the filter.
func (p *page) findTeams(ctx context.Context, filter db.TeamFilter, paging db.Paging) (db.Page[db.Summary], error) {
	person := p.Person(ctx) // in the dashboard's own workspace
	if !p.Everywhere {
		filter.Workspace = person.Workspace
	}
	return p.Team.Summaries(ctx, person, filter, paging)
}

// readTeams finds the latest teams, for the sidebar.
func (p *page) readTeams(ctx context.Context) error {
	latest, err := p.findTeams(ctx, db.TeamFilter{}, db.Paging{Size: sidebarTeams})
	p.teams, p.teamCount = latest.Rows, latest.Total
	p.groupTeams()
	return err
}

// groupTeams puts the sidebar's teams of one workspace together, the person's own first.
func (p *page) groupTeams() {
	key := func(t *db.Summary) string {
		if t.Workspace == p.person.Workspace {
			return ""
		}
		return t.Workspace
	}
	slices.SortStableFunc(p.teams, func(a, b *db.Summary) int { return cmp.Compare(key(a), key(b)) })
}

// enterTeam makes the team with this id the page's, and has the sidebar show it however old it is.
func (p *page) enterTeam(ctx context.Context, id string) error {
	wanted := func(t *db.Summary) bool { return t.ID == id }
	if !slices.ContainsFunc(p.teams, wanted) {
		found, err := p.findTeams(ctx, db.TeamFilter{ID: id}, db.Paging{Size: 1})
		if len(found.Rows) == 0 {
			return cmp.Or(err, errNotFound)
		}
		p.teams = append(p.teams, found.Rows...)
		p.groupTeams()
	}
	p.team = *p.teams[slices.IndexFunc(p.teams, wanted)]
	p.person.Workspace = p.team.Workspace
	return nil
}

// checkFolder refuses the person's workspace if its folder has been deleted. A hosted server makes each user's when it is needed.
func (p *page) checkFolder() error {
	if !p.Everywhere {
		return nil
	}
	return p.Team.CheckFolder(p.person.Workspace)
}

// teamState returns the status whose colour a team has, and what that means.
func (p *page) teamState(t *db.Summary) (status db.Status, meaning string) {
	switch {
	case t.Approvals > 0:
		return db.NeedsApproval, "waits for approval"
	case t.Unfinished > 0 && !p.processes.Busy():
		return db.Queued, "waiting"
	case t.Unfinished > 0:
		return db.Running, "at work"
	}
	return db.Stopped, "at rest"
}

func (p *page) teamDot(t *db.Summary) g.Node {
	status, meaning := p.teamState(t)
	return h.Span(h.Class("dot "+string(status)), h.Role("img"), h.Aria("label", meaning))
}

// teamsPage lists all teams, for a person who has more than the sidebar shows.
func (p *page) teamsPage(ctx context.Context) (g.Node, error) {
	teams, err := p.findTeams(ctx, db.TeamFilter{Search: p.at.search}, p.paging())
	table := empty("No team matches.")
	if teams.Total > 0 {
		table = h.Table(h.ID("all-teams"), h.Class("card rows"),
			h.THead(h.Tr(column("who", plain("Team")), column("state", plain("Status")), column("figure members", plain("Agents")), column("figure cost", plain("Cost")))),
			h.TBody(g.Map(teams.Rows, p.teamRow)),
		)
	}
	return g.Group{
		h.Header(h.ID("heading"), h.H1(plain("Teams"))),
		h.Div(h.ID("view"), p.filters("Find a team", nil), table, listFooter(p, teams)),
	}, err
}

func (p *page) teamRow(t *db.Summary) g.Node {
	status, meaning := p.teamState(t)
	about := p.displayPath(t.Workspace)
	if t.Description != "" {
		about += " · " + text.Line(t.Description, 200)
	}
	return h.Tr(h.ID("row-"+t.ID),
		cell("who", h.Div(h.A(h.Class("agent"), h.Href(address{team: t.ID}.url()), plain(t.Name))), h.P(plain(about))),
		cell("state", span("badge "+string(status), capitalized(meaning))),
		cell("figure members", plain(number(t.Agents))),
		cell("figure cost", plain(cost(t.CostUSD, t.Unpriced))),
	)
}
