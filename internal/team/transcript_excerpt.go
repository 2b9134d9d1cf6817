package team

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
)

// ExcerptLine is a line of a transcript that, if it is a tool call, has what came of it attached.
type ExcerptLine struct {
	Line
	Key      string // identifies it within its transcript, and never changes: its entry's number from 1, a hyphen, and an index
	Result   *Line
	Decision db.Decision // the answer to its approval, if it had one of its own
	Refused  bool        // it was not allowed to run
}

// Excerpt returns the part of a transcript between two positions in the journal, whose length is Agent.Entries. Both
// move back to the start of their step, so that neighbouring excerpts fit together and no call is parted from its result.
func (s *Service) Excerpt(ctx context.Context, c Caller, id string, from, to int) ([]ExcerptLine, error) {
	return view(ctx, s, withAgent(c, "", id, func(tx *db.Tx, a *db.Agent) ([]ExcerptLine, error) {
		start, startErr := stepStart(tx, a, from)
		end, endErr := stepStart(tx, a, to)
		if err := cmp.Or(startErr, endErr); err != nil {
			return nil, err
		}
		return s.excerptOf(tx, a, start, func(position int, _ journal.Entry) bool { return position < end })
	}))
}

// Step returns the excerpt that is the one step in which a position lies.
func (s *Service) Step(ctx context.Context, c Caller, id string, position int) ([]ExcerptLine, error) {
	return view(ctx, s, withAgent(c, "", id, func(tx *db.Tx, a *db.Agent) ([]ExcerptLine, error) {
		start, err := stepStart(tx, a, position)
		if err != nil {
			return nil, err
		}
		return s.excerptOf(tx, a, start, func(at int, entry journal.Entry) bool { return at <= position || entry.Reply == nil })
	}))
}

// excerptOf returns the lines from the start of a step up to the first entry that does not belong.
func (s *Service) excerptOf(tx *db.Tx, a *db.Agent, start int, belongs func(position int, entry journal.Entry) bool) (lines []ExcerptLine, err error) {
	decisions, err := decisionsByCall(tx, a)
	if err != nil {
		return nil, err
	}
	cursor := Cursor{entries: start}
	firstCall := 0 // the index in lines of the last reply's first call
	err = replayWhile(tx, a.ID, start, a.Entries, func(entry journal.Entry) bool {
		if !belongs(cursor.entries, entry) {
			return false
		}
		for i, line := range s.redacted(cursor.next(entry)) {
			if line.Kind == ResultLine {
				lines[firstCall+entry.Result.Call].conclude(line, entry.Result)
			} else {
				lines = append(lines, ExcerptLine{Line: line, Key: fmt.Sprintf("%d-%d", cursor.entries, i)})
			}
		}
		if entry.Reply != nil {
			firstCall = len(lines) - len(entry.Reply.Calls)
			for i := range entry.Reply.Calls {
				lines[firstCall+i].Decision = decisions[journal.CallKey(a.ID, cursor.entries, i)]
			}
		}
		return true
	})
	return lines, err
}

// conclude attaches a call's result. A denial is taken from there, since its approval is detached from the call when the run ends.
func (l *ExcerptLine) conclude(line Line, result *journal.Result) {
	l.Result, l.Refused = &line, result.Refused != ""
	if result.Denied {
		l.Decision = db.Deny
	}
}

// decisionsByCall returns the last answer for each of an agent's calls that had one, by journal.CallKey.
func decisionsByCall(tx *db.Tx, a *db.Agent) (map[string]db.Decision, error) {
	answered, err := tx.Decisions(a.ID)
	if err != nil {
		return nil, err
	}
	byCall := make(map[string]db.Decision, len(answered))
	for _, approval := range answered {
		call, _, _ := strings.Cut(approval.CallKey, "/") // what the call would touch follows
		byCall[call] = approval.Decision
	}
	return byCall, nil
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
