package runner

import (
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/db/pgtest"
	"github.com/mcpsubagents/mcp-subagents/internal/lifecycle"
	"github.com/mcpsubagents/mcp-subagents/internal/llm"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
)

func TestDispatcher(t *testing.T) {
	t.Parallel()
	t.Run("SQLite", func(t *testing.T) {
		t.Parallel()
		runDispatcherTests(t, emptyStore)
	})
	t.Run("PostgreSQL", func(t *testing.T) {
		t.Parallel()
		server := pgtest.Start(t, "max_connections=500") // the cases run at once, each with up to three nodes
		runDispatcherTests(t, func(t *testing.T) string { return server.NewDatabase(t) })
	})
}

func runDispatcherTests(t *testing.T, newLocation func(*testing.T) string) {
	for name, test := range map[string]func(*fixture){
		"each turn is taken once":                      eachTurnOnce,
		"turns wait for a slot":                        turnsWaitForASlot,
		"a tree of agents does not hold up another":    treesShareTheSlots,
		"a user's backlog does not hold up another":    usersShareTheSlots,
		"a tree is found behind a long backlog":        treeBehindABacklog,
		"a wait for a provider holds no slot":          waitsForAProviderHoldNoSlot,
		"a turn is left to one that can take it":       turnsAreLeftToOthers,
		"all providers share the slots":                providersShareTheSlots,
		"a turn is left to one that has its Go tools":  goToolsAreLeftToOthers,
		"a failed turn pauses its agent":               failedTurn,
		"a process keeps to its workspace":             keepsToItsWorkspace,
		"a deadline is met, and not early":             deadlines,
		"a signal wakes before the deadline":           signals,
		"a parked agent expires":                       expiry,
		"a stop cancels the turn":                      stops,
		"a dead process's agents go on":                deadProcesses,
		"suspects resume one at a time":                suspects,
		"a finished step starts the crash count again": stepClearsCrashes,
		"an ending process releases its agents":        releases,
		"a claim that was not released is work left":   unreleasedClaims,
		"a claim serves an agent, a recovery does not": unserved,
		"it ends when idle, if asked to":               untilIdle,
		"one idle process stays for a limit's reset":   oneStaysForAReset,
		"it ends when another upgrades the store":      newerStore,
		"old agents are pruned without being asked":    prunes,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(newFixture(t, newLocation(t)))
		})
	}
}

func eachTurnOnce(f *fixture) {
	const agents = 30
	for range 3 {
		f.start(Scope{Slots: 4})
	}
	seen := map[string]bool{}
	for range agents {
		f.create(db.NewID("sub"), nil)
	}
	for range agents {
		call := f.next()
		seen[call.agent] = true
		close(call.answer)
	}
	for id := range seen {
		f.await(id, db.Done)
	}
	if len(seen) != agents || len(f.calls) > 0 {
		f.Errorf("%d agents ran, and %d more calls came", len(seen), len(f.calls))
	}
}

func turnsWaitForASlot(f *fixture) {
	for _, id := range []string{"a", "b", "c"} {
		f.create(id, nil)
	}
	f.start(Scope{Slots: 2})
	first, second := f.next(), f.next()
	f.is("c", db.Queued)
	f.finish(first)
	f.finish(f.nextOf("c"))
	f.finish(second)
}

func treesShareTheSlots(f *fixture) {
	inTree := func(a *db.Agent) { a.Root = "batch" }
	f.create("long", nil)
	for _, id := range []string{"first", "second", "third"} {
		f.create(id, inTree)
	}
	f.start(Scope{Slots: 2})
	long, first := f.next(), f.next()
	if long.agent != "long" {
		long, first = first, long
	}
	f.create("single", nil)
	f.finish(first)
	single := f.nextOf("single") // although the tree has nothing under way, and its turns are older
	f.create("later", nil)
	f.finish(single)
	second := f.nextOf("second")
	f.finish(long)
	later := f.nextOf("later")
	f.finish(second)
	f.finish(f.nextOf("third"))
	f.finish(later)
}

// Each of ada's workers is a tree, and all are older than bob's.
func usersShareTheSlots(f *fixture) {
	f.backlog("ada", 3*lookAhead, nil)
	f.start(Scope{Slots: 2})
	long, short := f.next(), f.next()
	f.backlog("bob", 2, func(a *db.Agent) { a.User = "bob" })
	f.finish(short)
	f.finish(f.nextOf("bob0"))
	bobs := f.nextOf("bob1") // although he has just been served, as ada has a turn under way
	f.create("cyd", func(a *db.Agent) { a.User = "cyd" })
	f.finish(long)
	f.finish(f.nextOf("cyd")) // although ada has none now, as she has just been served
	f.nextOf("ada2")
	f.finish(bobs)
}

