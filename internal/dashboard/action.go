package dashboard

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/team"
)

// The actions, as the field "action" of a form names them. An approval's are its decisions.
const (
	startAction    = "start"
	sayAction      = "say"
	resumeAction   = "resume"
	retryAction    = "retry"
	resolveAction  = "resolve"
	dismissAction  = "dismiss"
	runAction      = "run"
	stopAction     = "stop"
	stopAllAction  = "stop-all"
	mergeAction    = "merge"
	forceAction    = "force"
	commitAction   = "commit"
	undoAction     = "undo"
	discardAction  = "discard"
	withdrawAction = "withdraw"
)

// What a form did, if it repeated an earlier one.
const (
	startedBefore = "started-before"
	saidBefore    = "said-before"
)

// action is what a form can ask for. Each is carried out in the file that shows its form.
type action struct {
	do    func(*submission, context.Context) error
	needs prerequisites
	done  string // what the page then says
}

// prerequisites is the set of what an action cannot do without.
type prerequisites uint8

const (
	anAgent prerequisites = 1 << iota // as its subject
	aFolder                           // of the workspace
)

func actions() map[string]action {
	const resolve = "Your changes conflict with others. Resolve the conflicts that are marked in your files, and answer again."
	return map[string]action{
		startAction:       {(*submission).start, aFolder, "Started."},
		sayAction:         {(*submission).say, aFolder, "Message sent."},
		string(db.Allow):  {(*submission).decide, 0, "Allowed once."},
		string(db.Always): {(*submission).decide, 0, "Allowed from now on."},
		string(db.Deny):   {(*submission).decide, 0, "Denied."},
		withdrawAction:    {(*submission).withdraw, 0, "Withdrawn. Workers will ask again."},
		stopAllAction:     {(*submission).stopAll, 0, "Stopped every agent of the team."},
		stopAction:        {(*submission).stop, anAgent, "Stopped."},
		resumeAction:      {prompting("Go on."), anAgent | aFolder, "Resumed."},
		retryAction:       {prompting("Try again, from where you stopped."), anAgent | aFolder, "It tries again."},
		resolveAction:     {prompting(resolve), anAgent | aFolder, "Asked to resolve the conflicts."},
		dismissAction:     {(*submission).dismiss, anAgent, "Dismissed."},
		runAction:         {(*submission).run, anAgent | aFolder, "Starting a worker in the background."},
		mergeAction:       {(*submission).merge, anAgent | aFolder, "Merged."},
		forceAction:       {(*submission).merge, anAgent | aFolder, "Merged."},
		commitAction:      {(*submission).merge, anAgent | aFolder, "Committed."},
		undoAction:        {(*submission).merge, anAgent | aFolder, "Undone."},
		discardAction:     {(*submission).discard, anAgent, "Discarded."},
	}
}

// confirmation returns what the page says after an action. The URL names only the action, so that a link cannot put
// words of its own on the page.
func confirmation(did string) string {
	switch did {
	case startedBefore:
		return "This agent already had that name and task. Choose another name to run the task again."
	case saidBefore:
		return "That message was sent already."
	}
	return actions()[did].done
}

// submission is one form that is being carried out.
type submission struct {
	*page
	fields  url.Values
	subject *db.Agent // the agent that the form names, or else the page's, or nil

	did   string   // see confirmation
	notes []string // what the use case reports, in place of the confirmation
	next  address  // where the person goes on
}

// act carries out a form. The script asks for the outcome as plain text; a browser without it gets a page.
func (d *dashboard) act(w http.ResponseWriter, r *http.Request) {
	p, err := d.locate(r)
	s := &submission{page: p, subject: p.agent.Agent, next: p.at}
	if err == nil {
		err = s.perform(r)
	}
	report := cmp.Or(strings.Join(s.notes, "\n"), confirmation(s.did))
	location := s.next.url() + "&did=" + s.did // http.Redirect would make it absolute, and lose a proxy's prefix
	switch {
	case r.Header.Get("Accept") == "text/plain":
		if s.next != p.at {
			w.Header().Set("Location", location)
		}
		d.sendText(w, report, err)
	case err != nil:
		failure := notice{text: p.errorSentence(err), failed: true, form: r.PostForm}
		send(w, statusOf(err, http.StatusConflict), render(d.page(r, failure)))
	case len(s.notes) > 0: // They fit in no address. A reload sends the form again, which its version then refuses.
		send(w, http.StatusOK, render(d.page(r, notice{text: report})))
	default:
		w.Header().Set("Location", location)
		w.WriteHeader(http.StatusSeeOther)
	}
}

func (s *submission) perform(r *http.Request) error {
	if err := r.ParseForm(); err != nil {
		return errors.New("the form is too large or damaged, and nothing was done. A message can have up to 1 MiB")
	}
	ctx := context.WithoutCancel(r.Context()) // leaving the page does not cut a merge short
	s.fields, s.did = r.PostForm, r.PostForm.Get("action")
	if id := s.fields.Get("agent"); id != "" {
		if err := s.findSubject(ctx, id); err != nil {
			return err
		}
	}
	action, known := actions()[s.did]
	switch {
	case !known:
		return errors.New("the form names no known action: reload the page")
	case action.needs&anAgent != 0 && s.subject == nil:
		return errNotFound
	}
	if err := s.checkFolder(); err != nil && action.needs&aFolder != 0 {
		return err
	}
	return action.do(s, ctx)
}

// findSubject makes the agent with this id the one that the form acts on, if the dashboard shows it to the person.
func (s *submission) findSubject(ctx context.Context, id string) error {
	a, err := s.Team.Agent(ctx, s.person, "", id)
	if err != nil {
		return orNotFound(err)
	}
	if a.ID != id || (!s.Everywhere && a.Workspace != s.person.Workspace) {
		return errNotFound
	}
	s.subject, s.person.Workspace = a, a.Workspace
	return nil
}

// text returns a field with its lines ended as they were typed, and not as browsers send them.
func (s *submission) text(name string) string {
	return strings.ReplaceAll(s.fields.Get(name), "\r\n", "\n")
}

// ifUnchanged returns the person, who may act only if the subject is as the form showed it.
func (s *submission) ifUnchanged() team.Caller {
	return s.person.If(team.AgentIs(s.subject.ID, s.fields.Get("version")))
}

// woken passes on the outcome of an action that may let an agent go on, and if it succeeded sees to a process for that.
func (s *submission) woken(err error) error {
	if err == nil && s.Woken != nil && s.checkFolder() == nil {
		s.Woken(s.person.Workspace)
	}
	return err
}
