package team

import (
	"testing"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
)

// age makes an agent untouched for so long.
func (f *fixture) age(id string, d time.Duration) {
	f.Helper()
	f.edit(id, func(a *db.Agent) { a.TouchedAt -= d.Milliseconds() })
}

func (f *fixture) prune() (removed int, kept []string) {
	f.Helper()
	removed, kept, err := f.Prune(f.Context())
	f.must(err)
	return removed, kept
}

func TestPrune(t *testing.T) {
	const day = 24 * time.Hour
	checkRules(t, []rule{
		{"it removes agents that have expired or are untouched for 30 days", func(f *fixture) {
			f.age(f.finish(f.start("old"), "ok"), 31*day)
			f.age(f.finish(f.start("recent"), "ok"), 29*day)
			f.create(f.leader, CreateRequest{Name: "expired", TTLSeconds: 0.5})
			time.Sleep(time.Second)
			removed, _ := f.prune()
			f.equal("removed", removed, 2)
			f.equal("members", names(f.list(f.leader, "")), "recent")
		}},
		{"a wait for a limit's reset does not count, for the agent or its dependants", func(f *fixture) {
			limited := f.start("limited")
			next := f.create(f.leader, CreateRequest{Name: "next", DependsOn: []string{"limited"}})
			f.edit(limited, func(a *db.Agent) { a.ResumesAt = a.TouchedAt })
			f.age(limited, 31*day)
			f.age(next, 31*day)
			removed, _ := f.prune()
			f.equal("removed", removed, 0)
		}},
		{"an agent stays while a descendant is unfinished", func(f *fixture) {
			parent := f.start("parent")
			child := f.startChild(parent, "child")
			f.stop(f.leader, parent)
			f.say(f.leader, child, "go on")
			f.age(parent, 31*day)
			f.prune()
			f.equal("members", names(f.list(f.leader, "")), "child parent")
			f.finish(child, "ok")
			f.prune()
			f.equal("members", names(f.list(f.leader, "")), "child")
		}},
		{"it forgets the daily spend that can no longer be shown", func(f *fixture) {
			for _, ago := range []int{MaxSpendDays, MaxSpendDays - 1} {
				f.transact(func(tx *db.Tx) error { return tx.AddDailySpend("ada", db.DailySpend{Day: tx.Day(ago)}) })
			}
			f.prune()
			f.transact(func(tx *db.Tx) error {
				left, err := tx.SpendSince("ada", "")
				f.equal("what is left", left, []*db.DailySpend{{Day: tx.Day(MaxSpendDays - 1)}})
				return err
			})
		}},
		{"the daily prune is not done twice in a day", func(f *fixture) {
			f.transact(func(tx *db.Tx) error {
				tx.Now -= (2 * day).Milliseconds()
				return errOf(tx.ClaimPeriodicJob("prune", 0))
			})
			f.age(f.start("first"), 31*day)
			f.must(f.PruneDaily(f.Context()))
			f.age(f.start("second"), 31*day)
			f.must(f.PruneDaily(f.Context()))
			f.equal("members", names(f.list(f.leader, "")), "second")
		}},
	})
}
