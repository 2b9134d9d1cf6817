package team

import (
	"context"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

// activities returns one line with what the first few of a wait's agents are doing. It is empty if that is not known.
func (s *Service) activities(ctx context.Context, c Caller, wait Wait) string {
	const most = 3
	agents, _ := view(ctx, s, withTeam(c, wait.Team, func(tx *db.Tx, team *db.Team) ([]*db.Agent, error) {
		if wait.Own {
			unfinished, err := tx.Unfinished(c.User, team.ID)
			return slices.DeleteFunc(unfinished, (*db.Agent).InBatch), err
		}
		return loadAgents(tx, wait.Agents...)
	})) // The wait itself reports a fault of the store.
	var parts []string
	for _, a := range agents {
		activity := a.Activity
		if a.Batch.Total > 0 && !a.Finished {
			activity = CountsOf(a).Text()
		}
		if activity != "" && len(parts) < most {
			parts = append(parts, a.Name+": "+activity)
		}
	}
	return text.Plain(strings.Join(parts, " · "))
}
