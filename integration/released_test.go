package integration

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"
)

var keepStore = flag.String("keep-store", "", "write a store of this version, and its export, to testdata/stores/`NAME`")

// storedScripts are what the agents of a kept store run on. A conversation names its script by number, so these are
// made first, in this order, and never change.
type storedScripts struct {
	done, failed, stopped, paused, asking, child, parent, dependant, running, member *script
	childHeld, stoppedHeld, runningHeld, pausedHeld                                  hold
}

func (w *world) storedScripts() (s storedScripts) {
	s.childHeld = w.hold(say("child's result"))
	s.stoppedHeld = w.hold(say("went on"))
	s.runningHeld = w.hold(say("ran on"))
	s.pausedHeld = w.hold(say("paid"))
	s.done = w.script(call("Read", args{"file_path": "notes.txt"}), call("TaskCreate", args{"subject": "a stored task"}), say("first answer"), say("went on"))
	s.failed = w.script(look(1), say("so far"), say("went on"))
	s.stopped = w.script(s.stoppedHeld)
	s.paused = w.script(look(1), look(2), s.pausedHeld)
	s.asking = w.script(call("Write", args{"file_path": "approved.txt", "content": "yes"}), say("wrote"))
	s.child = w.script(s.childHeld)
	s.parent = w.script(call("AgentCreate", args{"name": "child", "prompt": s.child}), say("early"), echo())
	s.dependant = w.script(echo())
	s.running = w.script(call("TeamSay", args{"to": "leader", "content": "a stored message"}), s.runningHeld)
	s.member = w.script(say("a member's result"))
	return s
}

// storedWorkspace stands for the workspace in a kept store. The test puts its own in that place.
const storedWorkspace = "/workspace"

// TestKeepAStore writes a store with agents in every status. Each version of the format gets one, for good.
func TestKeepAStore(t *testing.T) {
	if *keepStore == "" {
		t.Skip("runs only with -keep-store")
	}
	w := newWorld(t)
	s := w.storedScripts()
	w.write("notes.txt", "stored notes\n")
	w.template("brief", "react_config: {max_iters: 1}")
	thrifty := w.stdio("BUDGET_TOKENS=200", "MAX_RUNNING=1")
	is(t, thrifty.run("batch", s.member, args{"items": []string{"a", "b", "c", "d"}}), "paused/budget")
	is(t, thrifty.run("paused", s.paused), "paused/budget")
	thrifty.kill()

	c := w.stdio()
	is(t, c.run("done", s.done), done)
	is(t, c.run("failed", s.failed, args{"subagent_type": "brief"}), "failed/max_iters")
	c.start("stopped", s.stopped)
	s.stoppedHeld.reached()
	c.stop("stopped")
	is(t, c.run("asking", s.asking), "needs_approval")
	c.start("parent", s.parent)
	s.childHeld.reached()
	w.request(s.parent, 1)
	is(t, c.start("dependant", s.dependant, args{"depends_on": "parent"}), "queued")
	c.start("running", s.running)
	s.runningHeld.reached()
	c.kill()

	dir := filepath.Join("testdata", "stores", *keepStore)
	must(t, os.MkdirAll(dir, 0o755))
	w.replacePath(w.work, storedWorkspace)
	w.replacePath(w.root, "/root-of-the-test")
	must(t, os.WriteFile(filepath.Join(dir, "export.jsonl"), []byte(w.cli("export")), 0o644))
	_, err := w.store().Exec("VACUUM INTO ?", filepath.Join(dir, "state.db"))
	must(t, err)
}

// replacePath replaces a path wherever the store holds it.
func (w *world) replacePath(from, to string) {
	db := w.store()
	defer db.Close()
	for _, column := range [][2]string{
		{"teams", "workspace"}, {"agents", "workspace"}, {"recipes", "recipe"}, {"journal", "entry"}, {"approvals", "permit"},
	} {
		_, err := db.Exec("UPDATE "+column[0]+" SET "+column[1]+" = replace("+column[1]+", ?, ?)", from, to)
		must(w.t, err)
	}
}

