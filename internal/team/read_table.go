package team

import (
	"fmt"
	"strings"
	"sync"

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

// bookmarks remembers where the latest pages of tables ended. A table is not stored, so without a bookmark an offset is found
// by making all the lines before it. With one, a reader also goes on at the right line when earlier ones have changed.
type bookmarks struct {
	mu     sync.Mutex
	byPage map[tablePage]bookmark
}

// tablePage identifies the page at an offset of a batch's table.
type tablePage struct {
	batch       string
	run, offset int
}

// find returns the line in which a page starts, or else the start of the table.
func (m *bookmarks) find(b *db.Agent, offset int) bookmark {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.byPage[tablePage{b.ID, b.Run, offset}]
}

// add remembers the line of an excerpt in which the page at offset starts.
func (m *bookmarks) add(b *db.Agent, from excerpt, offset int) {
	const most = 1000
	before := from.text[:offset-from.offset]
	mark := bookmark{offset: from.offset + strings.LastIndexByte(before, '\n') + 1, lines: from.lines + strings.Count(before, "\n")}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.byPage == nil || len(m.byPage) >= most {
		m.byPage = map[tablePage]bookmark{}
	}
	m.byPage[tablePage{b.ID, b.Run, offset}] = mark
}

// tableExcerpt returns whole lines of a batch's table, from the one that holds offset until they reach more than size bytes past it.
func (s *Service) tableExcerpt(tx *db.Tx, b *db.Agent, offset, size int) (excerpt, error) {
	start := s.bookmarks.find(b, offset)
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
