package team

import (
	"cmp"
	"context"
	"fmt"
	"math"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/text/phrase"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
)

// A search keeps no index, so that it costs a worker's step nothing. It reads the store, newest agent first, until it has
// maxHits or has spent searchBudget. The budget counts bytes of text, and rowCost for each row that holds them.
const (
	maxHits      = 30
	searchBudget = 8 << 20
	rowCost      = 1 << 10

	agentsPerRead  = 50
	entriesPerRead = 100
)

// SearchRequest asks for the agents that have a phrase in their name, task, answer or transcript.
type SearchRequest struct {
	Phrase     string
	Everywhere bool         // in all the caller's workspaces
	From       SearchCursor // zero starts at the newest agent
}

// SearchCursor is where a search goes on: at an agent's Seq, and after as many entries of its journal.
type SearchCursor struct {
	Seq     int64
	Entries int
}

// Hit is the first place where an agent has the phrase.
type Hit struct {
	Agent *db.Agent
	Place Place
	// Entry and Key name the line of a transcript: its entry's position from 1, and its ExcerptLine.Key.
	Entry int
	Key   string
	phrase.Snippet
}

// Place says which of an agent's texts a Hit is in.
type Place string

// The places, in the order in which they are searched.
const (
	InAnswer     Place = "answer"
	InTask       Place = "task"
	InName       Place = "name"
	InTranscript Place = "transcript"
)

// SearchResult is what one stretch of a search found.
type SearchResult struct {
	Hits []Hit
	// Next is zero if nothing is left to search. Otherwise NextCreatedAt is when the agent there was created.
	Next          SearchCursor
	NextCreatedAt int64
}

// Search looks for a phrase, whatever its letter case, among the caller's agents. It gives one hit for each agent.
func (s *Service) Search(ctx context.Context, c Caller, request SearchRequest) (SearchResult, error) {
	workspace := c.Workspace
	if request.Everywhere {
		workspace = ""
	}
	return view(ctx, s, func(tx *db.Tx) (SearchResult, error) {
		scan := search{tx: tx, phrase: phrase.New(request.Phrase), redact: s.Secrets.Redact, budget: searchBudget}
		err := scan.run(c.User, workspace, request.From)
		return scan.SearchResult, err
	})
}

// search is one stretch of a search.
type search struct {
	SearchResult
	tx     *db.Tx
	phrase phrase.Phrase
	redact func(string) string
	budget int
}

func (s *search) run(user, workspace string, from SearchCursor) error {
	for seq := cmp.Or(from.Seq, math.MaxInt64); ; {
		agents, err := s.tx.Searchables(user, workspace, seq, agentsPerRead)
		if err != nil || len(agents) == 0 {
			return err
		}
		for _, a := range agents {
			at := SearchCursor{Seq: a.Seq}
			if a.Seq == from.Seq {
				at = from
			}
			done := false
			if len(s.Hits) < maxHits && s.budget > 0 {
				if done, err = s.agent(a, &at); err != nil {
					return err
				}
			}
			if !done {
				s.Next, s.NextCreatedAt = at, a.CreatedAt
				return nil
			}
			seq = a.Seq - 1
		}
	}
}

// agent searches one agent from the cursor on. If the budget ends first, it is not done, and the cursor says how far it got.
func (s *search) agent(a *db.Searchable, at *SearchCursor) (done bool, err error) {
	s.budget -= rowCost
	in := func(place Place, texts ...string) bool { return s.look(Hit{Agent: a.Agent, Place: place}, texts) }
	if at.Entries == 0 && (in(InAnswer, a.Response) || in(InAnswer, phrase.Values(a.Output)...) ||
		in(InTask, a.Task, a.Description) || in(InName, a.Name, a.ID)) {
		return true, nil
	}
	start, err := stepStart(s.tx, a.Agent, at.Entries)
	if err != nil {
		return false, err
	}
	// The first entry is the system prompt, which all workers share.
	transcript := transcriptSearch{search: s, agent: a.Agent, cursor: Cursor{entries: max(start, 1)}}
	for from := transcript.cursor.entries; from < a.Entries && !transcript.found; from += entriesPerRead {
		if s.budget <= 0 && from > max(at.Entries, 1) {
			at.Entries = from
			return false, nil
		}
		if err := s.tx.Replay(a.ID, from, min(from+entriesPerRead, a.Entries), transcript.entry); err != nil {
			return false, err
		}
	}
	return true, nil
}

// look records the hit if one of the texts has the phrase. A secret is neither shown nor found.
func (s *search) look(hit Hit, texts []string) bool {
	for _, text := range texts {
		s.budget -= len(text)
		if !s.phrase.In(text) {
			continue
		}
		if snippet, found := s.phrase.Find(s.redact(text)); found {
			hit.Snippet = snippet
			s.Hits = append(s.Hits, hit)
			return true
		}
	}
	return false
}

// transcriptSearch searches the lines that a transcript shows, and so nothing of the form that they are stored in.
type transcriptSearch struct {
	*search
	agent  *db.Agent
	cursor Cursor
	calls  []Hit // where the last reply's calls are, which is also where their results are shown
	found  bool
}

func (t *transcriptSearch) entry(e journal.Entry) {
	t.budget -= rowCost + unshownSize(e)
	if e.Reply != nil {
		t.calls = nil
	}
	for i, line := range t.cursor.next(e) {
		position := t.cursor.entries
		hit := Hit{Agent: t.agent, Place: InTranscript, Entry: position, Key: fmt.Sprintf("%d-%d", position, i)}
		texts := []string{line.Text}
		switch line.Kind {
		case CallLine:
			t.calls = append(t.calls, hit)
			texts = append(phrase.Values(line.Text), line.Subject)
		case ResultLine:
			hit = t.calls[e.Result.Call]
		}
		t.found = t.found || t.look(hit, texts)
	}
}

// unshownSize returns the size of what is large in an entry, and is read although no line has it.
func unshownSize(e journal.Entry) (size int) {
	if e.Reply != nil {
		size += len(e.Reply.Raw)
	}
	if e.Result != nil {
		for _, image := range e.Result.Images {
			size += len(image.Data)
		}
	}
	return size
}
