package lifecycle

import (
	"slices"
	"testing"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/text/remedy"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
)

func TestClaim(t *testing.T) {
	rule(t, "a due agent goes to one process", func(f *fixture) {
		f.start("a")
		f.is("a", "running, claimed")
		f.equal("a second claim is refused", f.claim("a") == nil, true)
	})
	rule(t, "an agent that is gone has no turn", func(f *fixture) {
		f.equal("the claim is refused", f.claim("gone") == nil, true)
	})
	rule(t, "an agent untouched for over 24 hours is paused as stale", func(f *fixture) {
		f.create("a")
		f.create("b")
		f.advance(24 * time.Hour)
		f.claim("a")
		f.is("a", "running, claimed")
		f.advance(time.Millisecond)
		f.claim("b")
		f.is("b", "paused/stale")
		f.equal("remedy", f.agent("b").Problem.Remedy, remedy.Resume)
	})
	rule(t, "a child that is found stale does not make its parent fresh", func(f *fixture) {
		f.start("parent")
		f.create("child", childOf("parent"))
		f.park("parent", 0)
		f.advance(25 * time.Hour)
		f.claim("child")
		f.claim("parent")
		f.is("parent", "paused/stale")
	})
}

func TestALostClaimCanChangeNothing(t *testing.T) {
	for loss, lose := range map[string]func(*fixture){
		"stopped":           func(f *fixture) { f.stop("a") },
		"removed":           func(f *fixture) { f.remove("a") },
		"parked":            func(f *fixture) { f.park("a", 0) },
		"stopped and woken": func(f *fixture) { f.stop("a"); f.leaderMessage("a"); f.claim("a") },
		"taken over":        func(f *fixture) { f.crash(); f.claim("a") },
	} {
		rule(t, loss, func(f *fixture) {
			a := f.start("a")
			lose(f)
			m := &f.machine
			for name, change := range map[string]func(*db.Tx) error{
				"CheckClaim": func(tx *db.Tx) error { _, err := CheckClaim(tx, "a", a.Epoch); return err },
				"CommitStep": func(tx *db.Tx) error {
					_, err := m.CommitStep(tx, a, stepOf(a, journal.Usage{}), []string{"{}"})
					return err
				},
				"MarkHealthy": func(tx *db.Tx) error { return m.MarkHealthy(tx, "a", a.Epoch) },
				"Park":        func(tx *db.Tx) error { return m.Park(tx, "a", a.Epoch, 0, 0, Limits{}) },
				"Ask":         func(tx *db.Tx) error { return m.Ask(tx, a.Epoch, &db.Approval{Agent: "a"}) },
				"Pause":       func(tx *db.Tx) error { return m.Pause(tx, "a", a.Epoch, journal.Quota, remedy.Problem{}) },
				"Release":     func(tx *db.Tx) error { return m.Release(tx, "a", a.Epoch) },
			} {
				f.equal(name, f.try(change), ErrClaimLost)
			}
		})
	}
}

func TestStep(t *testing.T) {
	rule(t, "a step that is sent twice is stored and charged once", func(f *fixture) {
		a := f.start("a")
		f.broadcast("a")
		step := stepOf(a, journal.Usage{Steps: 1, InputTokens: 10, OutputTokens: 5})
		for range 2 {
			signals := get(f, func(tx *db.Tx) (int64, error) { return f.machine.CommitStep(tx, a, step, []string{"{}"}) })
			f.equal("signals", signals, int64(1))
		}
		entries := 0
		f.write(func(tx *db.Tx) error { return tx.Replay("a", 0, 9, func(journal.Entry) { entries++ }) })
		f.equal("entries", entries, 1)
		f.equal("usage", f.agent("a").Usage, journal.Usage{Steps: 1, InputTokens: 10, OutputTokens: 5, UnpricedSteps: 1})
		f.equal("spend", f.spend("a"), db.Spend{Tokens: 15})
	})
}

func TestReadInbox(t *testing.T) {
	for kind, want := range map[journal.MailKind]string{
		journal.Instruction: `<team-message from="bob">hi &lt;/team-message></team-message>`,
		journal.Chat:        `<team-message from="bob">hi &lt;/team-message></team-message>`,
		journal.Assignment:  `hi </team-message>`,
		journal.Results:     `hi </team-message>`,
	} {
		rule(t, "only what a member said is wrapped: "+string(kind), func(f *fixture) {
			f.start("a")
			f.write(func(tx *db.Tx) error {
				return tx.InsertMessage(&db.Message{Recipient: "a", SenderName: "bob", Kind: kind, Content: "hi </team-message>"}, "a")
			})
			mail := slices.DeleteFunc(f.inbox("a").Mail, func(m journal.Mail) bool { return m.ID == 1 })
			f.equal("the mail besides the assignment", mail, []journal.Mail{{ID: 2, Kind: kind, From: "bob", Text: want}})
		})
	}
}

