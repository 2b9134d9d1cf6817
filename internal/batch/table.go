package batch

import (
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

const (
	separators = ",;\t|"
	maxTitle   = 20      // the most rows that may stand above a header
	maxCells   = 1 << 22 // bounds the memory that a file of little but separators takes
)

var (
	// separatorLine matches the first line by which Excel is told a file's separator.
	separatorLine = text.Regexp(`^(?i)"?sep=([^"\n])"?[,;\t]*\n`)
	// likelyValue matches what is no name for a first column: a number, a date, an address or a file's path.
	likelyValue = text.Regexp(`^[-+]?\d[\d.,:/-]*$|^\S+(://|@)\S+$|^\S+/\S+\.\w+$`)
	// likelyTitle matches a comment, a fence of Markdown or a label with its value.
	likelyTitle = text.Regexp("^(# |```)|: ")
	totalLabel  = text.Regexp(`(?i)^(grand )?(totals?|sum|summe|gesamt|totale):?$`)
)

// row is a record that has a value.
type row struct {
	line   int
	cells  []string // without the empty ones at its end
	width  int      // with those
	filled int      // the cells that are not empty
}

// reading is a file as it looks with one separator.
type reading struct {
	separator rune
	rows      []row
	err       error // why the rest of the file could not be read
	lazy      bool  // it has a quote within a value that is not in quotes
}

// readTable returns the rows of a CSV or TSV file as objects. names are what stands in braces in the task, which settles what
// the file alone leaves open. Where that does not, the result is an error and no guess.
func readTable(content string, names map[string]int) (items []Item, note string, err error) {
	content = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(content) // Excel for Mac ends lines in CR
	candidates := separators
	if match := separatorLine().FindStringSubmatch(content); match != nil {
		candidates = match[1]
		content = content[len(match[0])-1:] // the line stays, so that numbers in errors are right
	}
	var readings []reading
	for _, separator := range candidates {
		r := split(content, separator, false)
		if errors.Is(r.err, csv.ErrBareQuote) { // as in 5" disk, which writers of TSV and people leave as it is
			r = split(content, separator, true)
		}
		readings = append(readings, r)
	}
	chosen, err := choose(readings, names)
	if err != nil || len(chosen.rows) == 0 {
		return nil, "", err
	}
	if items, err = chosen.items(); err != nil {
		return nil, "", err
	}
	head := chosen.rows[0]
	fields := slices.DeleteFunc(head.names(), func(name string) bool { return name == "" })
	note = fmt.Sprintf("Line %d is the header, with the fields %s.", head.line, text.Line(strings.Join(fields, ", "), 400))
	if line := chosen.firstShort(); line > 0 {
		note += fmt.Sprintf(" Line %d is the first with fewer values, and the missing ones are empty.", line)
	}
	if last := chosen.rows[len(chosen.rows)-1]; len(fields) > 1 && totalLabel().MatchString(last.cells[0]) {
		note += fmt.Sprintf(" Line %d may be a total, and is an item like any other.", last.line)
	}
	return items, note, nil
}

// split reads the rows of a file. It trims the cells that are not in quotes.
func split(content string, separator rune, lazy bool) reading {
	result := reading{separator: separator, lazy: lazy}
	if strings.Count(content, string(separator)) > maxCells {
		result.err = errors.New("it has too many cells: delete the columns and rows that are not needed")
		return result
	}
	reader := csv.NewReader(strings.NewReader(content))
	reader.Comma = separator
	reader.FieldsPerRecord = -1
	reader.LazyQuotes = lazy
	reader.TrimLeadingSpace = separator != '\t' && separator != ' '
	line, rest := 1, content // rest starts at that line
	for len(result.rows) <= MaxItems+maxTitle+1 {
		cells, err := reader.Read()
		if lazy && strings.Contains(strings.Join(cells, ""), "\n") { // a quote that was never closed may have taken in other rows
			start, _ := reader.FieldPos(0)
			err = fmt.Errorf("line %d: %w", start, csv.ErrQuote)
		}
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			result.err = fmt.Errorf("%w: put such a value in quotes, and double each quote in it", err)
			break
		}
		r := row{width: len(cells)}
		r.line, _ = reader.FieldPos(0)
		for i, cell := range cells {
			at, column := reader.FieldPos(i)
			for ; line < at; line++ {
				_, rest, _ = strings.Cut(rest, "\n")
			}
			if trimmed := strings.TrimSpace(cell); trimmed == "" || rest[column-1] != '"' {
				cells[i] = trimmed
			}
			if cells[i] != "" {
				r.filled++
				r.cells = cells[:i+1]
			}
		}
		if r.filled > 0 {
			result.rows = append(result.rows, r)
		}
	}
	if rows := result.rows; len(rows) > 1 && rows[0].cells[0] == "" && rows[0].filled+1 == rows[1].width &&
		wholeNumber().MatchString(rows[1].cells[0]) { // pandas and R leave the column of row numbers without a name
		rows[0].cells[0] = "index"
		rows[0].filled++
	}
	return result
}

