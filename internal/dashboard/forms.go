package dashboard

import (
	"context"
	"slices"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/team"
)

func (p *page) form(content ...g.Node) g.Node {
	return h.Form(h.Method("post"), h.Action(p.at.url()), g.Group(content))
}

func button(class, action, name string, more ...g.Node) g.Node {
	return h.Button(h.Class("button "+class), h.Name("action"), h.Value(action), g.Group(more), plain(name))
}

func hidden(name, value string) g.Node {
	return h.Input(h.Type("hidden"), h.Name(name), h.Value(value))
}

// approvals shows the oldest requests that wait: the team's, or on an agent's page its own.
func (p *page) approvals() g.Node {
	const limit = 5
	waiting := slices.DeleteFunc(slices.Clone(p.team.Approvals), func(a *db.Approval) bool {
		if p.agent.Agent == nil || team.HoldsUp(a, p.agent.Agent) {
			return false
		}
		return !p.agent.IsBatch() || !team.HoldsUp(a, p.agent.Children...)
	})
	return h.Section(h.ID("approvals"), h.Aria("label", "Approvals"), g.Map(waiting[:min(len(waiting), limit)], p.approval),
		g.If(len(waiting) > limit, h.P(h.Class("muted"), plain(number(len(waiting)-limit)+" more after these."))))
}

// approval shows one request with its whole summary. Denying has a form of its own, so that pressing Enter in the
// field for the reason cannot allow the call.
func (p *page) approval(a *db.Approval) g.Node {
	return h.Article(h.ID(a.ID), h.Class("approval"),
		h.Div(h.Class("request"),
			h.H2(agentLink(a.Agent, a.AgentName), plain(" asks to use "+a.Tool)),
			h.A(h.Href(address{agent: a.Agent, view: team.TranscriptView}.url()+"#end"), plain("See the whole call")),
		),
		h.Div(h.Class("code"), plain(a.Summary)),
		g.If(a.Preview != "", h.Div(h.Class("code preview"), plain(a.Preview))),
		h.P(h.Class("muted"), plain(capitalized(a.Reason)), g.If(a.NeedsPerson, plain(". Only a person can allow this."))),
		h.Div(h.Class("decisions"),
			p.form(hidden("approval", a.ID),
				button("primary", string(db.Allow), "Allow"),
				button("", string(db.Always), "Always allow", h.Title(team.WholeApproval(a).Always)),
			),
			p.form(hidden("approval", a.ID),
				h.Input(h.Name("reason"), h.Placeholder("Reason, if you deny"), h.Aria("label", "Reason for denying"), h.AutoComplete("off")),
				button("danger", string(db.Deny), "Deny"),
			),
		),
	)
}

// grants lists what answers of "always" still allow in the team, each with a button that withdraws it.
func (p *page) grants(ctx context.Context) (g.Node, error) {
	grants, err := p.Team.Grants(ctx, p.person)
	grants = slices.DeleteFunc(grants, func(grant team.Grant) bool { return grant.Team.ID != p.team.ID })
	if len(grants) == 0 {
		return nil, err
	}
	return h.Details(h.ID("grants"), h.Class("card"), h.Summary(plain("Always allowed: "+counted(len(grants), "grant"))),
		g.Map(grants, func(grant team.Grant) g.Node {
			return p.form(h.ID(grant.ID), h.Class("grant"), hidden("grant", grant.ID),
				h.Div(h.P(plain(grant.Reach)), g.If(grant.Target != "", h.Div(h.Class("code"), plain(grant.Target)))),
				button("danger", withdrawAction, "Withdraw"),
			)
		}),
	), nil
}

// composer is the form for a message to the page's agent, or to its whole team.
func (p *page) composer(_ context.Context, prompt string) g.Node {
	return p.form(h.ID("composer"),
		h.Textarea(h.Name("content"), h.Rows("1"), h.Required(), h.Placeholder(prompt), h.Aria("label", prompt), plain(p.notice.draft)),
		button("primary", sayAction, "Send", h.Title("Ctrl+Enter")),
	)
}
