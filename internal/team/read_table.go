package team

import (
	"fmt"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/lifecycle"
)

// excerpt is a part of a view that holds a page of it.
type excerpt struct {
	text string
	bookmark
}

// bookmark is a place in a view. In a table it is the start of a line.
type bookmark struct {
	offset int
	lines  int // how many come before it
}

// tablePage identifies the page at an offset of a batch's table, for the bookmark of the line in which it starts. A table is
// not stored, so without a bookmark an offset is found by making all the lines before it. With one, a reader also goes on at the
// right line when earlier ones have changed.
type tablePage struct {
	batch       string
	run, offset int
}

// markTable remembers the line of an excerpt in which the page at offset starts.
func (s *Service) markTable(b *db.Agent, from excerpt, offset int) {
	before := from.text[:offset-from.offset]
	mark := bookmark{offset: from.offset + strings.LastIndexByte(before, '\n') + 1, lines: from.lines + strings.Count(before, "\n")}
	s.bookmarks.put(tablePage{b.ID, b.Run, offset}, mark)
}

// tableExcerpt returns whole lines of a batch's table, from the one that holds offset until they reach more than size bytes past it.
// While the batch runs, earlier lines grow as their members finish, so the final table must be read again from offset 0.
func (s *Service) tableExcerpt(tx *db.Tx, b *db.Agent, offset, size int) (excerpt, error) {
	start := s.bookmarks.get(tablePage{b.ID, b.Run, offset})
	var lines strings.Builder
	for line, err := range lifecycle.Table(tx, b, start.lines) {
		if err != nil {
			return excerpt{}, err
		}
		line = s.Secrets.Redact(line)
		if lines.Len() == 0 && start.offset+len(line) <= offset {
			start = bookmark{offset: start.offset + len(line), lines: start.lines + 1}
			continue
		}
		if lines.WriteString(line); start.offset+lines.Len()-offset > size {
			break
		}
	}
	return excerpt{text: lines.String(), bookmark: start}, nil
}

// membersHaveIt says where to find a view that a batch does not have.
func membersHaveIt(b *db.Agent, view string) string {
	return fmt.Sprintf("%s is a batch, and each of its members has its own %s view. The result view names them, as in %[1]s.1.", b.Name, view)
}
