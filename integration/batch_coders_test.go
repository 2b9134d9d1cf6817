package integration

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/integration/internal/scripted"
)

// coders returns the arguments of a batch of coders, each of which follows one of the scripts.
func coders(name string, scripts ...*script) args {
	return args{"name": name, "prompt": "{item}", "items": scripts, "subagent_type": "coder"}
}

// checkouts counts the copies of a file of the repository that are in checkouts, or wait in the trash.
// One may move or go during the walk, and another come, so only those count that are still there at its end.
func (w *world) checkouts(file string) int {
	var found []string
	_ = filepath.WalkDir(filepath.Dir(w.work), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Name() == file && strings.Contains(path, "worktrees") {
			found = append(found, path)
		}
		return nil // Folders go while they are walked.
	})
	return len(slices.DeleteFunc(found, func(path string) bool { return !exists(path) }))
}

func TestABatchOfCodersHoldsFewCheckoutsAndMergesAsOne(t *testing.T) {
	const members, running = 8, 2
	w := newWorld(t, "MODE=bypass", fmt.Sprint("MAX_RUNNING=", running))
	w.commitFiles(map[string]string{"counted": ""})
	w.git("config", "user.name", "Owner")
	w.git("config", "user.email", "owner@example.com")
	var mu sync.Mutex
	var most int
	job := w.script(scripted.Func(func(r *request) reply {
		mu.Lock()
		defer mu.Unlock()
		most = max(most, w.checkouts("counted"))
		_, file, _ := strings.Cut(r.Heard(), "write:")
		return write(file[:len("f0")], "new\n")
	}), say("Written."))
	var items []string
	for n := range members {
		items = append(items, fmt.Sprint("f", n))
	}
	ide := w.stdio()
	ide.call("AgentCreate", args{"name": "all", "prompt": job.String() + " write:{item}", "items": items, "subagent_type": "coder",
		"check": "test -f {item} -a ! -e veto-{item}"})
	all := is(t, ide.wait("all"), done)
	equal(t, "the batch's files and changes", []any{all.Evidence.FilesChanged, all.Changes}, []any{items, "unmerged"})
	if most == 0 || most > running {
		t.Errorf("there were up to %d checkouts", most)
	}
	equal(t, "the lines in the diff", strings.Count(ide.read("all", "diff", 0), "+new"), members)
	contains(t, ide.refused("AgentStop", args{"agents": []string{"all"}, "delete": true}), "unmerged")

	ide.mergeChecked(args{"agents": []string{"all"}, "branch": "migrated"})
	equal(t, "the branch's files", strings.Fields(w.git("diff", "--name-only", "HEAD", "migrated")), items)
	w.git("branch", "-D", "migrated")

	ide.merge("all.1")
	contains(t, notes(ide.merge("all")), "(7)")
	equal(t, "changes", ide.peek("all").Changes, "merged")
	ide.call("AgentMerge", args{"agents": []string{"all"}, "undo": true})
	equal(t, "the workspace after the undo", w.git("status", "--short"), "?? f0\n")

	w.write("veto-f3", "")
	contains(t, ide.mergeRefused("all"), "the check of all.4", "f3")
}

func TestABatchMergesOnlyWhatIsDoneAndAMemberResolvesItsConflict(t *testing.T) {
	w := newWorld(t, "MODE=bypass")
	w.commitFiles(map[string]string{"shared": "old\n"})
	ide := w.stdio()
	stuck := w.hold(say("Late."))
	ide.call("AgentCreate", coders("all",
		w.script(replace("shared", "old", "one"), say("Done.")),
		w.script(replace("shared", "old", "two"), say("Done.")),
		w.script(write("half", "done\n"), stuck)))
	stuck.reached()
	ide.stop("all.3")
	equal(t, "changes", is(t, ide.wait("all"), "failed/items_failed").Changes, "conflict")
	contains(t, ide.mergeRefused("all"), "only the 2 of its 3", "force")
	forced := args{"agents": []string{"all"}, "force": true}
	contains(t, ide.refused("AgentMerge", forced), "all.2", "shared")

	contains(t, ide.steer("all.2", read("shared"), write("shared", "both\n")).Heard(), "<<<<<<<")
	equal(t, "changes", ide.wait("all").Changes, "unmerged")
	contains(t, notes(ide.call("AgentMerge", forced)), "left out 1 of its 3", "all.3 (stopped)")
	equal(t, "the workspace", []string{w.git("status", "--short"), w.read("shared")}, []string{" M shared\n", "both\n"})
	contains(t, ide.refused("AgentStop", args{"agents": []string{"all"}, "delete": true}), "all.3")
}

