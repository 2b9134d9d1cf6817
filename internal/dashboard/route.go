package dashboard

import (
	"context"

	g "maragu.dev/gomponents"
)

// The sections are the pages that belong to no one team. The front page has no name.
const (
	newSection    = "new"
	searchSection = "search"
	spendSection  = "spend"
	teamsSection  = "teams"
)

// route returns the content of the page that the address names, and sets its title.
func (p *page) route(ctx context.Context) (g.Node, error) {
	switch {
	case p.at.section == newSection:
		p.title = "New worker"
		return p.newPage()
	case p.at.section == searchSection:
		p.title = "Search"
		return p.searchPage(ctx)
	case p.at.section == spendSection:
		p.title = "Spend"
		return p.spendPage(ctx)
	case p.at.section == teamsSection:
		p.title = "Teams"
		return p.teamsPage(ctx)
	case p.at.section != "":
		return nil, errNotFound
	case p.agent.Agent != nil:
		p.title = p.agent.Name
		return p.agentPage(ctx)
	case p.team.Team != nil:
		p.title = p.team.Name
		return p.teamPage(ctx)
	default:
		p.title = "Needs you"
		return p.frontPage(ctx)
	}
}