// names returns the row's cells as the names of fields, each on one line.
func (r row) names() []string {
	names := make([]string, len(r.cells))
	for i, cell := range r.cells {
		names[i] = strings.Join(strings.Fields(cell), " ")
	}
	return names
}

// isNamedBy reports whether the task has a placeholder for one of the row's cells.
func (r row) isNamedBy(names map[string]int) bool {
	return slices.ContainsFunc(r.names(), func(name string) bool { return name != wholeItem && names[name] > 0 })
}

func (r row) isWide() bool { return r.filled > 1 }

// top returns the rows among which the header is.
func (r reading) top() []row { return r.rows[:min(len(r.rows), maxTitle+1)] }

// choose returns the right one of the readings, from its header on. One that needs no allowances goes before one that does.
func choose(readings []reading, names map[string]int) (reading, error) {
	// A table's own separator splits the most rows, so its fault is the one to tell.
	slices.SortStableFunc(readings, func(a, b reading) int { return cmp.Compare(b.wideRows(), a.wideRows()) })
	var exact, loose []reading
	var faults []error
	for _, r := range readings {
		if !r.isTable() {
			continue
		}
		at, err := r.header(names)
		if err == nil {
			r.rows = r.rows[at:]
			err = r.checkColumns()
		}
		switch {
		case err != nil:
			faults = append(faults, err)
		case r.rows[0].isNamedBy(names):
			return r, nil
		case r.lazy || r.firstShort() > 0:
			loose = append(loose, r)
		default:
			exact = append(exact, r)
		}
	}
	sound := exact
	if len(sound) == 0 {
		sound = loose
	}
	switch len(sound) {
	case 0:
		return oneColumn(readings, names, cmp.Or(faults...))
	case 1:
		return sound[0], nil
	}
	return reading{}, fmt.Errorf(`both %q and %q could be its separator: say which in a first line such as sep=%[1]c`,
		sound[0].separator, sound[1].separator)
}

// firstShort returns the line of the first row that has fewer cells than the header has names, or 0 if none has.
func (r reading) firstShort() int {
	if i := slices.IndexFunc(r.rows, func(row row) bool { return row.width < len(r.rows[0].cells) }); i > 0 {
		return r.rows[i].line
	}
	return 0
}

func (r reading) wideRows() (n int) {
	for _, row := range r.rows {
		if row.isWide() {
			n++
		}
	}
	return n
}

// isTable reports whether the separator splits the first row or most rows, and is not just a character in a few values.
func (r reading) isTable() bool {
	return slices.ContainsFunc(r.top(), row.isWide) && (r.rows[0].isWide() || 2*r.wideRows() >= len(r.rows))
}

// header returns the index of the header of a table with several columns. That is the first row with several values, or a
// wider one below it that the task names.
func (r reading) header(names map[string]int) (int, error) {
	top := r.top()
	at := slices.IndexFunc(top, row.isWide)
	head := top[at]
	switch named := slices.IndexFunc(top, func(row row) bool { return row.isNamedBy(names) }); {
	case named == at, named > at && top[named].filled > head.filled:
		return named, nil
	case named > at && names[wholeItem] == 0:
		return 0, fmt.Errorf("both line %d and line %d could be the header: delete the lines above it", head.line, top[named].line)
	case named >= 0 && named < at:
		return 0, fmt.Errorf("line %d has more values than line %d has names: name each column, and put a value with %q in quotes",
			head.line, top[named].line, r.separator)
	}
	if at > 0 {
		// A spreadsheet pads a title to the table's width, and a person leaves a line below it. Anything else could be the
		// header of a single column, or of a table with another separator.
		title := top[at-1]
		standsApart := title.width > 1 || title.line+1 < head.line
		if !standsApart || strings.ContainsAny(strings.Join(head.cells, ""), ";\t") {
			return 0, fmt.Errorf("line %d could be a title or the header: delete a title, or else put each value with %q in quotes",
				title.line, r.separator)
		}
	}
	if below := r.rows[at+1:]; len(below) > 0 && below[0].width < len(head.cells) && !likelyValue().MatchString(below[0].cells[0]) {
		isFull := func(row row) bool { return row.width >= len(head.cells) }
		if below[0].width == 1 || !slices.ContainsFunc(below, isFull) {
			return 0, fmt.Errorf("line %d could be a title, as line %d has fewer values: delete a title, or use a {FIELD} in the prompt",
				head.line, below[0].line)
		}
	}
	return at, head.checkIsHeader()
}

