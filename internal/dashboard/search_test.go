package dashboard

import (
	"cmp"
	"fmt"
	"html"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
)

func searchFor(words string) string { return "/?section=search&search=" + url.QueryEscape(words) }

func TestSearchPage(t *testing.T) {
	onBothStores(t, map[string]func(*seeded){
		"text stays text": func(s *seeded) {
			s.write(func(tx *db.Tx) error {
				return s.add(tx, db.Agent{ID: "a"}, journal.Work{Response: `<b>Öl's "5%_"</b>`})
			})
			s.has(s.get(searchFor(`<B>öl's "5%_`)), `href="?agent=a"`, ">red</a><span", "<mark>&lt;b&gt;Öl&#39;s &#34;5%_</mark>")
			for _, words := range []string{"5__", "\x00\xff", `"><b>`, strings.Repeat("x", 1<<15)} {
				page := s.get(searchFor(words))
				s.has(page, "Nothing matches")
				s.lacks(page, "<b>")
			}
			s.has(s.get(searchFor("öl")+"&from=nonsense"), "<mark>")
			s.person.User = "bob"
			s.has(s.get(searchFor("öl")), "Nothing matches")
		},
		"older hits are a link away": func(s *seeded) {
			const agents = 70
			s.write(func(tx *db.Tx) (err error) {
				for n := range agents {
					err = cmp.Or(err, s.add(tx, db.Agent{ID: fmt.Sprint("a", n)}, journal.Work{Response: "needle"}))
				}
				return err
			})
			hits, older := 0, regexp.MustCompile(`id="older"[^>]* href="([^"]+)"`)
			for path := searchFor("needle"); path != ""; {
				page := s.get(path)
				hits, path = hits+strings.Count(page, "<mark>"), ""
				if link := older.FindStringSubmatch(page); link != nil {
					path = "/" + html.UnescapeString(link[1])
				}
			}
			if hits != agents {
				s.Errorf("%d hits, want %d", hits, agents)
			}
		},
	})
}

// BenchmarkSearch is the costliest page of a search, on which nothing matches, among 10,000 agents of 20 steps each.
func BenchmarkSearch(b *testing.B) {
	s := newSeeded(b, b.TempDir())
	entries := []string{`{"setup":{"system":""}}`}
	for range 20 {
		entries = append(entries, `{"reply":{"calls":[{"name":"Read","arguments":"{\"file_path\":\"main.go\"}"}]}}`,
			`{"result":{"call":0,"text":"`+strings.Repeat(`func Main() { return \"é\" }\n`, 70)+`"}}`)
	}
	s.write(func(tx *db.Tx) (err error) {
		for n := range 10_000 {
			a := db.Agent{ID: fmt.Sprint("a", n)}
			if n >= 9_500 { // no page reads further back
				a.Entries = len(entries)
			}
			err = cmp.Or(err, s.add(tx, a, journal.Work{Response: "ok"}), tx.AppendEntries(a.ID, 0, entries[:a.Entries]))
		}
		return err
	})
	for b.Loop() {
		s.has(s.get(searchFor("needle")), "Search older")
	}
}
