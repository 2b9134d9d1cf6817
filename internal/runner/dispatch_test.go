package runner

import (
	"errors"
	"testing"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/db/pgtest"
	"github.com/mcpsubagents/mcp-subagents/internal/lifecycle"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
)

func TestDispatchers(t *testing.T) {
	t.Run("pool", func(t *testing.T) {
		t.Parallel()
		conform(t, (*testing.T).TempDir)
	})
	t.Run("node", func(t *testing.T) {
		t.Parallel()
		server := pgtest.Start(t)
		conform(t, func(t *testing.T) string { return server.NewDatabase(t) })
	})
}

func conform(t *testing.T, newLocation func(*testing.T) string) {
	for name, test := range map[string]func(*lab){
		"each turn is taken once":                   eachTurnOnce,
		"turns wait for a slot":                     turnsWaitForASlot,
		"a turn is left to one that can take it":    turnsAreLeftToOthers,
		"a process keeps to its workspace":          keepsToItsWorkspace,
		"a deadline is met, and not early":          deadlines,
		"a signal wakes before the deadline":        signals,
		"a parked agent expires":                    expiry,
		"a stop cancels the turn":                   stops,
		"a dead process's agents go on":             deadProcesses,
		"suspects resume one at a time":             suspects,
		"an ending process releases its agents":     releases,
		"it ends when idle, if asked to":            untilIdle,
		"it ends when another upgrades the store":   newerStore,
		"old agents are pruned without being asked": prunes,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(newLab(t, newLocation(t)))
		})
	}
}

func eachTurnOnce(l *lab) {
	const agents = 30
	for range 3 {
		l.start(Scope{Slots: 4})
	}
	seen := map[string]bool{}
	for range agents {
		l.create(db.NewID("sub"), nil)
	}
	for range agents {
		call := l.next()
		seen[call.agent] = true
		l.finish(call)
	}
	if len(seen) != agents || len(l.calls) > 0 {
		l.Errorf("%d agents ran, and %d more calls came", len(seen), len(l.calls))
	}
}

func turnsWaitForASlot(l *lab) {
	for _, id := range []string{"a", "b", "c"} {
		l.create(id, nil)
	}
	l.start(Scope{Slots: 2})
	first, second := l.next(), l.next()
	l.is("c", db.Queued)
	l.finish(first)
	l.finish(l.nextOf("c"))
	l.finish(second)
}

func turnsAreLeftToOthers(l *lab) {
	l.create("foreign", func(a *db.Agent) { a.Model = "other/m" })
	l.create("plain", nil)
	p := l.start(Scope{Slots: 1})
	l.finish(l.nextOf("plain"))
	if found, err := p.HasWork(l.Context(), ""); found || err != nil {
		l.Errorf("HasWork returned %t, %v", found, err)
	}
	l.is("foreign", db.Queued)
	p.hasOtherKey.Store(true) // as after a login
	l.finish(l.nextOf("foreign"))
}

func keepsToItsWorkspace(l *lab) {
	l.create("far", func(a *db.Agent) { a.Workspace = "/far" })
	l.create("near", nil)
	p := l.start(Scope{Workspace: "/near", Slots: 1})
	l.finish(l.nextOf("near"))
	if found, err := p.HasWork(l.Context(), "/far"); !found || err != nil {
		l.Errorf("HasWork returned %t, %v", found, err)
	}
	l.start(Scope{Slots: 1})
	if call := l.nextOf("far"); call.process == p {
		l.Error("it ran another workspace's agent")
	}
}

// park creates an agent that waits until the given time.
func (l *lab) park(id string, until time.Time, change func(*db.Agent)) {
	l.write(func(tx *db.Tx) error {
		a, err := l.insertClaimed(tx, id, "earlier", change)
		if err != nil {
			return err
		}
		return l.life.Park(tx, id, a.Epoch, a.Signals, until.UnixMilli(), lifecycle.Limits{})
	})
}

func deadlines(l *lab) {
	l.start(Scope{Slots: 1})
	l.park("later", time.Now().Add(time.Hour), nil)
	deadline := time.Now().Add(500 * time.Millisecond).Truncate(time.Millisecond)
	l.park("soon", deadline, nil)
	if l.nextOf("soon"); time.Now().Before(deadline) {
		l.Error("it woke early")
	}
}

