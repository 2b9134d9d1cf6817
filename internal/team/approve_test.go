package team

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
)

func TestApprove(t *testing.T) {
	answer := func(f *fixture, id string, decision db.Decision) error {
		return errOf(f.Approve(f.Context(), f.leader, ApproveRequest{ID: id, Decision: decision, Summary: "make"}))
	}
	checkRules(t, []rule{
		{"an answer lets the agent go on, and returns the wait for it in its own team", func(f *fixture) {
			id := f.create(f.leader, CreateRequest{Team: "other", Name: "a"})
			request := ApproveRequest{ID: " " + strings.ToUpper(f.ask(id, "make")), Decision: db.Deny, Summary: "make ", Reason: "Not now."}
			wait, err := f.Approve(f.Context(), f.leader, request)
			f.must(err)
			f.equal("the wait", []any{wait.Team, wait.Agents}, []any{"other", []string{id}})
			f.is(id, "queued")
			approval, err := f.Approval(f.Context(), f.person, request.ID)
			f.must(err)
			f.equal("what is stored", []any{approval.Decision, approval.Comment}, []any{db.Deny, "Not now."})
		}},
		{"the leader must repeat the summary, and a person need not", func(f *fixture) {
			id := f.start("a")
			approval := f.ask(id, "make clean")
			f.contains(answer(f, approval, db.Allow), `"summary"`, `"make clean"`)
			f.is(id, "needs_approval")
			f.must(errOf(f.Approve(f.Context(), f.person, ApproveRequest{ID: approval, Decision: db.Allow})))
		}},
		{"an answer can be repeated, and not reversed", func(f *fixture) {
			allowed := f.ask(f.start("a"), "make")
			denied := f.ask(f.start("b"), "make")
			f.must(errors.Join(answer(f, denied, db.Deny), answer(f, denied, db.Deny)))
			f.must(errors.Join(answer(f, allowed, db.Allow), answer(f, allowed, db.Allow), answer(f, allowed, db.Always)))
			f.contains(answer(f, allowed, db.Deny), "already answered with allow")
			f.contains(answer(f, denied, db.Allow), "already answered with deny")
		}},
		{"the approval of a stopped agent is withdrawn", func(f *fixture) {
			approval := f.ask(f.start("a"), "make")
			f.stop(f.leader, "a")
			f.contains(answer(f, approval, db.Allow), "no longer waits")
		}},
		{"an unknown id lists the open ones, and an unknown decision the choices", func(f *fixture) {
			f.contains(answer(f, "apr-0", db.Allow), "none waits")
			approval := f.ask(f.start("a"), "make")
			f.contains(answer(f, "apr-0", db.Allow), "these wait: "+approval)
			f.contains(answer(f, approval, db.Withdrawn), "allow, always, deny")
		}},
		{"a report has all of the team's, and says which the wait covers and which are new", func(f *fixture) {
			theirs := f.ask(f.start("theirs"), "one")
			old := f.ask(f.start("a"), "two")
			f.ends("a")
			fresh := f.ask(f.start("b"), "three")
			got := f.ends("a", "b")
			f.equal("approvals", []string{got.Approvals[0].ID, got.Approvals[1].ID, got.Approvals[2].ID}, []string{fresh, old, theirs})
			f.equal("covered", got.CoveredApprovals, got.Approvals[:2])
			f.equal("new", got.NewApprovals, got.Approvals[:1])
		}},
	})
}

