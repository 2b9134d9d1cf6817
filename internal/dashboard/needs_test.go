package dashboard

import (
	"cmp"
	"context"
	"fmt"
	"html"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/team"
	"github.com/mcpsubagents/mcp-subagents/internal/text/remedy"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
)

// shownForm is a form as a page showed it. It can be sent at any later time.
type shownForm struct {
	*seeded
	action string
	fields url.Values
}

// formOn returns the form with this id on the page at a path, with its hidden fields and its button pressed.
func (s *seeded) formOn(path, id string) shownForm {
	s.Helper()
	page := s.get(path)
	found := regexp.MustCompile(`(?s)<form id="` + id + `" method="post" action="([^"]*)"(.*?)</form>`).FindStringSubmatch(page)
	if found == nil {
		s.Fatalf("no form %s in %s", id, page)
	}
	form := shownForm{s, "/" + html.UnescapeString(found[1]), url.Values{}}
	for _, field := range regexp.MustCompile(`(?:type="hidden"|class="button [^"]*") name="(\w+)" value="([^"]*)"`).FindAllStringSubmatch(found[2], -1) {
		form.fields.Set(field[1], html.UnescapeString(field[2]))
	}
	return form
}

// send sends the form without the script, with these names and values typed into it.
func (f shownForm) send(typed ...string) *httptest.ResponseRecorder {
	fields := maps.Clone(f.fields)
	for i := 0; i < len(typed); i += 2 {
		fields.Set(typed[i], typed[i+1])
	}
	request := httptest.NewRequestWithContext(f.Context(), http.MethodPost, f.action, strings.NewReader(fields.Encode()))
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	response := httptest.NewRecorder()
	f.handler.ServeHTTP(response, request)
	return response
}

func noticeIn(response *httptest.ResponseRecorder) string {
	_, notice, _ := strings.Cut(response.Body.String(), `id="notice"`)
	return notice
}

// accepted returns the page that follows the form.
func (f shownForm) accepted(typed ...string) string {
	f.Helper()
	response := f.send(typed...)
	if response.Code != http.StatusSeeOther {
		f.Fatalf("the form %v has the status %d: %s", f.fields, response.Code, noticeIn(response))
	}
	return f.get("/" + response.Header().Get("Location"))
}

// refused returns the page that says why.
func (f shownForm) refused(typed ...string) string {
	f.Helper()
	response := f.send(typed...)
	if response.Code != http.StatusConflict {
		f.Fatalf("the form %v has the status %d: %s", f.fields, response.Code, noticeIn(response))
	}
	return response.Body.String()
}

func (s *seeded) put(agents ...db.Agent) {
	s.Helper()
	for _, a := range agents {
		s.write(func(tx *db.Tx) error { return s.add(tx, a, journal.Work{}) })
	}
}

func (s *seeded) record(id string) *db.Agent {
	s.Helper()
	a, err := s.service.Agent(s.Context(), s.person, "", id)
	s.must(err)
	return a
}

func (s *seeded) edit(id string, change func(*db.Agent)) {
	s.Helper()
	a := s.record(id)
	change(a)
	s.write(func(tx *db.Tx) error { return tx.SaveAgent(a) })
}

func (s *seeded) statusIs(id string, want db.Status) {
	s.Helper()
	if got := s.record(id).Status; got != want {
		s.Errorf("%s is %s, not %s", id, got, want)
	}
}

// asksToRun stores an agent that waits for the approval "apr-" + its id.
func (s *seeded) asksToRun(tx *db.Tx, id, teamID, command string) error {
	return cmp.Or(s.add(tx, db.Agent{ID: id, Team: teamID, Status: db.NeedsApproval}, journal.Work{}), tx.SaveApproval(&db.Approval{
		ID: "apr-" + id, User: s.person.User, Team: teamID, Agent: id, AgentName: id, CallKey: id, Tool: "Bash", Summary: command,
		Permit: fmt.Sprintf(`{"kind":"command","tool":"Bash","target":%q}`, command),
	}))
}

