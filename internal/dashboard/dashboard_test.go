package dashboard

import (
	"context"
	"fmt"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/text/remedy"
)

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("\n got %+v\nwant %+v", got, want)
	}
}

func TestEveryRemedyIsWordedForTheDashboard(t *testing.T) {
	advice := browser{}.Advice()
	for code := range (remedy.Leader{}).Advice() {
		t.Run(string(code), func(t *testing.T) {
			if advice[code] == "" || regexp.MustCompile(`Agent[A-Z]|TeamSay|TemplateList|leader|[Tt]he user|--`).MatchString(advice[code]) {
				t.Errorf("%q is no advice for someone who has only buttons", advice[code])
			}
		})
	}
	equal(t, sentence(explain(remedy.InvalidArgument("content", "must not be empty"))), "A message must not be empty.")
}

func TestArgumentsKeepTheirOrderOrStayWhole(t *testing.T) {
	equal(t, arguments(`{"z":"a\nb","a":[1, 2],"n":null}`), []argument{{"z", "a\nb"}, {"a", "[1, 2]"}, {"n", "null"}})
	for _, odd := range []string{"", `{"a":`, `[1]`, `{"a":1} {"b":2}`, "{" + strings.Repeat(`"a":1,`, 50) + `"b":2}`} {
		equal(t, arguments(odd), []argument{{"arguments", odd}})
	}
}

func FuzzArguments(f *testing.F) {
	f.Add(`{"command":"ls","timeout":5}`)
	f.Add(`{"a":{"b":`)
	f.Fuzz(func(t *testing.T, call string) {
		if all := arguments(call); len(all) == 0 && strings.Trim(call, "{} \t\r\n") != "" {
			t.Errorf("nothing of %q is shown", call)
		}
	})
}

func TestAMatchKeepsItsAncestorsInTheTree(t *testing.T) {
	newestFirst := []*db.Agent{
		{ID: "orphan", Parent: "deleted"}, {ID: "a2", Parent: "a"}, {ID: "b"}, {ID: "a11", Parent: "a1"}, {ID: "a1", Parent: "a"}, {ID: "a"},
	}
	drawn := func(part string) (rows []string) {
		for _, b := range Tree(newestFirst, true, func(a *db.Agent) bool { return strings.Contains(a.ID, part) }) {
			rows = append(rows, fmt.Sprint(b.ID, " ", b.Level, b.Last, b.ancestorOnly))
		}
		return rows
	}
	equal(t, drawn(""), []string{"orphan 0 false false", "b 0 false false", "a 0 false false", "a1 1 false false", "a11 2 true false", "a2 1 true false"})
	equal(t, drawn("11"), []string{"a 0 false true", "a1 1 true true", "a11 2 true false"})
	equal(t, drawn("none"), nil)
}

// An import can name any parent.
func TestTheTreeLosesNoAgentToACycle(t *testing.T) {
	agents := []*db.Agent{{ID: "self", Parent: "self"}, {ID: "b", Parent: "a"}, {ID: "a", Parent: "b"}}
	equal(t, len(Tree(agents, false, func(*db.Agent) bool { return true })), len(agents))
}

func TestARenderingOutlastsItsRequestButNotForEver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		request, leave := context.WithCancel(t.Context())
		rendering, stop := linger(request)
		defer stop()
		time.Sleep(time.Hour)
		leave()
		left := time.Now()
		<-rendering.Done()
		equal(t, time.Since(left), lingering)
	})
}

func TestFigures(t *testing.T) {
	equal(t, []string{number(1_002_003), Compact(999), Compact(12_345), Compact(999_999), duration(999), duration(61_000), duration(3_720_000), duration(90_000_000)},
		[]string{"1,002,003", "999", "12.3k", "1.0M", "<1s", "1m 01s", "1h 02m", "1d 1h"})
	equal(t, []string{cost(nil, true), cost(new(0.0), false), cost(new(0.5), true)}, []string{"–", "$0.00", "at least $0.50"})
}
