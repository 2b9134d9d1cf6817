package dashboard

import (
	"cmp"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/text/remedy"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
)

func TestLists(t *testing.T) {
	onBothStores(t, map[string]func(*seeded){
		"a team is paged, filtered and summed": pagedTeam,
		"teams are paged":                      pagedTeams,
		"only a living process makes time":     livingTime,
		"messages are paged from the latest":   pagedMessages,
		"a batch's table":                      batchTable,
		"a batch of nothing":                   emptyBatch,
		"a batch's CSV":                        batchCSV,
		"attempts":                             sideBySide,
		"spend":                                spendChart,
	})
}

// numbered returns the prefix with each number from one to another, upwards or downwards.
func numbered(prefix string, from, to int) (names []string) {
	for n := from; n != to; n += cmp.Compare(to, from) {
		names = append(names, fmt.Sprint(prefix, n))
	}
	return append(names, fmt.Sprint(prefix, to))
}

func pagedTeam(s *seeded) {
	s.write(func(tx *db.Tx) (err error) {
		for n, id := range numbered("a", 0, 59) {
			err = errors.Join(err, s.add(tx, db.Agent{ID: id, Worked: 1000, Usage: journal.Usage{Steps: 1, InputTokens: int64(n)}}, journal.Work{}))
		}
		mixed := journal.Usage{Steps: 2, CostUSD: new(0.25), UnpricedSteps: 1}
		return errors.Join(err, s.addTeam(tx, "blue"), s.add(tx, db.Agent{ID: "foreign", Team: "blue"}, journal.Work{}),
			s.add(tx, db.Agent{ID: "child", Parent: "a0", Status: db.Failed, Usage: mixed}, journal.Work{}),
			s.add(tx, db.Agent{ID: "stray", Parent: "foreign"}, journal.Work{}), tx.AddTeamCost("red", 0.25), tx.MarkTeamUnpriced("red"))
	})
	first := s.get("/?team=red")
	s.rows(first, slices.Concat([]string{"stray"}, numbered("a", 59, 12), []string{"a0", "child"})...)
	s.has(first, "1–50 of 62", `<tr id="a0" class="level-0 context"`, "<b>1m 00s</b>", "<b>1.8k</b>", "<b>At least $0.25</b>", ">at least $0.25<")
	s.rows(s.get("/?team=red&page=9"), numbered("a", 11, 0)...)
	s.rows(s.get("/?team=red&status=failed"), "a0", "child")
	s.rows(s.get("/?team=red&search=A5"), append(numbered("a", 59, 50), "a5")...)
	s.has(s.get("/?team=red&status=done"), `href="?page=2&amp;status=done&amp;team=red"`)
	s.has(s.get("/?team=red&status=done&search=child"), "No agent matches.")
}

func pagedTeams(s *seeded) {
	s.write(func(tx *db.Tx) (err error) {
		for _, name := range numbered("t", 1, 59) {
			err = errors.Join(err, s.addTeam(tx, name), s.add(tx, db.Agent{ID: "of-" + name, Team: name}, journal.Work{}))
		}
		return errors.Join(err, tx.SaveApproval(&db.Approval{ID: "apr", User: "ada", Team: "t2", Agent: "of-t2", Permit: "{}"}),
			tx.SaveTeam(&db.Team{ID: "away", User: "ada", Workspace: "/away"}), tx.SaveTeam(&db.Team{ID: "bobs", User: "bob", Workspace: s.person.Workspace}))
	})
	s.rows(s.get("/?section=teams"), numbered("row-t", 59, 10)...)
	s.rows(s.get("/?section=teams&page=2"), append(numbered("row-t", 9, 1), "row-red")...)
	s.rows(s.get("/?section=teams&search=RED"), "row-red")
	old := s.get("/?team=t2")
	s.has(old, "All 60 teams", `<a id="t59"`, `<a id="t2"`, "waits for approval")
	s.lacks(old, `<a id="t3"`)
	for _, hidden := range []string{"away", "bobs"} {
		if code := s.request("/?team=" + hidden).Code; code != http.StatusNotFound {
			s.Errorf("the team %s has the status %d", hidden, code)
		}
	}
}

func livingTime(s *seeded) {
	living, leave, err := s.service.Process.Join(s.Context(), s.service.Workspaces.Config.StateDir)
	s.must(err)
	defer leave()
	const hour = int64(time.Hour / time.Millisecond)
	s.write(func(tx *db.Tx) error {
		began := tx.Now - 10*hour - 30_000
		claimed := db.Agent{Status: db.Running, CreatedAt: 1, Worked: hour, ClaimedAt: began, SteppedAt: began + 2*hour}
		left, member := claimed, claimed
		left.ID, left.Owner = "left", "a process that has died"
		member.ID, member.Owner, member.Parent, member.Position = "b.1", living, "b", 1
		b := db.Agent{ID: "b", Status: db.Running, Worked: hour, Batch: db.Batch{Kind: db.OverItems}}
		return errors.Join(s.add(tx, left, journal.Work{}), s.add(tx, b, journal.Work{}), s.add(tx, member, journal.Work{}))
	})
	s.has(s.get("/?team=red"), ">3h 00m<", ">11h 00m<", "<b>14h 00m</b>")
	for id, want := range map[string]string{"left": "3h 00m", "b": "11h 00m", "b.1": "11h 00m"} {
		s.has(s.get("/?agent="+id), "<b>"+want+"</b>")
	}
}

