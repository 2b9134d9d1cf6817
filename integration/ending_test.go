package integration

import (
	"testing"

	"github.com/mcpsubagents/mcp-subagents/integration/internal/leader"
	"github.com/mcpsubagents/mcp-subagents/integration/internal/scripted"
)

func TestADeniedApprovalEndsAWorkerThatStopsOnReject(t *testing.T) {
	w := newWorld(t)
	w.template("proud", "react_config: {stop_on_reject: true}")
	ide := w.stdio()
	is(t, ide.run("a", w.script(bash("touch file")), args{"subagent_type": "proud"}), "needs_approval")
	approval := ide.list().Approvals[0]
	want := leader.Approval{ID: approval.ID, Agent: "a", Tool: "Bash", Summary: "touch file", Reason: approval.Reason}
	equal(t, "the approval", approval, want)
	a := is(t, ide.decide("a", "touch file", "deny", args{"reason": "not today"}), "failed/rejected")
	contains(t, a.Error, "not today")
	equal(t, "refused", a.Evidence.Refused, []string{"Bash: touch file"})
}

func TestAnOutagePausesAWorkerAndLosesNothing(t *testing.T) {
	w := newWorld(t)
	w.configure("retry_seconds: 0.1")
	ide := w.stdio()
	job := w.script(look(0), scripted.Func(func(r *request) reply {
		if r.Last().Role == scripted.Result {
			return scripted.Fail(503, "overloaded", "Come back later.")
		}
		return say("back in business")
	}))
	contains(t, is(t, ide.run("a", job), "paused/unreachable").Error, "Come back later.")
	equal(t, "steps", is(t, ide.ask("a", "try now"), done).Usage.Steps, 2)
}
