package lifecycle

import (
	"slices"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
)

// Ask is RequestApproval for a call that the gate could not settle. The request replaces an earlier one for that call,
// whose answer was not enough. If its grant has been given since the gate looked, it is settled at once.
func (m *Machine) Ask(tx *db.Tx, epoch int64, approval *db.Approval) error {
	a, err := CheckClaim(tx, approval.Agent, epoch)
	if err != nil {
		return err
	}
	if err := tx.DeleteApprovalOf(a.ID, approval.CallKey); err != nil {
		return err
	}
	if err := m.RequestApproval(tx, epoch, approval); err != nil {
		return err
	}
	grants, err := tx.Grants(a.Team, a.Type)
	if err != nil || !slices.Contains(grants, approval.Permit) {
		return err
	}
	return m.Settle(tx, approval)
}

// Decide answers an open approval, and makes its agent due. db.Always also stores a grant for the agent's template in
// its team, and settles the open requests for the same grant.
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
		if err := m.Settle(tx, other); err != nil {
			return err
		}
	}
	return tx.AddGrant(a.Team, a.Type, approval.Permit)
}

// Settle closes a request that a grant covers. Nobody has answered for this very call, so the request is detached from
// it, and the gate lets the call run only as far as the grant reaches.
func (m *Machine) Settle(tx *db.Tx, approval *db.Approval) error {
	approval.CallKey = approval.ID
	return m.Decide(tx, approval, db.Allow, "")
}
