package team

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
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
	calls   []journal.Call // of the last reply
	draft   journal.Draft  // as far as it has been read
}

// Follow returns an agent's record, and the lines of its transcript that come after the cursor, which it advances.
func (s *Service) Follow(ctx context.Context, c Caller, teamName, name string, cursor *Cursor) (a *db.Agent, lines []Line, err error) {
	lines, err = view(ctx, s, withAgent(c, teamName, name, func(tx *db.Tx, found *db.Agent) ([]Line, error) {
		a = found
		lines, err := cursor.readRest(tx, a)
		for i := range lines {
			lines[i].Text = s.Secrets.Redact(lines[i].Text)
		}
		if err != nil || !cursor.Drafts {
			return lines, err
		}
		draft, err := tx.Draft(a.ID)
		return cursor.withDraft(lines, draft), err
	}))
	return a, lines, err
}

func (c *Cursor) readRest(tx *db.Tx, a *db.Agent) (lines []Line, err error) {
	err = tx.Replay(a.ID, c.entries, a.Entries, func(entry journal.Entry) { lines = append(lines, c.next(entry)...) })
	return lines, err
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
	case e.Result != nil && e.Result.Call >= 0 && e.Result.Call < len(c.calls):
		return []Line{{Kind: ResultLine, Subject: c.calls[e.Result.Call].Name, Text: e.Result.Text, Failed: e.Result.Failed}}
	case e.Reply != nil:
		c.calls = e.Reply.Calls
		if e.Reply.Text != "" || len(c.calls) == 0 {
			lines = append(lines, Line{Kind: ReplyLine, Subject: string(e.Reply.Defect), Text: e.Reply.Text, At: e.Reply.At})
		}
		for _, call := range c.calls {
			lines = append(lines, Line{Kind: CallLine, Subject: call.Name, Text: call.Arguments, At: e.Reply.At})
		}
	}
	for _, message := range e.Mail {
		lines = append(lines, Line{Kind: MessageLine, Subject: "from " + message.From, Text: message.Text})
	}
	return lines
}

// transcriptLines returns all the lines of a transcript. A batch has no conversation, and shows its task with the placeholders unfilled.
func transcriptLines(tx *db.Tx, a *db.Agent) ([]Line, error) {
	if !a.IsBatch() {
		return new(Cursor).readRest(tx, a)
	}
	task, err := tx.Prompt(a.ID, MaxText)
	return []Line{{Kind: NoticeLine, Text: membersHaveIt(a, TranscriptView)}, {Kind: MessageLine, Subject: "for each member", Text: task}}, err
}

// transcriptText returns a whole transcript. It ends with the agent's error and evidence uncut, as reports point here for them.
func transcriptText(tx *db.Tx, a *db.Agent) (string, error) {
	lines, err := transcriptLines(tx, a)
	if err != nil {
		return "", err
	}
	var out strings.Builder
	for _, line := range lines {
		out.WriteString(line.String())
	}
	work, err := tx.Work(a.ID)
	entry := NewEntry(a)
	entry.Evidence = work.Evidence
	if check := entry.Evidence.Check; check != nil {
		check.Output = "" // the transcript has it above
	}
	if e := entry.Evidence; a.Finished || a.IsBatch() || a.Problem.Error() != "" || len(e.FilesChanged)+len(e.Refused)+len(e.MovedAside) > 0 {
		out.WriteString("[state]\n" + entry.Text() + "\n")
	}
	return text.Storable(out.String()), err
}

// ExcerptLine is a line of a transcript that, if it is a tool call, has its result attached once there is one.
type ExcerptLine struct {
	Line
	Key    string // identifies it within its transcript, and never changes
	Result *Line
}

// Excerpt returns the part of a transcript between two positions in the journal, whose length is Agent.Entries. Both
// move back to the start of their step, so that neighbouring excerpts fit together and no call is parted from its result.
func (s *Service) Excerpt(ctx context.Context, c Caller, teamName, name string, from, to int) ([]ExcerptLine, error) {
	return view(ctx, s, withAgent(c, teamName, name, func(tx *db.Tx, a *db.Agent) (lines []ExcerptLine, err error) {
		start, startErr := stepStart(tx, a, from)
		end, endErr := stepStart(tx, a, to)
		if err := cmp.Or(startErr, endErr); err != nil {
			return nil, err
		}
		cursor := Cursor{entries: start}
		firstCall := 0 // the index in lines of the last reply's first call
		err = tx.Replay(a.ID, start, end, func(entry journal.Entry) {
			for i, line := range cursor.next(entry) {
				if line.Kind == ResultLine {
					lines[firstCall+entry.Result.Call].Result = &line
				} else {
					lines = append(lines, ExcerptLine{Line: line, Key: fmt.Sprintf("%d-%d", cursor.entries, i)})
				}
			}
			if entry.Reply != nil {
				firstCall = len(lines) - len(entry.Reply.Calls)
			}
		})
		return lines, err
	}))
}

// stepStart returns the position of the last reply at or before a position. The journal's two ends stay as they are.
func stepStart(tx *db.Tx, a *db.Agent, position int) (int, error) {
	if position >= a.Entries {
		return a.Entries, nil
	}
	for ; position > 0; position-- {
		isReply := false
		if err := tx.Replay(a.ID, position, position+1, func(e journal.Entry) { isReply = e.Reply != nil }); err != nil || isReply {
			return position, err
		}
	}
	return 0, nil
}
