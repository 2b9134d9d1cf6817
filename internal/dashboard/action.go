package dashboard

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"strconv"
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

// confirmation returns what the page says after an action. The URL names only the action, so that a link cannot put
// words of its own on the page.
func confirmation(did string) string {
	return map[string]string{
		startAction: "Started.", startedBefore: "This agent already had that name and task. Choose another name to run the task again.",
		sayAction: "Message sent.", saidBefore: "That message was sent already.",
		resumeAction: "Resumed.", retryAction: "It tries again.", resolveAction: "Asked to resolve the conflicts.",
		dismissAction: "Dismissed.", runAction: "Starting a worker in the background.",
		stopAction: "Stopped.", stopAllAction: "Stopped every agent of the team.",
		mergeAction: "Merged.", forceAction: "Merged.", commitAction: "Committed.", undoAction: "Undone.", discardAction: "Discarded.",
		string(db.Allow): "Allowed once.", string(db.Always): "Allowed from now on.", string(db.Deny): "Denied.",
		withdrawAction: "Withdrawn. Workers will ask again.",
	}[did]
}

// submission is one form that is being carried out.
type submission struct {
	*page
	fields  url.Values
	subject *db.Agent // the agent that the form names, or else the page's, or nil

	did   string   // a key of confirmation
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
		sendText(w, report, err)
	case err != nil:
		failure := notice{text: errorSentence(err), failed: true, form: r.PostForm}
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
	switch s.did {
	case startAction:
		return s.start(ctx)
	case sayAction:
		return s.say(ctx)
	case string(db.Allow), string(db.Always), string(db.Deny):
		return s.decide(ctx)
	case stopAllAction:
		return s.stopAll(ctx)
	case withdrawAction:
		_, err := s.Team.WithdrawGrant(ctx, s.person, s.fields.Get("grant"))
		return err
	}
	return s.actOnAgent(ctx)
}

// findSubject makes the agent with this id the one that the form acts on, if the dashboard shows it to the person.
func (s *submission) findSubject(ctx context.Context, id string) error {
	a, err := s.Team.Agent(ctx, s.person, "", id)
	if _, unknown := errors.AsType[*team.UnknownAgentError](err); unknown {
		return errNotFound
	} else if err != nil {
		return err
	}
	if a.ID != id || (!s.Everywhere && a.Workspace != s.person.Workspace) {
		return errNotFound
	}
	s.subject, s.person.Workspace = a, a.Workspace
	return nil
}

func (s *submission) actOnAgent(ctx context.Context) error {
	action, known := map[string]func(context.Context) error{
		resumeAction: s.prompt("Go on."), retryAction: s.prompt("Try again, from where you stopped."),
		resolveAction: s.prompt("Your changes conflict with others. Resolve the conflicts that are marked in your files, and answer again."),
		dismissAction: s.dismiss, runAction: s.run, stopAction: s.stop,
		mergeAction: s.merge, forceAction: s.merge, commitAction: s.merge, undoAction: s.merge, discardAction: s.discard,
	}[s.did]
	switch {
	case !known:
		return errors.New("the form names no known action: reload the page")
	case s.subject == nil:
		return errNotFound
	}
	return action(ctx)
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
	if err == nil && s.Woken != nil {
		s.Woken(s.person.Workspace)
	}
	return err
}

// say sends a message to the subject, or else to the page's whole team. The field "after" is the last message that the form
// came after, which for an answer is its question.
func (s *submission) say(ctx context.Context) error {
	request := team.SayRequest{Content: s.text("content")}
	var teamID string
	switch {
	case s.subject != nil:
		teamID, request.To = s.subject.Team, s.subject.ID
	case s.team.Team == nil:
		return errNotFound
	case s.team.Unfinished == 0:
		return errors.New("every agent has finished, so nothing was sent. Write to one on its own page to wake it")
	default:
		teamID, request.Team = s.team.ID, s.team.Name
	}
	person := s.person
	after, err := strconv.ParseInt(s.fields.Get("after"), 10, 64)
	if err == nil {
		person = person.If(s.Team.NotSentSince(teamID, request.To, after, request.Content))
	}
	if s.fields.Has("answers") {
		person = person.If(team.StillAsks(request.To, after))
	}
	if _, err = s.Team.Say(ctx, person, request); errors.Is(err, team.ErrSentAlready) {
		s.did = saidBefore
		return nil
	}
	return s.woken(err)
}

// prompt returns an action that makes the subject go on with a set message.
func (s *submission) prompt(content string) func(context.Context) error {
	return func(ctx context.Context) error {
		_, err := s.Team.Say(ctx, s.ifUnchanged(), team.SayRequest{To: s.subject.ID, Content: content})
		return s.woken(err)
	}
}

// decide answers an approval. Its id is its version, since a request that changes gets a new one.
func (s *submission) decide(ctx context.Context) error {
	id := s.fields.Get("approval")
	approval, err := s.Team.Approval(ctx, s.person, id)
	if _, unavailable := errors.AsType[*db.UnavailableError](err); unavailable {
		return err
	} else if err != nil {
		return team.ErrSettled
	}
	if err := s.findSubject(ctx, approval.Agent); err != nil {
		return err
	}
	request := team.ApproveRequest{ID: approval.ID, Decision: db.Decision(s.did), Reason: s.fields.Get("reason")}
	_, err = s.Team.Approve(ctx, s.person.If(team.StillWaits(approval.ID)), request)
	return s.woken(err)
}

func (s *submission) dismiss(ctx context.Context) error {
	return s.Team.Dismiss(ctx, s.ifUnchanged(), s.subject.ID)
}

func (s *submission) run(ctx context.Context) error { return s.woken(s.Team.RecoverDead(ctx)) }

// stop needs no version: it loses nothing, and leaves an agent that has finished meanwhile as it is.
func (s *submission) stop(ctx context.Context) error {
	_, err := s.Team.Stop(ctx, s.person, team.StopRequest{Agents: []string{s.subject.ID}})
	if s.subject.Finished {
		s.notes = []string{s.subject.Name + " had finished already."}
	}
	return s.woken(err) // a stop wakes the agent's creator
}

func (s *submission) stopAll(ctx context.Context) error {
	if s.team.Team == nil {
		return errNotFound
	}
	return s.Team.StopTeam(ctx, s.person.If(team.TeamIs(s.team.ID, s.fields.Get("version"))), s.team.Name)
}

// errorSentence returns an error as a sentence.
func errorSentence(err error) string {
	return capitalized(strings.TrimSuffix(explain(err), ".")) + "."
}
