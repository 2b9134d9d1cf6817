package team

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
	"github.com/mcpsubagents/mcp-subagents/internal/text/remedy"
)

// ApproveRequest is the arguments of AgentApprove. A person need not give Summary. The id alone finds the approval.
type ApproveRequest struct {
	ID          string      `json:"id"`
	Decision    db.Decision `json:"decision" enum:"allow,always,deny" jsonschema:"always also allows the same again for that template in this team, and after an edit that worker's other edits"`
	Summary     string      `json:"summary" jsonschema:"The request's summary, repeated exactly, so that the user sees what is decided"`
	Reason      string      `json:"reason,omitempty" jsonschema:"Told to the worker on deny"`
	WaitSeconds float64     `json:"wait_seconds,omitempty" jsonschema:"Then wait this long for the worker. Default 0"`
	Team        string      `json:"team,omitempty" jsonschema:"Default: default"`
}

// SettledError reports an approval that was withdrawn, or was answered the other way.
type SettledError struct {
	approval *db.Approval
}

func (e *SettledError) Error() string {
	a := e.approval
	if a.Decision == db.Withdrawn {
		return fmt.Sprintf("approval %s no longer waits: %s ended before it was answered", a.ID, a.AgentName)
	}
	if a.Decision == db.Always {
		return fmt.Sprintf("approval %s was already answered with always: `mcp-subagents grants` can withdraw what that still allows", a.ID)
	}
	return fmt.Sprintf("approval %s was already answered with %s, which cannot be changed: send %s a message, or stop it",
		a.ID, a.Decision, a.AgentName)
}

// Approve answers an approval, and returns the wait for its agent. Giving the same answer again changes nothing.
// Only a person can allow a call that lifts the last guard.
func (s *Service) Approve(ctx context.Context, c Caller, request ApproveRequest) (Wait, error) {
	const maxComment = 2000
	if !slices.Contains([]db.Decision{db.Allow, db.Always, db.Deny}, request.Decision) {
		return Wait{}, remedy.InvalidArgument("decision", "must be one of allow, always, deny, not %q", request.Decision)
	}
	wait, err := change(ctx, s, c, func(tx *db.Tx) (Wait, error) {
		approval, err := findApproval(tx, c, request.ID)
		if err != nil {
			return Wait{}, err
		}
		if !c.Person && approval.NeedsPerson && approval.Decision == db.Undecided && request.Decision != db.Deny {
			return Wait{}, personMustAllow(approval.ID)
		}
		if !c.Person && strings.TrimSpace(request.Summary) != strings.TrimSpace(approval.Summary) {
			return Wait{}, remedy.InvalidArgument("summary",
				"must repeat the request's exactly, so that the user sees what is being decided: %s", JSON(approval.Summary))
		}
		if approval.Decision == db.Undecided {
			err = s.Lifecycle.Decide(tx, approval, request.Decision, text.Storable(text.Shorten(request.Reason, maxComment)))
		} else if approval.Decision == db.Withdrawn || (approval.Decision == db.Deny) != (request.Decision == db.Deny) {
			err = &SettledError{approval}
		}
		if err != nil {
			return Wait{}, err
		}
		a, agentErr := tx.Agent(approval.Agent)
		team, teamErr := tx.Team(approval.Team)
		if err := cmp.Or(agentErr, teamErr); err != nil {
			return Wait{}, err
		}
		wait := waitFor(team, a)
		if approval.Decision == db.Always {
			wait.Notes = []string{grantNote(approval, a)}
		}
		return wait, nil
	})
	if err == nil && request.Decision == db.Always {
		err = s.settleCoveredCommands(ctx, c, request.ID)
	}
	return wait, err
}

// Approval returns the approval with this id, whether or not it is still open.
func (s *Service) Approval(ctx context.Context, c Caller, id string) (*db.Approval, error) {
	return view(ctx, s, func(tx *db.Tx) (*db.Approval, error) { return findApproval(tx, c, id) })
}

// OpenApprovals returns the open approvals in all of the user's teams.
func (s *Service) OpenApprovals(ctx context.Context, c Caller) ([]*db.Approval, error) {
	return view(ctx, s, func(tx *db.Tx) ([]*db.Approval, error) { return tx.OpenApprovals(c.User) })
}

// findApproval returns the user's approval with this id. If there is none, the error lists the open ones.
func findApproval(tx *db.Tx, c Caller, id string) (*db.Approval, error) {
	approval, err := tx.Approval(strings.ToLower(text.Storable(strings.TrimSpace(id))))
	if (err == nil && approval.User == c.User) || (err != nil && !errors.Is(err, db.ErrNotFound)) {
		return approval, err
	}
	open, err := tx.OpenApprovals(c.User)
	if err != nil {
		return nil, err
	}
	waiting := "none waits"
	if len(open) > 0 {
		var ids []string
		for _, approval := range open {
			ids = append(ids, approval.ID)
		}
		waiting = "these wait: " + text.Shorten(strings.Join(ids, ", "), 1000)
	}
	return nil, remedy.BlameArgument("id", fmt.Errorf("there is no approval %q; %s", text.Shorten(id, 100), waiting))
}
