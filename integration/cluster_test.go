//go:build unix

package integration

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/mcpsubagents/mcp-subagents/integration/internal/leader"
	"github.com/mcpsubagents/mcp-subagents/integration/internal/scripted"
)

// takeOver is in the log of a node that takes the agents of a dead one.
const takeOver = "taking over"

func TestAnyNodeAnswersForAnyAgent(t *testing.T) {
	w := newWorld(t)
	w.usePostgres()
	_, first := w.machine()
	job, held := first.busy("asker", bash("touch made"), echo(), echo())
	command := w.lingerer()
	_, stopHeld := first.busy("lingerer", bash(command.command))
	_, second := w.machine()
	held.Release()
	stopHeld.Release()
	for _, name := range []string{"asker", "lingerer"} {
		second.watch(name, "needs_approval")
		request := second.call("AgentWait", args{"agents": []string{name}, "wait_seconds": 0}).Approvals[0]
		second.call("AgentApprove", args{"id": request.ID, "decision": "allow", "summary": request.Summary})
	}
	is(t, second.wait("asker"), done)
	contains(t, is(t, first.ask("asker", "one more thing"), done).Response, "one more thing")
	equal(t, "the steps", steps(job), []int{0, 1, 2})
	command.started()
	second.stop("lingerer")
	command.died()
}

// The two cases share a test, as each has to wait for a heartbeat to expire.
func TestTheAgentsOfADeadAndAFrozenNodeGoOnElsewhere(t *testing.T) {
	w := newWorld(t, "MODE=bypass")
	w.usePostgres()
	doomed, doomedClient := w.machine("MAX_RUNNING=1")
	orphan, held := doomedClient.busy("orphan", look(1), say("finished"))
	frozen, first := w.machine()
	thaw := make(chan struct{})
	var job *script
	job = w.script(scripted.Func(func(*request) reply {
		if job.Count() > 1 {
			return say("by the successor")
		}
		select {
		case <-thaw:
		case <-t.Context().Done():
		}
		return bash("echo late > ghost")
	}))
	first.start("a", job)
	w.request(job, 0)
	successor, second := w.machine()
	is(t, second.peek("orphan"), "running")
	must(t, frozen.Signal(syscall.SIGSTOP))
	doomed.Kill()
	killed := time.Now()
	held.Release()
	equal(t, "the response", is(t, second.wait("orphan"), done).Response, "finished")
	equal(t, "the steps", steps(orphan), []int{0, 0, 1})
	is(t, second.wait("a"), done)
	t.Logf("both were done %s after the kill", time.Since(killed).Round(100*time.Millisecond))

	// The frozen node comes back, and its old claim lets it neither store a step nor run a command.
	close(thaw)
	successor.Kill()
	must(t, frozen.Signal(syscall.SIGCONT))
	is(t, first.run("b", w.script(bash("true"), say("it is a node again"))), done)
	must(t, frozen.Signal(syscall.SIGTERM))
	equal(t, "the exit code", w.exitCode(frozen.Process), 0)
	equal(t, "what its late command wrote", w.read("ghost"), "")
	_, third := w.machine()
	equal(t, "the result", third.read("a", "result", 0), "by the successor")
}

func TestANodeThatIsToldToEndHandsItsAgentsOver(t *testing.T) {
	w := newWorld(t)
	database := w.usePostgres()
	leaving, first := w.machine()
	job, held := first.busy("a", say("finished"))
	_, second := w.machine()
	must(t, leaving.Signal(syscall.SIGTERM))
	told := time.Now()
	equal(t, "the exit code", w.exitCode(leaving.Process), 0)
	exited, log := time.Since(told), w.log.String()
	w.request(job, 1)
	t.Logf("it exited after %s, and its agent went on after %s", exited.Round(time.Millisecond), time.Since(told).Round(time.Millisecond))
	// A node exits within a second even if the store is slow. It then says so, and its agents go on as after a crash.
	if !strings.Contains(log, "the store did not answer in time") {
		omits(t, log, takeOver, "WARN", "ERROR")
		database.exec(`DO $$ BEGIN ASSERT (SELECT crashes FROM mcp_subagents.agents) = 0, 'the hand-over counted as a crash'; END $$`)
	}
	held.Release()
	is(t, second.wait("a"), done)
}

