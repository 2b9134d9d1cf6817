package integration

import (
	"strings"
	"testing"
)

func TestAWorkerChangesSettingsAndSeesNoSecret(t *testing.T) {
	const hidden = "made-up-credential"
	w := newSandboxedWorld(t, "MODE=accept_edits")
	w.write(".npmrc", "fund=true\n")
	w.write(".dev.vars", "KEY=\n")
	w.write("code", "old-code\n")
	w.initRepository()
	w.write(".npmrc", "fund=true\n_authToken="+hidden+"\n")
	w.write(".dev.vars", "KEY="+hidden+"\n")
	w.write("code", "new-code\n")

	job := w.script(
		read(".npmrc"),
		call("Edit", args{"file_path": ".npmrc", "old_string": "fund=true", "new_string": "fund=false"}),
		call("Grep", args{"pattern": "="}),
		bash("cat .npmrc .dev.vars; git status --short; git diff"),
		say("ok"))
	is(t, w.stdio().run("a", job), done)

	shown := strings.Join(w.last(job).Results(), "\n")
	contains(t, shown, "_authToken=[redacted]", "fund=false\n_authToken=\n M code\ndiff", "+new-code")
	omits(t, shown, hidden)
	equal(t, ".npmrc", w.read(".npmrc"), "fund=false\n_authToken="+hidden+"\n")
}
