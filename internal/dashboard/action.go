package dashboard

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/team"
)

// The actions, as the field "action" of a form names them. An approval's are its decisions.
const (
	sayAction      = "say"
	stopAction     = "stop"
	mergeAction    = "merge"
	withdrawAction = "withdraw"
)

// confirmation returns what the page says after an action. The URL names only the action, so that a link cannot put
// words of its own on the page.
func confirmation(action string) string {
	return map[string]string{
		sayAction: "Message sent.", stopAction: "Stopped.", mergeAction: "Merged into the workspace, uncommitted.",
		string(db.Allow): "Allowed once.", string(db.Always): "Allowed from now on.", string(db.Deny): "Denied.",
		withdrawAction: "Withdrawn. Workers will ask again.",
	}[action]
}

// act carries out a form. The script asks for the outcome as plain text; a browser without it gets a page.
func (d *dashboard) act(w http.ResponseWriter, r *http.Request) {
	p, err := d.locate(r)
	if err == nil {
		err = p.perform(r)
	}
	action := r.PostForm.Get("action")
	switch {
	case r.Header.Get("Accept") == "text/plain":
		sendText(w, confirmation(action), err)
	case err != nil:
		failure := notice{text: errorSentence(err), failed: true, draft: r.PostForm.Get("content")}
		send(w, statusOf(err, http.StatusConflict), render(d.page(r, failure)))
	default:
		w.Header().Set("Location", p.at.url()+"&did="+action) // http.Redirect would make it absolute, and lose a proxy's prefix
		w.WriteHeader(http.StatusSeeOther)
	}
}

func (p *page) perform(r *http.Request) (err error) {
	if err := r.ParseForm(); err != nil {
		return errors.New("the form is too large or damaged, and nothing was done. A message can have up to 1 MiB")
	}
	if p.team.Team == nil {
		return errNotFound
	}
	ctx := context.WithoutCancel(r.Context()) // leaving the page does not cut a merge short
	form := r.PostForm
	agents := []string{p.at.agent}
	switch action := form.Get("action"); action {
	case sayAction:
		err = p.say(ctx, form)
	case string(db.Allow), string(db.Always), string(db.Deny):
		err = p.decide(ctx, form)
	case withdrawAction:
		_, err = p.Team.WithdrawGrant(ctx, p.person, form.Get("grant"))
		return err
	case stopAction:
		_, err = p.Team.Stop(ctx, p.person, team.StopRequest{Team: p.team.Name, Agents: agents})
	case mergeAction:
		_, err = p.Team.Merge(ctx, p.person, team.MergeRequest{Team: p.team.Name, Agents: agents, Force: form.Has("force")})
		return err
	default:
		return errors.New("the form names no known action: reload the page")
	}
	if err == nil && p.Woken != nil { // a stop wakes the agent's creator
		p.Woken(p.team.Workspace)
	}
	return err
}

func (p *page) say(ctx context.Context, form url.Values) error {
	content := strings.ReplaceAll(form.Get("content"), "\r\n", "\n") // as browsers send every line's end
	if p.at.agent == "" && p.team.Unfinished == 0 {
		return errors.New("every agent has finished, so nothing was sent. Write to one on its own page to wake it")
	}
	_, err := p.Team.Say(ctx, p.person, team.SayRequest{Team: p.team.Name, To: p.at.agent, Content: content})
	return err
}

func (p *page) decide(ctx context.Context, form url.Values) error {
	id := form.Get("approval")
	if !slices.ContainsFunc(p.team.Approvals, func(a *db.Approval) bool { return a.ID == id }) {
		return errors.New("that request no longer waits: it was answered elsewhere, or its agent has ended")
	}
	_, err := p.Team.Approve(ctx, p.person, team.ApproveRequest{ID: id, Decision: db.Decision(form.Get("action")), Reason: form.Get("reason")})
	return err
}

// errorSentence returns an error as a sentence.
func errorSentence(err error) string {
	return capitalized(strings.TrimSuffix(explain(err), ".")) + "."
}
