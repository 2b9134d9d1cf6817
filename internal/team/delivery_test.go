package team

import (
	"fmt"
	"testing"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/lifecycle"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
)

func TestDelivery(t *testing.T) {
	checkRules(t, []rule{
		{"a result is delivered once, and naming its agent shows it again", func(f *fixture) {
			f.finish(f.start("a"), "the result")
			f.contains(f.ends().Text(), "the result")
			f.equal("a second wait", names(f.ends()), "")
			f.contains(f.ends("a").Text(), "the result")
		}},
		{"reading the result delivers it", func(f *fixture) {
			f.read(f.finish(f.start("a"), "the result"), ResultView, 0)
			f.equal("agents", names(f.ends()), "")
		}},
		{"reading only its end does not", func(f *fixture) {
			f.read(f.finish(f.start("a"), "the result"), ResultView, 4)
			f.equal("agents", names(f.ends()), "a")
		}},
		{"the answer to a stop delivers it", func(f *fixture) {
			f.stop(f.leader, f.start("a"))
			f.equal("agents", names(f.ends()), "")
		}},
		{"a list, another view and whatever a person sees do not", func(f *fixture) {
			f.finish(f.start("a"), "the result")
			f.list(f.leader, "")
			f.read("a", TranscriptView, 0)
			f.await(f.person, f.newWait(f.person))
			f.must(errOf(f.Roster(f.Context(), f.person, "", true)))
			f.stop(f.person, "a")
			f.contains(f.ends().Text(), "the result")
		}},
		{"a message is delivered once, and stays in its sender's view", func(f *fixture) {
			f.say(f.as(f.start("a")), "leader", "halfway")
			f.equal("messages", f.ends().Messages, []Message{{From: "a", Content: "halfway"}})
			f.equal("messages in the next wait", len(f.timesOut().Messages), 0)
			f.contains(f.read("a", MessagesView, 0), "To leader:", "halfway")
		}},
		{"Undo hands a result to a wait that is under way", func(f *fixture) {
			f.start("slow")
			lost := f.unwritten(f.newWait(f.leader, f.finish(f.start("a"), "the result")))
			time.AfterFunc(time.Millisecond, func() { f.must(f.Undo(f.Context(), lost)) })
			wait, err := f.Wait(f.Context(), f.leader, WaitRequest{Mode: "any"})
			f.must(err)
			answer, early := f.await(f.leader, wait)
			f.equal("the wait ended early", early, true)
			f.contains(answer.Text(), "the result")
		}},
		{"Undo leaves a later result as it is", func(f *fixture) {
			id := f.finish(f.start("a"), "first")
			lost := f.unwritten(f.newWait(f.leader))
			f.say(f.leader, "a", "more")
			f.ends(f.finish(id, "second"))
			f.must(f.Undo(f.Context(), lost))
			f.equal("agents", names(f.ends()), "")
		}},
		{"a parent that is stopped gets again what its journal lacks, and only that", func(f *fixture) {
			parent := f.start("parent")
			heard, unheard := f.finish(f.startChild(parent, "heard"), "one"), f.finish(f.startChild(parent, "unheard"), "two")
			f.step(parent, journal.Entry{Begin: &journal.Begin{Agent: parent}}, replyEntry("", "AgentWait", "AgentWait"))
			for i, child := range []string{heard, unheard} {
				c := f.as(parent)
				c.Worker.CallKey = fmt.Sprintf("%s:2:%d", parent, i)
				f.poll(c, f.newWait(c, child))
			}
			f.step(parent, resultEntry(0, "one"))
			f.stop(f.leader, parent)
			f.say(f.leader, parent, "go on")
			c := f.as(parent)
			f.equal("agents", names(f.poll(c, f.newWait(c))), "unheard")
		}},
		{"a parent's read that comes after its stop delivers nothing", func(f *fixture) {
			parent := f.start("parent")
			child := f.finish(f.startChild(parent, "child"), "the result")
			c := f.as(parent)
			f.stop(f.leader, parent)
			_, _, err := f.Read(f.Context(), c, ReadRequest{Agent: child})
			f.equal("the error", err, lifecycle.ErrClaimLost)
			f.equal("DeliveredToParent", f.get(child).DeliveredToParent, "")
		}},
		{"after Undo a TeamSay counts as unanswered again", func(f *fixture) {
			id := f.startRead("a")
			lost := f.unwritten(f.sayAndWait(f.leader, "a", "hurry"))
			f.takeMail(id)
			f.must(f.Undo(f.Context(), lost))
			f.sayAndWait(f.leader, "a", "hurry")
			f.equal("new messages", len(f.takeMail(id)), 0)
		}},
	})
}
