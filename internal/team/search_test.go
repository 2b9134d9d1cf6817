package team

import (
	"fmt"
	"strings"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
)

func (f *fixture) search(c Caller, request SearchRequest) (hits string, next SearchCursor) {
	f.Helper()
	result, err := f.Search(f.Context(), c, request)
	f.must(err)
	for _, hit := range result.Hits {
		hits += fmt.Sprintf("%s %s %s[%s]\n", hit.Agent.Name, hit.Place, hit.Key, hit.Match)
	}
	return hits, result.Next
}

func TestSearchFindsWhatAPersonCanRead(t *testing.T) {
	f := newFixture(t)
	f.Secrets.Add("a-secret-of-the-server")
	id := f.create(f.leader, CreateRequest{Name: "digger", Prompt: "Raise it by 100%"})
	call := journal.Call{Name: "Bash", Arguments: `{"command":"echo \"caf\u00e9\" \u003e C:\\tmp"}`}
	f.step(id, setupEntry("You are a worker."), journal.Entry{Reply: &journal.Reply{Text: "Let me see.", Calls: []journal.Call{call}}},
		resultEntry(0, "line one\tÜBER a-secret-of-the-server"))
	f.end(id, journal.Completed, journal.Work{Response: "It's snake_case.", Output: []byte(`{"verdict":"fine \u0026 dandy"}`)})
	for phrase, want := range map[string]string{
		"100%":             "digger task [100%]\n",
		"IT'S SNAKE_":      "digger answer [It's snake_]\n",
		"fine & dandy":     "digger answer [fine & dandy]\n",
		"DIGG":             "digger name [digg]\n",
		"let me":           "digger transcript 2-0[Let me]\n",
		`"CAFÉ" > c:\tmp`:  "digger transcript 2-1[\"café\" > C:\\tmp]\n",
		"one\tüber":        "digger transcript 2-1[one\tÜBER]\n",
		"Raise%100":        "",
		"R_ise":            "",
		"command":          "",
		"verdict":          "",
		"arguments":        "",
		"u00e9":            "",
		"You are a worker": "",
		"a-secret-of":      "",
		"\x00\xff":         "",
	} {
		got, _ := f.search(f.leader, SearchRequest{Phrase: phrase})
		f.equal(phrase, got, want)
	}
	for _, test := range []struct {
		caller            Caller
		everywhere, finds bool
	}{
		{Caller{User: "another", Workspace: f.leader.Workspace}, true, false},
		{Caller{User: f.leader.User, Workspace: "/elsewhere"}, false, false},
		{Caller{User: f.leader.User, Workspace: "/elsewhere"}, true, true},
	} {
		got, _ := f.search(test.caller, SearchRequest{Phrase: "100%", Everywhere: test.everywhere})
		f.equal(fmt.Sprint(test), got != "", test.finds)
	}
}

func TestSearchGoesOnWhereItStopped(t *testing.T) {
	f := newFixture(t)
	var want []string
	for n := range maxHits + agentsPerRead {
		name := fmt.Sprint("short-", n)
		f.finish(f.start(name), "a needle")
		want = append([]string{name + " answer [needle]\n"}, want...)
	}
	// The budget ends in this transcript between a call and its result.
	long, entries := f.start("long"), []journal.Entry{setupEntry(""), replyEntry(strings.Repeat("hay ", searchBudget/4))}
	for len(entries) < entriesPerRead {
		entries = append(entries, replyEntry("hay"))
	}
	f.step(long, append(entries, replyEntry("", "Read"), resultEntry(0, "a needle"))...)

	hits, next := f.search(f.leader, SearchRequest{Phrase: "needle"})
	f.equal("the first stretch", fmt.Sprint(hits, next.Entries), fmt.Sprint(entriesPerRead+1))
	for next != (SearchCursor{}) {
		var more string
		more, next = f.search(f.leader, SearchRequest{Phrase: "needle", From: next})
		f.equal("a stretch is bounded", strings.Count(more, "\n") <= maxHits, true)
		hits += more
	}
	f.equal("all hits", hits, fmt.Sprintf("long transcript %d-0[needle]\n", entriesPerRead+1)+strings.Join(want, ""))
}
