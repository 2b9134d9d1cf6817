package lifecycle

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
)

// Ask ends a turn with a request for approval. The agent is due again once that is answered. The request replaces an earlier
// one for that call, whose answer was not enough. If its grant has been given since the gate looked, it is settled at once.
// A member's request whose key is its batch's belongs to the batch.
func (m *Machine) Ask(tx *db.Tx, epoch int64, approval *db.Approval) error {
	a, err := CheckClaim(tx, approval.Agent, epoch)
	if err != nil {
		return err
	}
	if a.IsMember() && strings.HasPrefix(approval.CallKey, a.Parent+":") {
		if asked, err := shareWithBatch(tx, a, approval); asked || err != nil {
			return err
		}
	}
	if err := tx.DeleteApprovalOf(approval.Agent, approval.CallKey); err != nil {
		return err
	}
	if err := errors.Join(tx.SaveApproval(approval), awaitAnswer(tx, a)); err != nil {
		return err
	}
	message := fmt.Sprintf("%s needs approval %s for %s: %s", approval.AgentName, approval.ID, approval.Tool, approval.Summary)
	m.emit(tx, Event{Agent: *a, Message: message})
	grants, err := tx.Grants(a.Team, a.Type)
	if err != nil || !slices.Contains(grants, approval.Permit) {
		return err
	}
	return m.Settle(tx, approval)
}

func awaitAnswer(tx *db.Tx, a *db.Agent) error {
	setStatus(a, db.NeedsApproval)
	return saveUnclaimed(tx, a, 0)
}

// shareWithBatch makes a member's request its batch's. If another member has asked already, it ends this one's turn: to wait
// for that answer, or to read it if it has come since the gate looked.
func shareWithBatch(tx *db.Tx, member *db.Agent, approval *db.Approval) (asked bool, err error) {
	batch, batchErr := tx.Agent(member.Parent)
	earlier, earlierErr := tx.ApprovalsOf(member.Parent)
	if err := cmp.Or(batchErr, earlierErr); err != nil {
		return false, err
	}
	approval.Agent, approval.AgentName = batch.ID, batch.Name
	i := slices.IndexFunc(earlier, func(other *db.Approval) bool {
		return other.CallKey == approval.CallKey && (other.NeedsPerson || !approval.NeedsPerson)
	})
	if i < 0 {
		return false, nil
	}
	if err := awaitAnswer(tx, member); err != nil || earlier[i].Decision == db.Undecided {
		return true, err
	}
	return true, enqueue(tx, member)
}

// resumeAfterAnswer makes the agent of an answered approval due. For a batch, that is each member that waits for no answer
// of its own.
func resumeAfterAnswer(tx *db.Tx, a *db.Agent) error {
	if !a.IsBatch() {
		if a.Status != db.NeedsApproval {
			return nil
		}
		return enqueue(tx, a)
	}
	members, err := tx.MembersIn(a.ID, db.ItemStarted)
	if err != nil {
		return err
	}
	for _, member := range members {
		own, err := tx.ApprovalsOf(member.ID)
		if err == nil && !slices.ContainsFunc(own, func(approval *db.Approval) bool { return approval.Decision == db.Undecided }) {
			err = resumeAfterAnswer(tx, member)
		}
		if err != nil {
			return err
		}
	}
	return nil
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
	if err := resumeAfterAnswer(tx, a); err != nil || decision != db.Always {
		return err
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
