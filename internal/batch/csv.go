package batch

import (
	"encoding/csv"
	"io"
	"strings"
	"unicode"

	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

var negativeNumber = text.Regexp(`^-\d+(\.\d+)?([eE][-+]?\d+)?$`)

// CSV writes a table for a spreadsheet, in which no cell is a formula.
type CSV struct{ out *csv.Writer }

// NewCSV starts with a byte-order mark, without which Excel does not take the file for UTF-8.
func NewCSV(w io.Writer) (CSV, error) {
	_, err := io.WriteString(w, "\uFEFF")
	return CSV{csv.NewWriter(w)}, err
}

// Write writes one row, which may be the header.
func (c CSV) Write(cells []string) error {
	row := make([]string, len(cells))
	for i, cell := range cells {
		row[i] = asText(cell)
	}
	return c.out.Write(row)
}

// Flush must follow the last row.
func (c CSV) Flush() error {
	c.out.Flush()
	return c.out.Error()
}

// asText puts an apostrophe before what a spreadsheet might compute, also after dropping blanks or reading full-width signs.
func asText(cell string) string {
	start := strings.TrimLeftFunc(cell, func(r rune) bool { return unicode.IsSpace(r) || !unicode.IsGraphic(r) })
	if strings.IndexAny(cell, "\t\r") == 0 || (strings.IndexAny(start, "=+-@＝＋－＠") == 0 && !negativeNumber().MatchString(cell)) {
		return "'" + cell
	}
	return cell
}
