package lifecycle

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
)

// batch creates the batch "b", whose members are b.1, b.2 and so on, and takes its first turn.
func (f *fixture) batch(kind db.BatchKind, items, window int) {
	f.Helper()
	f.limits.Window = window
	b := record("b")
	b.Batch.Kind = kind
	rows := make([]*db.Item, items)
	for i := range rows {
		rows[i] = &db.Item{Position: i + 1, JSON: `"x"`, State: db.ItemWaiting}
	}
	f.write(func(tx *db.Tx) error {
		assignment := &db.Message{Recipient: "b", Kind: journal.Assignment}
		return errors.Join(f.machine.Create(tx, b, []byte("{}"), assignment, nil, f.limits), tx.InsertItems("b", rows))
	})
	f.turn()
}

// turn takes the batch's turn, which must be due.
func (f *fixture) turn() {
	f.Helper()
	b := f.claim("b")
	if b == nil {
		f.Fatalf("the batch is %s, and has no turn to take", StatusText(f.agent("b")))
	}
	f.write(func(tx *db.Tx) error {
		items, err := NextItems(tx, b, f.limits)
		for _, item := range items {
			if member, missing := tx.Agent(item.Member); missing == nil {
				err = errors.Join(err, WakeMember(tx, b, item, member))
				continue
			}
			member := record(fmt.Sprint("b.", item.Position))
			member.Parent, member.Root, member.Position = "b", "b", item.Position
			assignment := &db.Message{Recipient: member.ID, Kind: journal.Assignment}
			err = errors.Join(err, f.machine.StartMember(tx, b, item, member, []byte("{}"), assignment))
		}
		if over, suspendErr := f.machine.SuspendBatch(tx, b, f.limits); !over {
			return errors.Join(err, suspendErr)
		}
		return errors.Join(err, f.machine.Conclude(tx, b, journal.Evidence{}))
	})
}

// unfinished checks which members are.
func (f *fixture) unfinished(want string) {
	f.Helper()
	var names []string
	for _, a := range get(f, func(tx *db.Tx) ([]*db.Agent, error) { return tx.Children("b") }) {
		if !a.Finished {
			names = append(names, a.Name)
		}
	}
	f.equal("the unfinished members", strings.Join(names, " "), want)
}

func (f *fixture) counts(done, failed, unfinished int) {
	f.Helper()
	b := f.agent("b").Batch
	f.equal("done, failed and unfinished", []int{b.Done, b.Failed, b.Unfinished()}, []int{done, failed, unfinished})
}

// failInTurn fails the members at these positions one by one, with the batch's turn after each but the last.
func (f *fixture) failInTurn(from, to int) {
	f.Helper()
	for position := from; position <= to; position++ {
		f.fail(fmt.Sprint("b.", position))
		if position < to {
			f.turn()
		}
	}
}

// mail stores a message to the batch, which broadcast or leaderMessage then follows.
func (f *fixture) mail(content string) {
	f.Helper()
	f.write(func(tx *db.Tx) error {
		return tx.InsertMessage(&db.Message{Recipient: "b", Kind: journal.Instruction, Content: content}, "b")
	})
}

func (f *fixture) heard(id string, want ...string) {
	f.Helper()
	var got []string
	for _, m := range get(f, func(tx *db.Tx) ([]*db.Message, error) { return tx.MessagesAfter(id, 0) }) {
		got = append(got, m.Content)
	}
	f.equal("what "+id+" was sent", got, want)
}

func TestHowManyMembersStart(t *testing.T) {
	for _, test := range []struct {
		name                      string
		window, maxAgents, others int
		want                      string
	}{
		{"up to the window", 3, 100, 0, "b.1 b.2 b.3"},
		{"no more than there are items", 9, 100, 0, "b.1 b.2 b.3 b.4"},
		{"the last place is left to others", 9, 5, 1, "b.1 b.2"},
		{"one, although every place is taken", 9, 3, 2, "b.1"},
	} {
		rule(t, test.name, func(f *fixture) {
			f.limits.MaxAgents = test.maxAgents
			for i := range test.others {
				f.create(fmt.Sprint("other", i))
			}
			f.batch(db.OverItems, 4, test.window)
			f.unfinished(test.want)
			f.is("b", "running")
		})
	}
}

