package team

import (
	"context"
	"fmt"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
)

// Line is one event of a transcript, such as a message, a tool call or its result.
type Line struct {
	Kind    LineKind
	Subject string // who spoke, or which tool
	Text    string
	Failed  bool
	At      int64 // epoch milliseconds, for a model's reply or call
	// Seen is how many bytes at the start of Text the line before has given. That one is then a DraftLine.
	Seen int
}

// LineKind says what kind of event a Line is.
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

	// Only a Cursor with Drafts gives these two, which are no part of the transcript.
	DraftLine   LineKind = "draft"   // a reply so far
	DroppedLine LineKind = "dropped" // says why the draft before it does not go on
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
	// Drafts asks for each reply as it is written, too.
	Drafts bool

	entries int
	tools   []string      // of the last reply's calls
	draft   journal.Draft // as far as it has been read
}

// Follow passes show the lines of an agent's transcript that come after the cursor, which it advances, and returns the agent's
// record. The lines come a page at a time, and show is called outside any transaction.
func (s *Service) Follow(ctx context.Context, c Caller, teamName, name string, cursor *Cursor, show func([]Line) error) (a *db.Agent, err error) {
	readPage := func(tx *db.Tx, found *db.Agent) ([]Line, error) {
		a = found
		return s.nextLines(tx, a, cursor)
	}
	for {
		lines, err := view(ctx, s, withAgent(c, teamName, name, readPage))
		if err == nil {
			err = show(lines)
		}
		if err != nil || cursor.entries >= a.Entries {
			return a, err
		}
	}
}

// nextLines moves a cursor on by a page, and returns that.
func (s *Service) nextLines(tx *db.Tx, a *db.Agent, cursor *Cursor) (lines []Line, err error) {
	const pageSize = 256 << 10
	size := 0
	err = replayWhile(tx, a.ID, cursor.entries, a.Entries, func(entry journal.Entry) bool {
		for _, line := range s.redacted(cursor.next(entry)) {
			lines = append(lines, line)
			size += len(line.Text)
		}
		return size < pageSize
	})
	if err != nil || !cursor.Drafts {
		return lines, err
	}
	var draft journal.Draft
	if cursor.entries == a.Entries {
		draft, err = tx.Draft(a.ID)
	}
	return cursor.withDraft(lines, draft), err
}

// replayWhile is Tx.Replay that ends when fn returns false. It asks for few entries at a time, as a database sends all
// that it is asked for.
func replayWhile(tx *db.Tx, agent string, from, to int, fn func(journal.Entry) bool) error {
	const atOnce = 16
	for more := true; more && from < to; {
		end := min(from+atOnce, to)
		err := tx.Replay(agent, from, end, func(entry journal.Entry) {
			from++
			more = more && fn(entry)
		})
		if err != nil {
			return err
		}
		if from < end {
			return fmt.Errorf("the journal of %s is damaged: it lacks entries", agent)
		}
	}
	return nil
}

func (s *Service) redacted(lines []Line) []Line {
	for i := range lines {
		lines[i].Text = s.Secrets.Redact(lines[i].Text)
	}
	return lines
}

// next moves the cursor past a journal entry, and returns the entry's lines.
func (c *Cursor) next(e journal.Entry) (lines []Line) {
	c.entries++
	switch {
	case e.Setup != nil:
		return []Line{{Kind: SystemLine, Text: strings.TrimSpace(e.Setup.System + "\n\n" + e.Setup.Introduction)}}
	case e.Notice != nil:
		return []Line{{Kind: NoticeLine, Text: e.Notice.Text}}
	case e.Summary != nil:
		return []Line{{Kind: SummaryLine, Text: e.Summary.Text}}
	case e.Check != nil:
		return []Line{{Kind: CheckLine, Text: "$ " + e.Check.Command + "\n" + e.Check.Output, Failed: e.Check.ExitCode != 0}}
	case e.Result != nil && e.Result.Call >= 0 && e.Result.Call < len(c.tools):
		return []Line{{Kind: ResultLine, Subject: c.tools[e.Result.Call], Text: e.Result.Text, Failed: e.Result.Failed}}
	case e.Reply != nil:
		c.tools = nil
		if e.Reply.Text != "" || len(e.Reply.Calls) == 0 {
			lines = append(lines, Line{Kind: ReplyLine, Subject: string(e.Reply.Defect), Text: e.Reply.Text, At: e.Reply.At})
		}
		for _, call := range e.Reply.Calls {
			c.tools = append(c.tools, call.Name)
			lines = append(lines, Line{Kind: CallLine, Subject: call.Name, Text: call.Arguments, At: e.Reply.At})
		}
	}
	for _, message := range e.Mail {
		lines = append(lines, Line{Kind: MessageLine, Subject: "from " + message.From, Text: message.Text})
	}
	return lines
}
