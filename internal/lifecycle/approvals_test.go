package lifecycle

import (
	"testing"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
)

func (f *fixture) approval(id string) *db.Approval {
	f.Helper()
	return get(f, func(tx *db.Tx) (*db.Approval, error) { return tx.Approval(id) })
}

func (f *fixture) decide(id string, decision db.Decision) {
	f.Helper()
	approval := f.approval(id)
	f.write(func(tx *db.Tx) error { return f.machine.Decide(tx, approval, decision, "a comment") })
}

func TestDecide(t *testing.T) {
	for decision, grants := range map[db.Decision][]string{db.Allow: nil, db.Deny: nil, db.Always: {"ls"}} {
		rule(t, string(decision)+" is stored, and makes the agent due", func(f *fixture) {
			id := f.ask(f.start("a", options{template: "coder"}).ID, "ls")
			f.is("a", "needs_approval")
			f.decide(id, decision)
			f.is("a", "queued, due")
			f.equal("the answer", []any{f.approval(id).Decision, f.approval(id).Comment}, []any{decision, "a comment"})
			f.equal("grants", get(f, func(tx *db.Tx) ([]string, error) { return tx.Grants("red", "coder") }), grants)
		})
	}
	for _, test := range []struct {
		name     string
		decision db.Decision
		peer     options
		command  string
		want     string
	}{
		{"always answers the same request of a peer", db.Always, options{}, "ls", "queued, due"},
		{"but not another request", db.Always, options{}, "ls -l", "needs_approval"},
		{"nor that of another template", db.Always, options{template: "other"}, "ls", "needs_approval"},
		{"nor that of another team", db.Always, options{team: "blue"}, "ls", "needs_approval"},
		{"allow answers only its own", db.Allow, options{}, "ls", "needs_approval"},
	} {
		rule(t, test.name, func(f *fixture) {
			peers := f.ask(f.start("peer", test.peer).ID, test.command)
			f.decide(f.ask(f.start("a").ID, "ls"), test.decision)
			f.is("peer", test.want)
			f.equal("the peer's request is allowed", f.approval(peers).Decision == db.Allow, test.want == "queued, due")
		})
	}
}

func TestApprovalsAtTheEndOfARun(t *testing.T) {
	for _, test := range []struct {
		name          string
		before, after db.Decision
		stillApplies  bool
	}{
		{"an open one is withdrawn", db.Undecided, db.Withdrawn, false},
		{"a denied call may ask again in the next run", db.Deny, db.Deny, false},
		{"an allowed call, such as the check, need not", db.Allow, db.Allow, true},
	} {
		rule(t, test.name, func(f *fixture) {
			id := f.ask(f.start("a").ID, "ls")
			if test.before != db.Undecided {
				f.decide(id, test.before)
			}
			f.stop("a")
			f.equal("decision", f.approval(id).Decision, test.after)
			f.equal("it applies to its call", f.approval(id).CallKey == "call ls", test.stillApplies)
		})
	}
}

func TestAsk(t *testing.T) {
	ask := func(f *fixture, name, id string) {
		f.asHolder(name, func(tx *db.Tx, a *db.Agent) error {
			return f.machine.Ask(tx, a.Epoch, &db.Approval{ID: id, User: user, Team: a.Team, Agent: a.ID, CallKey: "call ls", Permit: "ls"})
		})
	}
	rule(t, "a call that was answered can ask again", func(f *fixture) {
		f.decide(f.ask(f.start("a").ID, "ls"), db.Allow)
		f.claim("a")
		ask(f, "a", "again")
		f.is("a", "needs_approval")
	})
	rule(t, "a request whose grant has just been given does not wait, and is no answer for its call", func(f *fixture) {
		f.start("late")
		f.decide(f.ask(f.start("a").ID, "ls"), db.Always)
		ask(f, "late", "covered")
		f.is("late", "queued, due")
		f.equal("its key", f.approval("covered").CallKey, "covered")
	})
}
