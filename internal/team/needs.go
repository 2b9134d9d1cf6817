package team

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/lifecycle"
	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
)

// Needs is what waits for a person, but for unmerged work.
type Needs struct {
	Approvals db.Some[db.Approval]
	Questions db.Some[db.Message]
	Pauses    db.Some[db.Agent] // that do not end by themselves
	Failures  db.Some[db.Agent] // that have not been dismissed
}

// Needs returns the first limit of each kind of thing that waits in a part of the caller's agents. It delivers nothing.
func (s *Service) Needs(ctx context.Context, c Caller, scope db.Scope, limit int) (Needs, error) {
	scope.User = c.User
	return view(ctx, s, func(tx *db.Tx) (Needs, error) {
		approvals, approvalsErr := waitingApprovals(tx, scope, limit)
		questions, questionsErr := tx.Questions(scope, limit)
		pauses, pausesErr := tx.Pauses(scope, limit)
		failures, failuresErr := tx.Failures(scope, limit)
		return Needs{approvals, questions, pauses, failures}, cmp.Or(approvalsErr, questionsErr, pausesErr, failuresErr)
	})
}

// waitingApprovals returns the open approvals in a scope. For a member, those of its batch that hold it up are among them.
func waitingApprovals(tx *db.Tx, scope db.Scope, limit int) (db.Some[db.Approval], error) {
	waiting, waitingErr := tx.WaitingApprovals(scope, limit)
	member, err := lifecycle.AgentIfAny(tx, scope.Agent)
	if err := cmp.Or(waitingErr, err); err != nil || member == nil || member.User != scope.User || !member.IsMember() {
		return waiting, err
	}
	shared, err := tx.ApprovalsOf(member.Parent)
	shared = slices.DeleteFunc(shared, func(a *db.Approval) bool { return a.Decision != db.Undecided || !holdsUp(a, member) })
	return db.Some[db.Approval]{First: append(waiting.First, shared...), Total: waiting.Total + len(shared)}, err
}

// Latest returns the caller's newest agents in a scope's workspace, or in all if it has none.
func (s *Service) Latest(ctx context.Context, c Caller, scope db.Scope, limit int) ([]*db.Agent, error) {
	scope.User = c.User
	return db.Query(ctx, s.DB, func(tx *db.Tx) ([]*db.Agent, error) { return tx.Latest(scope, limit) })
}

// TeamByID returns one of the caller's teams, or db.ErrNotFound.
func (s *Service) TeamByID(ctx context.Context, c Caller, id string) (*db.Team, error) {
	team, err := db.Query(ctx, s.DB, func(tx *db.Tx) (*db.Team, error) { return tx.Team(id) })
	if err == nil && team.User != c.User {
		return nil, db.ErrNotFound
	}
	return team, err
}

// Dismiss takes the failure of the agent with this id out of Needs. The agent stays as it is, and a later failure is listed again.
func (s *Service) Dismiss(ctx context.Context, c Caller, id string) error {
	_, err := change(ctx, s, c, withAgent(c, "", id, func(tx *db.Tx, a *db.Agent) (struct{}, error) {
		if a.Status != db.Failed {
			return struct{}{}, ErrChanged
		}
		return struct{}{}, tx.DismissFailure(a)
	}))
	return err
}

// Visible writes the characters that a screen would hide or act on as escapes, as an approval's own texts have them.
func Visible(s string) string { return policy.Visible(s) }

// AskedCall returns the arguments of the call that an approval is for, if the approval is too short to show all of it. Otherwise,
// and for a call that no model made, it returns "".
func (s *Service) AskedCall(ctx context.Context, c Caller, approval *db.Approval) (string, error) {
	if !(policy.Shown{Summary: approval.Summary, Preview: approval.Preview}).IsCut() {
		return "", nil
	}
	return db.Query(ctx, s.DB, withAgent(c, "", approval.Agent, func(tx *db.Tx, a *db.Agent) (arguments string, err error) {
		last, err := stepStart(tx, a, a.Entries-1) // Only a call of the last reply can be waiting.
		if err != nil {
			return "", err
		}
		err = tx.Replay(a.ID, last, last+1, func(entry journal.Entry) {
			for i := 0; entry.Reply != nil && i < len(entry.Reply.Calls); i++ {
				if strings.HasPrefix(approval.CallKey, journal.CallKey(a.ID, last+1, i)+"/") {
					arguments = s.Secrets.Redact(entry.Reply.Calls[i].Arguments)
				}
			}
		})
		return arguments, err
	}))
}
