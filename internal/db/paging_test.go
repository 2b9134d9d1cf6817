package db

import (
	"database/sql"
	"fmt"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
)

func rowsOf[T any](page Page[T], err error) ([]*T, error) { return page.Rows, err }

type queryCounter struct {
	connection
	queries int
}

func (c *queryCounter) query(query string, args ...any) (*sql.Rows, error) {
	c.queries++
	return c.connection.query(query, args...)
}

func rosterQueries(f fixture, tx *Tx) {
	for n, description := range []string{"100% Done", `a_b\c`, "axb", "Zwölf", ""} {
		f.add(tx, fmt.Sprint("n", n), func(a *Agent) {
			a.Description, a.Worked = description, 1<<31
			a.Usage = journal.Usage{Steps: 1, InputTokens: 1 << 31, CachedTokens: 2, OutputTokens: 3}
			if n%2 == 0 {
				a.Status = Done
			}
		})
	}
	f.add(tx, "member", func(a *Agent) { a.Position, a.Usage.Steps = 1, 9 })
	for number, want := range map[int]string{0: "n4 n3", 2: "n2 n1", 3: "n0", 99: "n0"} {
		page, err := tx.Roster("t1", AgentFilter{}, Paging{Number: number, Size: 2})
		f.lists(want)(page.Rows, err)
		f.gives([]int{min(max(number, 1), 3), 3, 5})([]int{page.Number, page.Pages, page.Total}, nil)
	}
	for filter, want := range map[AgentFilter]string{
		{Status: Done}: "n4 n2 n0", {Status: "nonsense"}: "", {Status: Queued, Search: "b"}: "n1", {Search: "N3"}: "n3", {Search: "zwöLF"}: "n3",
		{Search: "%"}: "n0", {Search: "_"}: "n1", {Search: `\`}: "n1", {Search: "'\x00\xff"}: "", {Search: strings.Repeat("%", 1<<16)}: "",
	} {
		f.lists(want)(rowsOf(tx.Roster("t1", filter, Paging{Size: 9})))
	}
	tally, err := tx.Tally("t1")
	f.gives([]int{3, 2, 0})([]int{tally.ByStatus[Done], tally.ByStatus[Queued], tally.ByStatus[Failed]}, err)
	f.gives(journal.Usage{Steps: 5, InputTokens: 5 << 31, CachedTokens: 10, OutputTokens: 15})(tally.Usage, nil)
	f.gives(int64(5<<31))(tally.Worked, nil)
	tally, err = tx.Tally("empty")
	f.gives(int64(0))(tally.Worked, err)
}

func rowQueries(f fixture, tx *Tx) {
	f.add(tx, "b", nil)
	f.add(tx, "one", nil)
	f.add(tx, "two", func(a *Agent) { a.Problem.Cause = "No pears." })
	f.ok(tx.SaveWork("one", journal.Work{Response: "Ripe pears."}))
	f.ok(tx.InsertItems("b", []*Item{
		{Position: 1, JSON: `"apple"`, Member: "one", State: ItemDone}, {Position: 2, JSON: `"plum"`, Member: "two", State: ItemFailed},
		{Position: 3, JSON: `"pear"`, State: ItemWaiting}, {Position: 4, JSON: `"fig"`, State: ItemWaiting},
	}))
	positions := func(rows []*Row, err error) (all string, _ error) {
		for _, row := range rows {
			all += fmt.Sprint(row.Position)
		}
		return all, err
	}
	for filter, want := range map[RowFilter]string{
		{}: "1234", {State: ItemWaiting}: "34", {Search: "PEAR"}: "123", {Search: "pear", State: ItemFailed}: "2", {Search: "two"}: "2",
	} {
		f.gives(want)(positions(rowsOf(tx.RowPage("b", filter, Paging{Size: 9}, 9))))
		f.gives(want)(positions(tx.MatchingRows("b", filter, 0, 9)))
	}
	f.gives("3")(positions(rowsOf(tx.RowPage("b", RowFilter{Search: "pear"}, Paging{Number: 2, Size: 2}, 9))))
	f.gives("2")(positions(tx.MatchingRows("b", RowFilter{Search: "pear"}, 1, 1)))
	counter := &queryCounter{connection: tx.connection}
	few, err := newTx(counter).RowPage("b", RowFilter{Search: "pear"}, Paging{Size: 9}, 9)
	f.gives([]int{3, 1})([]int{few.Total, counter.queries}, err)
	cut, err := rowsOf(tx.RowPage("b", RowFilter{}, Paging{Size: 1}, 4))
	f.gives(`"appRipe`)(cut[0].JSON+cut[0].Response, err)
	f.gives(map[ItemState]int{ItemDone: 1, ItemFailed: 1, ItemWaiting: 2})(tx.CountItems("b"))
}

func workedQueries(f fixture, tx *Tx) {
	f.add(tx, "b", nil)
	member := f.add(tx, "member", func(a *Agent) { a.Parent, a.Position, a.Owner, a.ClaimedAt = "b", 1, "p", tx.Now-70 })
	f.add(tx, "idle", func(a *Agent) { a.ClaimedAt = 1 })
	f.gives([]*OpenTurns{{Owner: "p", Batch: "b", Taken: 100}})(tx.OpenTurns("t1", tx.Now+30))
	_, err := tx.Advance(Step{Agent: "member", To: 1})
	f.ok(err)
	f.gives([]*OpenTurns{{Owner: "p", Batch: "b", Taken: 100, Stored: 70}})(tx.OpenTurns("t1", tx.Now+30))
	f.ok(tx.AddWorked(member, 5))
	f.lists("b member")(tx.agents(`worked_ms = 5 ORDER BY seq`))
}
