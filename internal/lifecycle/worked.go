package lifecycle

import "github.com/mcpsubagents/mcp-subagents/internal/db"

// An agent is at work while a process has claimed it. So its time leaves out the queue, pauses, and waits for an approval, a
// reply or its children. Each turn is added as it ends, which costs a step no write.

// clockOut adds an agent's turn, up to end, to its time at work, and takes the agent from its owner.
func clockOut(tx *db.Tx, a *db.Agent, end int64) error {
	claimed := a.Owner != ""
	a.Owner = ""
	if !claimed || end <= a.ClaimedAt {
		return nil
	}
	return tx.AddWorked(a, end-a.ClaimedAt)
}