func TestEveryReleasedStoreOpensWholeAndGoesOn(t *testing.T) {
	t.Parallel()
	dirs, err := filepath.Glob("testdata/stores/*")
	must(t, err)
	if len(dirs) == 0 {
		t.Fatal("no store is kept")
	}
	for _, dir := range dirs {
		t.Run(filepath.Base(dir), func(t *testing.T) {
			w := newWorld(t)
			s := w.storedScripts()
			stored, err := os.ReadFile(filepath.Join(dir, "state.db"))
			must(t, err)
			w.write(w.state+"/state.db", string(stored))
			w.replacePath(storedWorkspace, w.work)
			w.sql("UPDATE agents SET touched_at = ?", time.Now().UnixMilli())
			resumeStoredBatch(resumeStored(w, s), dir)
		})
		t.Run(filepath.Base(dir)+" exported", func(t *testing.T) {
			w := newWorld(t)
			w.storedScripts()
			export, err := filepath.Abs(filepath.Join(dir, "export.jsonl"))
			must(t, err)
			records, err := os.ReadFile(export)
			must(t, err)
			contains(t, w.cli("import", export), fmt.Sprint("Imported ", bytes.Count(records, []byte("\n"))))
			c := w.stdio()
			is(t, c.peek("running"), "paused/stale")
			equal(t, "the response", c.ask("done", "more").Response, "went on")
			resumeStoredBatch(c, dir)
		})
	}
}

// resumeStoredBatch finishes the batch of the store in dir, of whose members some were done, one paused and one not started.
func resumeStoredBatch(c *ide, dir string) {
	const firstWithBatches = 4
	if version, _ := strconv.Atoi(filepath.Base(dir)); version >= firstWithBatches {
		table := is(c.t, c.ask("batch", "go on"), done).Response
		equal(c.t, "rows with a result", strings.Count(table, "a member's result"), 4)
	}
}

func resumeStored(w *world, s storedScripts) *ide {
	t := w.t
	c := w.stdio()
	states := map[string]string{
		"asking": "needs_approval", "dependant": "queued", "paused": "paused/budget",
		"done": done, "failed": "failed/max_iters", "stopped": "stopped/stopped",
	}
	all := c.list()
	for name, state := range states {
		is(t, c.entry(all, name), state)
	}
	contains(t, c.entry(all, "paused").Error, "BUDGET_TOKENS). Nothing is lost: a direct message from the leader grants it afresh.")
	equal(t, "a stored response", c.read("done", "result", 0), "first answer")
	contains(t, c.read("done", "tasks", 0), "a stored task")
	equal(t, "a stored message", c.call("AgentWait", args{"agents": "running"}).Messages[0].Content, "a stored message")

	for _, held := range []hold{s.childHeld, s.stoppedHeld, s.runningHeld, s.pausedHeld} {
		held.Release()
	}
	equal(t, "what was running", c.wait("running").Response, "ran on")
	contains(t, is(t, c.wait("dependant"), done).Response, "child's result")
	for _, name := range []string{"done", "failed", "stopped"} {
		equal(t, name+"'s response", c.ask(name, "go on").Response, "went on")
	}
	contains(t, w.last(s.done).Results()[0], "stored notes")
	equal(t, "what was paused", c.ask("paused", "go on").Response, "paid")
	// An approval is bound to the file's real path, which has moved with the workspace, so it is asked for once more.
	for r := all; len(r.Approvals) > 0; {
		r = c.call("AgentApprove", args{"id": r.Approvals[0].ID, "decision": "allow", "summary": r.Approvals[0].Summary, "wait_seconds": longWait})
	}
	equal(t, "the approved write", w.read("approved.txt"), "yes")
	return c
}
