package team

import (
	"context"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
)

// Overview is Subtree for one who asks again and again. It leaves out the finished members of a batch over items, with their
// descendants, so its cost does not grow with the number of items.
func (s *Service) Overview(ctx context.Context, c Caller, id string) ([]*db.Agent, error) {
	return view(ctx, s, withAgent(c, "", id, overview))
}

func overview(tx *db.Tx, a *db.Agent) (_ []*db.Agent, err error) {
	var children []*db.Agent
	if a.Batch.Kind == db.OverItems {
		children, err = tx.MembersIn(a.ID, db.ItemStarted)
	} else {
		children, err = tx.Children(a.ID)
	}
	if err != nil {
		return nil, err
	}
	all := []*db.Agent{a}
	for _, child := range children {
		below, err := overview(tx, child)
		if err != nil {
			return nil, err
		}
		all = append(all, below...)
	}
	return all, nil
}
