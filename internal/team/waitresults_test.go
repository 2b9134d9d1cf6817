package team

import (
	"testing"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
)

func TestAPersonsWait(t *testing.T) {
	await := func(f *fixture, wait Wait) Results {
		f.Helper()
		wait, err := f.Pin(f.Context(), f.person, wait)
		f.must(err)
		results, err := f.AwaitResults(f.Context(), f.person, wait, time.Hour)
		f.must(err)
		return results
	}
	park := func(f *fixture, id string) {
		a := f.claim(id)
		f.edit(a.ID, func(a *db.Agent) { a.Owner, a.RunAt = "", time.Now().Add(24*time.Hour).UnixMilli() })
	}
	checkRules(t, []rule{
		{"it lasts until all have finished, and delivers nothing", func(f *fixture) {
			f.finish(f.start("a"), "one")
			b := f.start("b")
			time.AfterFunc(time.Minute, func() { f.finish(b, "two") })
			f.contains(await(f, f.newWait(f.person, "a", "b")).Text(), "one", "two")
			f.equal("the leader's", names(f.ends()), "a b")
		}},
		{"with no name, a result that the leader has had does not end it, and one that it takes meanwhile does", func(f *fixture) {
			f.ends(f.finish(f.start("old"), "stale"))
			a := f.start("a")
			f.start("b")
			time.AfterFunc(time.Minute, func() {
				f.finish(a, "fresh")
				f.ends(a)
			})
			wait := f.newWait(f.person)
			wait.Any = true
			results := await(f, wait)
			f.contains(results.Text(), "fresh")
			f.omits(results.Text(), "stale")
			f.equal("unfinished", results.Unfinished[0].Name, "b")
		}},
		{"it ends for a pause or an approval of what it waits for, and of nothing else", func(f *fixture) {
			source := f.start("source")
			f.create(f.leader, CreateRequest{Name: "a", DependsOn: []string{source}})
			child := f.startChild(source, "child")
			f.pause(f.start("stranger"))
			f.equal("over", await(f, f.newWait(f.person, "a")).Over, false)
			f.ask(child, "touch made")
			f.contains(await(f, f.newWait(f.person, "a")).Text(), "touch made")
			f.pause(source)
			f.equal("shown", await(f, f.newWait(f.person, "a")).Shown[0].Name, "source")
		}},
		{"it ends for a question while that is open", func(f *fixture) {
			a := f.start("a")
			f.step(a, setupEntry("S"), replyEntry("", "TeamSay", "AgentWait"))
			f.sayAndWait(f.as(a), "leader", "Tabs?")
			park(f, a)
			f.contains(await(f, f.newWait(f.person, "a")).Text(), "Tabs?")
			f.edit(a, func(a *db.Agent) { a.RunAt = time.Now().UnixMilli() })
			f.step(a, resultEntry(0, "No message came."))
			park(f, a)
			f.equal("over after its time ran out", await(f, f.newWait(f.person, "a")).Over, false)
		}},
		{"it says that an agent was deleted", func(f *fixture) {
			f.start("a")
			wait := f.newWait(f.person, "a")
			f.remove("a")
			f.equal("deleted", await(f, wait).Deleted, true)
		}},
	})
}
