package team

import (
	"cmp"
	"context"
	"fmt"

	"github.com/mcpsubagents/mcp-subagents/internal/batch"
	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/lifecycle"
	"github.com/mcpsubagents/mcp-subagents/internal/text/remedy"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
)

// Row is a row of a batch's table for a person, with secrets redacted.
type Row struct {
	Position int
	Name     string
	Status   db.Status
	Member   *db.Agent // nil if it has not started, or has been deleted
	Item     batch.Item
	Answer   batch.Item     // its member's output, or else the response; "" until that is done
	Problem  remedy.Problem // why it has no answer
}

// TablePage is a page of a batch's table.
type TablePage struct {
	db.Page[Row]
	ByState map[db.ItemState]int // of all its items
}

// Table returns a page of those rows of a batch's table that pass the filter. Each text in it is cut to size characters.
func (s *Service) Table(ctx context.Context, c Caller, id string, filter db.RowFilter, p db.Paging, size int) (TablePage, error) {
	return view(ctx, s, withBatch(c, id, func(tx *db.Tx, b *db.Agent) (TablePage, error) {
		stored, err := tx.RowPage(b.ID, filter, p, size)
		rows, rowsErr := s.rowsOf(tx, b, stored.Rows)
		counts, countsErr := tx.CountItems(b.ID)
		page := db.Page[Row]{Rows: rows, Number: stored.Number, Pages: stored.Pages, Total: stored.Total}
		return TablePage{Page: page, ByState: counts}, cmp.Or(err, rowsErr, countsErr)
	}))
}

// withBatch is withAgent for a batch.
func withBatch[T any](c Caller, id string, fn func(*db.Tx, *db.Agent) (T, error)) func(*db.Tx) (T, error) {
	return withAgent(c, "", id, func(tx *db.Tx, b *db.Agent) (none T, err error) {
		if !b.IsBatch() {
			return none, fmt.Errorf("%s is no batch, and so has no table", b.Name)
		}
		return fn(tx, b)
	})
}

func (s *Service) rowsOf(tx *db.Tx, b *db.Agent, stored []*db.Row) ([]*Row, error) {
	ids := make([]string, len(stored))
	for i, r := range stored {
		ids[i] = r.Member
	}
	members, err := tx.AgentsByID(ids)
	rows := make([]*Row, len(stored))
	for i, r := range stored {
		line := lifecycle.NewTableRow(b, r)
		row := &Row{
			Position: r.Position, Name: cmp.Or(r.Name, line.Agent), Status: line.Status, Member: members[r.Member],
			Item: batch.Item(s.Secrets.Redact(r.JSON)), Answer: batch.Item(s.Secrets.Redact(string(line.Output))),
		}
		if line.Response != nil {
			row.Answer = batch.Text(s.Secrets.Redact(*line.Response))
		}
		if line.Error != "" {
			row.Problem = remedy.Problem{Cause: s.Secrets.Redact(cmp.Or(r.Problem.Cause, line.Error)), Remedy: r.Problem.Remedy}
		}
		rows[i] = row
	}
	return rows, err
}

// Attempt is a member of a batch of attempts, with its work so far.
type Attempt struct {
	*db.Agent
	journal.Work
}

// Attempts returns those of a batch's attempts that have started, in their order.
func (s *Service) Attempts(ctx context.Context, c Caller, id string) ([]Attempt, error) {
	return view(ctx, s, withBatch(c, id, func(tx *db.Tx, b *db.Agent) ([]Attempt, error) {
		members, err := tx.Children(b.ID)
		attempts := make([]Attempt, len(members))
		for i, a := range members {
			work, workErr := s.redactedWork(tx, a)
			attempts[i], err = Attempt{a, work}, cmp.Or(err, workErr)
		}
		return attempts, err
	}))
}
