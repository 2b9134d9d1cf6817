package dashboard

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/team"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/tasklist"
)

// agentPaths returns the address of all that the dashboard serves about an agent.
func agentPaths(id string) []string {
	paths := []string{"/?agent=" + id + "&part=answer", "/?agent=" + id + "&part=task", "/?section=new&agent=" + id, "/table.csv?agent=" + id}
	for _, view := range []string{"", team.TranscriptView, team.DiffView, team.TasksView, team.MessagesView} {
		paths = append(paths, "/?agent="+id+"&view="+view, "/text?agent="+id+"&view="+view)
	}
	return paths
}

func (s *seeded) notFound(paths ...string) {
	s.Helper()
	for _, path := range paths {
		if code := s.request(path).Code; code != http.StatusNotFound {
			s.Errorf("%s has the status %d", path, code)
		}
	}
}

func TestWhatAPageMustNotShow(t *testing.T) {
	onBothStores(t, map[string]func(*seeded){
		"another user's agents, or another workspace's": foreignAgents,
		"a secret in what an agent has made":            secretsInWork,
		"a secret in a description or an error":         secretsInWords,
		"the start of a secret where a text is cut":     secretAtTheCut,
		"a fault of the store for an odd address": func(s *seeded) {
			s.addBatch(db.Batch{Kind: db.OverItems}, []string{`"one"`})
			for _, odd := range []string{"%00", "%ff"} {
				s.notFound("/?team="+odd, "/?agent="+odd, "/text?team=red&view="+odd)
				s.has(s.get("/?team=red&status="+odd), "No agent matches.")
				s.has(s.get("/?agent=b&status="+odd), "No item matches.")
				s.lacks(s.get("/table.csv?agent=b&status="+odd), "one")
			}
		},
	})
}

func foreignAgents(s *seeded) {
	ada := s.person
	s.put(db.Agent{ID: "own", Status: db.Running})
	form := s.formOn("/?agent=own", "composer")
	for name, other := range map[string]team.Caller{"bobs": s.service.Person("bob"), "far": {User: "ada", Workspace: "/far", Person: true}} {
		id := name + "-agent"
		s.person = other
		s.write(func(tx *db.Tx) error { return cmp.Or(s.addTeam(tx, name), s.asksToRun(tx, id, name, "ls")) })
		s.person = ada
		s.notFound(append(agentPaths(id), "/?team="+name, "/?view=messages&team="+name, "/?section=new&team="+name)...)
		for _, path := range []string{"/", "/?section=teams", searchFor("-agent")} {
			s.lacks(s.get(path), name)
		}
		for action := range actions() {
			if code := form.send("action", action, "agent", id, "approval", "apr-"+id, "content", "Hello.").Code; code != http.StatusNotFound {
				s.Errorf("%s on %s has the status %d", action, id, code)
			}
		}
	}
}

func secretsInWork(s *seeded) {
	s.service.Secrets.Add(storeKey)
	work := journal.Work{Response: storeKey, Output: json.RawMessage(`["` + storeKey + `"]`), Evidence: journal.Evidence{
		Refused: []string{storeKey}, Check: &journal.Check{Command: storeKey, Output: storeKey},
	}}
	setup := &journal.Setup{Tasks: []tasklist.Task{{ID: "1", Subject: storeKey, Description: storeKey, Owner: storeKey}}}
	s.withJournal(db.Agent{}, work, journal.Entry{Setup: setup}, called(storeKey), resulted(journal.Result{Text: storeKey}))
	s.addBatch(db.Batch{Kind: db.OfAttempts}, []string{`"one"`}, member{Work: work})
	for _, path := range append(agentPaths("a"), agentPaths("b")...) {
		if strings.Contains(s.request(path).Body.String(), storeKey) {
			s.Errorf("%s shows the secret", path)
		}
	}
	s.has(s.get("/?agent=a&view=tasks"), "[redacted]")
}

func secretsInWords(s *seeded) {
	s.service.Secrets.Add(storeKey)
	_, teamErr := s.service.CreateTeam(s.Context(), s.person, "red", "Uses "+storeKey)
	_, agentErr := s.service.Create(s.Context(), s.person, team.CreateRequest{Team: "red", Name: "a", Prompt: "Look.", Description: "Has " + storeKey})
	s.must(cmp.Or(teamErr, agentErr))
	s.has(s.get("/?team=red"), "Uses [redacted]", "Has [redacted]")
	s.has(noticeIn(s.formOn("/?section=new", startForm).send("name", "/"+storeKey, "prompt", "Look.")), "/[redacted]")
}

func secretAtTheCut(s *seeded) {
	s.service.Secrets.Add(storeKey)
	tasks := map[string]string{
		"split":     strings.Repeat("x", proseSize-len(storeKey)/2) + storeKey,
		"shortened": storeKey + strings.Repeat("x", proseSize),
	}
	for name, task := range tasks {
		page := s.formOn("/?section=new", startForm).accepted("name", name, "prompt", task+" and more")
		s.has(page, "Read it all")
		s.lacks(page, storeKey[:len(storeKey)/2])
	}
}

func TestACutRequestShowsItsWholeCallAtTheCostOfOneStep(t *testing.T) {
	cost := func(steps int) float64 {
		var entries []journal.Entry
		for n := range steps {
			entries = append(entries, called(fmt.Sprint("earlier ", n)), resulted(journal.Result{}))
		}
		s := newSeeded(t, emptyStore(t))
		s.withJournal(db.Agent{Status: db.NeedsApproval}, journal.Work{}, append(entries, called("another", "the whole command"), resulted(journal.Result{}))...)
		s.write(func(tx *db.Tx) error {
			return tx.SaveApproval(&db.Approval{
				ID: "apr", User: s.person.User, Team: "red", Agent: "a", CallKey: journal.CallKey("a", len(entries)+1, 1) + "/0a",
				Summary: policy.Shown{Summary: strings.Repeat("x", policy.MaxSummary+1)}.Cut().Summary, Permit: "{}",
			})
		})
		s.has(s.get("/"), "the whole command")
		s.lacks(s.get("/"), "another", "earlier")
		return testing.AllocsPerRun(1, func() { s.get("/") })
	}
	if little, much := cost(1), cost(1000); much > 1.5*little {
		t.Errorf("%v allocations with a long journal, and %v with a short one", much, little)
	}
}
