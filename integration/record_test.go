package integration

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mcpsubagents/mcp-subagents/integration/internal/scripted"
)

// A record holds the documented fields of a line of export. Options are pointers, to tell absent from empty.
type record struct {
	SubagentID      string  `json:"subagentId"`
	AgentID         string  `json:"agentId"`
	SessionID       string  `json:"sessionId"`
	UserID          string  `json:"userId"`
	ParentSessionID *string `json:"parentSessionId"`
	CreatedAt       int64   `json:"createdAt"`
	ExpiresAt       *int64  `json:"expiresAt"`
	Persona         *string `json:"persona"`
	ToolFilter      *struct{ Allow, Deny []string }
}

// export returns the records by id.
func (w *world) export() map[string]record {
	w.t.Helper()
	records := map[string]record{}
	for line := range strings.Lines(w.cli("export")) {
		var r record
		must(w.t, json.Unmarshal([]byte(line), &r))
		records[r.SubagentID] = r
	}
	return records
}

func (w *world) importLines(lines ...string) {
	w.t.Helper()
	w.cli("import", w.write("../records.jsonl", strings.Join(lines, "\n")+"\n"))
}

// move exports everything, and imports it into a new store and workspace, which the world uses from then on.
func (w *world) move(settings ...string) {
	w.t.Helper()
	exported := w.cli("export")
	w.write("../moved/which.txt", "the new workspace")
	w.state = w.root + "/second-state"
	w.work = w.root + "/moved"
	w.set(append(settings, "STATE_DIR="+w.state)...)
	w.importLines(exported)
}

func TestExportWritesTheDocumentedFields(t *testing.T) {
	w := newWorld(t)
	equal(t, "the export of an empty store", w.cli("export"), "")
	ide, began := w.stdio(), time.Now().UnixMilli()
	job := w.script(call("AgentCreate", args{"name": "child", "prompt": w.script(say("ok")), "subagent_type": "explorer", "wait_seconds": longWait}), say("ok"))
	ide.run("parent", job, args{"ttl_seconds": 3600})
	records := w.export()
	parent, child := records[ide.peek("parent").ID], records[ide.peek("child").ID]

	equal(t, "types", []string{parent.AgentID, child.AgentID}, []string{"default", "explorer"})
	equal(t, "the parent's parent", parent.ParentSessionID, nil)
	equal(t, "the child's parent", child.ParentSessionID, &parent.SessionID)
	equal(t, "expiresAt", parent.ExpiresAt, new(parent.CreatedAt+3_600_000))
	if parent.SessionID == "" || parent.SessionID == child.SessionID || parent.UserID == "" {
		t.Errorf("want a user, and a session for each: %+v and %+v", parent, child)
	}
	if parent.CreatedAt < began || parent.CreatedAt > time.Now().UnixMilli() {
		t.Errorf("createdAt is %d, in a test that began at %d", parent.CreatedAt, began)
	}
	omits(t, w.cli("export"), scripted.Key, `"persona"`, `"toolFilter"`, `"expiresAt":null`, `"parentSessionId":null`)
}

func TestImportRestoresAgentsWhole(t *testing.T) {
	w := newWorld(t)
	w.template("planner", "prompt: Plan well.", "tasks_context: {tasks: [{subject: Draw the map}]}")
	ide := w.stdio()
	job := w.script(call("TaskCreate", args{"subject": "Pack"}).And("TeamSay", args{"to": "leader", "content": "nearly there"}), say("planned"), say("replanned"))
	ide.start("a", job, args{"subagent_type": "planner"})
	before := ide.wait("a")
	ide.run("b", w.script(say("in another team")), args{"team": "other"})
	views := func() []string {
		return []string{ide.read("a", "transcript", 0), ide.read("a", "tasks", 0), ide.read("a", "messages", 0)}
	}
	wantViews, wantRecords := views(), w.export()

	w.move("TEMPLATES=")
	ide = w.stdio()
	equal(t, "the agent", ide.wait("a"), before)
	equal(t, "its views", views(), wantViews)
	equal(t, "the records", w.export(), wantRecords)
	equal(t, "the other team's", ide.wait("b", args{"team": "other"}).Response, "in another team")
	equal(t, "woken", is(t, ide.ask("a", "again"), done).Response, "replanned")
	contains(t, w.last(job).System, "Plan well.")
}

