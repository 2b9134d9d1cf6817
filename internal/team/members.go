package team

import (
	"cmp"
	"context"
	"slices"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/lifecycle"
)

// MemberPage is a page of a team's agents.
type MemberPage struct {
	db.Page[db.Agent]
	// Ancestors are the agents on other pages, or outside the filter, from which those on this page descend.
	Ancestors []*db.Agent
}

// Members returns a page of those of a team's agents that pass the filter, newest first. Like every list, it has a batch in place
// of its members and theirs.
func (s *Service) Members(ctx context.Context, c Caller, teamName string, filter db.AgentFilter, p db.Paging) (MemberPage, error) {
	return view(ctx, s, withTeam(c, teamName, func(tx *db.Tx, team *db.Team) (page MemberPage, err error) {
		if page.Page, err = tx.Roster(team.ID, filter, p); err != nil {
			return page, err
		}
		page.Ancestors, err = ancestorsOf(tx, page.Rows)
		return page, err
	}))
}

// ancestorsOf returns the ancestors of some agents of one team that are not among them. An import can name any parent.
func ancestorsOf(tx *db.Tx, agents []*db.Agent) (ancestors []*db.Agent, err error) {
	known := map[string]bool{db.Leader: true}
	for _, a := range agents {
		known[a.ID] = true
	}
	for _, a := range agents {
		for !known[a.Parent] {
			known[a.Parent] = true
			parent, err := lifecycle.AgentIfAny(tx, a.Parent)
			if err != nil {
				return nil, err
			}
			if parent != nil && parent.Team == a.Team {
				a = parent
				ancestors = append(ancestors, a)
			}
		}
	}
	return ancestors, nil
}

// WithAncestors returns the page's agents together with their ancestors, newest first.
func (p MemberPage) WithAncestors() []*db.Agent {
	all := slices.Concat(p.Rows, p.Ancestors)
	slices.SortFunc(all, func(a, b *db.Agent) int { return cmp.Compare(b.Seq, a.Seq) })
	return all
}

// Tally sums all of a team's agents.
func (s *Service) Tally(ctx context.Context, c Caller, teamName string) (db.Tally, error) {
	return view(ctx, s, withTeam(c, teamName, func(tx *db.Tx, team *db.Team) (db.Tally, error) { return tx.Tally(team.ID) }))
}

// Messages returns a page of the messages of the member with this id or, if that is "", of the team. The first page has the
// latest, and each has its oldest first. A message is cut to size characters.
func (s *Service) Messages(ctx context.Context, c Caller, teamName, id string, p db.Paging, size int) (db.Page[db.Message], error) {
	if id == "" {
		return view(ctx, s, withTeam(c, teamName, func(tx *db.Tx, team *db.Team) (db.Page[db.Message], error) {
			return tx.TeamMessages(team.ID, p, size)
		}))
	}
	return view(ctx, s, withAgent(c, teamName, id, func(tx *db.Tx, a *db.Agent) (db.Page[db.Message], error) {
		return tx.MessagePage(a.ID, p, size)
	}))
}
