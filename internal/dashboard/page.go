package dashboard

import (
	"cmp"
	"errors"
	"net/http"
	"net/url"
	"time"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/team"
)

var errNotFound = errors.New("there is no such team or agent. It may have been deleted, or pruned for its age")

// page holds what one response is rendered from.
type page struct {
	*dashboard
	at        address
	now       int64         // epoch milliseconds, rounded to a second so that the page does not change more often for the time alone
	person    team.Caller   // in the team's workspace
	teams     []*db.Summary // those in the sidebar
	teamCount int           // with those that are not
	team      db.Summary    // Team is nil if the address names no team or agent
	agent     team.Profile  // Agent is nil on a team's page

	processes   team.Processes
	inbox       *inbox // see readInbox
	diffVersion string // of the work whose diff the page shows, if it shows one

	notice notice
	status int
	title  string
	main   g.Node
	frame  frame
	still  bool // main is not kept up to date, because that would cost too much
	// pollInterval is how often a long poll renders the page again. The store announces changes of status, but not steps or merges.
	pollInterval time.Duration
}

// notice is the outcome of an action.
type notice struct {
	text   string
	failed bool
	form   url.Values // the form that was refused
}

// locate finds the team and the agent that a request is about, among those that its user may see.
func (d *dashboard) locate(r *http.Request) (p *page, err error) {
	ctx := r.Context()
	p = &page{dashboard: d, at: parseAddress(r.URL.Query()), now: time.Now().Unix() * 1000, person: d.Person(ctx), pollInterval: longPollTimeout}
	if err := p.readTeams(ctx); err != nil {
		return p, err
	}
	wanted := p.at.team
	if p.at.agent != "" {
		if p.agent, err = d.Team.Profile(ctx, p.person, p.at.agent, enoughFor(proseSize)); err != nil {
			return p, orNotFound(err)
		}
		wanted = p.agent.Team
	}
	if wanted == "" {
		return p, nil
	}
	if err := p.enterTeam(ctx, wanted); err != nil {
		return p, err
	}
	if p.agent.Agent != nil {
		p.at.team = ""
		p.at.agent = p.agent.ID
	}
	return p, nil
}

// page returns the page that a request asks for, or one that says why it cannot be had.
func (d *dashboard) page(r *http.Request, outcome notice) *page {
	p, err := d.locate(r)
	p.notice = outcome
	p.status = http.StatusOK
	if frameErr := p.readFrame(r.Context()); err == nil {
		err = frameErr
	}
	if err == nil {
		p.main, err = p.route(r.Context())
	}
	if err != nil {
		p.status = statusOf(err, http.StatusInternalServerError)
		p.title = http.StatusText(p.status)
		p.main = h.Div(h.Class("welcome"), h.H1(plain(p.title)), h.P(plain(p.errorSentence(err))),
			h.P(h.A(h.Class("button"), h.Href("./"), plain("Back to the front page"))))
	}
	return p
}

// orNotFound words an unknown agent for a person, who has followed a link and named none.
func orNotFound(err error) error {
	if _, unknown := errors.AsType[*team.UnknownAgentError](err); unknown {
		return errNotFound
	}
	return err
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

// pollEvery has a long poll render the page again at least this often.
func (p *page) pollEvery(interval time.Duration) { p.pollInterval = min(p.pollInterval, interval) }

// pollFor shortens the poll interval, so that the page shows an agent's steps and its running time.
func (p *page) pollFor(a *db.Agent) {
	if a.Status == db.Running {
		p.pollEvery(pollPace)
	} else if !a.Finished && a.Status != db.Paused {
		p.pollEvery(time.Second)
	}
}

// orProblem returns a part of a page, or says why it cannot be shown.
func (p *page) orProblem(part g.Node, errs ...error) g.Node {
	if err := cmp.Or(errs...); err != nil {
		return h.P(h.Class("callout failed"), plain(p.errorSentence(err)))
	}
	return part
}
