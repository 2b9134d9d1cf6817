package integration

import "testing"

func TestARepeatedCreateIsTheSameAgentUntilItsResultIsDelivered(t *testing.T) {
	w := newWorld(t)
	ide := w.stdio()
	job, held := ide.busy("a", say("paid for once"))
	first := ide.peek("a")
	equal(t, "while it runs", ide.start("a", job, args{"wait_seconds": 0.01, "description": nil}).ID, first.ID)
	held.Release()
	ide.watch("a", done)
	ide.kill()

	ide = w.stdio()
	again := ide.run("a", job)
	equal(t, "while its result is undelivered", []any{again.ID, again.Response, job.Count()}, []any{first.ID, "paid for once", 1})
	if ide.run("a", job).ID == first.ID || job.Count() != 2 {
		t.Error("after delivery, the same call must start new work")
	}
}

func TestIdenticalCreatesAtOnceMakeOneAgent(t *testing.T) {
	w := newWorld(t)
	windows, held := []*ide{w.stdio(), w.stdio()}, w.hold(say("ok"))
	job := w.script(held)
	var calls []func() report
	for n := range 10 {
		calls = append(calls, windows[n%2].begin("AgentCreate", args{"name": "a", "prompt": job}))
	}
	for _, answer := range calls {
		answer()
	}
	held.Release()
	is(t, windows[0].wait("a"), done)
	equal(t, "members and model calls", []int{len(windows[0].list().Agents), job.Count()}, []int{1, 1})
}
