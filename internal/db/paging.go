package db

import (
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

// Paging asks for one page of a list. A Number outside the list stands for the nearest page in it.
type Paging struct{ Number, Size int }

// Page is one page of a list.
type Page[T any] struct {
	Rows          []*T
	Number, Pages int // each at least 1
	Total         int // the rows on all pages
}

// selection is the FROM and WHERE of a query, with their parameters.
type selection struct {
	from string
	args []any
}

func selecting(from string, args ...any) selection { return selection{from, args} }

// and adds a condition.
func (s selection) and(condition string, args ...any) selection {
	return selection{s.from + ` AND ` + condition, slices.Concat(s.args, args)}
}

// equal keeps the rows that have the value in the column, unless the value is empty.
func (s selection) equal(column, value string) selection {
	if value == "" {
		return s
	}
	return s.and(column+` = ?`, value)
}

// containing keeps the rows that have the words in one of the columns. SQLite ignores the case of ASCII letters only.
func (s selection) containing(words string, columns ...string) selection {
	const longest = 1000 // SQLite refuses a very long pattern
	if words == "" {
		return s
	}
	pattern := "%" + strings.NewReplacer(`\`, `\\`, `%`, `\%`, `_`, `\_`).Replace(text.Head(text.Storable(words), longest)) + "%"
	const matches = `) LIKE lower(?) ESCAPE '\'`
	return s.and(`(lower(`+strings.Join(columns, matches+` OR lower(`)+matches+`)`, slices.Repeat([]any{pattern}, len(columns))...)
}

// pageOf has read return one page of a selection's rows, and counts them all. A first page that is not full needs no count,
// so a search with few matches makes one pass.
func pageOf[T any](tx *Tx, s selection, p Paging, read func(limit, offset int) ([]*T, error)) (page Page[T], err error) {
	if p.Number <= 1 {
		if page.Rows, err = read(p.Size, 0); err != nil || len(page.Rows) < p.Size {
			return Page[T]{Rows: page.Rows, Number: 1, Pages: 1, Total: len(page.Rows)}, err
		}
	}
	if page.Total, err = scalar[int](tx, `SELECT count(*) FROM `+s.from, s.args...); err != nil {
		return page, err
	}
	page.Pages = max(1, (page.Total+p.Size-1)/p.Size)
	page.Number = min(max(p.Number, 1), page.Pages)
	if p.Number > 1 {
		// The limit is exact, so that the database need not search on after the last row.
		offset := (page.Number - 1) * p.Size
		page.Rows, err = read(min(p.Size, page.Total-offset), offset)
	}
	return page, err
}
