package dashboard

import (
	"cmp"
	"context"
	"errors"
	"strings"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/team"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
	"github.com/mcpsubagents/mcp-subagents/internal/text/remedy"
)

// changesBadge shows where an agent's changes stand, if it has any.
func changesBadge(changes team.Changes) g.Node {
	return g.If(changes != "", span("badge changes "+string(changes), label(changes)))
}

// work shows where the changes of a finished agent stand, and what can be done with them. It is nil if there are none.
func (p *page) work(ctx context.Context, a *db.Agent) g.Node {
	if !a.Finished {
		return nil
	}
	standing := p.Team.Standing(a)
	var headline string
	var details g.Node
	switch standing.Changes {
	case "":
		return nil
	case team.ChangesDiscarded:
		headline = "'s changes were discarded"
	case team.ChangesMerged:
		headline = "'s changes are merged"
		if standing.Branch != "" {
			details = h.P(plain("They are committed on the branch "), h.Code(plain(standing.Branch)), plain("."))
		}
	case team.ChangesConflict:
		headline = "'s changes conflict"
		details = h.P(plain("Nothing was merged. The conflicts are marked in its own copy of "),
			h.Code(plain(text.Shorten(strings.Join(standing.Conflicts, ", "), 1000))), plain("."))
	default:
		headline = " has changes to merge"
		if a.Status != db.Done {
			headline = " has unfinished changes"
		}
		details, standing.Version = p.filesToMerge(ctx, a, standing.Version)
		if a.Status == db.Done && p.offersForce(a, standing) {
			details = g.Group{h.P(plain("The last merge was refused because of its check.")), details}
		}
	}
	return p.needCard(ctx, "work-"+a.ID, "work "+string(standing.Changes), a.Team,
		g.Group{agentLink(a.ID, a.Name), plain(headline)},
		g.If(standing.Changes.IsUnmerged(), p.viewLink(a.ID, team.DiffView, "Read the diff")),
		g.If(p.agent.Agent == nil, h.P(h.Class("muted"), plain(a.Description))),
		details, p.workControls(a, standing),
	)
}

// filesToMerge lists the first files of an agent's unmerged work, and returns the version of the work that they are from.
func (p *page) filesToMerge(ctx context.Context, a *db.Agent, recorded string) (_ g.Node, version string) {
	const most = 6
	if p.at.view == team.DiffView { // which has the whole list
		return nil, cmp.Or(p.diffVersion, recorded)
	}
	diff, err := p.Team.RecordedFiles(ctx, a, most)
	if err != nil {
		return p.orProblem(nil, err), recorded
	}
	return h.Ul(h.Class("files"),
		g.Map(diff.Files, func(f team.DiffFile) g.Node { return h.Li(h.Code(plain(f.Path)), lineCounts(f.Added, f.Removed)) }),
		g.If(diff.Total > most, h.Li(h.Class("muted"), plain("and "+counted(diff.Total-most, "more file")))),
	), diff.Version
}

// workControls offers what can be done with work that stands so.
func (p *page) workControls(a *db.Agent, standing team.Standing) g.Node {
	form := func(action string, content ...g.Node) g.Node {
		return p.form(action+"-"+a.ID, hidden("agent", a.ID), hidden("work", standing.Version), g.Group(content))
	}
	discard := h.Div(h.Class("last"), confirmed("Discard…",
		"Throw away the changes of "+a.Name+"? That cannot be undone. Its answer and its transcript stay.",
		form(discardAction, button("danger", discardAction, "Discard the changes"))))
	undo := g.If(standing.CanUndo, form(undoAction,
		button("", undoAction, "Undo the merge", h.Title("Takes its last merge out of the workspace. It can be merged again"))))
	switch standing.Changes {
	case team.ChangesConflict:
		return decisions(p.agentForm(a, "primary", resolveAction, "Ask it to resolve them"), discard)
	case team.ChangesUnmerged:
		force := p.offersForce(a, standing)
		why := "Its check stood in the way of a merge. This takes the work even so."
		if a.Status != db.Done {
			why = a.Name + " " + reasonWords(a.Reason) + ", so its work may be incomplete, and its check is not run."
		}
		const hint = "Applies its changes to the workspace, uncommitted. That can be undone for 24 hours"
		return decisions(
			g.If(a.Status == db.Done, form(mergeAction, button("primary", mergeAction, "Merge", h.Title(hint)))),
			g.If(force, confirmed("Merge anyway…", why+" Read its diff first.", form(forceAction, button("primary", forceAction, "Merge anyway")))),
			confirmed("To a branch…", "This makes a commit, and leaves your files alone. Only git can undo it.",
				form(commitAction, p.commitFields(commitAction+"-"+a.ID, a, force))),
			discard,
		)
	}
	return g.If(standing.CanUndo, decisions(undo))
}

// offersForce reports whether a plain merge will not do: the agent is not done, or a merge of this work was refused with the
// advice to force it. So nobody overrides a check before they have been told what it found.
func (p *page) offersForce(a *db.Agent, standing team.Standing) bool {
	refused, _ := p.refusedWork.Load(a.ID)
	return a.Status != db.Done || refused == standing.Version
}

func (p *page) commitFields(form string, a *db.Agent, force bool) g.Node {
	return g.Group{
		h.Class("fields"),
		labelled("Branch", "", p.input(form, "branch", h.Required(), h.Placeholder("A new one starts from HEAD"))),
		labelled("Message", "", p.input(form, "message", h.Placeholder("The first line of its task"))),
		g.If(force, h.Label(h.Input(h.Type("checkbox"), h.Name("force"), g.If(a.Status != db.Done, h.Required()),
			g.If(p.typed(form, "force") != "", h.Checked())), plain(" Merge anyway"))),
		button("primary", commitAction, "Commit"),
	}
}

// shownWork returns the version of the work that the form showed. The use cases take "" for any version, which no form may mean.
func (s *submission) shownWork() (string, error) {
	if version := s.fields.Get("work"); version != "" {
		return version, nil
	}
	return "", team.ErrChanged
}

// merge carries out each kind of merge, and the undo of one.
func (s *submission) merge(ctx context.Context) error {
	version, err := s.shownWork()
	if err != nil {
		return err
	}
	request := team.MergeRequest{Agents: []string{s.subject.ID}, Version: version, Force: s.did == forceAction, Undo: s.did == undoAction}
	if s.did == commitAction {
		request.Branch, request.Message, request.Force = strings.TrimSpace(s.fields.Get("branch")), s.text("message"), s.fields.Has("force")
		if request.Branch == "" {
			return errors.New("name the branch to commit on")
		}
	}
	answer, err := s.Team.Merge(ctx, s.person, request)
	if err == nil {
		s.notes = answer.Notes
	} else if problem, _ := errors.AsType[remedy.Problem](err); problem.Remedy == remedy.ForceMerge || problem.Remedy == remedy.FixFailedCheck {
		s.refusedWork.Store(s.subject.ID, s.Team.Standing(s.subject).Version) // A failed check has given it a new one.
	}
	return err
}

func (s *submission) discard(ctx context.Context) error {
	version, err := s.shownWork()
	if err == nil {
		err = s.Team.Discard(ctx, s.person, s.subject.ID, version)
	}
	return err
}
