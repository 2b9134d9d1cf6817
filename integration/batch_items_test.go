package integration

import (
	"strings"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/integration/internal/scripted"
)

// batchOfChecks starts a batch whose members only answer, and waits until all that may run are at their checks.
func batchOfChecks(w *world, ide *ide, arguments args, waiting int) {
	w.t.Helper()
	ide.start("all", w.script(say("ok")), arguments)
	store := w.store()
	eventually(w.t, "the members wait", func() bool {
		var n int
		must(w.t, store.QueryRowContext(w.t.Context(), `SELECT count(*) FROM agents WHERE status = 'needs_approval'`).Scan(&n))
		return n == waiting
	})
}

func TestOneAnswerHoldsForTheChecksOfAllMembers(t *testing.T) {
	const check, running = `echo "{item}" >> seen`, 8
	items := []string{"two words", "$(touch ran)"}
	for n := range running {
		items = append(items, label("item", n))
	}
	for decision, want := range map[string]struct {
		state string
		lines int
	}{"allow": {done, len(items)}, "always": {done, len(items)}, "deny": {"paused/failing", 0}} {
		t.Run(decision, func(t *testing.T) {
			w := newWorld(t, "MAX_RUNNING=8")
			ide := w.stdio()
			batchOfChecks(w, ide, args{"items": items, "check": check}, running)
			ide.kill()

			ide = w.stdio()
			open := ide.list().Approvals
			equal(t, "the requests", []any{len(open), open[0].Agent, open[0].Summary}, []any{1, "all", check})
			answered := ide.call("AgentApprove", verdict(open[0], decision))
			is(t, ide.entry(answered, "all"), want.state)
			equal(t, "later requests and checks that ran", []int{len(answered.Approvals), strings.Count(w.read("seen"), "\n")}, []int{0, want.lines})
		})
	}
}

func TestTheAnswerAlsoHoldsForTheChecksBeforeAMerge(t *testing.T) {
	w := newWorld(t, "SANDBOX=off")
	w.commitFiles(map[string]string{"items.csv": "name;cost\r\na;1,5\r\nb;2,5\r\n"})
	job := w.script(scripted.Func(func(r *request) reply {
		_, name, _ := strings.Cut(r.Heard(), "write:")
		return write(name[:1], "new\n")
	}), say("ok"))
	log := w.path("../checks")
	ide := w.stdio()
	asked := ide.call("AgentCreate", args{"name": "all", "prompt": job.String() + " write:{name}", "items_from": "rows:items.csv",
		"subagent_type": "coder", "check": "echo {cost} >> " + log, "wait_seconds": longWait})
	is(t, ide.entry(ide.call("AgentApprove", verdict(asked.Approvals[0], "allow")), "all"), done)
	ide.call("AgentMerge", args{"agents": []string{"all"}})
	equal(t, "the files, and a member's checks", []any{w.read("a") + w.read("b"), strings.Count(w.read("../checks"), "1,5")}, []any{"new\nnew\n", 2})
}

func TestAttemptsShareOneApproval(t *testing.T) {
	w := newWorld(t, "SANDBOX=off")
	w.commitFiles(map[string]string{"a": ""})
	ide := w.stdio()
	batchOfChecks(w, ide, args{"attempts": 3, "check": "touch checked"}, 3)
	open := ide.list().Approvals
	equal(t, "the requests", len(open), 1)
	is(t, ide.entry(ide.call("AgentApprove", verdict(open[0], "allow")), "all"), done)
}
