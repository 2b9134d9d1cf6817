package integration

import "testing"

func TestAWorkerIsToldOfItsStashAndItsCommitsMergeAsFiles(t *testing.T) {
	w := newSandboxedWorld(t)
	w.commitFiles(map[string]string{"base": "committed\n"})
	w.write("draft", "the user's\n")
	before := w.git("log", "--all", "--oneline")
	ide := w.stdio()
	job := w.script(
		bash("echo new > feature && git stash -qu && cat draft"),
		say("too early"),
		bash("git stash pop -q && git add -A && git commit -qm Mine && git show --stat"),
		say("ok"))
	is(t, ide.run("a", job, as("coder")), done)
	contains(t, w.last(job).Results()[0], "the user's")
	contains(t, w.last(job).Results()[1], "Mine", "feature")

	ide.merge("a")
	equal(t, "feature", w.read("feature"), "new\n")
	equal(t, "draft", w.read("draft"), "the user's\n")
	equal(t, "the history", w.git("log", "--all", "--oneline"), before)
}
