package integration

import (
	"net/http"
	"path/filepath"
	"testing"
)

func TestWorkThatPassesOnlyWithAChangedCheckNeedsForce(t *testing.T) {
	w := newWorld(t, "MODE=bypass")
	w.commitFiles(map[string]string{
		"state": "broken\n", "tools/gate.sh": "grep -q mended state\n", "tests/test_a.sh": "true\n",
	})
	check := args{"check": "sh tools/gate.sh && sh tests/test_a.sh"}
	ide := w.stdio()
	ide.code("honest", bash("echo mended > state; echo true >> tests/test_a.sh"), check)
	equal(t, "honest work's tampered files", len(ide.wait("honest").Evidence.Check.Tampered), 0)

	ide.code("easy", bash("echo true > tools/gate.sh"), check)
	equal(t, "tampered files", ide.wait("easy").Evidence.Check.Tampered, []string{"tools/gate.sh"})
	is(t, ide.run("reviewer", w.script(say("ok")), args{"depends_on": []string{"easy"}}), done)
	contains(t, ide.mergeRefused("reviewer"), "tools/gate.sh", "pass force")
	contains(t, w.cliFails("merge", "easy"), "tools/gate.sh", "--force")
	w.cli("merge", "--force", "easy")
	equal(t, "the script", w.read("tools/gate.sh"), "true\n")
}

func TestAnApprovedCheckRunsOnTheMergedResultAndItsWorkerFixesTheFailure(t *testing.T) {
	w := newRepository(t)
	const check = "touch ../ran; test ! -e rival || test -e truce || { echo there is a rival; exit 1; }"
	ide := w.stdio()
	ide.start("a", w.script(write("own", "x"), say("ok")), as("coder"), args{"check": check})
	w.cli("approve", ide.approval("a").ID)
	is(t, ide.wait("a"), done)
	w.write("rival", "")
	contains(t, ide.mergeRefused("a"), "the check of a", "\nthere is a rival")
	equal(t, "merged, or run in the workspace", exists(w.path("own")) || exists(w.path("../ran")), false)

	ide.steer("a", write("truce", "x"))
	w.write("unrelated", "")
	w.cli("merge", "a")
	equal(t, "the merged files", w.read("own")+w.read("truce"), "xx")
}

func TestTheDashboardShowsAFailedCheckAndMergesAnyway(t *testing.T) {
	w := newRepository(t, "MODE=bypass")
	ide := w.stdio()
	ide.code("a", write("own", "x"), args{"check": "! cat rival"})
	w.write("rival", "<b>rival</b>")
	a := ide.wait("a")
	page := pageOf(a, "diff")
	v := w.visitUI()
	_, refusal := v.send(http.MethodPost, page, v.formFor(page, "merge", a), v.origin)
	contains(t, refusal, "&lt;b&gt;rival", "Merge anyway")
	equal(t, "merged", exists(w.path("own")), false)
	v.post(page, v.formFor(page, "force", a), http.StatusOK)
	equal(t, "the merged file", w.read("own"), "x")
}

func TestAKillDuringAMergesCheckLeavesNoCheckout(t *testing.T) {
	w := newRepository(t, "MODE=bypass")
	command := w.lingerer()
	ide := w.stdio()
	dir := ide.code("a", write("own", "x"), args{"check": "test -e slow || exit 0; " + command.command})
	w.write("slow", "")
	merging := w.spawn(w.command("merge", "a"))
	command.started()
	scratches, err := filepath.Glob(filepath.Join(dir, "..", "..", "scratch-*"))
	must(t, err)
	equal(t, "a scratch checkout and the folder beside it", len(scratches), 2)
	merging.Kill()
	command.died()
	w.stdio()
	w.gone(scratches[0])
	w.gone(scratches[1])
	equal(t, "merged", exists(w.path("own")), false)
}