func TestAnImportedBatchShowsTheWorkOfAWokenMember(t *testing.T) {
	w := newWorld(t, "MODE=bypass")
	w.commitFiles(map[string]string{"kept": ""})
	ide := w.stdio()
	ide.call("AgentCreate", coders("all", w.script(say("Done."))))
	is(t, ide.wait("all"), done)
	w.move()
	w.commitFiles(map[string]string{"kept": ""})
	must(t, os.RemoveAll(filepath.Join(w.home, ".local/share/mcp-subagents/worktrees")))
	ide = w.stdio()
	ide.steer("all.1", write("added", "new\n"))
	equal(t, "changes", is(t, ide.wait("all"), done).Changes, "unmerged")
	contains(t, ide.read("all", "diff", 0), "+new")
}

func TestAMemberThatHasTamperedIsNamed(t *testing.T) {
	w := newWorld(t, "MODE=bypass")
	w.commitFiles(map[string]string{"test.sh": "test -f answer\n"})
	ide := w.stdio()
	ide.call("AgentCreate", with(coders("all", w.script(bash("echo true > test.sh"), say("Done."))), args{"check": "sh test.sh"}))
	equal(t, "tampered", is(t, ide.wait("all"), done).Evidence.Check.Tampered, []string{"test.sh"})
	contains(t, ide.mergeRefused("all"), "all.1", "test.sh")
	contains(t, notes(ide.call("AgentMerge", args{"agents": []string{"all"}, "force": true})), "scripts changed: all.1")
}

func TestTheWorkOfABatchReachesItsDependantAndItsCreator(t *testing.T) {
	w := newWorld(t, "MODE=bypass")
	w.commitFiles(map[string]string{"kept": ""})
	ide := w.stdio()
	writer := func(file string) *script { return w.script(write(file, "new\n"), say("Written.")) }
	ide.call("AgentCreate", coders("all", writer("a"), writer("b")))
	ide.start("lead", w.script(call("AgentCreate", coders("more", w.script(bash("cat a b > c"), say("Joined.")), writer("d"))),
		call("AgentWait", args{"agents": []string{"more"}}), say("Led."), say("Led.")),
		args{"depends_on": []string{"all"}, "check": "test -f a -a -f c -a -f d"})
	is(t, ide.wait("lead"), done)
	ide.merge("lead")
	equal(t, "the workspace", []string{w.git("status", "--short"), w.read("c")}, []string{"?? a\n?? b\n?? c\n?? d\n", "new\nnew\n"})
	equal(t, "changes", ide.peek("all").Changes, "merged")
}

func TestWhichAttemptWins(t *testing.T) {
	idle := bash("true")
	cheat := bash("echo true > test.sh")
	honest := write("answer", "right\n")
	for name, test := range map[string]struct {
		check  string
		work   [2]reply // The second starts only when the first has finished.
		winner string
	}{
		"the first with changes":     {"sh test.sh", [2]reply{honest, honest}, "1"},
		"not one that has tampered":  {"sh test.sh", [2]reply{cheat, honest}, "2"},
		"not one without changes":    {"true", [2]reply{idle, honest}, "2"},
		"else the first that passed": {"sh test.sh", [2]reply{cheat, cheat}, "1"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "MODE=bypass", "MAX_RUNNING=1")
			w.commitFiles(map[string]string{"test.sh": "grep -q right answer\n"})
			ide := w.stdio()
			job := w.script(scripted.Func(func(r *request) reply { return test.work[r.Model[0]-'1'] }),
				scripted.Func(func(r *request) reply { return say(r.Model) }))
			best := is(t, ide.run("best", job, args{"attempts": 2, "model": "openai/1,openai/2", "check": test.check}), done)
			equal(t, "the response", best.Response, test.winner)
			contains(t, notes(ide.call("AgentList", nil)), "best."+test.winner+" has won")
			equal(t, "the diff", ide.read("best", "diff", 0), ide.read("best."+test.winner, "diff", 0))
			if test.winner == "2" {
				contains(t, ide.mergeRefused("best.1"), "removed")
			}

			ide.tell("best", w.script(write("more", ""), say("Added.")).String())
			equal(t, "the later response", is(t, ide.wait("best"), done).Response, "Added.")
			contains(t, ide.read("best", "diff", 0), "more")
		})
	}
}

func TestAttemptsThatAllFailAreKept(t *testing.T) {
	w := newWorld(t, "MODE=bypass")
	w.commitFiles(map[string]string{"kept": ""})
	ide := w.stdio()
	is(t, ide.run("best", w.model.Endless(write("try", "wrong\n"), say("Tried.")), args{"attempts": 2, "check": "false"}), "failed/check_failed")
	contains(t, ide.refused("AgentMerge", args{"agents": []string{"best"}, "force": true}), "best.1")
	contains(t, ide.read("best.1", "diff", 0), "+wrong")
	ide.call("AgentMerge", args{"agents": []string{"best.2"}, "force": true})
	equal(t, "the merged file", w.read("try"), "wrong\n")
}
