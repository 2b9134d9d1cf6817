package team

import (
	"slices"
	"strings"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
)

func TestImportOfABatch(t *testing.T) {
	const window = "MCP_SUBAGENTS_MAX_RUNNING=3"
	checkRules(t, []rule{
		{"an unfinished one arrives whole, and a message runs what is not done, with no mail twice", func(f *fixture) {
			f.configure("", window)
			name := strings.Repeat("n", maxName)
			id := f.numberedBatch(name, 4)
			f.say(f.leader, name, "first")
			f.startChild(memberID(id, 3), "helper")
			f.finish(memberID(id, 1), "one")
			f.takeMail(memberID(id, 2))
			f.fail(memberID(id, 2))
			target := f.imported("", f.export(unchanged))
			target.is(id, "paused (stale)")
			target.equal("the counts", target.get(id).Batch, f.get(id).Batch)
			target.equal("the list", names(target.list(target.leader, "")), name)
			member := target.get(memberID(id, 3))
			target.equal("a member", []int{member.Position, member.Depth, len(target.specOf(member.ID).Permissions)}, []int{3, 1, 1})
			target.say(target.leader, name, "second")
			target.batchTurn(id)
			target.is(memberID(id, 1), "done")
			target.equal("the failed one's mail", target.takeMail(memberID(id, 2)), []string{"second"})
			target.equal("the unfinished one's", target.takeMail(memberID(id, 3)), []string{"second"})
			target.equal("the unstarted one's", target.takeMail(memberID(id, 4)), []string{"Look at 4.", "first", "second"})
		}},
		{"a finished one has the same table, and its cost counts once", func(f *fixture) {
			id := f.doneBatch("all", 2, "ok")
			for _, payer := range []string{id, memberID(id, 1)} {
				f.edit(payer, func(a *db.Agent) { a.Usage.CostUSD = new(0.5) })
			}
			target := f.imported("", f.export(unchanged))
			target.is(id, "done")
			target.equal("the table", target.read("all", ResultView, 0), f.read("all", ResultView, 0))
			target.equal("the team's cost", target.list(target.leader, "").TeamCostUSD, new(0.5))
		}},
		{"members that went on during the export are counted as they arrive", func(f *fixture) {
			f.configure("", window)
			id := f.numberedBatch("all", 4)
			early, _, _ := strings.Cut(f.export(unchanged), "\n")
			f.finish(memberID(id, 1), "one")
			f.batchTurn(id)
			f.fail(memberID(id, 4))
			_, members, _ := strings.Cut(f.export(unchanged), "\n")
			target := f.imported("", early+"\n"+members)
			target.equal("the counts", target.get(id).Batch, f.get(id).Batch)
		}},
		{"a member that the export lacks is started afresh", func(f *fixture) {
			id := f.numberedBatch("all", 1)
			batch, _, _ := strings.Cut(f.export(unchanged), "\n")
			target := f.imported("", batch)
			target.say(target.leader, "all", "go on")
			target.batchTurn(id)
			target.is(memberID(id, 1), "queued")
		}},
		{"a damaged one is refused", func(f *fixture) {
			id := f.numberedBatch("all", 1)
			export := f.export(unchanged)
			target := newFixture(f.TB)
			for _, change := range []struct{ old, new, want string }{
				{`"member":"` + memberID(id, 1), `"member":"sub-other`, "not its member"},
				{`"state":"started"`, `"state":"odd"`, "item 1"},
				{`"kind":"items"`, `"kind":"items","winner":2`, "attempt 2"},
				{`"position":1`, `"position":2`, "no item for it"},
			} {
				_, _, err := target.Import(f.Context(), target.person, strings.Replace(export, change.old, change.new, 1), false)
				f.contains(err, change.want, "nothing was imported")
			}
		}},
		{"it takes nothing from another user's agent", func(f *fixture) {
			source := f.create(f.leader, CreateRequest{Name: "find", OutputSchema: `{"type":"array"}`})
			id := f.create(f.leader, CreateRequest{Name: "all", ItemsFrom: "agent:find"})
			lines := strings.Split(f.export(unchanged), "\n")
			target := f.imported("", lines[0])
			stranger := target.person
			stranger.User = "stranger"
			_, _, err := target.Import(f.Context(), stranger, lines[1], false)
			f.must(err)
			sp := target.specOf(id)
			f.equal("it names the source", sp.Batch.Source == source || slices.Contains(sp.DependsOn, source), false)
		}},
	})
}
