package team

import (
	"context"
	"io"
	"slices"
	"strconv"

	"github.com/mcpsubagents/mcp-subagents/internal/batch"
	"github.com/mcpsubagents/mcp-subagents/internal/db"
)

// WriteCSV writes all the rows of a batch's table that pass the filter, with nothing cut. It reads them twice: first to find the
// fields of the items and outputs, which get a column each. It writes nothing unless that has succeeded.
func (s *Service) WriteCSV(ctx context.Context, c Caller, id string, filter db.RowFilter, w io.Writer) error {
	var layout csvLayout
	if err := s.eachRow(ctx, c, id, filter, layout.add); err != nil {
		return err
	}
	out, err := batch.NewCSV(w)
	if err != nil {
		return err
	}
	if err := out.Write(layout.header()); err != nil {
		return err
	}
	if err := s.eachRow(ctx, c, id, filter, func(row *Row) error { return out.Write(layout.cells(row)) }); err != nil {
		return err
	}
	return out.Flush()
}

// eachRow reads a few rows at a time, and calls fn outside the transaction, so that a slow reader holds up nobody.
func (s *Service) eachRow(ctx context.Context, c Caller, id string, filter db.RowFilter, fn func(*Row) error) error {
	const rowsAtOnce = 50
	for after := 0; ; {
		rows, err := db.Query(ctx, s.DB, withBatch(c, id, func(tx *db.Tx, b *db.Agent) ([]*Row, error) {
			stored, err := tx.MatchingRows(b.ID, filter, after, rowsAtOnce)
			if err != nil {
				return nil, err
			}
			return s.rowsOf(tx, b, stored)
		}))
		if err != nil || len(rows) == 0 {
			return err
		}
		for _, row := range rows {
			if err := fn(row); err != nil {
				return err
			}
			after = row.Position
		}
	}
}

// csvLayout is the columns of a table. "item" and "answer" hold the values that are not spread over columns of their own.
type csvLayout struct {
	items, answers batch.Columns
	wholeItems     bool
}

func (l *csvLayout) add(row *Row) error {
	l.wholeItems = !l.items.Add(row.Item) || l.wholeItems
	l.answers.Add(row.Answer)
	return nil
}

func (l *csvLayout) header() []string {
	header := []string{"number", "agent", "status"}
	if l.hasItemColumn() {
		header = append(header, "item")
	}
	for _, name := range l.items.Names {
		header = append(header, "item."+name)
	}
	for _, name := range l.answers.Names {
		header = append(header, "answer."+name)
	}
	return append(header, "answer", "error", "seconds_at_work", "tokens", "cost_usd", "unpriced_steps")
}

func (l *csvLayout) hasItemColumn() bool { return l.wholeItems || len(l.items.Names) == 0 }

func (l *csvLayout) cells(row *Row) []string {
	cells := []string{strconv.Itoa(row.Position), row.Name, string(row.Status)}
	itemFields, item := l.items.Spread(row.Item)
	answerFields, answer := l.answers.Spread(row.Answer)
	if l.hasItemColumn() {
		cells = append(cells, item)
	}
	return slices.Concat(cells, itemFields, answerFields, []string{answer, row.Problem.Cause}, figuresOf(row.Member))
}

// figuresOf returns the last four cells of a row.
func figuresOf(a *db.Agent) []string {
	if a == nil {
		return make([]string, 4)
	}
	decimal := func(n float64) string { return strconv.FormatFloat(n, 'f', -1, 64) }
	u, cost := a.Usage, ""
	if u.CostUSD != nil {
		cost = decimal(*roundCost(u.CostUSD))
	}
	return []string{
		decimal(float64(a.Worked) / 1000), strconv.FormatInt(u.InputTokens+u.OutputTokens, 10), cost, strconv.FormatInt(u.UnpricedSteps, 10),
	}
}
