package integration

import (
	"os"
	"strings"
	"testing"
)

// plantAndLinger changes an ordinary file and makes a protected one, and then does not end by itself.
const plantAndLinger = "echo planted | tee .mcp.json; touch made; sleep 600"

// newPlantedCommand returns a sandboxed repository and its IDE, once the agent "a" is in the middle of plantAndLinger.
func newPlantedCommand(t *testing.T) (*world, *ide, *script) {
	w := newSandboxedWorld(t, "MODE=bypass")
	w.commitFiles(map[string]string{"base": "committed\n"})
	ide, job := w.stdio(), w.script(bash(plantAndLinger), say("ok"))
	ide.start("a", job)
	eventually(t, "the command has made its files", func() bool { return exists(w.path("made")) })
	return w, ide, job
}

// wasClearedUpAfter wants the evidence of plantAndLinger, and the protected file where that says it is.
func (w *world) wasClearedUpAfter(a agent) {
	w.t.Helper()
	equal(w.t, "files changed", a.Evidence.FilesChanged, []string{"made"})
	kept, _ := os.ReadFile(strings.TrimPrefix(strings.Join(a.Evidence.MovedAside, "\n"), ".mcp.json: moved to "))
	equal(w.t, "the file, in its place and aside", []string{w.read(".mcp.json"), string(kept)}, []string{"", "planted\n"})
}

func TestAStoppedCommandIsClearedUpAfter(t *testing.T) {
	w, ide, job := newPlantedCommand(t)
	ide.stop("a")
	eventually(t, "the evidence is stored", func() bool { return ide.wait("a").Evidence.MovedAside != nil })
	w.wasClearedUpAfter(ide.wait("a"))

	w.wasClearedUpAfter(is(t, ide.ask("a", "go on"), done))
	contains(t, w.last(job).Heard(), ".mcp.json: moved to", "Outcome unknown")
}

func TestACommandWhoseServerIsKilledIsClearedUpAfter(t *testing.T) {
	w, ide, job := newPlantedCommand(t)
	ide.kill()
	w.wasClearedUpAfter(is(t, w.stdio().wait("a"), done))
	contains(t, w.last(job).Heard(), ".mcp.json: moved to", "Outcome unknown")
}

func TestGitsHookFolderIsProtectedFromWhenItIsSet(t *testing.T) {
	w := newRepository(t, "MODE=dont_ask")
	w.configure("permissions: {allow: ['Bash(sh:*)', 'Bash(echo:*)']}")
	w.write("plant.sh", "echo planted > hooks/pre-push")
	ide := w.stdio()
	is(t, ide.run("early", w.script(write("hooks/README", "ordinary"), say("ok"))), done)
	equal(t, "a file from before", w.read("hooks/README"), "ordinary")

	w.git("config", "core.hooksPath", "hooks")
	job := w.script(write("hooks/pre-commit", "planted").And("Bash", args{"command": "echo planted > hooks/post-merge"}), say("ok"))
	equal(t, "refused calls", len(is(t, ide.run("late", job), done).Evidence.Refused), 2)
	ide.code("coder", bash("sh plant.sh"))
	contains(t, ide.mergeRefused("coder"), "protected path hooks/pre-push")
	equal(t, "hooks", w.read("hooks/pre-commit")+w.read("hooks/post-merge")+w.read("hooks/pre-push"), "")
}