func signals(l *lab) {
	l.start(Scope{Slots: 1})
	l.park("a", time.Now().Add(time.Hour), nil)
	l.write(func(tx *db.Tx) error { return l.life.Announce(tx, "a") })
	l.finish(l.nextOf("a"))
}

func expiry(l *lab) {
	l.start(Scope{Slots: 1})
	l.park("a", time.Now().Add(time.Hour), func(a *db.Agent) { a.ExpiresAt = time.Now().Add(time.Second).UnixMilli() })
	if a := l.await("a", db.Stopped); a.Reason != journal.Expired {
		l.Errorf("it ended as %s", a.Reason)
	}
}

func stops(l *lab) {
	l.start(Scope{Slots: 1})
	l.create("a", nil)
	call := l.nextOf("a")
	l.create("stopped-in-the-queue", nil)
	l.create("b", nil)
	l.write(func(tx *db.Tx) error {
		return errors.Join(l.life.Stop(tx, "stopped-in-the-queue"), l.life.Stop(tx, "a"))
	})
	receive(l.T, call.cancelled, "the model call is cancelled")
	l.finish(l.nextOf("b"))
}

func deadProcesses(l *lab) {
	l.start(Scope{Slots: 1})
	dying, err := attend(l.stateDir, "dying")
	must(l.T, err)
	l.write(func(tx *db.Tx) error {
		_, err := l.insertClaimed(tx, "a", "dying", nil)
		return err
	})
	l.create("b", nil)
	l.finish(l.nextOf("b"))
	must(l.T, dying.lock.Close()) // as the system does
	call := l.nextOf("a")
	if a := l.is("a", db.Running); a.Crashes != 1 {
		l.Errorf("%d crashes were counted", a.Crashes)
	}
	l.finish(call)
}

func suspects(l *lab) {
	for _, id := range []string{"suspect", "accomplice"} {
		l.create(id, func(a *db.Agent) { a.Crashes = lifecycle.Suspect })
	}
	l.start(Scope{Slots: 8})
	first := l.next()
	l.create("innocent", nil)
	l.finish(l.nextOf("innocent"))
	if len(l.calls) > 0 {
		l.Fatal("both suspects run")
	}
	l.finish(first)
	l.finish(l.next())
}

func releases(l *lab) {
	p := l.start(Scope{Slots: 1})
	l.create("a", nil)
	l.nextOf("a")
	p.cancel()
	must(l.T, receive(l.T, p.ended, "the dispatcher ends"))
	if a := l.await("a", db.Queued); a.Crashes != 0 {
		l.Error("it counted as a crash")
	}
	l.start(Scope{Slots: 1})
	l.finish(l.nextOf("a"))
}

func untilIdle(l *lab) {
	l.create("foreign", func(a *db.Agent) { a.Model = "other/m" })
	l.create("now", nil)
	p := l.start(Scope{Slots: 1, UntilIdle: true})
	call := l.nextOf("now")
	l.park("later", time.Now().Add(3*upkeepInterval), nil)
	l.finish(call)
	l.finish(l.nextOf("later"))
	must(l.T, receive(l.T, p.ended, "the dispatcher ends"))
}

func newerStore(l *lab) {
	p := l.start(Scope{Slots: 1})
	l.upgrade()
	err := receive(l.T, p.ended, "the dispatcher ends")
	if _, newer := errors.AsType[*db.NewerError](err); !newer {
		l.Errorf("it ended with %v", err)
	}
}

func prunes(l *lab) {
	receive(l.T, l.start(Scope{Slots: 1}).pruned, "it prunes")
}

func TestOnlyASteadyHeartbeatJudgesOthers(t *testing.T) {
	var p pulse
	now := time.Now().UnixMilli()
	beatFor := func(d time.Duration) {
		for end := now + d.Milliseconds(); now < end; {
			now += beatInterval.Milliseconds()
			p.record(now)
		}
	}
	for _, silence := range []time.Duration{0, longestGap, time.Hour} { // its start, and two outages
		now += silence.Milliseconds()
		if beatFor(lease); p.lapsed() != 0 {
			t.Errorf("after a silence of %s it judges before a whole lease has passed", silence)
		}
		if beatFor(beatInterval); p.lapsed() != now-lease.Milliseconds() {
			t.Errorf("after a silence of %s, heartbeats lapse at %d, and it is %d", silence, p.lapsed(), now)
		}
	}
}
