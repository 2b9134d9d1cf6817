package integration

import "testing"

func TestAWorkersBatchPassesItsRulesAndHooks(t *testing.T) {
	w := newWorld(t, "MODE=bypass")
	w.write("open.txt", "")
	w.write("closed.txt", "")
	w.configure(`
agents: {boss: {description: Delegates., tools: [AgentCreate, Read, Glob], permissions: {deny: ["AgentCreate(reviewer)"]}}}
hooks: {PreToolUse: [{matcher: AgentCreate, command: "if grep -q closed.txt; then echo not those >&2; exit 2; fi"}]}`)
	member := w.script(say("looked"))
	create := func(template, source string) reply {
		return call("AgentCreate", args{"name": "all", "prompt": member, "subagent_type": template, "items_from": source, "wait_seconds": longWait})
	}
	job := w.script(create("reviewer", "files:open.txt"), create("explorer", "files:closed.txt"), create("explorer", "files:open.txt"), say("ok"))
	boss := is(t, w.stdio().run("boss", job, as("boss")), done)
	results := w.last(job).Results()
	contains(t, results[0], "AgentCreate(reviewer)")
	contains(t, results[1], "not those")
	contains(t, results[2], "1 of 1 done", "looked")
	equal(t, "refused calls, and members that ran", []int{len(boss.Evidence.Refused), member.Count()}, []int{2, 1})
}
