package team

import (
	"context"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

// activities returns one line with what the first few of a wait's agents are doing. It is empty if that is not known.
func (s *Service) activities(ctx context.Context, c Caller, wait Wait) string {
	const most = 3
	agents, _ := view(ctx, s, withTeam(c, wait.Team, func(tx *db.Tx, team *db.Team) ([]*db.Agent, error) {
		if wait.Own {
			return tx.Unfinished(c.User, team.ID)
		}
		return loadAgents(tx, wait.Agents...)
	})) // The wait itself reports a fault of the store.
	var parts []string
	for _, a := range agents {
		if a.Activity != "" && len(parts) < most {
			parts = append(parts, a.Name+": "+a.Activity)
		}
	}
	return text.Plain(strings.Join(parts, " · "))
}
