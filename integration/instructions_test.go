package integration

import "testing"

func TestASubfoldersInstructionsComeOnceAcrossARestart(t *testing.T) {
	w := newWorld(t)
	w.template("plain", "project_instructions: false")
	w.write("CLAUDE.md", "Follow @docs/style.md.")
	w.write("docs/style.md", "rule-of-style")
	w.write("api/AGENTS.md", "rule-of-the-api")
	w.write("api/main.go", "package main")
	ide := w.stdio()
	plain := w.script(read("api/main.go"), say("ok"))
	is(t, ide.run("plain", plain, as("plain")), done)
	omits(t, string(w.last(plain).Body), "rule-of")

	job := w.script(read("api/main.go"), say("ok"), read("api/main.go"), say("ok"))
	is(t, ide.run("a", job), done)
	contains(t, w.request(job, 0).System, "rule-of-style")
	omits(t, string(w.request(job, 0).Body), "rule-of-the-api")
	contains(t, w.request(job, 1).Heard(), "rule-of-the-api")
	ide.kill()
	is(t, w.stdio().ask("a", "again"), done)
	onceInOrder(t, string(w.last(job).Body), "rule-of-the-api")
}
