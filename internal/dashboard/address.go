package dashboard

import (
	"net/url"
	"strconv"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

// address names a page.
type address struct {
	section        string // see route
	team, agent    string // ids. An agent's page needs no team
	view           string // the tab; "" is the first
	status, search string // narrow a list
	from           string // where a search goes on
	part           string // one text or file of an agent's view, to show by itself
	entry          int    // a position in a transcript, from 1, whose page is wanted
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
		"part":    &a.part,
		"from":    &a.from,
	}
}

// numbers is fields for the address's numbers.
func (a *address) numbers() map[string]*int {
	return map[string]*int{"page": &a.page, "entry": &a.entry}
}

func parseAddress(query url.Values) (a address) {
	const largest = 1 << 20 // so that no offset overflows
	for name, field := range a.fields() {
		*field = text.Storable(strings.TrimSpace(query.Get(name)))
	}
	for name, field := range a.numbers() {
		n, _ := strconv.Atoi(query.Get(name))
		*field = min(max(n, 0), largest)
	}
	return a
}

func (a address) url() string {
	query := url.Values{}
	for name, field := range a.fields() {
		if *field != "" {
			query.Set(name, *field)
		}
	}
	for name, field := range a.numbers() {
		if *field > 0 {
			query.Set(name, strconv.Itoa(*field))
		}
	}
	return "?" + query.Encode()
}

// textURL is where the view is whole, as plain text.
func (a address) textURL() string { return "text" + address{agent: a.agent, view: a.view}.url() }

func (a address) inView(view string) address {
	return address{team: a.team, agent: a.agent, view: view}
}

func (a address) inPart(part string) address {
	return address{agent: a.agent, view: a.view, part: part}
}
