package team

import (
	"testing"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/lifecycle"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
)

func TestSpending(t *testing.T) {
	checkRules(t, []rule{
		{"it is kept by day and model, and outlasts the agents", func(f *fixture) {
			f.configure("", "MCP_SUBAGENTS_DAILY_TOKENS=500")
			a := f.claim(f.start("a"))
			spend := func(model string, usd *float64) {
				usage := journal.Usage{InputTokens: 2, OutputTokens: 1, CostUSD: usd}
				f.transact(func(tx *db.Tx) error { return errOf(lifecycle.ChargeLostCall(tx, a, model, usage, lifecycle.Limits{})) })
			}
			spend("p/b", new(0.5))
			spend("p/a", nil)
			f.remove("a")
			got, err := f.Spending(f.Context(), f.person, 3)
			f.must(err)
			f.equal("the spending", got, &Spending{Limit: db.Spend{Tokens: 500, USD: 100}, Days: []DaySpending{
				{Day: "1999-12-30"},
				{Day: "1999-12-31"},
				{Day: "2000-01-01", Total: db.Spend{Tokens: 6, USD: 0.5}, Models: []*db.DailySpend{
					{Day: "2000-01-01", Model: "p/a", Spend: db.Spend{Tokens: 3}, Unpriced: true},
					{Day: "2000-01-01", Model: "p/b", Spend: db.Spend{Tokens: 3, USD: 0.5}},
				}},
			}})
		}},
		{"the period is bounded", func(f *fixture) {
			for _, days := range []int{0, MaxSpendDays + 1} {
				f.contains(errOf(f.Spending(f.Context(), f.person, days)), "days", "from 1 to 366")
			}
		}},
	})
}
