package dashboard

import (
	"cmp"
	"fmt"
	"html"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/team"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
)

// withJournal stores the agent "a" with these entries.
func (s *seeded) withJournal(a db.Agent, work journal.Work, entries ...journal.Entry) {
	encoded := make([]string, len(entries))
	for i, entry := range entries {
		var err error
		encoded[i], err = entry.Encode()
		s.must(err)
	}
	a.ID = "a"
	s.write(func(tx *db.Tx) error {
		err := cmp.Or(s.add(tx, a, work), tx.AppendEntries(a.ID, 0, encoded))
		_, advanceErr := tx.Advance(db.Step{Agent: a.ID, To: len(entries), Activity: a.Activity})
		return cmp.Or(err, advanceErr)
	})
}

// follow returns the page behind the first link with this name.
func (s *seeded) follow(page, name string) string {
	s.Helper()
	link := regexp.MustCompile(`href="([^"#]*)[^"]*">` + regexp.QuoteMeta(name) + `<`).FindStringSubmatch(page)
	if link == nil {
		s.Fatalf("no link %q in %.6000s", name, page)
	}
	return s.get("/" + html.UnescapeString(link[1]))
}

func said(text string) journal.Entry { return journal.Entry{Reply: &journal.Reply{Text: text}} }

func called(commands ...string) journal.Entry {
	reply := &journal.Reply{}
	for _, command := range commands {
		reply.Calls = append(reply.Calls, journal.Call{Name: "Bash", Arguments: fmt.Sprintf(`{"command":%q}`, command)})
	}
	return journal.Entry{Reply: reply}
}

func resulted(result journal.Result) journal.Entry { return journal.Entry{Result: &result} }