// tellsLeader stores an agent's message to the leader, and returns the id of the form that would answer it.
func (s *seeded) tellsLeader(id, content string, waits bool) string {
	s.Helper()
	m := &db.Message{User: s.person.User, Team: s.record(id).Team, Sender: id, SenderName: id, Kind: journal.Chat, Awaited: waits, Content: content}
	s.write(func(tx *db.Tx) error { return tx.InsertMessage(m, id) })
	return "answer-" + questionID(m)
}

// wasTold checks an agent's unread messages.
func (s *seeded) wasTold(id string, want ...string) {
	s.Helper()
	unread, err := db.Query(s.Context(), s.service.DB, func(tx *db.Tx) ([]*db.Message, error) { return tx.Unread(id) })
	s.must(err)
	var got []string
	for _, m := range unread {
		got = append(got, m.Content)
	}
	if fmt.Sprintf("%q", got) != fmt.Sprintf("%q", want) {
		s.Errorf("%s was told %q, not %q", id, got, want)
	}
}

func outOfSteps(id string) db.Agent {
	return db.Agent{ID: id, Status: db.Failed, Reason: journal.MaxIters, Problem: remedy.Problem{Cause: "Raise react_config.max_iters."}}
}

func TestWhatNeedsAPerson(t *testing.T) {
	onBothStores(t, map[string]func(*seeded){
		"it is gathered from every team, and from no other user or workspace": func(s *seeded) {
			ada := s.person
			for name, other := range map[string]team.Caller{"bobs": s.service.Person("bob"), "far": {User: "ada", Workspace: "/far", Person: true}} {
				s.person = other
				s.write(func(tx *db.Tx) error {
					return cmp.Or(s.addTeam(tx, name), s.asksToRun(tx, name+"-asker", name, "unseen"))
				})
				s.put(db.Agent{ID: name + "-failure", Team: name, Status: db.Failed})
				s.tellsLeader(name+"-asker", "unseen", true)
			}
			s.person = ada
			s.write(func(tx *db.Tx) error {
				return cmp.Or(s.addTeam(tx, "blue"), s.asksToRun(tx, "cleaner", "blue", "rm -r <build>"))
			})
			s.put(outOfSteps("slow"), db.Agent{ID: "poor", Status: db.Paused, Reason: journal.Budget}, db.Agent{ID: "asker", Status: db.Running},
				db.Agent{ID: "helper", Parent: "asker", Status: db.Failed}, db.Agent{ID: "patient", Status: db.Paused, RunAt: 1 << 50})
			s.tellsLeader("asker", "Just so you know.", false)
			s.tellsLeader("asker", "Drop the **table**?", true)

			page := s.get("/")
			s.has(page, "4 things to settle", "rm -r &lt;build&gt;", "Drop the <strong>table", "ran out of steps", "has spent its budget", `"?agent=helper"`)
			s.lacks(page, "unseen", "-failure", "Just so you know", "halted-helper", "halted-patient", "max_iters")
			s.has(s.get("/?team=red"), "Drop the")
			s.lacks(s.get("/?team=red"), "rm -r")
			s.has(s.get("/?agent=asker"), "Drop the")
			s.lacks(s.get("/?agent=slow"), "Drop the", "max_iters")

			allow := s.formOn("/", "allow-apr-cleaner")
			allow.refused("approval", "apr-bobs-asker")
			for _, typed := range [][]string{{"approval", "apr-far-asker"}, {"action", "retry", "agent", "bobs-failure"}, {"action", "stop", "agent", "far-asker"}} {
				if status := allow.send(typed...).Code; status != http.StatusNotFound {
					s.Errorf("%v has the status %d", typed, status)
				}
			}
		},
		"before the first agent, a hosted server offers no command for the person's own machine": func(s *seeded) {
			s.has(s.get("/"), "No agents yet", "Start a worker here")
			s.lacks(s.get("/"), "mcp-subagents login")
		},
		"a page shows the first few, and counts the rest": func(s *seeded) {
			s.write(func(tx *db.Tx) (err error) {
				for n := range 25 {
					err = cmp.Or(err, s.asksToRun(tx, fmt.Sprint("a", n), "red", "ls"), s.add(tx, outOfSteps(fmt.Sprint("f", n)), journal.Work{}))
				}
				return err
			})
			page := s.get("/")
			s.has(page, "50 things", "15 more requests", "15 more failures", `id="apr-a9"`, `id="halted-f15"`)
			s.lacks(page, `id="apr-a10"`, `id="halted-f14"`)
		},
		"an approval is answered once": func(s *seeded) {
			s.write(func(tx *db.Tx) error { return s.asksToRun(tx, "a", "red", "ls") })
			allow, always := s.formOn("/", "allow-apr-a"), s.formOn("/", "always-apr-a")
			s.has(allow.accepted(), "Allowed once.", "Nothing needs you.")
			s.has(always.refused(), "no longer waits")
			s.lacks(s.get("/"), "Always allowed:")
		},
		"always says how far it reaches, and can be withdrawn": func(s *seeded) {
			s.write(func(tx *db.Tx) error { return s.asksToRun(tx, "a", "red", "make lint") })
			s.has(s.get("/"), "template in this team may run that exact command from now on")
			page := s.formOn("/", "always-apr-a").accepted()
			s.has(page, "Always allowed: 1 grant", "make lint")
			s.lacks(s.formOn("/?team=red", regexp.MustCompile(`withdraw-grt-\w+`).FindString(page)).accepted(), "make lint")
		},
		"an answer is for the question that was shown, and is kept if it comes too late": func(s *seeded) {
			s.put(db.Agent{ID: "a", Status: db.Running})
			first := s.formOn("/", s.tellsLeader("a", "Keep the table?", true))
			second := s.formOn("/", s.tellsLeader("a", "Drop the table?", true))
			s.has(first.refused("content", "Yes, of course"), "no longer waits", "Yes, of course", "Drop the table?")
			s.has(second.refused("content", " "), "must not be empty")
			s.lacks(second.accepted("content", "No"), "the table?")
			s.has(second.accepted("content", "No"), "sent already")
			s.wasTold("a", "No")
		},
		"a failure is dismissed until the next one": func(s *seeded) {
			s.put(outOfSteps("a"))
			dismiss := s.formOn("/", "dismiss-a")
			s.has(dismiss.accepted(), "Nothing needs you.")
			s.statusIs("a", db.Failed)
			s.edit("a", func(a *db.Agent) { a.Run++ })
			s.has(dismiss.refused(), "has changed", `id="halted-a"`)
		},
		"retry and resume act once": func(s *seeded) {
			s.put(outOfSteps("a"), db.Agent{ID: "b", Status: db.Paused, Reason: journal.Stale}, db.Agent{ID: "c", Status: db.Stopped, Reason: journal.Stopped})
			for id, form := range map[string]shownForm{"a": s.formOn("/", "retry-a"), "b": s.formOn("/", "resume-b"), "c": s.formOn("/?agent=c", "resume-c")} {
				form.accepted()
				s.statusIs(id, db.Queued)
				s.has(form.refused(), "has changed")
			}
			s.wasTold("b", "Go on.")
		},
	})
}

