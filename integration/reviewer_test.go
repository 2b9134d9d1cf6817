package integration

import "testing"

func TestAReviewersCommandsRunUnaskedAndChangeNothing(t *testing.T) {
	w := newSandboxedWorld(t)
	w.write("code", "one\ntwo\n")
	job := w.script(bash(`for f in code; do awk 'NR>1' $f; done > "$TMPDIR/rest"; cat "$TMPDIR/rest"`), bash("sed -i s/one/uno/ code"), say("ok"))
	is(t, w.stdio().run("a", job, as("reviewer")), done)
	results := w.last(job).Results()
	contains(t, results[0], "two")
	contains(t, results[1], "Read-only file system")
	equal(t, "the file", w.read("code"), "one\ntwo\n")
}
