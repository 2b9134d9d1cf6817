package team

import (
	"context"
	"fmt"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
)

// Passage is a line of a transcript. A call has its result with it, once there is one.
type Passage struct {
	Line
	Key    string // names it for good, within its transcript
	Result *Line
}

// Excerpt returns the part of a transcript between two positions in the journal, which has Agent.Entries of them.
// Both move back to the start of their step, so neighbouring excerpts fit together and no call is parted from its result.
func (s *Service) Excerpt(ctx context.Context, c Caller, teamName, name string, from, to int) ([]Passage, error) {
	return view(ctx, s, func(tx *db.Tx) (passages []Passage, err error) {
		a, err := locate(tx, c, teamName, name)
		if err != nil {
			return nil, err
		}
		if from, err = stepStart(tx, a, from); err != nil {
			return nil, err
		}
		if to, err = stepStart(tx, a, to); err != nil {
			return nil, err
		}
		cursor, firstCall := Cursor{entries: from}, 0
		err = tx.Replay(a.ID, from, to, func(entry journal.Entry) {
			cursor.entries++
			for i, line := range cursor.lines(entry) {
				if line.Kind == ResultLine {
					passages[firstCall+entry.Result.Call].Result = &line
				} else {
					passages = append(passages, Passage{Line: line, Key: fmt.Sprintf("%d-%d", cursor.entries, i)})
				}
			}
			if entry.Reply != nil {
				firstCall = len(passages) - len(entry.Reply.Calls)
			}
		})
		return passages, err
	})
}

// stepStart returns the position of the last reply at or before a position. The journal's two ends stay as they are.
func stepStart(tx *db.Tx, a *db.Agent, position int) (int, error) {
	if position >= a.Entries {
		return a.Entries, nil
	}
	for ; position > 0; position-- {
		found := false
		if err := tx.Replay(a.ID, position, position+1, func(e journal.Entry) { found = e.Reply != nil }); err != nil || found {
			return position, err
		}
	}
	return 0, nil
}
