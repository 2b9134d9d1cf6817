package team

import (
	"fmt"
	"strings"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/lifecycle"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
)

// startRead creates a worker of the leader's that has read its assignment.
func (f *fixture) startRead(name string) string {
	f.Helper()
	id := f.start(name)
	f.takeMail(id)
	return id
}

func (f *fixture) fillInbox(id string) {
	f.Helper()
	a := f.get(id)
	f.transact(func(tx *db.Tx) error {
		for n := range maxUnread {
			if err := tx.InsertMessage(newMessage(tx, f.leader, a, journal.Instruction, fmt.Sprint("note ", n)), a.Root); err != nil {
				return err
			}
		}
		return nil
	})
}

func TestSay(t *testing.T) {
	checkRules(t, []rule{
		{"messages arrive in order, without secrets", func(f *fixture) {
			id := f.startRead("a")
			f.say(f.leader, "a", "first")
			f.say(f.leader, "a", "second "+apiKey)
			mail := strings.Join(f.takeMail(id), ", ")
			f.contains(mail, "first, second")
			f.omits(mail, apiKey)
		}},
		{"a message must have content, within the limit", func(f *fixture) {
			f.start("a")
			f.contains(errOf(f.Say(f.Context(), f.leader, SayRequest{To: "a", Content: " "})), `"content" must not be empty`)
			f.contains(errOf(f.Say(f.Context(), f.leader, SayRequest{To: "a", Content: strings.Repeat("x", MaxText+1)})), "1 MiB")
		}},
		{"a worker cannot write to itself, and is told who else there is", func(f *fixture) {
			id := f.start("a")
			f.contains(errOf(f.Say(f.Context(), f.as(id), SayRequest{To: "a", Content: "hello"})), "a is you")
			f.contains(errOf(f.Say(f.Context(), f.as(id), SayRequest{To: "ghost", Content: "hello"})), `"to"`, "members are leader, a")
		}},
		{"a broadcast reaches the team's unfinished members, waits on them, and wakes nobody", func(f *fixture) {
			finished := f.finish(f.startRead("finished"), "ok")
			paused := f.pause(f.startRead("paused"))
			queued := f.startRead("queued")
			stranger := f.create(f.leader, CreateRequest{Team: "other", Name: "stranger"})
			f.equal("the wait", f.say(f.leader, "", "to all").Agents, []string{paused, queued})
			f.equal("they got", append(f.takeMail(paused), f.takeMail(queued)...), []string{"to all", "to all"})
			f.omits(append(f.takeMail(finished), f.takeMail(stranger)...), "to all")
			f.is(finished, "done")
			f.is(paused, "paused (quota)")
		}},
		{"a broadcast to nobody says so", func(f *fixture) {
			f.contains(f.say(f.leader, "", "anyone?").Notes, "nothing was sent")
		}},
		{"a worker's broadcast reaches its peers and the leader, and not itself", func(f *fixture) {
			peer := f.startRead("peer")
			crier := f.startRead("crier")
			f.contains(f.say(f.as(crier), "", "the build is red").Notes, "Sent to peer, leader.")
			f.equal("the peer got", f.takeMail(peer), []string{"the build is red"})
			f.equal("the sender got", len(f.takeMail(crier)), 0)
			f.equal("the leader got", f.ends().Messages, []Message{{From: "crier", Content: "the build is red"}})
		}},
		{"a message from the leader or the creator is an order, and a peer's is not", func(f *fixture) {
			parent := f.start("parent")
			child := f.startChild(parent, "child")
			f.say(f.leader, "child", "one")
			f.say(f.as(parent), "child", "two")
			f.say(f.as(f.start("peer")), "child", "three")
			page, err := f.Messages(f.Context(), f.person, "", child, db.Paging{Size: 3}, 100)
			f.must(err)
			messages := page.Rows
			f.equal("kinds", []journal.MailKind{messages[0].Kind, messages[1].Kind, messages[2].Kind},
				[]journal.MailKind{journal.Instruction, journal.Instruction, journal.Chat})
		}},
		{"a full inbox takes no more", func(f *fixture) {
			id := f.startRead("a")
			f.fillInbox(id)
			f.contains(errOf(f.Say(f.Context(), f.leader, SayRequest{To: "a", Content: "one too many"})), "1000 unread")
			f.equal("messages", len(f.takeMail(id)), 1000)
			f.say(f.leader, "a", "there is room again")
		}},
		{"but for the leader's message that makes the worker read it", func(f *fixture) {
			id := f.finish(f.startRead("a"), "ok")
			f.fillInbox(id)
			f.contains(errOf(f.Say(f.Context(), f.as(f.start("peer")), SayRequest{To: "a", Content: "get up"})), "unread")
			f.say(f.leader, "a", "get up")
			f.is(id, "queued")
		}},
	})
}

