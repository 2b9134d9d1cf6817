package team

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
)

func TestTheLeadersWait(t *testing.T) {
	checkRules(t, []rule{
		{"running out of time is no error, and a note spells out the next call", func(f *fixture) {
			f.finish(f.start("hare"), "there")
			f.start("tortoise")
			answer := f.timesOut("hare", "tortoise")
			f.equal("the finished one's response", answer.Agents[0].Response, "there")
			f.equal("notes", answer.Notes, []string{`1 unfinished: call AgentWait with {"agents":["tortoise"]} to wait for the result.`})
		}},
		{"that note names any other team", func(f *fixture) {
			wait, err := f.Create(f.Context(), f.leader, CreateRequest{Team: "race", Name: "tortoise", Prompt: "Work."})
			f.must(err)
			answer, _ := f.await(f.leader, wait)
			f.contains(answer.Notes, `{"agents":["tortoise"],"team":"race"}`)
		}},
		{"it ends when the last agent finishes, and keeps their order", func(f *fixture) {
			a := f.start("a")
			f.ends(f.finish(f.start("b"), "from b"))
			time.AfterFunc(time.Millisecond, func() { f.finish(a, "from a") })
			f.equal("agents", names(f.ends("b", "a")), "b a")
		}},
		{"in mode any it ends on each new result, and when nothing is left to come", func(f *fixture) {
			a := f.start("a")
			b := f.start("b")
			endsEarly := func() bool {
				wait, err := f.Wait(f.Context(), f.leader, WaitRequest{Agents: []string{"a", "b"}, Mode: "any"})
				f.must(err)
				_, early := f.await(f.leader, wait)
				return early
			}
			f.finish(b, "from b")
			f.equal("on a new result", endsEarly(), true)
			f.equal("on a delivered one", endsEarly(), false)
			f.finish(a, "from a")
			f.equal("on the last result", endsEarly(), true)
			f.equal("with nothing to come", endsEarly(), true)
		}},
		{"without names it is for the leader's own workers, and not for theirs", func(f *fixture) {
			parent := f.start("parent")
			f.finish(f.startChild(parent, "child"), "for the parent")
			f.startChild(parent, "second child")
			f.equal("agents", names(f.timesOut()), "parent")
		}},
		{"with no workers it ends at once, and says so", func(f *fixture) {
			f.contains(f.ends().Notes, "None of your workers")
		}},
		{"a cancelled one returns the context's error", func(f *fixture) {
			ctx, cancel := context.WithCancel(f.Context())
			time.AfterFunc(time.Millisecond, cancel)
			_, err := f.Await(ctx, f.leader, f.newWait(f.leader, f.start("a")), time.Minute)
			f.equal("it was cancelled", errors.Is(err, context.Canceled), true)
		}},
		{"it says why a queued agent does not run here", func(f *fixture) {
			f.CheckRunnable = func(*db.Agent) error { return errors.New("no key") }
			f.contains(f.timesOut(f.start("a")).Notes, "a waits for another process, as this one cannot run it: no key")
		}},
	})
}

func TestWhatEndsTheLeadersWaitEarly(t *testing.T) {
	var rules []rule
	for _, event := range []struct {
		name   string
		happen func(f *fixture, id string)
		shows  string
	}{
		{"a message", func(f *fixture, id string) { f.say(f.as(id), "Leader", "halfway") }, "halfway"},
		{"a pause", func(f *fixture, id string) { f.pause(id) }, "No credit."},
		{"an approval", func(f *fixture, id string) { f.ask(id, "npm install") }, "npm install"},
	} {
		rules = append(rules,
			rule{event.name + " ends one wait that is under way", func(f *fixture) {
				id := f.start("a")
				time.AfterFunc(time.Millisecond, func() { event.happen(f, id) })
				f.contains(f.ends().Text(), event.shows)
				f.timesOut()
			}},
			rule{event.name + " ends the wait for an ancestor, and not another chat's", func(f *fixture) {
				event.happen(f, f.startChild(f.start("theirs"), "helper"))
				f.timesOut(f.start("mine"))
				f.contains(f.ends("theirs").Text(), event.shows)
			}},
			rule{event.name + " in another team ends no wait", func(f *fixture) {
				event.happen(f, f.create(f.leader, CreateRequest{Team: "other", Name: "stranger"}))
				f.start("a")
				f.omits(f.timesOut().Text(), event.shows)
			}},
			rule{event.name + " that a person saw still ends the leader's wait", func(f *fixture) {
				event.happen(f, f.start("a"))
				f.await(f.person, f.newWait(f.person))
				f.contains(f.ends().Text(), event.shows)
			}},
			rule{event.name + " ends another wait after Undo", func(f *fixture) {
				event.happen(f, f.start("a"))
				f.must(f.Undo(f.Context(), f.unwritten(f.newWait(f.leader))))
				f.contains(f.ends().Text(), event.shows)
			}},
		)
		if event.name != "a message" {
			rules = append(rules, rule{event.name + " that a call without a wait showed still ends one", func(f *fixture) {
				event.happen(f, f.start("a"))
				answer, err := f.Await(f.Context(), f.leader, f.newWait(f.leader), 0)
				f.must(err)
				f.contains(answer.Text(), event.shows)
				f.ends()
			}})
		}
	}
	checkRules(t, rules)
}