func treeBehindABacklog(f *fixture) {
	f.backlog("member", 3*lookAhead, func(a *db.Agent) { a.Root = "batch" })
	f.start(Scope{Slots: 1})
	first := f.nextOf("member0")
	f.create("single", nil)
	f.finish(first)
	f.finish(f.nextOf("single"))
	f.nextOf("member1")
}

func waitsForAProviderHoldNoSlot(f *fixture) {
	f.create("delayed", nil)
	f.create("same provider", nil)
	f.create("other provider", func(a *db.Agent) { a.Model = "well/m" })
	f.start(Scope{Slots: 1})
	delayed := f.nextOf("delayed")
	over, wentOn := make(chan struct{}), make(chan error, 1)
	go func() {
		wentOn <- delayed.observer.Wait(f.Context(), llm.Delay{Model: "scripted/m"}, func() error {
			<-over
			return nil
		})
	}()
	other := f.nextOf("other provider")
	close(over)
	f.is("same provider", db.Queued)
	if len(wentOn) > 0 {
		f.Error("a turn went on without a slot")
	}
	f.finish(other)
	must(f.T, receive(f.T, wentOn, "the delayed turn has a slot again"))
	f.is("same provider", db.Queued)
	f.finish(delayed)
	f.finish(f.nextOf("same provider"))
}

func turnsAreLeftToOthers(f *fixture) {
	f.create("foreign", func(a *db.Agent) { a.Model = "other/m" })
	f.backlog("deploy", 2*lookAhead, func(a *db.Agent) { a.GoTools = "Deploy" }) // which this process never takes
	f.create("plain", nil)
	p := f.start(Scope{Slots: 1})
	f.finish(f.nextOf("plain"))
	if found, err := p.HasWork(f.Context(), ""); found || err != nil {
		f.Errorf("HasWork returned %t, %v", found, err)
	}
	f.is("foreign", db.Queued)
	p.hasOtherKey.Store(true) // as after a login
	f.finish(f.nextOf("foreign"))
}

func providersShareTheSlots(f *fixture) {
	f.start(Scope{Slots: 2}).hasOtherKey.Store(true)
	other := func(a *db.Agent) { a.Model = "other/m" }
	f.create("a", nil)
	a := f.nextOf("a")
	f.create("b", other)
	b := f.nextOf("b")
	f.create("c", other)
	f.create("d", nil)
	f.finish(a)
	c := f.nextOf("c")
	f.is("d", db.Queued)
	f.finish(b)
	f.finish(f.nextOf("d"))
	f.finish(c)
}

func goToolsAreLeftToOthers(f *fixture) {
	f.start(Scope{Slots: 4})
	f.create("plain", nil)
	f.finish(f.nextOf("plain"))
	equipped := f.start(Scope{Slots: 4})
	equipped.hasGoTools.Store(true)
	for range 5 {
		f.create(db.NewID("sub"), func(a *db.Agent) { a.GoTools = "Deploy" })
		call := f.next()
		if call.process != equipped {
			f.Error("a process without the tool ran the agent")
		}
		f.finish(call)
	}
}

func failedTurn(f *fixture) {
	f.buildError = errors.New("its worktree is gone")
	f.start(Scope{Slots: 1})
	f.create("a", nil)
	a := f.await("a", db.Paused)
	const want = "its worktree is gone\nIt tries again every minute, or at once on a direct message from the leader."
	if a.Problem.Error() != want || a.Reason != journal.Unreachable || a.Owner != "" || a.RunAt == 0 {
		f.Errorf("it was left as %+v", a)
	}
}

func TestOnlyAnOutageOfTheStoreIsSaidToLoseNothing(t *testing.T) {
	outage := &db.UnavailableError{Store: "state.db", Remedy: "Free some space", Err: errors.New("disk full")}
	for name, c := range map[string]struct {
		err         error
		nothingLost bool
	}{
		"an outage":         {outage, true},
		"a wrapped outage":  {fmt.Errorf("storing a step: %w", outage), true},
		"a newer store":     {&db.NewerError{Store: "state.db", Version: db.Version + 1}, false},
		"a damaged journal": {errors.New("the journal of sub-1 is damaged"), false},
	} {
		t.Run(name, func(t *testing.T) {
			said := pauseAfter(c.err).Problem.Error()
			if !strings.HasPrefix(said, c.err.Error()+"\n") || strings.Contains(said, "Nothing is lost") != c.nothingLost {
				t.Errorf("the pause says %q", said)
			}
		})
	}
}