func TestARequestThatNeedsAPerson(t *testing.T) {
	request := func(f *fixture) ApproveRequest {
		return ApproveRequest{ID: f.askFor(f.start("a"), db.Approval{Tool: "Read", Summary: ".env", NeedsPerson: true}), Summary: ".env"}
	}
	answer := func(f *fixture, c Caller, request ApproveRequest, decision db.Decision) error {
		request.Decision = decision
		return errOf(f.Approve(f.Context(), c, request))
	}
	checkRules(t, []rule{
		{"the leader is told how a person allows it", func(f *fixture) {
			r := request(f)
			f.contains(answer(f, f.leader, r, db.Allow), "mcp-subagents approve "+r.ID, "dashboard")
			f.contains(answer(f, f.leader, r, db.Always), "mcp-subagents approve "+r.ID)
			f.equal("open", len(f.list(f.leader, "").Approvals), 1)
			f.must(answer(f, f.person, r, db.Allow))
		}},
		{"the leader can deny it", func(f *fixture) { f.must(answer(f, f.leader, request(f), db.Deny)) }},
		{"a report says so, and does not send the leader to AgentApprove", func(f *fixture) {
			r := request(f)
			report := f.ends("a").Report
			f.contains(string(JSON(report)), `"needs_person":true`)
			f.contains(report.Text(), "mcp-subagents approve "+r.ID)
			f.omits(report.Text(), "AgentApprove")
		}},
	})
}

func TestAReportHoldsTheStartOfAnyPreview(t *testing.T) {
	for name, summary := range map[string]string{"a short path": "a.go", "the longest path": strings.Repeat(`"`, 4000)} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := newFixture(t)
				f.askFor(f.start("a"), db.Approval{Tool: "Write", Summary: summary, Preview: strings.Repeat("+\t\"\n", 8000)})
				report := f.ends("a").Report
				f.withinLimit(report)
				f.equal("approvals", len(report.Approvals), 1)
				f.contains(report.Text(), report.Approvals[0].Preview, "NOT SHOWN")
			})
		})
	}
}

func TestGrants(t *testing.T) {
	always := func(f *fixture, name string) Wait {
		a, id := f.claim(f.start(name)), db.NewID("apr")
		f.transact(func(tx *db.Tx) error {
			return f.Lifecycle.Ask(tx, a.Epoch, &db.Approval{
				ID: id, User: a.User, Team: a.Team, Agent: a.ID, AgentName: name, CallKey: id,
				Tool: "Write", Summary: "a.go", Path: "a.go", Permit: `{"kind":"write","target":"/work/a.go"}`,
			})
		})
		wait, err := f.Approve(f.Context(), f.leader, ApproveRequest{ID: id, Decision: db.Always, Summary: "a.go"})
		f.must(err)
		return wait
	}
	grants := func(f *fixture, c Caller) []Grant {
		all, err := f.Grants(f.Context(), c)
		f.must(err)
		return all
	}
	checkRules(t, []rule{
		{"always says how far it reaches, and names its grant", func(f *fixture) {
			notes := always(f, "a").Notes
			listed := grants(f, f.person)
			f.equal("grants", len(listed), 1)
			f.contains(notes[0], "write anything to that file", "a may also make its other edits", "--withdraw "+listed[0].ID)
			f.contains(listed[0].Reach+listed[0].Target, "template default", "a may also", "/work/a.go")
		}},
		{"withdrawing ends the grant, and the worker's other edits", func(f *fixture) {
			agent := always(f, "a").Agents[0]
			id := grants(f, f.person)[0].ID
			f.must(errOf(f.WithdrawGrant(f.Context(), f.person, id)))
			f.equal("grants", len(grants(f, f.person)), 0)
			f.transact(func(tx *db.Tx) error {
				approvals, err := tx.ApprovalsOf(agent)
				f.equal("the answer", approvals[0].Decision, db.Allow)
				return err
			})
			f.contains(errOf(f.WithdrawGrant(f.Context(), f.person, id)), "there is no grant")
		}},
		{"another user neither sees nor withdraws it", func(f *fixture) {
			always(f, "a")
			other := Caller{User: "other", Person: true}
			f.equal("grants", len(grants(f, other)), 0)
			f.contains(errOf(f.WithdrawGrant(f.Context(), other, grants(f, f.person)[0].ID)), "there is no grant")
		}},
	})
}
