package lifecycle

import "github.com/mcpsubagents/mcp-subagents/internal/db"

// Decide answers an open approval, and makes its agent due. db.Always also stores a grant for the agent's template in
// its team, and allows the open requests of the workers that have that grant from then on.
func (m *Machine) Decide(tx *db.Tx, approval *db.Approval, decision db.Decision, comment string) error {
	a, err := tx.Agent(approval.Agent)
	if err != nil {
		return err
	}
	approval.Decision = decision
	approval.Comment = comment
	if err := tx.SaveApproval(approval); err != nil {
		return err
	}
	if a.Status == db.NeedsApproval {
		if err := enqueue(tx, a); err != nil {
			return err
		}
	}
	if decision != db.Always {
		return nil
	}
	others, err := tx.OpenApprovalsFor(a.User, a.Team, a.Type, approval.Permit)
	if err != nil {
		return err
	}
	for _, other := range others {
		if err := m.Decide(tx, other, db.Allow, comment); err != nil {
			return err
		}
	}
	return tx.AddGrant(a.Team, a.Type, approval.Permit)
}