func keepsToItsWorkspace(f *fixture) {
	f.create("far", func(a *db.Agent) { a.Workspace = "/far" })
	f.create("near", nil)
	p := f.start(Scope{Workspace: "/near", Slots: 1})
	f.finish(f.nextOf("near"))
	if found, err := p.HasWork(f.Context(), "/far"); !found || err != nil {
		f.Errorf("HasWork returned %t, %v", found, err)
	}
	f.start(Scope{Slots: 1})
	if call := f.nextOf("far"); call.process == p {
		f.Error("it ran another workspace's agent")
	}
}

// park creates an agent that waits until the given time.
func (f *fixture) park(id string, until time.Time, change func(*db.Agent)) {
	f.write(func(tx *db.Tx) error {
		a, err := f.insertClaimed(tx, id, "earlier", change)
		if err != nil {
			return err
		}
		return f.life.Park(tx, id, a.Epoch, a.Signals, until.UnixMilli(), lifecycle.Limits{})
	})
}

func deadlines(f *fixture) {
	f.start(Scope{Slots: 1})
	f.park("later", time.Now().Add(time.Hour), nil)
	deadline := time.Now().Add(500 * time.Millisecond).Truncate(time.Millisecond)
	f.park("soon", deadline, nil)
	f.nextOf("soon")
	if time.Now().Before(deadline) {
		f.Error("it woke early")
	}
}

func signals(f *fixture) {
	f.start(Scope{Slots: 1})
	f.park("a", time.Now().Add(time.Hour), nil)
	f.write(func(tx *db.Tx) error { return f.life.Signal(tx, "a") })
	f.finish(f.nextOf("a"))
}

func expiry(f *fixture) {
	f.start(Scope{Slots: 1})
	f.park("a", time.Now().Add(time.Hour), func(a *db.Agent) { a.ExpiresAt = time.Now().Add(time.Second).UnixMilli() })
	if a := f.await("a", db.Stopped); a.Reason != journal.Expired {
		f.Errorf("it ended as %s", a.Reason)
	}
}

func stops(f *fixture) {
	f.start(Scope{Slots: 1})
	f.create("a", nil)
	call := f.nextOf("a")
	f.create("stopped-in-the-queue", nil)
	f.create("b", nil)
	f.write(func(tx *db.Tx) error {
		return errors.Join(f.life.Stop(tx, "stopped-in-the-queue"), f.life.Stop(tx, "a"))
	})
	receive(f.T, call.cancelled, "the model call is cancelled")
	f.finish(f.nextOf("b"))
}

func deadProcesses(f *fixture) {
	f.start(Scope{Slots: 1})
	dying, err := lockProcess(f.stateDir, "dying")
	must(f.T, err)
	if cluster := f.store.Cluster(); cluster != nil { // where a node without a heartbeat is dead already
		_, err := cluster.Heartbeat(f.Context(), "dying")
		must(f.T, err)
	}
	f.write(func(tx *db.Tx) error {
		_, err := f.insertClaimed(tx, "a", "dying", nil)
		return err
	})
	f.create("b", nil)
	f.finish(f.nextOf("b"))
	must(f.T, dying.file.Close()) // as the system does
	call := f.nextOf("a")
	if a := f.is("a", db.Running); a.Crashes != 1 {
		f.Errorf("%d crashes were counted", a.Crashes)
	}
	f.finish(call)
}

func suspects(f *fixture) {
	for _, id := range []string{"suspect", "other-suspect"} {
		f.create(id, func(a *db.Agent) { a.Crashes = lifecycle.SuspectCrashes })
	}
	f.start(Scope{Slots: 8})
	first := f.next()
	f.create("innocent", nil)
	f.finish(f.nextOf("innocent"))
	if len(f.calls) > 0 {
		f.Fatal("both suspects run")
	}
	f.finish(first)
	f.finish(f.next())
}

func stepClearsCrashes(f *fixture) {
	f.create("a", func(a *db.Agent) { a.Crashes = lifecycle.SuspectCrashes - 1 })
	f.start(Scope{Slots: 1})
	f.finish(f.nextOf("a"))
	if a := f.agent("a"); a.Crashes != 0 {
		f.Errorf("%d crashes are still counted", a.Crashes)
	}
}

