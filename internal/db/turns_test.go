package db

import (
	"crypto/rand"
	"errors"
	"fmt"
	"strings"

	"modernc.org/sqlite"
)

// work returns how much fn reads: pages on SQLite, and rows of agents on PostgreSQL.
func (f fixture) work(tx *Tx, fn func()) int {
	counter := func() (n int) {
		conn, ok := tx.connection.(*sqliteConn)
		if !ok {
			n, err := scalar[int](tx, `SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables WHERE relname = 'agents'`)
			f.ok(err)
			return n
		}
		f.ok(conn.conn.Raw(func(conn any) error {
			hits, _, hitsErr := conn.(sqlite.DBStatus).Status(sqlite.DBStatusCacheHit, false)
			misses, _, missesErr := conn.(sqlite.DBStatus).Status(sqlite.DBStatusCacheMiss, false)
			n = hits + misses
			return errors.Join(hitsErr, missesErr)
		}))
		return n
	}
	before := counter()
	fn()
	return counter() - before
}

func laneQueries(f fixture, tx *Tx) {
	var manyTools []string
	for range 500 {
		manyTools = append(manyTools, rand.Text())
	}
	changes := []func(*Agent){
		func(*Agent) {}, func(a *Agent) { a.User = "bob" }, func(a *Agent) { a.Model = "p/m" },
		func(a *Agent) { a.GoTools = strings.Join(manyTools, ",") },
		func(a *Agent) { a.Depth = 1 }, func(a *Agent) { a.Crashes = 1 }, func(a *Agent) { a.Workspace = "/x" },
	}
	var last *Agent
	for i := range 3 * len(changes) {
		last = f.add(tx, fmt.Sprint(i), func(a *Agent) { a.RunAt = tx.Now; changes[i%len(changes)](a) })
	}
	heads, err := tx.LaneHeads("")
	f.gives(len(changes))(len(heads), err)
	last.Crashes++
	f.ok(tx.SaveAgent(last))
	f.gives([]*Turn{last.Turn()})(tx.DueTurns(last.Turn().Lane(), &Turn{}, 5))
}

// The agents all became due in one millisecond, and are wide, so that any walk along an index reads many pages.
func backlogQueries(f fixture, tx *Tx) {
	const backlog, bound = 1500, 80
	wide := fmt.Sprintf("/w%0400d", 0)
	for i := range backlog {
		f.add(tx, fmt.Sprint(i), func(a *Agent) { a.Root, a.Workspace, a.RunAt = "batch", wide, tx.Now })
	}
	lane := f.add(tx, "single", func(a *Agent) { a.Workspace, a.RunAt = wide, tx.Now }).Turn().Lane()
	f.add(tx, "far", func(a *Agent) { a.Workspace, a.RunAt = "/x", tx.Now })
	for name, c := range map[string]struct {
		query func() ([]*Turn, error)
		want  int
	}{
		"all heads":            {func() ([]*Turn, error) { return tx.LaneHeads("") }, 2},
		"heads before it":      {func() ([]*Turn, error) { return tx.LaneHeads("/v") }, 0},
		"heads after it":       {func() ([]*Turn, error) { return tx.LaneHeads("/x") }, 1},
		"the earliest":         {func() ([]*Turn, error) { return tx.DueTurns(lane, &Turn{}, 5) }, 5},
		"the first tree":       {func() ([]*Turn, error) { return tx.TurnsByTree(lane, "", 5) }, 5},
		"the tree that's next": {func() ([]*Turn, error) { return tx.TurnsByTree(lane, "batch", 5) }, 1},
	} {
		for range 7 { // PostgreSQL plans the sixth run of a statement afresh
			work := f.work(tx, func() {
				turns, err := c.query()
				f.gives(c.want)(len(turns), err)
			})
			if work == 0 || work > bound {
				f.Errorf("%s: it read %d", name, work)
			}
		}
	}
}