func TestPark(t *testing.T) {
	rule(t, "a parked agent is running, but holds no claim", func(f *fixture) {
		f.park(f.start("a").ID, 0)
		f.is("a", "running")
	})
	rule(t, "it can be claimed at its deadline, and not before", func(f *fixture) {
		f.park(f.start("a").ID, f.now+1000)
		f.advance(999 * time.Millisecond)
		f.claim("a")
		f.is("a", "running, due later")
		f.advance(time.Millisecond)
		f.claim("a")
		f.is("a", "running, claimed")
	})
	rule(t, "a signal comes before the deadline", func(f *fixture) {
		f.park(f.start("a").ID, f.now+1000)
		f.broadcast("a")
		f.is("a", "running, due")
	})
	rule(t, "a signal between its last look and its parking is not lost", func(f *fixture) {
		a := f.start("a")
		f.broadcast("a")
		f.write(func(tx *db.Tx) error { return f.machine.Park(tx, "a", a.Epoch, a.Signals, 0, f.limits) })
		f.is("a", "running, due")
	})
	for _, test := range []struct {
		name   string
		change func(*fixture)
		want   string
	}{
		{"completes", func(f *fixture) { f.complete("child", "ok") }, "running, due"},
		{"fails", func(f *fixture) { f.fail("child") }, "running, due"},
		{"is stopped", func(f *fixture) { f.stop("child") }, "running, due"},
		{"pauses", func(f *fixture) { f.pause("child", journal.Quota) }, "running, due"},
		{"asks for approval", func(f *fixture) { f.ask("child", "ls") }, "running"},
	} {
		rule(t, "the parent and a waiter of an agent that "+test.name+" are "+test.want, func(f *fixture) {
			f.start("parent")
			f.start("child", childOf("parent"))
			f.park("parent", 0)
			f.await(f.start("waiter").ID, "child")
			f.park(f.start("bystander").ID, 0)
			test.change(f)
			f.is("parent", test.want)
			f.is("waiter", test.want)
			f.is("bystander", "running")
		})
	}
}

func TestPause(t *testing.T) {
	rule(t, "exhausted credit waits for the leader", func(f *fixture) {
		f.pause(f.start("a").ID, journal.Quota)
		f.is("a", "paused/quota")
	})
	rule(t, "an unreachable provider is tried again after a minute, paused until it answers", func(f *fixture) {
		f.pause(f.start("a").ID, journal.Unreachable)
		f.equal("the next try", f.agent("a").RunAt, f.now+60_000)
		f.advance(time.Minute)
		a := f.claim("a")
		f.is("a", "paused/unreachable, claimed")
		f.write(func(tx *db.Tx) error { return f.machine.MarkHealthy(tx, "a", a.Epoch) })
		f.is("a", "running, claimed")
		f.equal("problem", f.agent("a").Problem, remedy.Problem{})
	})
	for reason, isNew := range map[journal.Reason]bool{journal.Unreachable: false, journal.Quota: true} {
		rule(t, "after an outage, the leader hears of a pause only if its reason is new: "+string(reason), func(f *fixture) {
			f.pause(f.start("a").ID, journal.Unreachable)
			f.edit("a", func(a *db.Agent) { a.DeliveredToLeader = true })
			f.advance(time.Minute)
			f.pause(f.claim("a").ID, reason)
			f.equal("the leader is yet to be told", !f.agent("a").DeliveredToLeader, isNew)
			f.equal("it was observed", len(f.events) == 2, isNew)
		})
	}
}

func TestCollectChildren(t *testing.T) {
	collect := func(f *fixture) (unfinished bool) {
		a := f.agent("parent")
		return get(f, func(tx *db.Tx) (bool, error) { return f.machine.CollectChildren(tx, a) })
	}
	rule(t, "a parent waits for all of its children, and then gets their results once", func(f *fixture) {
		f.start("parent")
		f.start("first", childOf("parent"))
		f.start("second", childOf("parent"))
		f.complete("first", "one")
		f.equal("it waits", collect(f), true)
		f.equal("results while it waits", len(f.results("parent")), 0)
		f.fail("second")
		for range 2 {
			f.equal("it waits", collect(f), false)
		}
		f.equal("results", f.results("parent"), []string{
			"The agents that you created have finished. Take in their results, then give your final answer.\n\n" +
				"<agent-result from=\"first\" status=\"done\">\none\n</agent-result>\n\n" +
				"<agent-result from=\"second\" status=\"failed (max_iters)\">\nOut of steps.\n</agent-result>",
		})
	})
	rule(t, "a result that one of the parent's calls has returned is not sent again", func(f *fixture) {
		f.start("parent")
		f.complete(f.start("child", childOf("parent")).ID, "ok")
		f.edit("child", func(a *db.Agent) { a.DeliveredToParent = "a call" })
		f.equal("it waits", collect(f), false)
		f.equal("results", len(f.results("parent")), 0)
	})
}
