package dashboard

import (
	"net/url"
	"strconv"
	"strings"
)

// address names a page.
type address struct {
	section        string // see route
	team, agent    string // ids. An agent's page needs no team
	view           string // the tab; "" is the first
	status, search string // narrow a list
	from           string // where a search goes on
	page           int    // from 1; 0 is where the view opens
}

// fields returns the address's texts by their names in a query.
func (a *address) fields() map[string]*string {
	return map[string]*string{
		"section": &a.section,
		"team":    &a.team,
		"agent":   &a.agent,
		"view":    &a.view,
		"status":  &a.status,
		"search":  &a.search,
		"from":    &a.from,
	}
}

func parseAddress(query url.Values) (a address) {
	const lastPage = 1 << 20 // so that no offset overflows
	for name, field := range a.fields() {
		*field = strings.TrimSpace(query.Get(name))
	}
	page, _ := strconv.Atoi(query.Get("page"))
	a.page = min(max(page, 0), lastPage)
	return a
}

func (a address) url() string {
	query := url.Values{}
	for name, field := range a.fields() {
		if *field != "" {
			query.Set(name, *field)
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
