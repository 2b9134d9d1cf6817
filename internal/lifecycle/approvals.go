package lifecycle

import (
	"github.com/mcpsubagents/mcp-subagents/internal/db"
)

// Decide answers an open approval, and lets its agent go on. Always also answers the same request by any worker of
// that template in that team.
func (l *Machine) Decide(tx *db.Tx, approval *db.Approval, decision db.Decision, comment string) error {
	a, err := answer(tx, approval, decision, comment)
	if err != nil || decision != db.Always {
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
			_, err = answer(tx, other, db.Allow, comment)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func answer(tx *db.Tx, approval *db.Approval, decision db.Decision, comment string) (*db.Agent, error) {
	approval.Decision, approval.Comment = decision, comment
	if err := tx.SaveApproval(approval); err != nil {
		return nil, err
	}
	a, err := tx.Agent(approval.Agent)
	if err == nil && a.Status == db.NeedsApproval {
		err = enqueue(tx, a)
	}
	return a, err
}

// withdrawApprovals closes what an ended run had open, and frees the keys of what it was denied: the next may ask again.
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
