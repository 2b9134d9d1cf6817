package integration

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/integration/internal/leader"
)

// quit ends a server in good order, which leaves the whole store in state.db.
func (c *ide) quit() {
	c.t.Helper()
	must(c.t, c.process.In.Close())
	equal(c.t, "exit code", c.w.exitCode(c.process), 0)
}

func TestTheStoreIsAPrivateSQLiteFile(t *testing.T) {
	w := newWorld(t)
	w.state += "/with a ?#% in its name"
	w.stdio("STATE_DIR="+w.state).run("a", w.script(say("ok")))
	info, err := os.Stat(w.state)
	must(t, err)
	equal(t, "the folder's mode", info.Mode().Perm(), 0o700)
	equal(t, "state.db is SQLite", strings.HasPrefix(w.read(w.state+"/state.db"), "SQLite format 3"), true)
}

func TestANewerStoreIsRefusedUntouched(t *testing.T) {
	w := newWorld(t)
	ide := w.stdio()
	job, _ := ide.busy("a", say("never"))
	ide.quit()
	w.sql("UPDATE schema_version SET version = version + 1")
	before := w.read(w.state + "/state.db")
	for _, command := range []string{"export", "prune", "worker"} {
		contains(t, w.cliFails(command), "newer", "mcp-subagents")
	}
	_, complaint, _ := w.exec("stdio")
	contains(t, complaint, "newer")
	equal(t, "the store is as it was", w.read(w.state+"/state.db") == before, true)
	equal(t, "model calls", job.Count(), 1)
}

func TestARunningServerStopsWritingToAStoreThatBecameNewer(t *testing.T) {
	w := newWorld(t)
	ide := w.stdio()
	job, held := ide.busy("a", look(0), say("ok"))
	w.sql("UPDATE schema_version SET version = version + 1")
	held.Release()
	// The server exits as soon as it sees the new version, so this call is either refused or cut off.
	_, err := ide.client.Call(w.patiently(), "AgentCreate", args{"name": "b", "prompt": w.script()})
	if refusal, ok := errors.AsType[*leader.Refusal](err); ok {
		contains(t, refusal.Text, "newer")
	} else if err == nil {
		t.Error("an agent was created")
	}
	equal(t, "the exit code", w.exitCode(ide.process), 1)
	eventually(t, "the server says why it ended", func() bool { return strings.Contains(w.log.String(), "newer") })
	equal(t, "model calls", job.Count(), 1)

	w.sql("UPDATE schema_version SET version = version - 1")
	ide = w.stdio()
	is(t, ide.wait("a"), done)
	equal(t, "members", names(ide.list()), []string{"a"})
	equal(t, "steps asked for", steps(job), []int{0, 0, 1})
}

func TestADamagedStoreIsRefusedUntouched(t *testing.T) {
	w := newWorld(t)
	damaged := strings.Repeat("Dear diary,\n", 500)
	path := w.write(w.state+"/state.db", damaged)
	for _, command := range []string{"export", "worker"} {
		contains(t, w.cliFails(command), path, "damaged", "backup")
	}
	equal(t, "the store is as it was", w.read(path) == damaged, true)
}

// survivesAnUnwritableStore holds that while the store cannot be written, calls say why and a worker holds its step.
func survivesAnUnwritableStore(w *world, ide *ide, obstruct func() (lift func()), reason string) {
	t := w.t
	job, held := ide.busy("a", bash("echo once >> ledger"), say("came through"))
	lift := obstruct()
	held.Release()
	receive(t, w.request(job, 0).Ended, "the reply is sent")
	refusal := ide.refused("AgentCreate", args{"name": "b", "prompt": w.script()})
	contains(t, strings.ToLower(refusal), reason)
	equal(t, "what ran before its step was stored", w.read("ledger"), "")

	lift()
	equal(t, "response", is(t, ide.wait("a"), done).Response, "came through")
	equal(t, "steps asked for", steps(job), []int{0, 1})
	equal(t, "the ledger", w.read("ledger"), "once\n")
	equal(t, "members", names(ide.list()), []string{"a"})
}

func TestWorkersOutlastAStuckLock(t *testing.T) {
	w := newWorld(t, "MODE=bypass")
	survivesAnUnwritableStore(w, w.stdio(), func() func() {
		ctx := context.Background()
		conn, err := w.store().Conn(ctx)
		must(t, err)
		_, err = conn.ExecContext(ctx, "BEGIN IMMEDIATE")
		must(t, err)
		return func() {
			_, err = conn.ExecContext(ctx, "ROLLBACK")
			must(t, err)
			must(t, conn.Close())
		}
	}, "lock")
}

func TestTheStoreGrowsWithTheConversationAndNotWithItsSquare(t *testing.T) {
	const stepCount, stepBytes = 100, 4000
	w := newWorld(t)
	w.template("thorough", fmt.Sprintf("react_config: {max_iters: %d}", stepCount+1))
	w.write("page.txt", strings.Repeat(strings.Repeat("x", 99)+"\n", stepBytes/100))
	var reads []step
	for n := range stepCount {
		reads = append(reads, call("Read", args{"file_path": "page.txt", "limit": 100 + n}))
	}
	ide, job := w.stdio(), w.script(append(reads, say("ok"))...)
	ide.start("a", job, args{"subagent_type": "thorough"})
	for n := 1; n <= stepCount; n++ { // On a busy machine, all the steps together can outlast one wait's patience.
		_, err := job.Await(w.patiently(), n)
		must(t, err)
	}
	is(t, ide.wait("a"), done)
	ide.quit()
	files, _ := filepath.Glob(w.state + "/state.db*")
	size := 0
	for _, file := range files {
		size += len(w.read(file))
	}
	if said := stepCount * stepBytes; size < said/10 || size > 4*said {
		t.Errorf("a conversation of %d bytes takes %d in the store", said, size)
	}
}
