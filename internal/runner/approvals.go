package runner

import (
	"context"
	"encoding/json"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/gate"
)

// Answers implements gate.Approvals. It returns the answer to the call with this key, and what earlier answers always allow.
func (t *activeTurn) Answers(ctx context.Context, key string) (answers gate.Answers, err error) {
	var approvals []*db.Approval
	var grants []string
	read := func(tx *db.Tx) (err error) {
		if approvals, err = tx.ApprovalsOf(t.agent.ID); err != nil {
			return err
		}
		grants, err = tx.Grants(t.agent.Team, t.agent.Type)
		return err
	}
	if err := db.Retry(ctx, t.log, func() error { return t.db.Read(ctx, read) }); err != nil {
		return answers, err
	}
	for _, approval := range approvals {
		if approval.CallKey == key && approval.Decision != db.Undecided {
			answers.Answered = true
			answers.Allowed = approval.Decision != db.Deny
			answers.Comment = approval.Comment
		}
		if approval.Decision == db.Always && approval.Path != "" {
			answers.AcceptEdits = true
		}
	}
	answers.Grants, err = policy.ParseGrants(grants)
	return answers, err
}

// ask stores the request as an open approval, which the agent then waits for.
func (t *activeTurn) ask(tx *db.Tx, request *gate.Request) error {
	grant, err := json.Marshal(request.Grant)
	if err != nil {
		return err
	}
	return t.life.RequestApproval(tx, t.agent.Epoch, &db.Approval{
		ID: db.NewID("apr"), User: t.agent.User, Team: t.agent.Team, Agent: t.agent.ID, AgentName: t.agent.Name,
		CallKey: request.Key, Tool: request.Tool, Summary: request.Summary, Reason: request.Reason, Path: request.Path,
		Permit: string(grant),
	})
}