func pagedMessages(s *seeded) {
	s.write(func(tx *db.Tx) error {
		err := s.add(tx, db.Agent{ID: "a"}, journal.Work{})
		for _, content := range numbered("note-", 1, 51) {
			err = errors.Join(err, tx.InsertMessage(&db.Message{Team: "red", Recipient: "a", Kind: journal.Instruction, Content: content + "."}, "a"))
		}
		return err
	})
	for _, path := range []string{"/?team=red&view=messages", "/?agent=a&view=messages"} {
		latest, earlier := s.get(path), s.get(path+"&page=2")
		_, afterFirst, _ := strings.Cut(latest, "note-2.")
		s.has(afterFirst, "note-51.")
		s.has(latest, "Earlier messages")
		s.lacks(latest, "note-1.", "Later messages")
		s.has(earlier, "note-1.", "Later messages")
		s.lacks(earlier, "note-2.", "Earlier messages")
	}
}

// addBatch stores the batch "b". Its first items have the given members, and the others wait.
func (s *seeded) addBatch(b db.Batch, items []string, members ...member) {
	s.write(func(tx *db.Tx) error {
		err := s.add(tx, db.Agent{ID: "b", Batch: b}, journal.Work{})
		rows := make([]*db.Item, len(items))
		for i, item := range items {
			rows[i] = &db.Item{Position: i + 1, JSON: item, State: db.ItemWaiting}
			if i < len(members) {
				a := members[i].Agent
				a.ID, a.Parent, a.Position = fmt.Sprint("b.", i+1), "b", i+1
				rows[i].Member, rows[i].State = a.ID, db.ItemState(cmp.Or(a.Status, db.Done))
				err = errors.Join(err, s.add(tx, a, members[i].Work))
			}
		}
		return errors.Join(err, tx.InsertItems("b", rows))
	})
}

type member struct {
	db.Agent
	journal.Work
}

func failedWith(cause string) db.Agent {
	return db.Agent{Status: db.Failed, Problem: remedy.Problem{Cause: cause}}
}

func batchTable(s *seeded) {
	items := append([]string{`{"<i>":"<u>"}`}, slices.Repeat([]string{`"plain"`}, 59)...)
	s.addBatch(db.Batch{Kind: db.OverItems}, items,
		member{Work: journal.Work{Response: "**Bold** <marquee>" + storeKey + strings.Repeat("long ", 1<<16)}},
		member{Work: journal.Work{Output: json.RawMessage(`{"risk":"high","why":"` + strings.Repeat("long ", 1<<16) + `"}`)}},
		member{Agent: failedWith("It ran out of pears.")})
	page := s.get("/?agent=b")
	s.rows(page, numbered("item-", 1, 50)...)
	s.has(page, "2 of 60 done", ", 1 failed", "5% finished", "&lt;marquee&gt;[redacted]long", "risk</span> high", "out of pears", `href="?agent=b.2"`)
	s.lacks(page, "<marquee>", "<i>", "<u>", storeKey, strings.Repeat("long ", 100))
	s.has(page, "<strong>Bold</strong>")
	s.lacks(page, "view=transcript", "view=tasks", `id="evidence"`) // which only its members have
	s.rows(s.get("/?agent=b&page=2"), numbered("item-", 51, 60)...)
	s.rows(s.get("/?agent=b&status=done"), "item-1", "item-2")
	found := s.get("/?agent=b&search=PEARS&page=7")
	s.rows(found, "item-3")
	s.has(found, `href="table.csv?agent=b&amp;search=PEARS"`)
	s.has(s.get("/?agent=b&status=nonsense"), "No item matches.")
}

func emptyBatch(s *seeded) {
	s.put(db.Agent{ID: "over", Batch: db.Batch{Kind: db.OverItems}}, db.Agent{ID: "soon", Status: db.Queued, Batch: db.Batch{Kind: db.OverItems}})
	s.has(s.get("/?agent=over"), "It had no items")
	s.has(s.get("/?agent=soon"), "no items so far")
}