func TestHowABatchEnds(t *testing.T) {
	for _, test := range []struct {
		name, state, cause string
		kind               db.BatchKind
		first, second      func(*fixture, string)
	}{
		{"all done", "done/completed", "", db.OverItems, done, done},
		{"one failed", "failed/items_failed", "could not finish 1 of its 2 items", db.OverItems, done, (*fixture).fail},
		{"one was stopped", "failed/items_failed", "b.1 ended as stopped", db.OverItems, (*fixture).stop, done},
		{"one was removed", "failed/items_failed", "1 of its 2", db.OverItems, (*fixture).remove, done},
		{"no attempt passed", "failed/check_failed", "Out of steps.", db.OfAttempts, (*fixture).fail, (*fixture).fail},
	} {
		rule(t, test.name, func(f *fixture) {
			f.batch(test.kind, 2, 1)
			test.first(f, "b.1")
			f.turn()
			f.unfinished("b.2")
			test.second(f, "b.2")
			f.turn()
			f.is("b", test.state)
			f.contains(f.agent("b").Problem.Cause, test.cause)
		})
	}
}

func done(f *fixture, id string) { f.complete(id, "by "+id) }

func TestABatchThatOnlyFails(t *testing.T) {
	rule(t, "it pauses at the fifth, and stays so while the others end", func(f *fixture) {
		f.batch(db.OverItems, 20, 2)
		f.failInTurn(1, 5)
		f.is("b", "paused/failing")
		f.contains(f.agent("b").Problem.Cause, "Out of steps.")
		done(f, "b.6")
		f.is("b", "paused/failing")
		f.leaderMessage("b")
		f.turn()
		f.unfinished("b.1 b.2")
		f.counts(1, 0, 19)
	})
	rule(t, "one success among them keeps it going", func(f *fixture) {
		f.batch(db.OverItems, 20, 1)
		done(f, "b.1")
		f.turn()
		f.failInTurn(2, 8)
		f.is("b", "running, due")
	})
	rule(t, "five items are enough for that", func(f *fixture) {
		f.batch(db.OverItems, 5, 1)
		f.failInTurn(1, 5)
		f.is("b", "paused/failing")
	})
	rule(t, "with fewer than five items it ends", func(f *fixture) {
		f.batch(db.OverItems, 4, 1)
		f.failInTurn(1, 4)
		f.turn()
		f.is("b", "failed/items_failed")
	})
	rule(t, "five hopeless items do not keep the rest from running", func(f *fixture) {
		f.batch(db.OverItems, 20, 1)
		f.failInTurn(1, 5)
		f.leaderMessage("b")
		f.turn()
		f.failInTurn(1, 6)
		f.is("b", "paused/failing")
	})
	rule(t, "attempts go on", func(f *fixture) {
		f.batch(db.OfAttempts, 8, 1)
		f.failInTurn(1, 6)
		f.is("b", "running, due")
	})
}

func TestMessagesToABatch(t *testing.T) {
	rule(t, "a direct one reaches each member that is not done, once", func(f *fixture) {
		f.batch(db.OverItems, 4, 3)
		done(f, "b.1")
		f.fail("b.2")
		f.mail("again")
		f.leaderMessage("b")
		f.heard("b.3", "again") // before the batch has had a slot
		f.turn()
		f.unfinished("b.2 b.3 b.4")
		f.heard("b.1")
		for _, id := range []string{"b.2", "b.3", "b.4"} {
			f.heard(id, "again")
		}
	})
	rule(t, "a member that is woken by name before its turn still gets it", func(f *fixture) {
		f.batch(db.OverItems, 2, 1)
		f.failInTurn(1, 2)
		f.mail("again")
		f.leaderMessage("b")
		f.leaderMessage("b.2")
		f.heard("b.2", "again")
		f.counts(0, 0, 2)
	})
	rule(t, "a broadcast reaches later members, and wakes none", func(f *fixture) {
		f.batch(db.OverItems, 3, 2)
		f.fail("b.1")
		f.mail("note")
		f.broadcast("b")
		f.turn()
		f.unfinished("b.2 b.3")
		f.heard("b.2", "note")
		f.heard("b.3", "note")
	})
	rule(t, "a stopped batch goes on where it was", func(f *fixture) {
		f.batch(db.OverItems, 4, 2)
		done(f, "b.1")
		f.stop("b")
		f.is("b.2", "stopped/stopped")
		f.counts(1, 1, 2)
		f.leaderMessage("b")
		f.turn()
		f.unfinished("b.2 b.3")
	})
	rule(t, "a member that is woken by name reopens its batch, which starts no other", func(f *fixture) {
		f.batch(db.OverItems, 4, 2)
		done(f, "b.1")
		f.stop("b")
		f.contains(f.workerMessage("b.1"), "only the leader")
		f.leaderMessage("b.1")
		f.turn()
		f.unfinished("b.1")
		f.counts(0, 1, 3)
		done(f, "b.1")
		f.turn()
		f.is("b", "failed/items_failed")
	})
	rule(t, "a worker's message that runs failures again counts as a wake", func(f *fixture) {
		f.batch(db.OverItems, 20, 1)
		f.failInTurn(1, 5)
		f.equal("why not", f.workerMessage("b"), "")
		f.turn()
		f.unfinished("b.1")
		f.equal("wakes", get(f, func(tx *db.Tx) (*db.Team, error) { return tx.Team("red") }).Wakes, 1)
	})
	rule(t, "once an attempt has won, only that is woken, and the batch ends as it does", func(f *fixture) {
		f.batch(db.OfAttempts, 3, 2)
		done(f, "b.2")
		winner := f.agent("b.2")
		f.asHolder("b", func(tx *db.Tx, b *db.Agent) error { return f.machine.Award(tx, b, winner) })
		f.turn()
		f.is("b", "done/completed")
		f.is("b.1", "stopped/stopped")
		f.equal("response", f.work("b").Response, "by b.2")
		f.leaderMessage("b")
		f.turn()
		f.unfinished("b.2")
		f.fail("b.2")
		f.turn()
		f.is("b", "failed/max_iters")
	})
}

