package team

import (
	"context"
	"slices"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
)

// Clock tells for how many milliseconds a team's agents have been at work, at one moment. To the turns that have ended it adds
// those under way. One whose process has died counts up to its last step, and so does not grow.
type Clock struct {
	now   int64
	alive []string
	open  []*db.OpenTurns
}

// Clock returns a team's clock at the given time.
func (s *Service) Clock(ctx context.Context, c Caller, teamName string, now int64) (Clock, error) {
	open, err := db.Query(ctx, s.DB, withTeam(c, teamName, func(tx *db.Tx, team *db.Team) ([]*db.OpenTurns, error) {
		return tx.OpenTurns(team.ID, now)
	}))
	return Clock{now: now, alive: s.Process.Alive(ctx, s.Workspaces.Config.StateDir), open: open}, err
}

// Runs reports whether a living process has claimed the agent.
func (c Clock) Runs(a *db.Agent) bool { return slices.Contains(c.alive, a.Owner) }

func (c Clock) length(turns db.OpenTurns) int64 {
	if slices.Contains(c.alive, turns.Owner) {
		return max(turns.Taken, 0)
	}
	return max(turns.Stored, 0)
}

// Of returns an agent's time at work. A batch's includes its members'.
func (c Clock) Of(a *db.Agent) int64 {
	total := a.Worked
	if a.Owner != "" {
		total += c.length(db.OpenTurns{Owner: a.Owner, Taken: c.now - a.ClaimedAt, Stored: a.SteppedAt - a.ClaimedAt})
	}
	for _, turns := range c.open {
		if turns.Batch == a.ID {
			total += c.length(*turns)
		}
	}
	return total
}

// OfTeam returns the time at work of all the agents that a tally counts.
func (c Clock) OfTeam(tally db.Tally) int64 {
	total := tally.Worked
	for _, turns := range c.open {
		total += c.length(*turns)
	}
	return total
}
