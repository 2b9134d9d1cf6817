package integration

import (
	"testing"

	"github.com/mcpsubagents/mcp-subagents/integration/internal/scripted"
)

func TestRunShowsABatchAsABarAndAsksForItsMembers(t *testing.T) {
	w := newWorld(t, "MAX_RUNNING=1")
	job := w.script(scripted.Func(func(r *request) reply { return bash("touch " + markedItem(r)) }), say("ok"))
	term := w.onTerminal(`printf 'one\ntwo\nthree\nfour\n' > items; exec "$0" run --name all --items-from - '%s' < items > table`, withMarkedItem(job))
	term.shows("all.1")
	term.answer("Allow it?", "y\n")
	term.shows("█████░░░░░░░░░░░░░░░ 1/4")
	term.answer("Allow it?", "\x03")
	contains(t, term.ends(130), "1 of 4 done")
	var statuses []string
	for _, row := range printedRows(t, w.read("table")) {
		statuses = append(statuses, row.Status)
	}
	equal(t, "the rows", statuses, []string{"done", "stopped", "stopped", "stopped"})
	equal(t, "the files", []bool{exists(w.path("one")), exists(w.path("two"))}, []bool{true, false})
}
