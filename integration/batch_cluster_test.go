package integration

import (
	"strings"
	"testing"
)

func TestABatchWhoseMembersEndAtOnceOnTwoMachines(t *testing.T) {
	const items = 60
	w := newWorld(t, "MAX_RUNNING=20")
	w.usePostgres()
	_, ide := w.machine()
	w.machine()
	var list []string
	for n := range items {
		list = append(list, label("item", n))
	}
	gate := w.hold(say("ok"))
	job := w.script(look(1), gate)
	ide.start("all", job, args{"items": list})
	w.request(job, 2*20-1) // the window is full, and each member is at its last step
	gate.Release()

	batch := is(t, ide.wait("all"), done)
	equal(t, "steps and requests", []int{batch.Usage.Steps, job.Count()}, []int{2 * items, 2 * items})
	equal(t, "rows that are done", strings.Count(ide.read("all", "result", 0), `"status":"done"`), items)
	omits(t, w.log.String(), "deadlock", "a turn failed")
}
