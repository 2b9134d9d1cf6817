package dashboard

import (
	"net/url"
	"strconv"
	"strings"
)

// address names a page.
type address struct {
	team, agent    string // ids. An agent's page needs no team
	view           string // the tab; "" is the first
	status, search string // narrow a team's agents
	page           int    // from 1; 0 is where the view opens
}

func parseAddress(query url.Values) address {
	const lastPage = 1 << 20 // so that no offset overflows
	page, _ := strconv.Atoi(query.Get("page"))
	return address{
		team: query.Get("team"), agent: query.Get("agent"), view: query.Get("view"),
		status: query.Get("status"), search: strings.TrimSpace(query.Get("search")), page: min(max(page, 0), lastPage),
	}
}

func (a address) url() string {
	query := url.Values{}
	for key, value := range map[string]string{"team": a.team, "agent": a.agent, "view": a.view, "status": a.status, "search": a.search} {
		if value != "" {
			query.Set(key, value)
		}
	}
	if a.page > 0 {
		query.Set("page", strconv.Itoa(a.page))
	}
	return "?" + query.Encode()
}

// textURL is where the view is whole, as plain text.
func (a address) textURL() string { return "text" + address{agent: a.agent, view: a.view}.url() }

func (a address) inView(view string) address {
	return address{team: a.team, agent: a.agent, view: view}
}
