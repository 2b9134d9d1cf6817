package team

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/tasklist"
)

// follow returns the pages that Follow gives.
func (f *fixture) follow(agent string, cursor *Cursor) (pages [][]Line) {
	f.must(errOf(f.Follow(f.Context(), f.person, "", agent, cursor, func(lines []Line) error {
		pages = append(pages, lines)
		return nil
	})))
	return pages
}

// longJournal starts an agent that has made so many calls, each with a result of 4 kB. It returns the agent and its transcript.
func (f *fixture) longJournal(name string, calls int) (id, transcript string) {
	entries := []journal.Entry{setupEntry("The rules.")}
	var want strings.Builder
	want.WriteString("[system]\nThe rules.\n\n")
	for n := range calls {
		result := fmt.Sprint(n, strings.Repeat("語", 1333))
		entries = append(entries, replyEntry("", "Read"), resultEntry(0, result+apiKey))
		want.WriteString("[call Read]\n{}\n\n[result Read]\n" + result + "[redacted]\n\n")
	}
	id = f.start(name)
	f.step(id, entries...)
	return id, want.String()
}

func TestLongTranscripts(t *testing.T) {
	checkRules(t, []rule{
		{"pages fit together from any offset, whatever was read before", func(f *fixture) {
			_, want := f.longJournal("a", 60)
			for _, from := range []string{"50語", "[system]", "7語", "[result Read]\n33"} {
				offset := strings.Index(want, from)
				f.equal("the rest from "+from, f.read("a", TranscriptView, offset) == want[offset:], true)
			}
			f.equal("the end", f.read("a", TranscriptView, len(want)), "")
			_, _, err := f.Read(f.Context(), f.leader, ReadRequest{Agent: "a", View: TranscriptView, Offset: len(want) + 1})
			f.contains(err, fmt.Sprint(len(want), " bytes"))
		}},
		{"following gives everything once, in pages, and the draft last", func(f *fixture) {
			id, want := f.longJournal("a", 200)
			a := f.get(id)
			f.transact(func(tx *db.Tx) error {
				return tx.SaveLive(id, a.Epoch, a.Entries, journal.Live{Draft: journal.Draft{Text: "So"}})
			})
			pages := f.follow("a", &Cursor{Drafts: true})
			f.equal("the pages", len(pages), 4)
			f.equal("their text", linesText(slices.Concat(pages...)) == want+"[draft]\nSo\n\n", true)
		}},
		{"the task list follows a journal that grows", func(f *fixture) {
			id := f.start("a")
			tasksAfter := func(entries ...journal.Entry) []tasklist.Task {
				f.step(id, entries...)
				tasks, err := f.Tasks(f.Context(), f.person, "a")
				f.must(err)
				return tasks
			}
			first := tasksAfter(journal.Entry{Setup: &journal.Setup{Tasks: []tasklist.Task{{ID: "1", Subject: "old"}, {ID: "2"}}}})
			changed := []tasklist.Task{{ID: "1", Subject: "new"}, {ID: "3"}}
			second := tasksAfter(replyEntry("", "TaskUpdate"), journal.Entry{Result: &journal.Result{Tasks: changed}})
			f.equal("both lists", []any{first[0].Subject, second}, []any{"old", []tasklist.Task{changed[0], {ID: "2"}, changed[1]}})
		}},
		{"a step stands alone, without a secret", func(f *fixture) {
			f.longJournal("a", 3)
			lines, err := f.Step(f.Context(), f.person, "a", 4)
			f.must(err)
			f.equal("its lines", []any{len(lines), lines[0].Key}, []any{1, "4-0"})
			f.contains(lines[0].Result.Text, "1語", "[redacted]")
		}},
	})
}

// pageReaders read the last page of each view of an agent's journal.
func pageReaders(f *fixture, calls int) map[string]func() {
	name := fmt.Sprint("a", calls)
	_, transcript := f.longJournal(name, calls)
	return map[string]func(){
		"text": func() {
			_, _, err := f.Read(f.Context(), f.leader, ReadRequest{Agent: name, View: TranscriptView, Offset: len(transcript) - 60_000})
			f.must(err)
		},
		"excerpt": func() { f.must(errOf(f.Excerpt(f.Context(), f.person, name, 2*calls-30, 2*calls+1))) },
		"tasks":   func() { f.must(errOf(f.Tasks(f.Context(), f.person, name))) },
	}
}

func TestAPageOfAJournalCostsAPage(t *testing.T) {
	f := newFixture(t)
	short, long := pageReaders(f, 20), pageReaders(f, 500)
	for view := range short {
		if little, much := testing.AllocsPerRun(3, short[view]), testing.AllocsPerRun(3, long[view]); much > 2*little {
			t.Errorf("%s: %v allocations for a page of a long journal, and %v for one of a short one", view, much, little)
		}
	}
}

func BenchmarkAPageOfAJournal(b *testing.B) {
	f := newFixture(b)
	for _, calls := range []int{250, 25_000} {
		for view, read := range pageReaders(f, calls) {
			b.Run(fmt.Sprintf("%s/%dMB", view, calls/250), func(b *testing.B) {
				read()
				for b.Loop() {
					read()
				}
			})
		}
	}
}
