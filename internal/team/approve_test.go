package team

import (
	"errors"
	"strings"
	"testing"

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