func TestAnOutageCostsNothingAndExpiresNobody(t *testing.T) {
	const longerThanALease = 9 * time.Second
	w := newWorld(t)
	database := w.usePostgres()
	s, first := w.machine()
	slow, slowHeld := first.busy("slow", say("slow"))
	quick, quickHeld := first.busy("quick", look(1), say("quick"))
	// The hook holds a call between its commit and its own write, until the database is gone.
	w.configure(fmt.Sprintf("hooks: {PreToolUse: [{matcher: TeamSay, command: 'echo > %s; until [ -e %s ]; do sleep 0.05; done', timeout_seconds: 60}]}",
		w.path("hooked"), w.path("away")))
	w.set("WORKSPACE=" + strings.TrimSuffix(w.write("../other/file", ""), "/file"))
	_, second := w.machine()
	talker := w.script(call("TeamSay", args{"to": "leader", "content": "still here"}), echo())
	second.start("talker", talker)
	eventually(t, "the hook runs", func() bool { return w.read("hooked") != "" })
	leaving, third := w.machine("WORKSPACE=" + t.TempDir())
	third.busy("left", say("never"))

	database.Crash()
	w.write("away", "")
	quickHeld.Release()
	contains(t, first.refused("AgentList", args{}), "unavailable", databaseAway)
	response, err := http.Get(s.url + "/healthz")
	must(t, err)
	equal(t, "the health", response.StatusCode, http.StatusServiceUnavailable)
	must(t, leaving.Signal(syscall.SIGTERM))
	equal(t, "the exit code during an outage", w.exitCode(leaving.Process), 0)
	time.Sleep(longerThanALease)
	database.Resume()

	is(t, first.wait("quick"), done)
	omits(t, is(t, second.wait("talker"), done).Response, "unavailable")
	onceInOrder(t, second.read("talker", "messages", 0), "still here")
	eventually(t, "the node that left is missed, which shows that the others judge again", func() bool {
		return strings.Contains(w.log.String(), takeOver)
	})
	slowHeld.Release()
	is(t, first.wait("slow"), done)
	equal(t, "the steps", [][]int{steps(slow), steps(quick), steps(talker)}, [][]int{{0}, {0, 1}, {0, 1}})
}

func TestANodeWithoutTheKeyLeavesAnAgentToOthers(t *testing.T) {
	w := newWorld(t)
	w.usePostgres()
	leaving, first := w.machine("MODEL=anthropic/scripted")
	_, held := first.busy("a", say("finished"))
	withKey := w.env
	w.env = append(withSettings(withKey, nil), "ANTHROPIC_API_KEY=", "ANTHROPIC_BASE_URL=")
	_, keyless := w.machine()
	must(t, leaving.Signal(syscall.SIGTERM))
	keyless.watch("a", "queued")
	is(t, keyless.run("b", w.script(say("ok"))), done)
	contains(t, notes(keyless.list()), "waits for another process")
	held.Release()
	w.env = withKey
	w.cli("worker", "--until-idle")
	is(t, keyless.peek("a"), done)
}