func releases(f *fixture) {
	p := f.start(Scope{Slots: 1})
	f.create("a", nil)
	f.nextOf("a")
	p.cancel()
	must(f.T, receive(f.T, p.ended, "the dispatcher ends"))
	if a := f.await("a", db.Queued); a.Crashes != 0 {
		f.Error("it counted as a crash")
	}
	f.start(Scope{Slots: 1})
	f.finish(f.nextOf("a"))
}

func unreleasedClaims(f *fixture) {
	r := New(f.store, f.life, &process{fixture: f}, slog.New(slog.DiscardHandler))
	for _, owner := range []string{"another", r.owner} {
		f.write(func(tx *db.Tx) error {
			_, err := f.insertClaimed(tx, "of "+owner, owner, nil)
			return err
		})
		if found, err := r.HasWork(f.Context(), "/near"); found != (owner == r.owner) || err != nil {
			f.Errorf("after a claim of %s, HasWork returned %t, %v", owner, found, err)
		}
	}
}

func unserved(f *fixture) {
	r := New(f.store, f.life, &process{fixture: f}, slog.New(slog.DiscardHandler))
	check := func(when string, woken *db.Agent, want bool) {
		if got, err := r.Unserved(f.Context(), f.stateDir, woken); got != want || err != nil {
			f.Errorf("%s, Unserved returned %t, %v", when, got, err)
		}
	}
	f.create("a", nil)
	due := f.agent("a")
	check("before a claim", due, true)
	f.write(func(tx *db.Tx) error {
		_, err := f.life.Claim(tx, "a", "dead")
		return err
	})
	check("after a claim", due, false)
	claimed := f.agent("a")
	must(f.T, r.RecoverDead(f.Context(), f.stateDir))
	check("after a recovery", claimed, true)
}

func untilIdle(f *fixture) {
	f.create("foreign", func(a *db.Agent) { a.Model = "other/m" })
	f.create("now", nil)
	p := f.start(Scope{Slots: 1, UntilIdle: true})
	call := f.nextOf("now")
	f.park("later", time.Now().Add(3*upkeepInterval), nil)
	f.finish(call)
	f.finish(f.nextOf("later"))
	must(f.T, receive(f.T, p.ended, "the dispatcher ends"))
}

func oneStaysForAReset(f *fixture) {
	f.write(func(tx *db.Tx) error {
		a, err := f.insertClaimed(tx, "a", "earlier", nil)
		if err != nil {
			return err
		}
		return f.life.AwaitReset(tx, "a", a.Epoch, "", tx.Now+time.Hour.Milliseconds(), lifecycle.Limits{})
	})
	first := f.start(Scope{Slots: 1, UntilIdle: true})
	second := f.start(Scope{Slots: 1, UntilIdle: true})
	stays := first
	select {
	case <-first.ended:
		stays = second
	case <-second.ended:
	case <-time.After(waitTimeout):
		f.Fatal("both stay")
	}
	f.write(func(tx *db.Tx) error { // as when the machine wakes after that time
		a, err := tx.Agent("a")
		if err != nil {
			return err
		}
		a.RunAt, a.ResumesAt = tx.Now, tx.Now
		return tx.SaveAgent(a)
	})
	f.finish(f.nextOf("a"))
	must(f.T, receive(f.T, stays.ended, "the other ends"))
}

func newerStore(f *fixture) {
	p := f.start(Scope{Slots: 1})
	f.upgrade()
	err := receive(f.T, p.ended, "the dispatcher ends")
	if _, newer := errors.AsType[*db.NewerError](err); !newer {
		f.Errorf("it ended with %v", err)
	}
}

func prunes(f *fixture) {
	receive(f.T, f.start(Scope{Slots: 1}).pruned, "it prunes")
}

func TestOnlyASteadyHeartbeatJudgesOthers(t *testing.T) {
	var p heartbeat
	now := time.Now().UnixMilli()
	beatFor := func(d time.Duration) {
		for end := now + d.Milliseconds(); now < end; {
			now += beatInterval.Milliseconds()
			p.record(now)
		}
	}
	for _, silence := range []time.Duration{0, longestGap, time.Hour} { // its start, and two outages
		now += silence.Milliseconds()
		beatFor(lease)
		if p.deadline.Load() != 0 {
			t.Errorf("after a silence of %s it judges before a whole lease has passed", silence)
		}
		beatFor(beatInterval)
		if p.deadline.Load() != now-lease.Milliseconds() {
			t.Errorf("after a silence of %s, heartbeats lapse at %d, and it is %d", silence, p.deadline.Load(), now)
		}
	}
}
