package db

import (
	"slices"

	"github.com/mcpsubagents/mcp-subagents/internal/text/remedy"
)

// Row is an item with what its member has so far. Those fields are empty if it has no member, or that was deleted.
type Row struct {
	Item
	Name     string
	Named    bool
	Status   Status
	Problem  remedy.Problem
	Response string
	Output   string // JSON
}

// RowFilter narrows a batch's table. An empty field lets all pass.
type RowFilter struct {
	State  ItemState
	Search string // in the item, or in its member's name, response or error
}

const itemsWithMembers = `items LEFT JOIN agents ON agents.id = member_id LEFT JOIN products ON agent_id = member_id`

func (f RowFilter) of(batch string) selection {
	tables := `items`
	if f.Search != "" {
		tables = itemsWithMembers
	}
	return selecting(tables+` WHERE batch_id = ?`, batch).
		equal(`state`, string(f.State)).containing(f.Search, `item`, `response`, `name`, `error`)
}

// rows returns some rows of a selection of a batch's items, in order, with their texts cut to size characters.
func (tx *Tx) rows(batch string, s selection, limit, offset, size int) ([]*Row, error) {
	fields := func(r *Row) []any {
		return append(r.fields(), &r.Name, &r.Named, &r.Status, &r.Problem.Cause, &r.Problem.Remedy, &r.Response, &r.Output)
	}
	return list(tx, fields, `SELECT items.position, substr(item, 1, ?), member_id, state, heard,
		coalesce(name, ''), coalesce(named, FALSE), coalesce(status, ''), coalesce(error, ''), coalesce(remedy, ''),
		substr(coalesce(response, ''), 1, ?), substr(coalesce(output, ''), 1, ?)
		FROM `+itemsWithMembers+` WHERE batch_id = ? AND items.position IN (
			SELECT items.position FROM `+s.from+` ORDER BY items.position LIMIT ? OFFSET ?)
		ORDER BY items.position`, slices.Concat([]any{size, size, size, batch}, s.args, []any{limit, offset})...)
}

// Rows returns up to limit of the rows of a batch's table that follow a position, in order.
func (tx *Tx) Rows(batch string, after, limit int) ([]*Row, error) {
	return tx.MatchingRows(batch, RowFilter{}, after, limit)
}

// MatchingRows is Rows for those that pass a filter.
func (tx *Tx) MatchingRows(batch string, filter RowFilter, after, limit int) ([]*Row, error) {
	const uncut = 1 << 30 // more than either database stores
	return tx.rows(batch, filter.of(batch).and(`items.position > ?`, after), limit, 0, uncut)
}

// RowPage returns a page of the rows that pass a filter. Their texts, JSON included, are cut to size characters.
func (tx *Tx) RowPage(batch string, filter RowFilter, p Paging, size int) (Page[Row], error) {
	s := filter.of(batch)
	return pageOf(tx, s, p, func(limit, offset int) ([]*Row, error) { return tx.rows(batch, s, limit, offset, size) })
}

// CountItems counts a batch's items by their state.
func (tx *Tx) CountItems(batch string) (map[ItemState]int, error) {
	found, err := keyed(tx, func(n *int) []any { return []any{n} }, `SELECT state, count(*) FROM items WHERE batch_id = ? GROUP BY state`, batch)
	counts := map[ItemState]int{}
	for state, n := range found {
		counts[ItemState(state)] = n
	}
	return counts, err
}