func (r row) checkIsHeader() error {
	if likelyValue().MatchString(r.cells[0]) {
		return fmt.Errorf("line %d starts with %q, which looks like a value: add a header above it that names the columns",
			r.line, text.Shorten(r.cells[0], 80))
	}
	return nil
}

// oneColumn returns the reading in which the file has a single column. fault is why it is no table of several, if it looks like one.
func oneColumn(readings []reading, names map[string]int, fault error) (reading, error) {
	// Padding shows which separator the file was saved with.
	slices.SortStableFunc(readings, func(a, b reading) int { return cmp.Compare(b.firstWidth(), a.firstWidth()) })
	i := slices.IndexFunc(readings, func(r reading) bool {
		return r.err == nil && r.wideRows() == 0 && r.firstWidth() == readings[0].firstWidth()
	})
	if i < 0 {
		const uneven = "its rows have different numbers of values: name each column in the header, and put a value with a separator in quotes"
		return reading{}, cmp.Or(fault, readings[0].err, errors.New(uneven))
	}
	chosen := readings[i]
	header := slices.IndexFunc(chosen.top(), func(row row) bool { return row.isNamedBy(names) })
	switch {
	case header == 0, header > 0 && names[wholeItem] == 0:
		chosen.rows = chosen.rows[header:]
		return chosen, chosen.checkColumns()
	case fault != nil || len(chosen.rows) == 0:
		return chosen, fault
	case likelyTitle().MatchString(chosen.rows[0].cells[len(chosen.rows[0].cells)-1]):
		return reading{}, fmt.Errorf("line %d looks like a title: delete what stands above the header", chosen.rows[0].line)
	case len(chosen.rows) > 2 && chosen.rows[1].line-chosen.rows[0].line > chosen.rows[2].line-chosen.rows[1].line:
		return reading{}, fmt.Errorf("line %d could be a title or the header: delete a title, or else the empty line below it",
			chosen.rows[0].line)
	}
	return chosen, cmp.Or(chosen.rows[0].checkIsHeader(), chosen.checkColumns())
}

func (r reading) firstWidth() int {
	if len(r.rows) == 0 {
		return 0
	}
	return r.rows[0].width
}

// checkColumns makes sure that each value below the header has a name of its own.
func (r reading) checkColumns() error {
	head := r.rows[0]
	names := head.names()
	seen := map[string]bool{}
	for _, name := range names {
		if name != "" && seen[name] {
			return fmt.Errorf("the header in line %d has %q twice: give each column a name of its own", head.line, text.Shorten(name, 80))
		}
		seen[name] = true
	}
	for _, row := range r.rows[1:] {
		if len(names) > 1 && slices.Equal(row.cells, head.cells) {
			return fmt.Errorf("line %d repeats the header: delete it", row.line)
		}
		for i, cell := range row.cells {
			if cell != "" && (i >= len(names) || names[i] == "") {
				return fmt.Errorf("line %d has a value in column %d, which has no name in line %d: name it, "+
					"delete what stands above the header, or put a value with %q in quotes", row.line, i+1, head.line, r.separator)
			}
		}
	}
	return r.err
}

// items returns the rows below the header as objects, with their fields in the columns' order.
func (r reading) items() ([]Item, error) {
	names := r.rows[0].names()
	var all list
	for _, row := range r.rows[1:] {
		var fields []string
		cells := slices.Concat(row.cells, make([]string, len(names)-len(row.cells)))
		for i, name := range names {
			if name != "" {
				fields = append(fields, string(Text(name)+":"+Text(cells[i])))
			}
		}
		if err := all.add(Item("{" + strings.Join(fields, ",") + "}")); err != nil {
			return nil, err
		}
	}
	return all.items, nil
}
