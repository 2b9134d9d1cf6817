package runner

import (
	"context"
	"errors"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/gate"
)

// ApprovalsOf returns the stored answers that apply to an agent's calls.
func (r *Runner) ApprovalsOf(a *db.Agent) gate.Approvals { return storedAnswers{r, a} }

type storedAnswers struct {
	*Runner
	agent *db.Agent
}

// Answers implements gate.Approvals. It returns the answer to the call with this key, and what earlier answers always allow.
// The answer about a member's check is its batch's.
func (s storedAnswers) Answers(ctx context.Context, key string) (answers gate.Answers, err error) {
	var approvals []*db.Approval
	var grants []string
	read := func(tx *db.Tx) (err error) {
		if approvals, err = tx.ApprovalsOf(s.agent.ID); err != nil {
			return err
		}
		if s.agent.IsMember() && strings.HasPrefix(key, gate.CheckKey(s.agent.Parent)) {
			shared, err := tx.ApprovalsOf(s.agent.Parent)
			if err != nil {
				return err
			}
			approvals = append(approvals, shared...)
		}
		current, err := tx.Agent(s.agent.ID)
		if errors.Is(err, db.ErrNotFound) {
			return nil // it was deleted, which its next commit finds out
		} else if err != nil {
			return err
		}
		answers.WebOnly = current.WebOnly
		grants, err = tx.Grants(s.agent.Team, s.agent.Type)
		return err
	}
	if err := db.Retry(ctx, s.log, func() error { return s.db.Read(ctx, read) }); err != nil {
		return answers, err
	}
	for _, approval := range approvals {
		if approval.CallKey == key && approval.Decision != db.Undecided {
			answers.Answered = true
			answers.Allowed = approval.Decision != db.Deny
			answers.ByPerson = approval.NeedsPerson
			answers.Comment = approval.Comment
		}
		if approval.Decision == db.Always && approval.Path != "" {
			answers.AcceptEdits = true
		}
	}
	answers.Grants, err = policy.ParseGrants(grants)
	return answers, err
}