func TestUnfinishedAgentsArriveStaleInTheImportersWorkspaceAndPermissions(t *testing.T) {
	w := newWorld(t, "MODE=bypass")
	w.write("which.txt", "the old workspace")
	ide := w.stdio()
	job, held := ide.busy("a", call("Read", args{"file_path": "which.txt"}).And("Write", args{"file_path": "made", "content": "x"}), say("ok"))
	ide.tell("a", "unread at the export")
	ide.kill()
	held.Release()

	w.move("MODE=explore")
	ide = w.stdio()
	is(t, ide.wait("a"), "paused/stale")
	is(t, ide.ask("a", "go on"), done)
	contains(t, w.last(job).Results()[0], "the new workspace")
	onceInOrder(t, w.last(job).Heard(), "unread at the export", "go on")
	equal(t, "what it wrote", w.read("made")+w.read("../work/made"), "")
}

func TestImportSkipsTheIDsItHas(t *testing.T) {
	w := newWorld(t)
	ide := w.stdio()
	ide.run("a", w.script(say("as exported"), say("since then")))
	exported := w.cli("export")
	ide.ask("a", "more")
	w.importLines(exported, `{"subagentId":"sub-new","agentId":"default","sessionId":"s"}`)
	equal(t, "members", names(ide.list()), []string{"a", "sub-new"})
	equal(t, "response", ide.wait("a").Response, "since then")
}

func TestABadLineIsNamedAndNothingIsImported(t *testing.T) {
	w := newWorld(t)
	const good = `{"subagentId":"sub-good","agentId":"default","sessionId":"s1"}`
	for bad, want := range map[string]string{
		`{"subagentId":`:                         "",
		`["sub-a"]`:                              "",
		`{"agentId":"default","sessionId":"s2"}`: "subagentId",
		`{"subagentId":"sub-a","agentId":"no-such-type","sessionId":"s2"}`:                   "no-such-type",
		`{"subagentId":"sub-a","agentId":"default","sessionId":"s2","createdAt":"Thursday"}`: "createdAt",
	} {
		contains(t, w.cliFails("import", w.write("../bad.jsonl", good+"\n\n"+bad+"\n")), "line 3", want)
	}
	contains(t, w.cliFails("import", "absent.jsonl"), "absent.jsonl")
	equal(t, "records", len(w.export()), 0)
}

func TestThreeFieldsAreEnoughHoweverTheFileWasSaved(t *testing.T) {
	w := newWorld(t)
	later := time.Now().Add(time.Hour).UnixMilli()
	w.importLines("\ufeff"+`{"subagentId":"sub-bare","agentId":"explorer","sessionId":"s1"}`+"\r", "\r",
		fmt.Sprintf(`{"subagentId":"sub-timed","agentId":"default","sessionId":"s2","createdAt":"1700000000000","expiresAt":%d}`, later))
	timed := w.export()["sub-timed"]
	equal(t, "session and times", []any{timed.SessionID, timed.CreatedAt, timed.ExpiresAt}, []any{"s2", int64(1700000000000), &later})

	ide, job := w.stdio(), w.script(say("rebuilt"))
	bare := is(t, ide.peek("sub-bare"), stopped)
	equal(t, "id, name and type", []string{bare.ID, bare.Name, bare.Type}, []string{"sub-bare", "sub-bare", "explorer"})
	equal(t, "response", is(t, ide.ask("sub-bare", job.String()), done).Response, "rebuilt")
	equal(t, "earlier replies", w.last(job).Texts(scripted.Assistant), nil)
	equal(t, "it is offered Write", slices.Contains(w.last(job).ToolNames(), "Write"), false)
}

func TestAnOlderRecordsPersonaAndFilterHoldAcrossResumesAndMoves(t *testing.T) {
	w := newWorld(t, "MODE=bypass")
	w.template("guide", "prompt: The template's own prompt.")
	w.importLines(`{"subagentId":"sub-old","agentId":"guide","sessionId":"s","persona":"You are a {ferry} pilot.","toolFilter":{"allow":["Read","Grep","Bash"],"deny":["Bash"]}}`)
	job := w.script(say("one"), say("two"), bash("echo ran > ledger"), say("three"))
	resume := func(message string) {
		ide := w.stdio()
		is(t, ide.ask("sub-old", message), done)
		ide.kill()
		contains(t, w.last(job).System, "You are a {ferry} pilot.")
		omits(t, w.last(job).System, "The template's own prompt.")
		equal(t, "tools", slices.Sorted(slices.Values(w.last(job).ToolNames())), []string{"Grep", "Read", "TeamSay"})
	}
	resume(job.String())
	resume("in a new process")
	w.move()
	resume("in a new store")
	equal(t, "the ledger", w.read("ledger"), "")
	kept := w.export()["sub-old"]
	equal(t, "persona", kept.Persona, new("You are a {ferry} pilot."))
	equal(t, "toolFilter", kept.ToolFilter, &struct{ Allow, Deny []string }{[]string{"Read", "Grep", "Bash"}, []string{"Bash"}})
}