func TestReadingAnAgent(t *testing.T) {
	const overview, transcript = "/?agent=a", "/?agent=a&view=transcript"
	long := func(size int) string { return strings.Repeat("Some words.\n\n", size/13) + "**the end**" }
	onBothStores(t, map[string]func(*seeded){
		"answers and messages are formatted, and hold no secret": func(s *seeded) {
			const answer = "|a|\n|-|\n|**b**|\n\n<script> " + storeKey
			s.withJournal(db.Agent{}, journal.Work{Response: answer},
				journal.Entry{Mail: []journal.Mail{{From: "leader", Text: journal.WrapMessage("leader", "# Order")}}}, said(answer))
			s.service.Secrets.Add(storeKey)
			for _, path := range []string{overview, transcript} {
				s.has(s.get(path), "<td><strong>b</strong></td>", "&lt;script&gt; [redacted]", `data-copy="|a|`)
				s.lacks(s.get(path), storeKey, "team-message")
			}
			s.has(s.get(transcript), "<h3>Order</h3>")
		},
		"a long answer shows in place, and a huge one on a page of its own": func(s *seeded) {
			huge := long(1<<20) + " of the huge one"
			s.withJournal(db.Agent{}, journal.Work{Response: huge}, said(long(14_000)+" of the long one"), said(huge))
			s.has(s.get(transcript), "<strong>the end</strong> of the long one")
			for _, path := range []string{overview, transcript} {
				s.lacks(s.get(path), "of the huge one")
				s.has(s.follow(s.get(path), "Read it all"), " of the huge one")
			}
		},
		"the plain text is the whole view": func(s *seeded) {
			s.withJournal(db.Agent{}, journal.Work{}, said(long(300_000)), called("ls"), resulted(journal.Result{Text: "a file"}))
			want, err := s.service.View(s.Context(), s.person, team.ReadRequest{Agent: "a", View: team.TranscriptView})
			s.must(err)
			if got := s.get("/text" + transcript[1:]); got != want || !strings.Contains(got, "a file\n\n[state]") {
				s.Errorf("%d bytes of %d end in %q", len(got), len(want), text.Tail(got, 200))
			}
		},
		"a part that is not there is not found": func(s *seeded) {
			s.withJournal(db.Agent{}, journal.Work{}, said("a"))
			for _, part := range []string{"x", "0-0", "1-1", "2-0", "-1-0", "7", "99999999999999999999-0", "9999999999-0"} {
				for _, path := range []string{overview, transcript} {
					if code := s.request(path + "&part=" + part).Code; code != http.StatusNotFound {
						s.Errorf("the part %s of %s has the status %d", part, path, code)
					}
				}
			}
		},
		"earlier answers come newest first, in pages, and whole": func(s *seeded) {
			s.write(func(tx *db.Tx) (err error) {
				err = s.add(tx, db.Agent{ID: "a"}, journal.Work{Response: "the latest"})
				for run := 2; run <= 7; run++ {
					err = cmp.Or(err, tx.KeepAnswer("a", db.Answer{Run: run, Text: fmt.Sprint("of run ", run)}))
				}
				return cmp.Or(err, tx.KeepAnswer("a", db.Answer{Run: 1, Text: long(100_000)}))
			})
			first := s.get(overview)
			if !regexp.MustCompile(`(?s)the latest.*of run 7.*of run 3`).MatchString(first) {
				s.Errorf("the answers are not in order: %s", first)
			}
			s.lacks(first, "of run 2")
			older := s.follow(first, "Older answers")
			s.has(older, "of run 2")
			s.has(s.follow(older, "Read it all"), "<strong>the end</strong>")
		},
		"calls show how they were decided": func(s *seeded) {
			s.withJournal(db.Agent{}, journal.Work{}, said("a"), called("once", "ever", "never", "ruled", "free"),
				resulted(journal.Result{Call: 0}), resulted(journal.Result{Call: 1, Failed: true}),
				resulted(journal.Result{Call: 2, Failed: true, Refused: "never", Denied: true}),
				resulted(journal.Result{Call: 3, Failed: true, Refused: "ruled"}), resulted(journal.Result{Call: 4}))
			for i, decision := range []db.Decision{db.Allow, db.Always} {
				s.write(func(tx *db.Tx) error {
					return tx.SaveApproval(&db.Approval{ID: string(decision), Agent: "a", CallKey: journal.CallKey("a", 2, i) + "/0a", Decision: decision})
				})
			}
			s.has(regexp.MustCompile(`</?span[^>]*>`).ReplaceAllString(s.get(transcript), "|"),
				"|once||Approved|</summary>", "|ever||Always allowed||Failed|</summary>", "|never||Denied|</summary>",
				"|ruled||Refused|</summary>", "|free|</summary>")
		},
		"an entry leads to its page, wherever its step ends": func(s *seeded) {
			var entries []journal.Entry
			for _, calls := range []int{90, 20, 250, 5, 60} {
				entries = append(entries, called(make([]string, calls)...))
				for call := range calls {
					entries = append(entries, resulted(journal.Result{Call: call}))
				}
			}
			s.withJournal(db.Agent{}, journal.Work{}, entries...)
			for i, entry := range entries {
				if entry.Reply != nil {
					s.has(s.get(fmt.Sprint(transcript, "&entry=", i+1)), fmt.Sprintf(`id="at-%d-0"`, i+1))
				}
			}
			s.lacks(s.get(transcript+"&page=1"), `id="end"`)
		},
	})
}

// agentWithSteps returns a dashboard whose agent "a" has made so many calls, each with a result of 4 kB.
func agentWithSteps(tb testing.TB, steps int) *seeded {
	var entries []journal.Entry
	for range steps {
		entries = append(entries, called("ls"), resulted(journal.Result{Text: strings.Repeat("a file\n", 570)}))
	}
	s := newSeeded(tb, emptyStore(tb))
	s.withJournal(db.Agent{}, journal.Work{Response: "Done."}, entries...)
	return s
}

var journalViews = []string{"overview", "transcript", "tasks"}

// A live update is a page too.
func TestAnAgentsPageCostsNoMoreWithALongJournal(t *testing.T) {
	short, long := agentWithSteps(t, 50), agentWithSteps(t, 1000)
	for _, view := range journalViews {
		cost := func(s *seeded) float64 { return testing.AllocsPerRun(3, func() { s.get("/?agent=a&view=" + view) }) }
		if little, much := cost(short), cost(long); much > 1.5*little {
			t.Errorf("%s: %v allocations with a long journal, and %v with a short one", view, much, little)
		}
	}
}

func BenchmarkAnAgentsPage(b *testing.B) {
	for _, steps := range []int{250, 25_000} {
		s := agentWithSteps(b, steps)
		for _, view := range journalViews {
			b.Run(fmt.Sprintf("%s/%dMB", view, steps/250), func(b *testing.B) {
				s.get("/?agent=a&view=" + view)
				for b.Loop() {
					s.get("/?agent=a&view=" + view)
				}
			})
		}
	}
}