func TestActing(t *testing.T) {
	onBothStores(t, map[string]func(*seeded){
		"words said twice are two messages, and a form sent twice is one": func(s *seeded) {
			s.put(db.Agent{ID: "a", Status: db.Running})
			stale := s.formOn("/?agent=a", "composer")
			for _, content := range []string{"yes", "no", "yes"} {
				s.has(stale.accepted("content", content), "Message sent.")
			}
			for _, path := range []string{"/?agent=a", "/?team=red&view=messages"} {
				fresh := s.formOn(path, "composer")
				s.has(fresh.accepted("content", "yes"), "Message sent.")
				s.has(fresh.accepted("content", "yes"), "sent already")
			}
			s.wasTold("a", "yes", "no", "yes", "yes", "yes")
		},
		"stop all is refused once the team has more to do, but not as it works": func(s *seeded) {
			s.put(db.Agent{ID: "a", Status: db.Running}, db.Agent{ID: "b"}, db.Agent{ID: "quick", Status: db.Running})
			shown := s.formOn("/?team=red", "stop-all")
			s.put(db.Agent{ID: "unseen", Status: db.Queued})
			s.has(shown.refused(), "nothing was stopped")
			shown = s.formOn("/?team=red", "stop-all")
			s.formOn("/?agent=b", "composer").accepted("content", "Wake up.")
			shown.refused()
			s.statusIs("a", db.Running)

			shown = s.formOn("/?team=red", "stop-all")
			s.put(db.Agent{ID: "child", Parent: "a", Status: db.Running})
			s.edit("quick", func(a *db.Agent) { a.Status, a.Finished = db.Done, true })
			s.lacks(shown.accepted(), "Stop all")
			for id, want := range map[string]db.Status{"a": db.Stopped, "b": db.Stopped, "unseen": db.Stopped, "child": db.Stopped, "quick": db.Done} {
				s.statusIs(id, want)
			}
		},
		"a worker is started once, in the team of the page": func(s *seeded) {
			start := s.formOn("/?section=new&team=red", startForm)
			s.has(start.accepted("name", "scout", "prompt", "Look\r\naround.", "template", "explorer"), "Started.", "scout")
			s.has(start.accepted("name", "scout", "prompt", "Look\r\naround.", "template", "explorer"), "already had that name")
			a, err := s.service.Agent(s.Context(), s.person, "red", "scout")
			s.must(err)
			s.has(a.Type, "explorer")
		},
		"a batch has an item for each line": func(s *seeded) {
			s.formOn("/?section=new", startForm).accepted("name", "all", "prompt", "Read {item}.", "items", "a\r\n\r\nb c\r\n")
			items, err := db.Query(s.Context(), s.service.DB, func(tx *db.Tx) ([]*db.Item, error) {
				return tx.ItemsIn(s.record("all").ID, db.ItemWaiting, 10)
			})
			s.must(err)
			if len(items) != 2 || items[1].JSON != `"b c"` {
				s.Errorf("the items are %+v", items)
			}
		},
		"a refused start keeps what was typed": func(s *seeded) {
			start := s.formOn("/?section=new", startForm)
			page := start.refused("name", "a/b", "prompt", "A long <task>", "template", "explorer", "items", "one")
			s.has(page, "The name must be", `value="a/b"`, "A long &lt;task&gt;</textarea>", `value="explorer" selected`, "one</textarea>", `"batch-fields" open`)
			s.has(start.refused("name", "a", "prompt", "x", "attempts", "many"), "number of attempts must be from 2 to 8")
			s.has(start.refused("name", "a", "prompt", "x", "attempts", "3"), "needs a check")
			s.has(start.refused("name", "a", "prompt", " "), "The task must not be empty")
		},
		"work is never merged without its version": func(s *seeded) {
			s.put(db.Agent{ID: "a", Worktree: "a"})
			for _, action := range []string{mergeAction, forceAction, commitAction, undoAction, discardAction} {
				s.has(s.formOn("/?agent=a", "composer").refused("action", action, "branch", "b"), "has changed")
			}
		},
		"agents that no process runs are not shown as running": func(s *seeded) {
			now := time.Now()
			s.put(db.Agent{ID: "orphan", Status: db.Running, Owner: "killed"}, db.Agent{ID: "due", Status: db.Queued, RunAt: now.Add(-time.Hour).UnixMilli()})
			for _, path := range []string{"/", "/?team=red", "/?agent=orphan", "/?agent=due"} {
				s.has(s.get(path), "Nothing is running", "mcp-subagents worker", "Not running")
				s.lacks(s.get(path), ">Running</span>")
			}
			process, leave, err := s.service.Process.Join(s.Context(), s.service.Workspaces.Config.StateDir)
			s.must(err)
			defer leave()
			s.edit("orphan", func(a *db.Agent) { a.Owner = process })
			s.lacks(s.get("/"), "Nothing is running", "Not running", "to settle")
		},
		"a process that is busy hides no agent whose provider has no key": func(s *seeded) {
			process, leave, err := s.service.Process.Join(s.Context(), s.service.Workspaces.Config.StateDir)
			s.must(err)
			defer leave()
			due := func(id, model string) db.Agent { return db.Agent{ID: id, Model: model, Status: db.Queued, RunAt: 1} }
			s.put(db.Agent{ID: "busy", Model: "anthropic/a", Status: db.Running, Owner: process}, due("behind", "anthropic/b"), due("here", "openai/c"))
			s.lacks(s.get("/"), "Not running", "to settle")
			s.put(due("keyless", "gemini/d"))
			for _, path := range []string{"/", "/?team=red", "/?agent=keyless"} {
				s.has(s.get(path), "Some agents are not running", "no key for gemini/d", "Not running", "<title>(1) ")
			}
			s.has(s.get("/"), "1 thing to settle", "No process runs keyless")
			s.lacks(s.get("/?agent=behind"), "Not running")
		},
	})
}

