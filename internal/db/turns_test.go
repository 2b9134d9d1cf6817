package db

import (
	"errors"
	"fmt"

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

// The agents all became due in one millisecond, and are wide, so that any walk along an index reads many pages.
func backlogQueries(f fixture, tx *Tx) {
	const backlog, bound = 1500, 80
	lane := Lane{Workspace: "/w", User: "ada", Model: fmt.Sprintf("p/%0400d", 0)}
	for i := range backlog {
		f.add(tx, fmt.Sprint(i), func(a *Agent) { a.Root, a.Model, a.RunAt = "batch", lane.Model, tx.Now })
	}
	f.add(tx, "single", func(a *Agent) { a.Model, a.RunAt = lane.Model, tx.Now })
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
