package team

import (
	"context"
	"database/sql"
	"errors"
	"log/slog"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/runner"
)

// killable is a process whose lock the test can drop, as a kill does.
type killable struct {
	Process
	kill func()
}

func (p *killable) Join(ctx context.Context, stateDir string) (id string, leave func(), err error) {
	id, p.kill, err = p.Process.Join(ctx, stateDir)
	return id, func() {}, err
}

// anotherProcess returns the fixture of a second process on the store, which can give one answer.
func (f *fixture) anotherProcess() (other *fixture, kill func()) {
	process := &killable{Process: runner.New(f.DB, f.Lifecycle, nil, slog.New(slog.DiscardHandler))}
	other = new(*f)
	other.Service = &Service{
		DB: f.DB, Lifecycle: f.Lifecycle, Workspaces: f.Workspaces, Worktrees: f.Worktrees, Secrets: f.Secrets,
		CheckRunnable: f.CheckRunnable, Process: process,
	}
	return other, func() { process.kill() }
}

func (f *fixture) response(id string) string {
	f.Helper()
	response, err := f.View(f.Context(), f.person, ReadRequest{Agent: id})
	f.must(err)
	return response
}

func TestWhatADeadProcessHadNotWritten(t *testing.T) {
	wait := func(f *fixture) { f.unwritten(f.newWait(f.leader)) }
	finish := func(f *fixture, id string) { f.finish(id, "the news") }
	var rules []rule
	for _, tc := range []struct {
		name   string
		happen func(f *fixture, id string)
		answer func(*fixture)
		shows  string
	}{
		{"a result", finish, wait, "the news"},
		{"a result that was read", finish, func(f *fixture) {
			_, _, err := f.Read(f.Context(), f.leader, ReadRequest{Agent: "a"})
			f.must(err)
		}, "the news"},
		{"the answer to a stop", func(*fixture, string) {}, func(f *fixture) {
			f.must(errOf(f.Stop(f.Context(), f.leader, StopRequest{Agents: []string{"a"}})))
		}, "stopped"},
		{"a pause", func(f *fixture, id string) { f.pause(id) }, wait, "No credit."},
		{"a message", func(f *fixture, id string) { f.say(f.as(id), "leader", "the news") }, wait, "the news"},
		{"an approval", func(f *fixture, id string) { f.ask(id, "make news") }, wait, "make news"},
	} {
		rules = append(rules, rule{tc.name + " ends the next wait", func(f *fixture) {
			tc.happen(f, f.start("a"))
			other, kill := f.anotherProcess()
			tc.answer(other)
			kill()
			f.contains(f.ends().Text(), tc.shows)
		}})
	}
	checkRules(t, rules)
}

func TestReservations(t *testing.T) {
	checkRules(t, []rule{
		{"a result is not shown twice while its confirmation is outstanding", func(f *fixture) {
			f.finish(f.start("a"), "the result")
			other, _ := f.anotherProcess()
			answer := other.unwritten(f.newWait(f.leader))
			time.AfterFunc(100*time.Millisecond, func() { f.must(other.Confirm(f.Context(), answer)) })
			f.equal("agents", names(f.ends()), "")
		}},
		{"a confirmed result stays delivered when its process dies", func(f *fixture) {
			f.finish(f.start("a"), "the result")
			other, kill := f.anotherProcess()
			other.ends()
			kill()
			f.equal("agents", names(f.ends()), "")
		}},
		{"a written result stays delivered when its process dies before the store says so", func(f *fixture) {
			f.finish(f.start("a"), "the result")
			other, kill := f.anotherProcess()
			answer := other.unwritten(f.newWait(f.leader))
			var err error
			other.DB, err = db.Open(f.Context(), filepath.Join(f.root, "state"))
			f.must(errors.Join(err, other.DB.Close()))
			f.contains(other.Confirm(f.Context(), answer), "closed")
			kill()
			f.equal("agents", names(f.ends()), "")
		}},
		{"a wait does not say that nothing is left while a result may yet come back", func(f *fixture) {
			f.finish(f.start("a"), "the result")
			other, _ := f.anotherProcess()
			lost := other.unwritten(f.newWait(f.leader))
			f.contains(f.timesOut().Text(), "still being written")
			time.AfterFunc(100*time.Millisecond, func() { f.must(other.Undo(f.Context(), lost)) })
			f.contains(f.ends().Text(), "the result")
		}},
		{"a repeated AgentCreate joins the agent whose result was not written", func(f *fixture) {
			id := f.finish(f.start("a"), "the result")
			other, _ := f.anotherProcess()
			other.unwritten(f.newWait(f.leader))
			f.equal("the agent", f.start("a"), id)
		}},
		{"a repeated TeamSay sends nothing if its answer was not written", func(f *fixture) {
			id := f.startRead("a")
			other, _ := f.anotherProcess()
			other.unwritten(f.sayAndWait(f.leader, "a", "hurry"))
			f.takeMail(id)
			f.sayAndWait(f.leader, "a", "hurry")
			f.equal("new messages", len(f.takeMail(id)), 0)
		}},
		{"an agent that a peer wakes keeps a response that is not yet written", func(f *fixture) {
			id := f.finish(f.start("a"), "first")
			f.unwritten(f.newWait(f.leader, id))
			f.say(f.as(f.start("peer")), "a", "more")
			f.equal("Seen", f.get(id).Seen, false)
			f.equal("the response", f.response(id), "first")
		}},
		{"a message that outruns the confirmation finds the response seen", func(f *fixture) {
			id := f.finish(f.start("a"), "first")
			answer := f.unwritten(f.newWait(f.leader))
			time.AfterFunc(100*time.Millisecond, func() { f.must(f.Confirm(f.Context(), answer)) })
			f.say(f.leader, "a", "more")
			f.equal("the response", f.response(id), "")
		}},
		{"so does one to a member, whose response was its batch's", func(f *fixture) {
			f.doneBatch("all", 1, "first")
			answer := f.unwritten(f.newWait(f.leader))
			time.AfterFunc(100*time.Millisecond, func() { f.must(f.Confirm(f.Context(), answer)) })
			f.say(f.leader, "all.1", "more")
			f.equal("the response", f.response("all.1"), "")
		}},
	})
}

// This runs on the real clock, because SQLite waits for its lock by that.
func TestWhileTheLockIsStuck(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	lost := f.unwritten(f.newWait(f.leader, f.finish(f.start("lost"), "the lost result")))
	f.finish(f.start("a"), "the result")
	file, err := sql.Open("sqlite", filepath.Join(f.root, "state", "state.db"))
	f.must(err)
	file.SetMaxOpenConns(1)
	f.must(errOf(file.Exec("BEGIN IMMEDIATE")))

	// Each of these waits for markTimeout, so they run at the same time.
	var calls sync.WaitGroup
	calls.Go(func() { f.contains(f.unwritten(f.newWait(f.leader)).Text(), "the result", "could not be marked") })
	calls.Go(func() { f.equal("the result view", f.read("a", ResultView, 0), "the result") })
	calls.Go(func() { f.equal("the error of Undo", f.Undo(f.Context(), lost), errSlowStore) })
	f.equal("the list", names(f.list(f.leader, "")), "a lost")
	calls.Wait()

	f.must(errors.Join(errOf(file.Exec("ROLLBACK")), file.Close()))
	f.transact(func(*db.Tx) error { return nil }) // after the writes that were given up
	f.contains(f.unwritten(f.newWait(f.leader)).Text(), "the result", "the lost result")
}
