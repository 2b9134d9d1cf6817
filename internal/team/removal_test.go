package team

import (
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
)

// stored counts the agents of a team, with those that no list shows.
func (f *fixture) stored(team string) int {
	f.Helper()
	var count int
	for seq := int64(0); ; {
		a, err := db.Query(f.Context(), f.DB, func(tx *db.Tx) (*db.Agent, error) { return tx.AgentAfter(seq) })
		if errors.Is(err, db.ErrNotFound) {
			return count
		}
		f.must(err)
		if seq = a.Seq; a.Team == team {
			count++
		}
	}
}

// storeSize returns the bytes that the store takes on disk, with its log.
func (f *fixture) storeSize() (size int64) {
	for _, name := range []string{"state.db", "state.db-wal"} {
		info, err := os.Stat(filepath.Join(f.root, "state", name))
		f.must(err)
		size += info.Size()
	}
	return size
}

func TestRemovalOfABatch(t *testing.T) {
	const old = retention + time.Hour
	checkRules(t, []rule{
		{"no member is pruned while its batch stays, and all are with it", func(f *fixture) {
			id := f.largeBatch("all", removalsAtOnce+1)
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
		{"its disk space is given back, whether it is deleted or pruned", func(f *fixture) {
			for _, remove := range []func(id string){func(string) { f.remove("all") }, func(id string) {
				f.transact(func(tx *db.Tx) error { return f.Lifecycle.Remove(tx, id) })
				f.prune()
			}} {
				id := f.largeBatch("all", 2*removalsAtOnce)
				full := f.storeSize()
				remove(id)
				if left := f.storeSize(); left > full/4 {
					f.Errorf("%d of %d bytes are left", left, full)
				}
			}
		}},
		{"a team goes with a large one", func(f *fixture) {
			team := f.get(f.largeBatch("all", removalsAtOnce+1)).Team
			f.must(errOf(f.DeleteTeam(f.Context(), f.leader, DefaultTeam, false)))
			f.equal("stored", f.stored(team), 0)
			f.equal("the team", errOf(db.Query(f.Context(), f.DB, func(tx *db.Tx) (*db.Team, error) { return tx.Team(team) })), db.ErrNotFound)
		}},
	})
}

func BenchmarkDeletingABatch(b *testing.B) {
	for b.Loop() {
		b.StopTimer()
		f := newFixture(b)
		f.largeBatch("all", 10_000)
		b.StartTimer()
		f.remove("all")
	}
}

// largeBatch is doneBatch for many members, all but the first of which are copies.
func (f *fixture) largeBatch(name string, members int) string {
	id := f.doneBatch(name, 1, "ok")
	first := f.get(memberID(id, 1))
	entry := strings.Repeat("x", 3000)
	f.transact(func(tx *db.Tx) error {
		spec, err := tx.Spec(first.ID)
		for position := 2; position <= members && err == nil; position++ {
			a := *first
			a.ID, a.NameKey, a.Position = memberID(id, position), strconv.Itoa(position), position
			err = errors.Join(tx.InsertAgent(&a, spec), tx.AppendEntries(a.ID, 0, []string{entry, "{}", "{}"}),
				tx.SaveWork(a.ID, journal.Work{Response: "ok"}), tx.InsertMessage(&db.Message{Recipient: a.ID}, id))
		}
		return err
	})
	return id
}