func TestWaking(t *testing.T) {
	// useUpWakes has pest wake sleeper as often as workers may.
	useUpWakes := func(f *fixture) (pest, sleeper string) {
		pest = f.start("pest")
		sleeper = f.finish(f.start("sleeper"), "asleep")
		for n := range lifecycle.MaxWakes {
			f.omits(f.say(f.as(pest), "sleeper", fmt.Sprint("poke ", n)).Notes, "woke no one")
			f.finish(sleeper, "asleep")
		}
		return pest, sleeper
	}
	checkRules(t, []rule{
		{"the leader's direct message wakes a finished worker, and resumes a paused one", func(f *fixture) {
			for _, id := range []string{f.finish(f.start("done"), "ok"), f.fail(f.start("failed")), f.pause(f.start("paused"))} {
				f.say(f.leader, id, "go on")
				f.is(id, "queued")
			}
		}},
		{"only the leader wakes a stopped worker", func(f *fixture) {
			id := f.start("sleeper")
			f.stop(f.leader, id)
			f.contains(f.say(f.as(f.start("peer")), "sleeper", "get up").Notes, "stored but woke no one")
			f.is(id, "stopped")
			f.say(f.leader, "sleeper", "get up")
			f.is(id, "queued")
		}},
		{"workers wake finished workers twenty times between the leader's messages", func(f *fixture) {
			pest, sleeper := useUpWakes(f)
			f.contains(f.say(f.as(pest), "sleeper", "one too many").Notes, "stored but woke no one", "20 times")
			f.is(sleeper, "done")
			f.say(f.leader, "pest", "carry on")
			f.say(f.as(pest), "sleeper", "the last poke")
			f.is(sleeper, "queued")
			f.contains(f.takeMail(sleeper), "one too many the last poke")
		}},
		{"the leader's AgentCreate renews that allowance too", func(f *fixture) {
			pest, sleeper := useUpWakes(f)
			f.start("another")
			f.say(f.as(pest), "sleeper", "the last poke")
			f.is(sleeper, "queued")
		}},
	})
}

func TestRepeatedSay(t *testing.T) {
	checkRules(t, []rule{
		{"it is sent once while it is unread, and again after that", func(f *fixture) {
			id := f.startRead("a")
			for range 2 {
				f.say(f.leader, "a", "mind the gap")
				f.say(f.leader, "a", "mind the gap")
				f.equal("messages", f.takeMail(id), []string{"mind the gap"})
			}
		}},
		{"it is sent once while its call is unanswered, and does not wake the worker that has answered it", func(f *fixture) {
			id := f.startRead("a")
			f.sayAndWait(f.leader, "a", "the question")
			f.takeMail(id)
			f.finish(id, "the answer")
			answer, _ := f.await(f.leader, f.sayAndWait(f.leader, "a", "the question"))
			f.contains(answer.Text(), "the answer")
			f.equal("new messages", len(f.takeMail(id)), 0)
		}},
		{"it is new once its call has been answered, even by a timeout", func(f *fixture) {
			id := f.startRead("a")
			f.await(f.leader, f.sayAndWait(f.leader, "a", "hurry"))
			f.takeMail(id)
			f.say(f.leader, "a", "hurry")
			f.equal("messages", f.takeMail(id), []string{"hurry"})
		}},
		{"it is new once another call has taken the result", func(f *fixture) {
			id := f.startRead("a")
			f.sayAndWait(f.leader, "a", "the question")
			f.takeMail(id)
			f.ends(f.finish(id, "the answer"))
			f.say(f.leader, "a", "the question")
			f.is(id, "queued")
		}},
		{"the same answer to a new question is new", func(f *fixture) {
			id := f.startRead("a")
			f.sayAndWait(f.leader, "a", "yes") // this call is cancelled, and so never answered
			f.takeMail(id)
			f.sayAndWait(f.as(id), "leader", "and the tests?")
			f.ends()
			f.sayAndWait(f.leader, "a", "yes")
			f.equal("messages", f.takeMail(id), []string{"yes"})
		}},
		{"a worker's call that runs again sends nothing", func(f *fixture) {
			peer := f.startRead("peer")
			call := f.as(f.start("a"))
			f.say(call, "peer", "hello")
			f.takeMail(peer)
			f.contains(f.say(call, "peer", "hello").Notes, "Sent to peer.")
			f.equal("new messages", len(f.takeMail(peer)), 0)
		}},
	})
}

func TestAPersonsMessageIsNeverARepeat(t *testing.T) {
	checkRules(t, []rule{{"while the first is unread, or the leader waits on the same words", func(f *fixture) {
		id := f.startRead("a")
		f.sayAndWait(f.leader, "a", "again")
		f.say(f.person, "a", "again")
		f.say(f.person, "a", "again")
		f.equal("mail", f.takeMail(id), []string{"again", "again", "again"})
	}}})
}