func batchCSV(s *seeded) {
	long := strings.Repeat("line\n", 1<<14)
	items := append([]string{`{"=name":"=1+1","n":-5}`, `"@plain"`}, slices.Repeat([]string{`{"n":1}`}, 118)...)
	priced := db.Agent{Worked: 1500, Usage: journal.Usage{InputTokens: 7, CostUSD: new(0.1 + 0.2), UnpricedSteps: 1}}
	s.addBatch(db.Batch{Kind: db.OverItems}, items,
		member{priced, journal.Work{Output: json.RawMessage(`{"risk":"+high"}`)}},
		member{Work: journal.Work{Response: long + storeKey}}, member{Agent: failedWith("-failed")})
	download := func(query string) [][]string {
		rows, err := csv.NewReader(strings.NewReader(strings.TrimPrefix(s.get("/table.csv?agent=b"+query), "\uFEFF"))).ReadAll()
		s.must(err)
		return rows
	}
	rows := download("&page=2")
	for i, want := range map[int]string{
		0:   "number|agent|status|item|item.=name|item.n|answer.risk|answer|error|seconds_at_work|tokens|cost_usd|unpriced_steps",
		1:   "1|b.1|done||'=1+1|-5|'+high|||1.5|7|0.3|1",
		2:   "2|b.2|done|'@plain||||" + long + "[redacted]||0|0||0",
		3:   "3|b.3|failed|||1|||'-failed|0|0||0",
		120: "120|b.120|queued|||1|||||||",
	} {
		if got := strings.Join(rows[i], "|"); got != want {
			s.Errorf("row %d is %.200q, and not %.200q", i, got, want)
		}
	}
	for query, want := range map[string]int{"": 120, "&status=waiting": 117, "&status=done&search=plain": 1, "&search=nothing": 0} {
		if got := len(download(query)) - 1; got != want {
			s.Errorf("%q has %d rows, and not %d", query, got, want)
		}
	}
	s.has(s.request("/table.csv?agent=b").Header().Get("Content-Disposition"), "attachment; filename=b.csv")
	s.has(s.request("/table.csv?agent=b.1").Body.String(), "is no batch")
	s.person.User = "bob"
	for _, path := range []string{"/table.csv", "/table.csv?agent=b"} {
		if code := s.request(path).Code; code != http.StatusNotFound {
			s.Errorf("%s has the status %d for another user", path, code)
		}
	}
}

func sideBySide(s *seeded) {
	work := func(answer string, exitCode int) journal.Work {
		check := &journal.Check{ExitCode: exitCode, Output: "<u>" + answer}
		return journal.Work{Response: "**" + answer + "**", Evidence: journal.Evidence{Check: check, FilesChanged: []string{answer + ".go"}}}
	}
	s.addBatch(db.Batch{Kind: db.OfAttempts, Winner: 2}, []string{`"one"`, `"two"`},
		member{failedWith("No."), work("first", 3)}, member{db.Agent{Model: "a/model", Usage: journal.Usage{CostUSD: new(1.5)}}, work("second", 0)})
	cards := strings.Split(s.get("/?agent=b"), `class="card attempt`)
	s.has(cards[0], "Attempt 2 has won.")
	s.has(cards[1], "<strong>first", "exit code 3", "&lt;u&gt;first", "first.go", "1 file, discarded")
	s.has(cards[2], "<strong>second", "Winner", "a/model", "$1.50", ">Passed<", `href="?agent=b.2&amp;view=diff"`)
}

func spendChart(s *seeded) {
	s.has(s.get("/?section=spend"), "No model has been called", "of the limit of $5.00")
	spend := func(user string, daysAgo int, model string, usd float64) {
		s.write(func(tx *db.Tx) error {
			return tx.AddDailySpend(user, db.DailySpend{Day: tx.Day(daysAgo), Model: model, Spend: db.Spend{Tokens: 1000, USD: usd}, Unpriced: usd == 0})
		})
	}
	spend("ada", 0, "<i>large", 0.25)
	spend("ada", 0, "local", 0)
	spend("ada", spendDays, "forgotten", 1)
	spend("bob", 0, "foreign", 1)
	page := s.get("/?section=spend")
	s.has(page, "<b>At least $0.25</b>", ">no known price<", "&lt;i&gt;large", "Daily limit of $5.00, above this chart", `height="83.33%"`)
	s.lacks(page, "<i>", "forgotten", "foreign", `<line class="limit"`)
	for _, model := range numbered("small-", 1, 6) {
		spend("ada", 3, model, 0.125)
	}
	spend("ada", 0, "<i>large", 5.75)
	s.has(s.get("/?section=spend"), "the limit of $5.00 is reached", "<b>At least $6.75</b>", "3 other models", `<line class="limit" x2="100.00%" y1="16.67%"`)
	s.has(s.get("/?section=spend&view=tokens"), "Tokens by day and model", "<b>9.0k</b>", ">6.0k</td></tr>")
}

func TestTheTimelineLeavesOutIdleTime(t *testing.T) {
	const week, now = 604_800_000, 604_800_500
	periods := []period{
		workOf(&db.Agent{TouchedAt: 400, Finished: true}, 900, false, now),
		workOf(&db.Agent{SteppedAt: 500, TouchedAt: week, Status: db.Paused}, 400, false, now),
		workOf(&db.Agent{ClaimedAt: week, Status: db.Running}, 500, true, now),
		workOf(&db.Agent{CreatedAt: now, Status: db.Queued}, 0, false, now),
	}
	var bars [][2]float64
	for _, work := range periods {
		start, width := newTimeline(periods).place(work)
		bars = append(bars, [2]float64{start, width})
	}
	equal(t, bars, [][2]float64{{0, 40}, {10, 40}, {50, 50}, {98.5, 1.5}})
}
