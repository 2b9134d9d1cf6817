package team

import (
	"context"
	"io"
	"sort"
	"strings"
	"sync"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
)

// transcriptIndex says where in a journal the bytes of its transcript come from, as far as this process has read it. A journal
// only grows, so a place stays true. It is not stored, because offsets depend on which secrets a process redacts.
type transcriptIndex struct {
	mu     sync.Mutex
	places []transcriptPlace // in order, and at least placeSpacing apart
}

const placeSpacing = 16 << 10

// transcriptPlace is the start of an entry. The zero value is the start of the transcript.
type transcriptPlace struct {
	offset int
	cursor Cursor
}

// before returns the last known place at or before an offset, within a journal of so many entries.
func (x *transcriptIndex) before(offset, entries int) transcriptPlace {
	x.mu.Lock()
	defer x.mu.Unlock()
	after := sort.Search(len(x.places), func(i int) bool { return x.places[i].offset > offset || x.places[i].cursor.entries > entries })
	if after == 0 {
		return transcriptPlace{}
	}
	return x.places[after-1]
}

// pass notes a place that a reader has come to.
func (x *transcriptIndex) pass(place transcriptPlace) {
	x.mu.Lock()
	defer x.mu.Unlock()
	var last transcriptPlace
	if len(x.places) > 0 {
		last = x.places[len(x.places)-1]
	}
	if place.offset >= last.offset+placeSpacing && place.cursor.entries > last.cursor.entries {
		x.places = append(x.places, place)
	}
}

// transcriptExcerpt returns the text of whole entries, from the one that holds offset until they reach more than size bytes past it.
func (s *Service) transcriptExcerpt(tx *db.Tx, a *db.Agent, offset, size int) (excerpt, error) {
	index := s.transcripts.get(a.ID)
	if index == nil {
		index = new(transcriptIndex)
		s.transcripts.put(a.ID, index)
	}
	at := index.before(offset, a.Entries)
	var out strings.Builder
	err := replayWhile(tx, a.ID, at.cursor.entries, a.Entries, func(entry journal.Entry) bool {
		part := s.shown(linesText(at.cursor.next(entry)))
		if at.offset += len(part); at.offset > offset {
			out.WriteString(part)
		}
		index.pass(at)
		return at.offset-offset <= size
	})
	start := bookmark{offset: at.offset - out.Len()}
	if err == nil && at.cursor.entries == a.Entries {
		var end string
		end, err = transcriptEnd(tx, a)
		out.WriteString(s.shown(end))
	}
	return excerpt{text: out.String(), bookmark: start}, err
}

// WriteTranscript writes an agent's whole transcript view, a page at a time.
func (s *Service) WriteTranscript(ctx context.Context, c Caller, id string, w io.Writer) error {
	write := func(stored string) error {
		_, err := io.WriteString(w, s.shown(stored))
		return err
	}
	a, err := s.Follow(ctx, c, "", id, new(Cursor), func(lines []Line) error { return write(linesText(lines)) })
	if err != nil {
		return err
	}
	end, err := view(ctx, s, func(tx *db.Tx) (string, error) { return transcriptEnd(tx, a) })
	if err != nil {
		return err
	}
	return write(end)
}

func (s *Service) shown(stored string) string { return s.Secrets.Redact(text.Storable(stored)) }

func linesText(lines []Line) string {
	var out strings.Builder
	for _, line := range lines {
		out.WriteString(line.String())
	}
	return out.String()
}

// transcriptEnd returns what follows the journal: the agent's error and evidence uncut, as reports point here for them.
// A batch has no conversation, and shows its task with the placeholders unfilled.
func transcriptEnd(tx *db.Tx, a *db.Agent) (end string, err error) {
	if a.IsBatch() {
		task, err := tx.Prompt(a.ID, MaxText)
		if err != nil {
			return "", err
		}
		end = linesText([]Line{{Kind: NoticeLine, Text: membersHaveIt(a, TranscriptView)}, {Kind: MessageLine, Subject: "for each member", Text: task}})
	}
	work, err := tx.Work(a.ID)
	entry := newEntry(a)
	entry.Evidence = work.Evidence
	if check := entry.Evidence.Check; check != nil {
		check.Output = "" // the transcript has it above
	}
	if e := entry.Evidence; a.Finished || a.IsBatch() || a.Problem.Error() != "" || len(e.FilesChanged)+len(e.Refused)+len(e.MovedAside) > 0 {
		end += "[state]\n" + entry.Text() + "\n"
	}
	return end, err
}
