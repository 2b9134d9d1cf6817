package db

import (
	"database/sql"
	"fmt"
	"maps"
	"slices"
)

// statementCounter counts the statements that are run.
type statementCounter struct {
	connection
	statements int
}

func (c *statementCounter) exec(query string, args ...any) error {
	c.statements++
	return c.connection.exec(query, args...)
}

func (c *statementCounter) query(query string, args ...any) (*sql.Rows, error) {
	c.statements++
	return c.connection.query(query, args...)
}

func removalQueries(f fixture, tx *Tx) {
	finished := func(a *Agent) { a.Finished = true }
	f.add(tx, "parent", finished)
	f.add(tx, "needed", finished)
	f.add(tx, "unfinished", func(a *Agent) { a.Parent = "parent" })
	f.ok(tx.SetLinks("unfinished", Needs, []string{"needed"}))
	ids := []string{"parent", "needed", "unfinished", "gone"}
	for i := range idsAtOnce + 2 {
		ids = append(ids, f.add(tx, fmt.Sprint(i), finished).ID)
	}
	f.ok(tx.InsertMessage(&Message{Sender: "parent", Recipient: Leader}, "parent"))

	counter := &statementCounter{connection: tx.connection}
	tx = newTx(counter)
	detached, err := tx.Detached(ids)
	f.gives(idsAtOnce+2)(len(detached), err)
	f.ok(tx.DeleteAgents(slices.Collect(maps.Values(detached))))
	f.gives(10)(counter.statements, nil)
	f.add(tx, "member", func(a *Agent) { a.Parent, a.Position = "parent", 1 })
	f.add(tx, "orphan", func(a *Agent) { a.Parent, a.Position = "gone", 1 })
	f.lists("orphan unfinished needed parent")(tx.Outermost("t1"))
	f.gives(1)(scalar[int](tx, `SELECT count(*) FROM messages`))
}
