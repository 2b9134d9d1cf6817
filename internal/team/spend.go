package team

import (
	"context"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/lifecycle"
	"github.com/mcpsubagents/mcp-subagents/internal/text/remedy"
)

// MaxSpendDays is the longest period that Spending covers.
const MaxSpendDays = 366

// Spending is what a user has spent lately, in all workspaces.
type Spending struct {
	Days  []DaySpending // the oldest first and today last, with those on which nothing was spent
	Limit db.Spend      // for each day, by the settings of the caller's workspace; a zero field is no limit
}

// DaySpending is what a user spent in one UTC day.
type DaySpending struct {
	Day    string // such as 2026-07-01
	Total  db.Spend
	Models []*db.DailySpend // by name
}

// Spending returns what the caller's user has spent in the given number of days, of which today is the last.
func (s *Service) Spending(ctx context.Context, c Caller, days int) (*Spending, error) {
	if days < 1 || days > MaxSpendDays {
		return nil, remedy.InvalidArgument("days", "must be from 1 to %d", MaxSpendDays)
	}
	ws, err := s.Workspaces.Get(c.Workspace)
	if err != nil {
		return nil, err
	}
	return db.Query(ctx, s.DB, func(tx *db.Tx) (*Spending, error) {
		rows, err := tx.SpendSince(c.User, tx.Day(days-1))
		spending := &Spending{Limit: lifecycle.LimitsOf(ws.Config).Day}
		for ago := days - 1; ago >= 0; ago-- {
			day := DaySpending{Day: tx.Day(ago)}
			for ; len(rows) > 0 && rows[0].Day == day.Day; rows = rows[1:] {
				day.Models = append(day.Models, rows[0])
				day.Total.Tokens += rows[0].Tokens
				day.Total.USD += rows[0].USD
			}
			spending.Days = append(spending.Days, day)
		}
		return spending, err
	})
}
