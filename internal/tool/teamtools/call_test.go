package teamtools

import (
	"context"
	"encoding/json"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/team"
	"github.com/mcpsubagents/mcp-subagents/internal/tool"
)

// prepare binds a tool to a worker, and prepares one call of it.
func (f *fixture) prepare(a *db.Agent, name, arguments string, deadline time.Time) (policy.Action, tool.Run, error) {
	f.Helper()
	_, agentSpec, _, err := f.service.Inspect(f.Context(), f.service.Person(a.User), "", a.ID)
	f.must(err)
	bound, ok := f.workers.Bind(name, a, agentSpec)
	f.equal(name+" is a team tool", ok, true)
	return bound.Prepare(f.Context(), tool.Call{Key: name + arguments, Arguments: json.RawMessage(arguments), Limit: 50_000, Deadline: deadline})
}

// run makes a worker's call. The same name and arguments make the same call, which then runs again.
func (f *fixture) run(a *db.Agent, name, arguments string, deadline time.Time) tool.Result {
	f.Helper()
	_, run, err := f.prepare(a, name, arguments, deadline)
	f.must(err)
	result, err := run(f.Context())
	f.must(err)
	return result
}

func TestHowLongTheLeaderWaits(t *testing.T) {
	for _, tc := range []struct {
		name, tool, arguments string
		want                  time.Duration
	}{
		{"AgentCreate not at all by default", "AgentCreate", `{"name":"b","prompt":"Work."}`, 0},
		{"TeamSay as long as it is asked to", "TeamSay", `{"to":"a","content":"Hurry.","wait_seconds":1.5}`, 1500 * time.Millisecond},
		{"AgentWait 45 s by default", "AgentWait", `{}`, 45 * time.Second},
		{"AgentWait not at all with 0", "AgentWait", `{"wait_seconds":0}`, 0},
		{"never more than 600 s", "AgentWait", `{"wait_seconds":86400}`, 600 * time.Second},
	} {
		t.Run(tc.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := newFixture(t, "")
				f.claimed("a")
				began := time.Now()
				call[team.Report](f, tc.tool, tc.arguments)
				f.equal("the time on the fake clock", time.Since(began), tc.want)
			})
		})
	}
}

func TestAWaitThatEndedEarlyCanBeResumed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, "")
		a := f.claimed("a")
		time.AfterFunc(time.Second, func() { f.run(a, "TeamSay", `{"to":"leader","content":"Halfway."}`, time.Time{}) })
		reply, err := f.try("AgentWait", `{"agents":"a","mode":"any","wait_seconds":10}`)
		f.must(err)
		name, arguments := reply.Resume(reply.WaitLeft)
		f.equal("the call", name+string(arguments), `AgentWait{"agents":["`+a.ID+`"],"mode":"any","wait_seconds":9,"team":"default"}`)
		synctest.Wait()
	})
}

func TestAWorkersWaitIsADeadline(t *testing.T) {
	const wait = `{"agents":"peer","wait_seconds":10}`
	for _, tc := range []struct {
		name      string
		meanwhile func(f *fixture, peer *db.Agent)
		want      string // in the result, or "" if the wait goes on
	}{
		{"woken for nothing, it keeps the deadline", func(*fixture, *db.Agent) { time.Sleep(time.Second) }, ""},
		{"it ends with the result", func(f *fixture, peer *db.Agent) { f.finish(peer, "the result") }, "the result"},
		{"it ends at the deadline", func(*fixture, *db.Agent) { time.Sleep(10 * time.Second) }, "1 unfinished"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := newFixture(t, "")
				a := f.claimed("a")
				peer := f.claimed("peer")
				first := f.run(a, "AgentWait", wait, time.Time{})
				f.equal("the first result", first, tool.Result{WaitUntil: time.Now().Add(10 * time.Second)})
				tc.meanwhile(f, peer)
				second := f.run(a, "AgentWait", wait, first.WaitUntil)
				if tc.want == "" {
					f.equal("the second result", second, first)
					return
				}
				f.contains(second.Text, tc.want)
				f.equal("it counts as a wait, which is over", second.Waited && second.WaitUntil.IsZero(), true)
			})
		})
	}
}

func TestAWorkersCallWithoutAWaitAnswersAtOnce(t *testing.T) {
	f := newFixture(t, "")
	result := f.run(f.claimed("a"), "AgentCreate", `{"name":"child","prompt":"Work."}`, time.Time{})
	f.contains(result.Text, "child", "queued")
	f.equal("it counts as a wait", result.Waited || !result.WaitUntil.IsZero(), false)
}

func TestWhatAWorkerIsRefused(t *testing.T) {
	shared := newFixture(t, "")
	a := shared.claimed("a")
	for _, tc := range []struct{ tool, arguments, want string }{
		{"TeamCreate", `{"name":"mine"}`, "only the leader can use TeamCreate"},
		{"TeamDelete", `{"name":"default"}`, "only the leader can use TeamDelete"},
		{"AgentApprove", `{"id":"apr-1","decision":"allow","summary":"make"}`, "only the leader can use AgentApprove"},
		{"AgentMerge", `{"agents":"a"}`, "only the leader can use AgentMerge"},
		{"AgentCreate", `{"name":"child","prompt":"Work.","persona":""}`, "a template owns"},
		{"AgentList", `{"team":"other"}`, `unknown argument "team"`},
	} {
		t.Run(tc.tool, func(t *testing.T) {
			f := shared.in(t)
			_, _, err := f.prepare(a, tc.tool, tc.arguments, time.Time{})
			f.contains(err, tc.want)
		})
	}
}

func TestARuleOnAgentCreateSeesTheTemplate(t *testing.T) {
	shared := newFixture(t, "")
	a := shared.claimed("a")
	call[team.Report](shared, "AgentCreate", `{"name":"scout","prompt":"Work.","subagent_type":"explorer"}`)
	for _, tc := range []struct{ name, argument, want, alias string }{
		{"the default one", `"description":"d"`, "default", "general-purpose"},
		{"the one that is named", `"subagent_type":"reviewer"`, "reviewer", ""},
		{"the one that Claude Code's name finds", `"subagent_type":"Explore"`, "explorer", "Explore"},
		{"that of the agent to fork", `"fork_from":"scout"`, "explorer", "Explore"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			f := shared.in(t)
			action, _, err := f.prepare(a, "AgentCreate", `{"name":"child","prompt":"Work.",`+tc.argument+"}", time.Time{})
			f.must(err)
			f.equal("the action", action, policy.Action{Kind: policy.Coordinate, Target: tc.want, Alias: tc.alias})
			f.equal("members", f.members(), "scout:queued a:running")
		})
	}
}

// The Lister reports the outage here, because a real lock on SQLite is reported only after 5 s.
func TestAWorkersCallWaitsOutAnUnavailableStoreAndTheLeadersDoesNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, "")
		a := f.claimed("a")
		back := time.Now().Add(time.Minute)
		f.workers.ListTools = func(context.Context, team.Caller, string, string, string) (Listing, error) {
			if time.Now().Before(back) {
				return Listing{}, &db.UnavailableError{Store: "state.db", Err: errors.New("it is locked")}
			}
			return Listing{Guard: &policy.Guard{Chain: []policy.Context{{}}}}, nil
		}
		f.leader.ListTools = f.workers.ListTools
		_, err := f.try("ListTools", "{}")
		f.contains(err, "it is locked")
		f.contains(f.run(a, "ListTools", "{}", time.Time{}).Text, `"registry":[]`)
	})
}
