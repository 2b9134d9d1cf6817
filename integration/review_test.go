package integration

import (
	"strings"
	"testing"
)

func TestAReviewerKnowsTheTaskAndSeesTheFix(t *testing.T) {
	w := newRepository(t)
	ide := w.stdio()
	write := func(content string) reply { return call("Write", args{"file_path": "code", "content": content}) }
	job := w.script(write("first\n"), say("written"), write("second\n"), say("mended"))
	coder := ide.run("coder", job, args{"subagent_type": "coder", "prompt": "Name the ledger. " + job.String()})
	equal(t, "changes", is(t, coder, done).Changes, "unmerged")

	read := call("Read", args{"file_path": "code"})
	review := w.script(read, say("wrong"), read, say("right"))
	is(t, ide.run("review", review, args{"subagent_type": "reviewer", "depends_on": "coder"}), done)
	first := w.request(review, 0).Last().Text
	contains(t, first, "Name the ledger.", `changed: "code"`, "written")
	equal(t, "the first message ends with the prompt", strings.HasSuffix(first, review.String()), true)

	is(t, ide.ask("coder", "Mend it."), done)
	equal(t, "its second answer", is(t, ide.ask("review", "Look again."), done).Response, "right")
	contains(t, w.request(review, 2).Heard(), "mended", "+second")
	contains(t, w.last(review).Last().Text, "second")

	listed := ide.entry(ide.list(), "coder")
	equal(t, "the task", listed.Task, "Name the ledger. "+job.String())
	contains(t, w.cli("agents"), "Name the ledger.", "unmerged", "s ago")
}

func TestAWorkerAndItsLeaderHearOfAForgottenStash(t *testing.T) {
	w := newRepository(t, "MODE=bypass")
	ide := w.stdio()
	stash := bash("echo new > base && git stash -q")
	careful := w.script(stash, say("done"), bash("git stash pop -q"), say("popped"))
	equal(t, "changes", is(t, ide.run("careful", careful, args{"subagent_type": "coder"}), done).Changes, "unmerged")
	contains(t, w.request(careful, 2).Last().Text, "git stash")
	is(t, ide.run("careless", w.script(stash, say("done"), say("it is meant")), args{"subagent_type": "coder"}), done)

	notes := strings.Join(ide.list().Notes, "\n")
	contains(t, notes, "careless: Changes are still in")
	omits(t, notes, "careful:")
}
