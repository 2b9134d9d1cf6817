package lifecycle

import "github.com/mcpsubagents/mcp-subagents/internal/db"

// Decide answers an open approval, and makes its agent due. db.Always also stores a grant for the agent's template in
// its team, and allows the open requests of the workers that have that grant from then on.
func (m *Machine) Decide(tx *db.Tx, approval *db.Approval, decision db.Decision, comment string) error {
	a, err := tx.Agent(approval.Agent)
	if err != nil {
		return err
	}
	if err := answer(tx, a, approval, decision, comment); err != nil || decision != db.Always {
		return err
	}
	if err := tx.AddGrant(a.Team, a.Type, approval.Permit); err != nil {
		return err
	}
	others, err := tx.OpenApprovals(a.User)
	if err != nil {
		return err
	}
	for _, other := range others {
		if other.Permit != approval.Permit {
			continue
		}
		peer, err := tx.Agent(other.Agent)
		if err == nil && peer.Team == a.Team && peer.Type == a.Type {
			err = answer(tx, peer, other, db.Allow, comment)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func answer(tx *db.Tx, a *db.Agent, approval *db.Approval, decision db.Decision, comment string) error {
	approval.Decision = decision
	approval.Comment = comment
	if err := tx.SaveApproval(approval); err != nil || a.Status != db.NeedsApproval {
		return err
	}
	return enqueue(tx, a)
}

// withdrawApprovals closes a finished agent's open approvals. It detaches them and the denied ones from their calls,
// by giving them a key that no call has, so that the agent's next run may ask again.
func withdrawApprovals(tx *db.Tx, a *db.Agent) error {
	approvals, err := tx.ApprovalsOf(a.ID)
	if err != nil {
		return err
	}
	for _, approval := range approvals {
		if approval.Decision == db.Undecided {
			approval.Decision = db.Withdrawn
		} else if approval.Decision != db.Deny {
			continue
		}
		approval.CallKey = approval.ID
		if err := tx.SaveApproval(approval); err != nil {
			return err
		}
	}
	return nil
}
