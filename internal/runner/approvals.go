package runner

import (
	"context"
	"encoding/json"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/gate"
)

// Answers implements gate.Approvals.
func (c *claim) Answers(ctx context.Context, key string) (answers gate.Answers, err error) {
	var approvals []*db.Approval
	var permits []string
	err = db.Retry(ctx, c.log, func() error {
		return c.db.Read(ctx, func(tx *db.Tx) (err error) {
			if approvals, err = tx.ApprovalsOf(c.agent.ID); err == nil {
				permits, err = tx.Grants(c.agent.Team, c.agent.Type)
			}
			return err
		})
	})
	for _, approval := range approvals {
		if approval.CallKey == key && approval.Decision != db.Undecided {
			answers.Given, answers.Allowed, answers.Comment = true, approval.Decision != db.Deny, approval.Comment
		}
		answers.AcceptEdits = answers.AcceptEdits || approval.Decision == db.Always && approval.Path != ""
	}
	if err == nil {
		answers.Grants, err = policy.ParseGrants(permits)
	}
	return answers, err
}

func (c *claim) ask(tx *db.Tx, request *gate.Request) error {
	permit, err := json.Marshal(request.Grant)
	if err != nil {
		return err
	}
	return c.life.Ask(tx, c.agent.Epoch, &db.Approval{
		ID: db.NewID("apr"), User: c.agent.User, Team: c.agent.Team, Agent: c.agent.ID, AgentName: c.agent.Name, CallKey: request.Key,
		Tool: request.Tool, Summary: request.Summary, Reason: request.Reason, Path: request.Path, Permit: string(permit),
	})
}