func TestWhatAWokenMemberKeepsOfItsResponse(t *testing.T) {
	for _, test := range []struct {
		name      string
		reason    journal.Reason
		delivered bool // its batch's
		want      string
	}{
		{"one that nobody has had", journal.Completed, false, "old"},
		{"none that its batch has delivered", journal.Completed, true, ""},
		{"none of a run that failed", journal.CheckFailed, false, ""},
	} {
		rule(t, test.name, func(f *fixture) {
			f.batch(db.OverItems, 1, 1)
			f.finishWith("b.1", journal.Ending{Reason: test.reason, Work: journal.Work{Response: "old"}})
			f.turn()
			f.edit("b", func(b *db.Agent) { b.DeliveredToLeader = test.delivered })
			f.leaderMessage("b.1")
			f.equal("response", f.work("b.1").Response, test.want)
		})
	}
}

func TestABatchAndItsMembersPauses(t *testing.T) {
	rule(t, "it pauses once none can go on, and goes on when one does", func(f *fixture) {
		f.batch(db.OverItems, 5, 2)
		reset := time.UnixMilli(f.now).Add(48 * time.Hour).Truncate(time.Second).UnixMilli()
		for _, id := range []string{"b.1", "b.2"} {
			f.is("b", "running")
			a := f.claim(id)
			f.write(func(tx *db.Tx) error { return f.machine.AwaitReset(tx, id, a.Epoch, "Used up.", reset, f.limits) })
			f.turn()
		}
		f.is("b", "paused/quota")
		f.equal("resumes at", f.agent("b").ResumesAt, reset)
		f.advance(48 * time.Hour)
		f.claim("b.1")
		f.turn()
		f.is("b", "running")
	})
	rule(t, "it stays paused while a member only tries its provider again", func(f *fixture) {
		f.batch(db.OverItems, 5, 1)
		f.pause("b.1", journal.Unreachable)
		f.turn()
		f.advance(retryInterval)
		a := f.claim("b.1")
		f.is("b", "paused/unreachable")
		f.write(func(tx *db.Tx) error { return f.machine.MarkHealthy(tx, a.ID, a.Epoch) })
		f.is("b", "queued, due")
	})
	rule(t, "it takes on a member's new reason", func(f *fixture) {
		f.batch(db.OverItems, 5, 1)
		for _, reason := range []journal.Reason{journal.Unreachable, journal.Quota} {
			f.pause("b.1", reason)
			f.turn()
			f.is("b", "paused/"+string(reason))
		}
	})
	rule(t, "members share its budget, and it sums their usage", func(f *fixture) {
		f.limits.Tree.Tokens = 100
		f.batch(db.OverItems, 3, 2)
		for _, id := range []string{"b.1", "b.2"} {
			f.is("b", "running")
			f.reply(id, journal.Usage{Steps: 1, InputTokens: 100})
			done(f, id)
			f.turn()
		}
		f.is("b", "paused/budget")
		f.unfinished("")
		f.equal("usage", f.agent("b").Usage, journal.Usage{Steps: 2, InputTokens: 200, UnpricedSteps: 2})
		f.leaderMessage("b")
		f.turn()
		f.unfinished("b.3")
	})
	rule(t, "a turn that ends clears its crashes", func(f *fixture) {
		f.batch(db.OverItems, 3, 2)
		f.edit("b", func(b *db.Agent) { b.Crashes = maxCrashes - 1 })
		done(f, "b.1")
		f.turn()
		f.equal("crashes", f.agent("b").Crashes, 0)
	})
}
