package integration

import (
	"fmt"
	"sync"
	"testing"
)

func TestAParentsCheckAndMergeCoverIgnoredAndDelegatedWork(t *testing.T) {
	w := newWorld(t, "MODE=bypass")
	w.commitFiles(map[string]string{".gitignore": "*.local\n"})
	ide := w.stdio()
	coder := w.script(write("coder.local", "by the coder"), say("ok"))
	helper := w.script(write("helper.local", "by the helper"), say("ok"))
	job := w.script(
		call("AgentCreate", with(as("coder"), args{"name": "coder", "prompt": coder, "wait_seconds": longWait})).
			And("Read", args{"file_path": "coder.local"}),
		call("AgentCreate", args{"name": "helper", "prompt": helper, "wait_seconds": longWait}),
		bash("touch built.local"), say("ok"))
	parent := is(t, ide.run("parent", job, as("coder"), args{"check": "test -f coder.local"}), done)
	equal(t, "files_changed", parent.Evidence.FilesChanged, []string{"coder.local", "helper.local"})
	contains(t, w.last(job).Heard(), "by the coder", "The changes of coder are in your files")

	contains(t, ide.refused("TeamDelete", args{"name": "default"}), "parent, coder", "force")
	contains(t, w.cliFails("stop", "--delete", "parent"), "--force")
	ide.merge("parent")
	equal(t, "the merged files", []string{w.read("coder.local"), w.read("helper.local"), w.read("built.local")},
		[]string{"by the coder", "by the helper", ""})
	ide.call("TeamDelete", args{"name": "default"})
}

func TestAWorktreeLacksWhatItsWorkerMayNotRead(t *testing.T) {
	w := newWorld(t)
	w.configure("permissions: {deny: ['Read(private/**)']}")
	w.commitFiles(map[string]string{"code": "old\n", "private/plan": "draft\n"})
	w.write("private/plan", "made-up secret\n")
	w.write(".env", "KEY=made-up\n")
	ide := w.stdio()
	dir := ide.code("a", write("new", "x"))
	equal(t, "the worktree's files", []string{w.read(dir + "/private/plan"), w.read(dir + "/.env")}, []string{"draft\n", ""})
	ide.merge("a")
	equal(t, "the user's files", []string{w.read("private/plan"), w.read(".env")}, []string{"made-up secret\n", "KEY=made-up\n"})
}

func TestAnOpenWindowSettlesAKilledMerge(t *testing.T) {
	const files = 300
	w := newRepository(t, "MODE=bypass")
	doomed := w.stdio()
	w.stdio().list()
	doomed.code("a", bash(fmt.Sprintf("for n in $(seq 1001 %d); do echo new > $n; done", 1000+files)))
	var merging sync.WaitGroup
	merging.Go(func() { _, _ = doomed.client.Call(t.Context(), "AgentMerge", args{"agents": "a"}) }) // The kill fails it.
	eventually(t, "the merge begins", func() bool { return exists(w.path("1001")) })
	doomed.kill()
	merging.Wait()
	eventually(t, "the merge is settled", func() bool { return exists(w.path(fmt.Sprint(1000 + files))) })
}