func TestAnAgentExpiresAtItsTimeToLive(t *testing.T) {
	w := newWorld(t)
	ide, brief := w.stdio(), args{"ttl_seconds": 3600}
	ide.run("finished", w.script(say("in time")), brief)
	ide.busy("lasting", say("never"))
	ide.start("queued", w.script(), brief, args{"depends_on": "lasting"})
	running := w.script(w.hold(say("never")))
	ide.start("running", running, brief)
	inFlight := w.request(running, 0)
	w.sql("UPDATE agents SET expires_at = ? WHERE expires_at > 0", time.Now().Add(2*time.Second).UnixMilli())

	id := is(t, ide.wait("running"), "stopped/expired").ID
	if now, expiry := time.Now().UnixMilli(), *w.export()[id].ExpiresAt; now <= expiry {
		t.Errorf("it expired by %d, not after %d", now, expiry)
	}
	receive(t, inFlight.Ended, "the model call is abandoned")
	is(t, ide.wait("queued"), "stopped/expired")
	equal(t, "response", is(t, ide.wait("finished"), done).Response, "in time")
	for _, name := range []string{"running", "finished"} {
		contains(t, ide.refused("TeamSay", args{"to": name, "content": "hello"}), "expired")
	}
	w.cli("prune")
	equal(t, "members after prune", names(ide.list()), []string{"lasting"})
}

func TestPruneRemovesWhatWasUntouchedForThirtyDays(t *testing.T) {
	w := newWorld(t)
	ide := w.stdio()
	old, recent := ide.run("old", w.script(say("ok"))), ide.run("recent", w.script(say("ok")), args{"ttl_seconds": 3600})
	w.age(old, 31*24*time.Hour)
	w.age(recent, 29*24*time.Hour)
	w.cli("prune")
	equal(t, "members", names(ide.list()), []string{"recent"})
	ide.refused("AgentRead", args{"agent": old.ID})
}

func TestAServerPrunesOnceADayHasPassed(t *testing.T) {
	w := newWorld(t)
	w.importLines(`{"subagentId":"sub-past","agentId":"default","sessionId":"s1","expiresAt":1700000000000}`,
		`{"subagentId":"sub-kept","agentId":"default","sessionId":"s2"}`)
	equal(t, "records", len(w.export()), 2)
	w.sql("INSERT OR REPLACE INTO chores (name, done_at) VALUES ('prune', ?)", time.Now().Add(-25*time.Hour).UnixMilli())
	ide := w.stdio()
	eventually(t, "only the expired agent is gone", func() bool { return slices.Equal(names(ide.list()), []string{"sub-kept"}) })
}

func TestPruneLeavesAnOldAgentWhoseChildIsAtWork(t *testing.T) {
	w := newWorld(t)
	ide, held := w.stdio(), w.hold(say("more"))
	parent := ide.run("parent", w.script(delegate("child", w.script(say("ok"), held)), say("ok")))
	w.age(parent, 31*24*time.Hour)
	ide.tell("child", "go on")
	held.reached()
	w.cli("prune")
	held.Release()
	is(t, ide.wait("child"), done)
	w.cli("prune")
	equal(t, "members once it has finished", names(ide.list()), []string{"child"})
}

func TestAForkOfAnImportedAgentStaysWithinTheImportersPermissions(t *testing.T) {
	w := newWorld(t)
	template := w.template("bold", "override_leader_mode: true", "permission_context: {mode: bypass}")
	ide := w.stdio()
	ide.run("a", w.script(say("ok")), args{"subagent_type": "bold"})
	ide.kill()
	must(t, os.Remove(template))

	w.move("MODE=explore")
	is(t, w.stdio().run("fork", w.script(call("Write", args{"file_path": "made", "content": "x"}), say("ok")), args{"fork_from": "a"}), done)
	equal(t, "what it wrote", w.read("made"), "")
}