func TestAFolderThatWasDeletedIsNotMadeAgain(t *testing.T) {
	s := newSeeded(t, emptyStore(t))
	own, gone := s.person, filepath.Join(t.TempDir(), "gone")
	s.handler = New(Options{Team: s.service, Person: func(context.Context) team.Caller { return own }, Everywhere: true,
		Woken: func(workspace string) { t.Errorf("a worker is started in %s", workspace) }})
	s.person.Workspace = gone
	s.write(func(tx *db.Tx) error { return s.addTeam(tx, "old") })
	s.put(db.Agent{ID: "a", Team: "old", Status: db.Failed}, db.Agent{ID: "b", Team: "old", Status: db.Queued, RunAt: 1})
	for _, path := range []string{"/", "/?team=old", "/?section=new&team=old"} {
		s.has(s.get(path), "gone is gone")
	}
	s.get("/?section=spend&team=old")
	message := s.formOn("/?team=old&view=messages", "composer")
	s.has(noticeIn(message.send("content", "Go on.")), "is gone")
	s.has(noticeIn(message.send("action", startAction, "name", "c", "prompt", "Look.")), "is gone")
	s.has(noticeIn(s.formOn("/", "retry-a").send()), "is gone")
	s.write(func(tx *db.Tx) error { return s.asksToRun(tx, "d", "old", "ls") })
	s.has(noticeIn(s.formOn("/", "allow-apr-d").send()), "is gone")
	s.formOn("/?team=old", "stop-all").accepted()
	if _, err := os.Stat(gone); err == nil {
		t.Error("the folder is back")
	}
}

func TestReasonsAreInPlainWords(t *testing.T) {
	for reason := range reasons() {
		cause := fmt.Sprintf("It needs a, which ended as failed (%s). Its ttl_seconds ran out. Raise react_config.max_iters.", reason)
		if words := problemText(&db.Agent{Reason: reason, Problem: remedy.Problem{Cause: cause}}); strings.Contains(words, "_") {
			t.Errorf("%q has jargon", words)
		}
	}
}

// The front page of 10,000 agents, of which a third each wait for approval, have failed, and run.
func BenchmarkNeedsPage(b *testing.B) {
	s := newSeeded(b, b.TempDir())
	s.write(func(tx *db.Tx) (err error) {
		for n := range 3334 {
			running := db.Agent{ID: fmt.Sprint("r", n), Status: db.Running}
			err = cmp.Or(err, s.asksToRun(tx, fmt.Sprint("a", n), "red", "ls"),
				s.add(tx, outOfSteps(fmt.Sprint("f", n)), journal.Work{}), s.add(tx, running, journal.Work{}))
		}
		return err
	})
	b.ReportAllocs()
	for b.Loop() {
		s.get("/")
	}
}