func TestTheNodesClocksNeedNotAgreeWithTheDatabases(t *testing.T) {
	t.Parallel()
	for _, offset := range []string{"3 hours", "-3 hours"} {
		t.Run(offset, func(t *testing.T) {
			w := newWorld(t)
			database := w.usePostgres()
			database.exec(fmt.Sprintf(`CREATE SCHEMA shifted;
				CREATE FUNCTION shifted.now() RETURNS timestamptz STABLE LANGUAGE sql AS $$ SELECT pg_catalog.now() + '%s' $$;
				CREATE FUNCTION shifted.clock_timestamp() RETURNS timestamptz LANGUAGE sql AS $$ SELECT pg_catalog.clock_timestamp() + '%[1]s' $$`, offset))
			w.set("DATABASE_URL=" + database.url + "&search_path=shifted,pg_catalog")
			_, ide := w.machine()
			ask := func(seconds int) reply {
				return call("TeamSay", args{"to": "leader", "content": "anyone?", "wait_seconds": seconds})
			}
			ide.start("patient", w.script(ask(2), say("nobody")), args{"ttl_seconds": 3600})
			ide.start("mortal", w.script(ask(longWait)), args{"ttl_seconds": 1})
			is(t, ide.wait("patient"), done)
			is(t, ide.wait("mortal"), "stopped/expired")
			database.exec(`DO $$ BEGIN
				ASSERT (SELECT max(epoch) FROM shifted.agents) < 10, 'a worker woke again and again before its time';
				ASSERT (SELECT abs(max(created_at) / 1000 - extract(epoch FROM now())) FROM shifted.agents) > 3600, 'the clock was not shifted';
			END $$`)
		})
	}
}

func TestAStoreMovesFromSQLiteToPostgres(t *testing.T) {
	w := newWorld(t)
	w.set("TOKENS=kim:"+token+",lee:lees-token", "WORKSPACE="+w.work+"/{user}")
	w.write("kim/file", "")
	w.write("lee/file", "")
	serve := func() (s *server, kim, lee *ide) {
		s = w.serve("TOKENS=kim:" + token + ",lee:lees-token")
		return s, w.connect(leader.HTTP(s.url, token), leader.Options{}), w.connect(leader.HTTP(s.url, "lees-token"), leader.Options{})
	}
	s, kim, lee := serve()
	finished := w.script(look(1), say("first"), echo())
	is(t, kim.run("finished", finished), done)
	_, held := lee.busy("unfinished", say("at last"))
	must(t, s.Signal(syscall.SIGTERM))
	w.exitCode(s.Process)
	held.Release()
	exported := w.cli("export")

	w.usePostgres()
	w.cli("import", "--keep-owners", w.write("../export.jsonl", exported))
	kimsLine := func(export string) (fields map[string]json.RawMessage) {
		line, _, _ := strings.Cut(export, "\n")
		must(t, json.Unmarshal([]byte(line), &fields))
		must(t, json.Unmarshal(fields["state"], &fields))
		delete(fields, "state")
		delete(fields, "recipe") // it says that it was imported
		return fields
	}
	moved := kimsLine(w.cli("export"))
	for field, value := range kimsLine(exported) {
		equal(t, "the record's "+field, string(moved[field]), string(value))
	}
	_, kim, lee = serve()
	equal(t, "the users' agents", [][]string{names(kim.list()), names(lee.list())}, [][]string{{"finished"}, {"unfinished"}})
	contains(t, is(t, kim.ask("finished", "and now?"), done).Response, "and now?")
	extends(t, w.last(finished), w.request(finished, 1))
	is(t, lee.peek("unfinished"), "paused/stale")
	is(t, lee.ask("unfinished", "go on"), done)
}

func TestKillsLoseNothingOnThreeNodes(t *testing.T) {
	w := newWorld(t, "MODE=bypass")
	crashTest(w, w.usePostgres().open(), 3)
}

func TestKillsAndCrashesOfTheDatabaseLoseNothing(t *testing.T) {
	w := newWorld(t, "MODE=bypass")
	database := w.usePostgres()
	crashTest(w, database.open(), 3, func(team *teamPlan) workload { return databaseCrash{database, team} })
}

// A databaseCrash is a workload that crashes the database once a team is under way.
type databaseCrash struct {
	*database
	team *teamPlan
}

func (databaseCrash) steps() int               { return 0 }
func (databaseCrash) verify(*ide, *crashStats) {}

func (o databaseCrash) lead(ctx context.Context, c *cluster) error {
	if _, err := o.team.workers[0].script.Await(ctx, 3); err != nil {
		return err
	}
	o.Crash()
	o.Resume()
	// A server that started meanwhile has said why it cannot, and has exited.
	for i := range c.nodes {
		c.mu.Lock()
		n := c.nodes[i]
		c.mu.Unlock()
		if _, err := n.connect(); err != nil {
			c.restart(i)
		}
	}
	return nil
}
