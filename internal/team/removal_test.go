package team

import (
	"math"
	"testing"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
)

// stored counts the agents of a team, with those that no list shows.
func (f *fixture) stored(team string) int {
	f.Helper()
	all, err := db.Query(f.Context(), f.DB, func(tx *db.Tx) ([]*db.Agent, error) { return tx.Members(team, 0, math.MaxInt32) })
	f.must(err)
	return len(all)
}

func TestRemovalOfABatch(t *testing.T) {
	const old = retention + time.Hour
	checkRules(t, []rule{
		{"no member is pruned while its batch stays, and all are with it", func(f *fixture) {
			id := f.doneBatch("all", removalsAtOnce+1, "ok")
			team := f.get(id).Team
			for position := range removalsAtOnce + 1 {
				f.age(memberID(id, position+1), old)
			}
			f.prune()
			f.equal("stored", f.stored(team), removalsAtOnce+2)
			f.age(id, old)
			removed, _ := f.prune()
			f.equal("removed and stored", []int{removed, f.stored(team)}, []int{removalsAtOnce + 2, 0})
		}},
		{"a member in use keeps its batch", func(f *fixture) {
			f.age(f.doneBatch("all", 1, "ok"), old)
			removed, _ := f.prune()
			f.equal("removed", removed, 0)
		}},
		{"what a kill has left of one is pruned, however new", func(f *fixture) {
			id := f.numberedBatch("all", 1)
			f.startChild(memberID(id, 1), "helper")
			f.transact(func(tx *db.Tx) error { return f.Lifecycle.Remove(tx, id) })
			removed, _ := f.prune()
			f.equal("removed", removed, 2)
		}},
		{"a dependant is sent the table of one that is deleted", func(f *fixture) {
			f.doneBatch("all", 2, "a finding")
			f.start("other")
			next := f.create(f.leader, CreateRequest{Name: "next", DependsOn: []string{"all", "other"}})
			f.equal("the deleted", names(f.remove("all")), "all")
			f.contains(f.takeMail(next), `"agent":"all.2","status":"done","response":"a finding"`)
		}},
		{"a team goes with a large one", func(f *fixture) {
			team := f.get(f.doneBatch("all", removalsAtOnce+1, "ok")).Team
			f.must(errOf(f.DeleteTeam(f.Context(), f.leader, DefaultTeam, false)))
			f.equal("stored", f.stored(team), 0)
			f.equal("the team", errOf(db.Query(f.Context(), f.DB, func(tx *db.Tx) (*db.Team, error) { return tx.Team(team) })), db.ErrNotFound)
		}},
	})
}
