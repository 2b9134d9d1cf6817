package dashboard

import (
	"context"
	"errors"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github.com/mcpsubagents/mcp-subagents/internal/dashboard/markup"
	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/team"
)

func (p *page) approvals(ctx context.Context, waiting db.Some[db.Approval]) g.Node {
	return cards(waiting, "request", func(a *db.Approval) g.Node { return p.approval(ctx, a) })
}

// approval shows one request with its whole command or change. Denying has a form of its own, so that pressing Enter in the
// field for the reason cannot allow the call.
func (p *page) approval(ctx context.Context, a *db.Approval) g.Node {
	id := hidden("approval", a.ID)
	reach := capitalized(team.Reach(a)) + " You can withdraw that under “Always allowed”."
	deny := "deny-" + a.ID
	return p.needCard(ctx, a.ID, "approval needs_approval", a.Team,
		g.Group{agentLink(a.Agent, a.AgentName), plain(" asks to use " + a.Tool)},
		p.viewLink(a.Agent, team.TranscriptView, "Transcript"),
		h.Div(h.Class("code"), plain(a.Summary)),
		g.If(a.Preview != "", scrolled("The change", markup.Colour("diff", a.Preview))),
		p.wholeCall(ctx, a),
		h.P(h.Class("muted"), plain(capitalized(a.Reason)), g.If(a.NeedsPerson, plain(". Only a person can allow this."))),
		decisions(
			p.form("allow-"+a.ID, id, button("primary", string(db.Allow), "Allow once")),
			confirmed("Always allow…", reach, p.form("always-"+a.ID, id, button("primary", string(db.Always), "Always allow"))),
			p.form(deny, h.Class("last"), id,
				p.input(deny, "reason", h.Placeholder("Reason, if you deny"), h.Aria("label", "Reason for denying")),
				button("danger", string(db.Deny), "Deny"),
			),
		),
	)
}

// wholeCall shows the arguments of a call that its request has had to cut.
func (p *page) wholeCall(ctx context.Context, a *db.Approval) g.Node {
	call, err := p.Team.AskedCall(ctx, p.person, a)
	if call == "" {
		return p.orProblem(nil, err)
	}
	return g.Group{
		h.P(h.B(plain("That is cut short. Here is the whole call."))),
		g.Map(arguments(call), func(arg argument) g.Node {
			return g.Group{h.H3(plain(arg.name)), scrolled(arg.name, plain(team.Visible(arg.value)))}
		}),
	}
}

// scrolled shows code whole, in a box that a keyboard can scroll if it is long.
func scrolled(name string, code g.Node) g.Node {
	return h.Div(h.Class("code preview"), h.TabIndex("0"), h.Role("group"), h.Aria("label", name), code)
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
	if err := s.checkFolder(); err != nil && s.did != string(db.Deny) {
		return err
	}
	request := team.ApproveRequest{ID: approval.ID, Decision: db.Decision(s.did), Reason: s.fields.Get("reason")}
	_, err = s.Team.Approve(ctx, s.person.If(team.StillWaits(approval.ID)), request)
	return s.woken(err)
}
