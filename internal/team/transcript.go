package team

import (
	"context"
	"fmt"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
)

// Line is one thing that happened in a conversation.
type Line struct {
	Kind    LineKind
	Subject string // who spoke, or which tool
	Text    string
	Failed  bool
	At      int64 // epoch milliseconds, for a model's reply or call
}

// LineKind is the sort of a Line.
type LineKind string

// The kinds of Line.
const (
	SystemLine  LineKind = "system"
	MessageLine LineKind = "message"
	NoticeLine  LineKind = "notice"
	ReplyLine   LineKind = "reply"
	CallLine    LineKind = "call"
	ResultLine  LineKind = "result"
	CheckLine   LineKind = "check"
	SummaryLine LineKind = "summary"
)

func (l Line) String() string {
	heading := strings.TrimSpace(string(l.Kind) + " " + l.Subject)
	if l.Failed {
		heading += ", failed"
	}
	return fmt.Sprintf("[%s]\n%s\n\n", heading, strings.TrimRight(l.Text, "\n"))
}

// Cursor is how far a transcript has been read. The zero value is its start.
type Cursor struct {
	entries int
	calls   []journal.Call // of the last reply
}

// Follow returns an agent as it is now, and the lines of its transcript that come after the cursor, which it advances.
func (s *Service) Follow(ctx context.Context, c Caller, teamName, name string, cursor *Cursor) (a *db.Agent, lines []Line, err error) {
	lines, err = view(ctx, s, func(tx *db.Tx) ([]Line, error) {
		if a, err = locate(tx, c, teamName, name); err != nil {
			return nil, err
		}
		return cursor.advance(tx, a)
	})
	return a, lines, err
}

func (c *Cursor) advance(tx *db.Tx, a *db.Agent) (lines []Line, err error) {
	err = tx.Replay(a.ID, c.entries, a.Entries, func(entry journal.Entry) {
		c.entries++
		lines = append(lines, c.lines(entry)...)
	})
	return lines, err
}

func (c *Cursor) lines(e journal.Entry) (lines []Line) {
	switch {
	case e.Setup != nil:
		return []Line{{Kind: SystemLine, Text: e.Setup.System}}
	case e.Notice != nil:
		return []Line{{Kind: NoticeLine, Text: e.Notice.Text}}
	case e.Summary != nil:
		return []Line{{Kind: SummaryLine, Text: e.Summary.Text}}
	case e.Check != nil:
		return []Line{{Kind: CheckLine, Text: "$ " + e.Check.Command + "\n" + e.Check.Output, Failed: e.Check.ExitCode != 0}}
	case e.Result != nil && e.Result.Call >= 0 && e.Result.Call < len(c.calls):
		return []Line{{Kind: ResultLine, Subject: c.calls[e.Result.Call].Name, Text: e.Result.Text, Failed: e.Result.Failed}}
	case e.Reply != nil:
		c.calls = e.Reply.Calls
		if e.Reply.Text != "" || len(c.calls) == 0 {
			lines = append(lines, Line{Kind: ReplyLine, Subject: string(e.Reply.Flaw), Text: e.Reply.Text, At: e.Reply.At})
		}
		for _, call := range c.calls {
			lines = append(lines, Line{Kind: CallLine, Subject: call.Name, Text: call.Arguments, At: e.Reply.At})
		}
	}
	for _, letter := range e.Mail {
		lines = append(lines, Line{Kind: MessageLine, Subject: "from " + letter.From, Text: letter.Text})
	}
	return lines
}

// transcript returns everything that was said. A finished agent's ends with its error and evidence, uncut.
func transcript(tx *db.Tx, a *db.Agent) (string, error) {
	lines, err := new(Cursor).advance(tx, a)
	if err != nil {
		return "", err
	}
	var out strings.Builder
	for _, line := range lines {
		out.WriteString(line.String())
	}
	product, err := tx.Product(a.ID)
	entry := NewEntry(a)
	entry.Evidence = journal.Evidence{FilesChanged: product.Evidence.FilesChanged, Refused: product.Evidence.Refused}
	if a.Finished || a.Problem.Error() != "" || len(entry.Evidence.FilesChanged)+len(entry.Evidence.Refused) > 0 {
		out.WriteString("[state]\n" + entry.Text() + "\n")
	}
	return text.Storable(out.String()), err
}
