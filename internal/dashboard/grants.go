package dashboard

import (
	"context"
	"slices"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/team"
)

// grants lists what answers of "always" still allow in a scope, each with a button that withdraws it. It is nil if there are none.
func (p *page) grants(ctx context.Context, scope db.Scope) (g.Node, error) {
	grants, err := p.Team.Grants(ctx, p.person)
	grants = slices.DeleteFunc(grants, func(grant team.Grant) bool {
		return (scope.Team != "" && grant.Team.ID != scope.Team) || (scope.Workspace != "" && grant.Team.Workspace != scope.Workspace)
	})
	if len(grants) == 0 {
		return nil, err
	}
	return h.Details(h.ID("grants"), h.Class("card"), h.Summary(plain("Always allowed: "+counted(len(grants), "grant"))),
		h.Ul(g.Map(grants, func(grant team.Grant) g.Node {
			return h.Li(h.ID(grant.ID),
				h.Div(
					h.P(plain(grant.Reach+" "), p.teamTag(ctx, grant.Team.ID)),
					g.If(grant.Target != "", h.Div(h.Class("code"), plain(grant.Target))),
				),
				p.form("withdraw-"+grant.ID, hidden("grant", grant.ID), button("danger", withdrawAction, "Withdraw")),
			)
		})),
	), nil
}

func (s *submission) withdraw(ctx context.Context) error {
	_, err := s.Team.WithdrawGrant(ctx, s.person, s.fields.Get("grant"))
	return err
}