func TestAWorkersWait(t *testing.T) {
	checkRules(t, []rule{
		{"without names it is for its children whose results it has not had", func(f *fixture) {
			f.start("unrelated")
			parent := f.start("parent")
			child := f.startChild(parent, "child")
			call := f.as(parent)
			wait := f.newWait(call)
			f.equal("it goes on", f.poll(call, wait) == nil, true)
			f.fail(child)
			f.contains(f.poll(call, wait).Text(), "child", "failed", "It went wrong.")
			f.equal("the same call after a crash", names(f.poll(call, wait)), "child")
			next := f.as(parent)
			f.equal("the next call", names(f.poll(next, f.newWait(next))), "")
		}},
		{"at its timeout it reports how things stand, without the team's cost", func(f *fixture) {
			call := f.as(f.start("a"))
			f.transact(func(tx *db.Tx) error { return tx.AddTeamCost(call.Worker.Agent.Team, 0.5) })
			answer, err := f.Poll(f.Context(), call, f.newWait(call, f.start("peer")), true)
			f.must(err)
			f.contains(answer.Notes, `{"agents":["peer"]}`)
			f.omits(answer.Text(), "$")
			f.contains(f.list(f.leader, "").Text(), "$0.50")
		}},
		{"a peer that finishes signals it, and its result stays the leader's", func(f *fixture) {
			id := f.start("a")
			peer := f.start("peer")
			call := f.as(id)
			wait := f.newWait(call, "peer")
			f.poll(call, wait)
			before := f.get(id).Signals
			f.finish(peer, "from the peer")
			f.equal("signals", f.get(id).Signals, before+1)
			f.contains(f.poll(call, wait).Text(), "from the peer")
			f.contains(f.timesOut().Text(), "from the peer")
		}},
		{"a name means the same agent when the call runs again", func(f *fixture) {
			call := f.as(f.start("a"))
			first := f.start("peer")
			f.newWait(call, "peer")
			f.finish(first, "ok")
			f.create(f.leader, CreateRequest{Name: "peer", Prompt: "Other."})
			f.equal("agents", f.newWait(call, "peer").Agents, []string{first})
		}},
		{"a message to it ends it", func(f *fixture) {
			parent := f.startRead("parent")
			child := f.startChild(parent, "child")
			call := f.as(parent)
			wait := f.newWait(call)
			f.say(f.as(child), "parent", "which branch?")
			f.contains(f.poll(call, wait).Notes, "A message has come")
		}},
		{"a question waits for the next message", func(f *fixture) {
			id := f.startRead("a")
			call := f.as(id)
			wait := f.sayAndWait(call, "leader", "tabs or spaces?")
			f.equal("it goes on", f.poll(call, wait) == nil, true)
			f.equal("the leader got", f.ends().Messages, []Message{{From: "a", Content: "tabs or spaces?", Asker: id}})
			unanswered, err := f.Poll(f.Context(), call, wait, true)
			f.must(err)
			f.contains(unanswered.Notes, "No message came")
			f.say(f.leader, "a", "tabs")
			f.contains(f.poll(call, wait).Notes, "A message has come")
		}},
		{"one that would close a cycle is refused, until the other wait is over", func(f *fixture) {
			a := f.as(f.startRead("a"))
			b := f.as(f.startRead("b"))
			f.poll(a, f.newWait(a, "b"))
			f.contains(errOf(f.Poll(f.Context(), b, f.newWait(b, "a"), false)), `"agents"`, "cycle")
			f.must(errOf(f.Poll(f.Context(), a, f.newWait(a, "b"), true)))
			f.equal("it goes on", f.poll(b, f.newWait(b, "a")) == nil, true)
		}},
	})
}

// A worker's call stores its Wait, and may run again after an upgrade.
func TestTheStoredFormOfAWait(t *testing.T) {
	wait := Wait{Team: "t", Agents: []string{"sub-1"}, Own: true, Any: true, Reply: true, Notes: []string{"n"}, sent: []int64{1}}
	const want = `{"team":"t","agents":["sub-1"],"own":true,"any":true,"reply":true,"notes":["n"]}`
	if got := string(JSON(wait)); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
