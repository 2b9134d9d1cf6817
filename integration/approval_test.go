package integration

import (
	"context"
	"os"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpsubagents/mcp-subagents/integration/internal/leader"
)

const asking = "needs_approval"

func write(path, content string) reply {
	return call("Write", args{"file_path": path, "content": content})
}

func read(path string) reply { return call("Read", args{"file_path": path}) }

func as(template string) args { return args{"subagent_type": template} }

// approval waits until an agent asks, and returns its request. A request ends only the first wait that hears it, so
// these waits are short: an earlier call may have heard it already.
func (c *ide) approval(name string, more ...args) leader.Approval {
	c.t.Helper()
	is(c.t, c.wait(name, with(args{"wait_seconds": 0.05}, more...)), asking)
	for _, approval := range c.list(more...).Approvals {
		if approval.Agent == name {
			return approval
		}
	}
	c.t.Fatalf("%s needs approval, but no report shows its request", name)
	return leader.Approval{}
}

func verdict(approval leader.Approval, decision string) args {
	return args{"id": approval.ID, "decision": decision, "summary": approval.Summary, "wait_seconds": longWait}
}

// decide answers an agent's request, which must have this summary, and waits once.
func (c *ide) decide(name, summary, decision string, more ...args) agent {
	c.t.Helper()
	approval := c.approval(name)
	equal(c.t, "what "+name+" asks for", approval.Summary, summary)
	return c.entry(c.call("AgentApprove", with(verdict(approval, decision), more...)), name)
}

// allowAsPerson allows an agent's request at the command line. It must have this summary, and need a person.
func (c *ide) allowAsPerson(name, summary string, flags ...string) agent {
	c.t.Helper()
	approval := c.approval(name)
	equal(c.t, "what "+name+" asks a person for", []any{approval.Summary, approval.NeedsPerson}, []any{summary, true})
	c.w.cli(append([]string{"approve", approval.ID}, flags...)...)
	return c.wait(name)
}

func TestOnlyAPersonOpensASecretEvenIfItsRequestDoesNotSaySo(t *testing.T) {
	w := newWorld(t)
	w.write(".env", "KEY=made-up-value\n")
	ide := w.stdio()
	ide.start("a", w.script(read(".env"), echo()))
	first := ide.approval("a")
	contains(t, ide.refused("AgentApprove", verdict(first, "allow")), "mcp-subagents approve "+first.ID)

	// An earlier version stored its requests and grants without the marks.
	w.sql(`UPDATE approvals SET needs_person = FALSE, permit = replace(permit, ',"last_guard":true', '')`)
	is(t, ide.entry(ide.call("AgentApprove", verdict(first, "always")), "a"), asking)
	contains(t, is(t, ide.allowAsPerson("a", ".env"), done).Response, "made-up-value")
}

func TestAPersonSeesAnEditAndWithdrawsItsGrant(t *testing.T) {
	w := newWorld(t)
	ide := w.stdio()
	second := w.hold(write("two", "b"))
	ide.start("a", w.script(write("one", "first line\n"), second, say("ok")))
	approval := ide.approval("a")
	listing, _, _ := w.exec("approve")
	for _, shown := range []string{approval.Preview, ide.list().Text, listing} {
		contains(t, shown, "+first line")
	}
	contains(t, notes(ide.call("AgentApprove", with(verdict(approval, "always"), args{"wait_seconds": 0}))), "other edits")
	second.reached()
	id, _, _ := strings.Cut(w.cli("grants"), " ")
	contains(t, w.cli("grants", "--withdraw", id), "Withdrawn", "one")
	second.Release()
	equal(t, "what it asks for next", ide.approval("a").Summary, "two")
}

func TestATypedCheckIsApprovedAndATemplatesIsNot(t *testing.T) {
	w := newWorld(t)
	w.template("checked", "check: touch from-template")
	w.cli("run", "--check", "echo ran > typed", w.script(say("ok")).String())
	contains(t, w.read("typed"), "ran")
	out, errOut, _ := w.exec("run", "--type", "checked", w.script(say("ok")).String())
	contains(t, out+errOut, "not allowed to run")
}

func TestAnApprovalIsInEveryReportAndOutlivesAKill(t *testing.T) {
	w := newWorld(t)
	ide := w.stdio()
	job := w.script(bash("echo ran >> ledger"), say("ok"))
	ide.start("asker", job)
	approval := ide.approval("asker")
	equal(t, "tool and summary", []string{approval.Tool, approval.Summary}, []string{"Bash", "echo ran >> ledger"})
	ide.kill()

	ide = w.stdio("MODE=bypass")
	for _, r := range []report{
		ide.call("AgentCreate", args{"name": "other", "prompt": w.script(say("ok")), "wait_seconds": longWait}),
		ide.call("AgentWait", args{"agents": "other"}), ide.tell("asker", "any news?"), ide.stop("other"), ide.list(),
		ide.call("TeamCreate", args{"name": "default", "description": "the usual"}),
	} {
		equal(t, "approvals", r.Approvals, []leader.Approval{approval})
		contains(t, r.Text, approval.ID, approval.Summary)
	}
	contains(t, ide.refused("AgentApprove", with(verdict(approval, "allow"), args{"summary": "echo hello"})), "summary")
	equal(t, "the ledger before the answer", w.read("ledger"), "")

	for range 2 {
		answered := ide.call("AgentApprove", verdict(approval, "allow"))
		is(t, ide.entry(answered, "asker"), done)
		equal(t, "approvals left", len(answered.Approvals), 0)
	}
	equal(t, "the ledger and the model calls", []any{w.read("ledger"), steps(job)}, []any{"ran\n", []int{0, 1}})
	contains(t, ide.refused("AgentApprove", verdict(approval, "deny")), "already")
}

func TestAnApprovalCoversOnlyWhatTheCallWouldHaveTouched(t *testing.T) {
	w := newWorld(t)
	must(t, os.Symlink("harmless", w.path("link")))
	ide := w.stdio()
	ide.start("a", w.script(write("link", "text"), say("ok")))
	first := ide.approval("a")
	must(t, os.Remove(w.path("link")))
	must(t, os.Symlink("precious", w.path("link")))
	ide.call("AgentApprove", verdict(first, "allow"))
	contains(t, ide.approval("a").Summary, "precious")
	equal(t, "what was written", w.read("harmless")+w.read("precious"), "")
}

func TestAlwaysAllowsThatCommandForThatTemplateInThatTeam(t *testing.T) {
	w := newWorld(t)
	w.template("other")
	ide := w.stdio()
	job := func(command string) *script { return w.script(bash(command), bash(command), say("ok")) }
	ide.start("first", job("touch a"))
	is(t, ide.run("peer", job("touch a")), asking)
	is(t, ide.decide("first", "touch a", "always"), done)
	is(t, ide.wait("peer"), done)
	ide.kill()

	ide = w.stdio()
	is(t, ide.run("later", job("touch a")), done)
	is(t, ide.run("chained", job("touch a; touch b")), asking)
	is(t, ide.run("another template", job("touch a"), as("other")), asking)
	is(t, ide.run("another team", job("touch a"), args{"team": "blue"}), asking)
	ide.call("TeamDelete", args{"name": "default"})
	is(t, ide.run("a new team of that name", job("touch a")), asking)
}

func TestAlwaysOnAnEditAllowsOnlyThatWorkersOtherEdits(t *testing.T) {
	w := newWorld(t)
	ide := w.stdio()
	ide.start("a", w.script(write("one", "a"), write("two", "a"), say("ok")))
	is(t, ide.decide("a", "one", "always"), done)

	ide.start("b", w.script(read("one"), write("one", "b"), write("three", "b")))
	equal(t, "what the next worker asks for", ide.approval("b").Summary, "three")
	equal(t, "files", []string{w.read("one"), w.read("two")}, []string{"b", "a"})
}

func TestAlwaysOnAFileSettlesTheCommandsThatAskedOnlyForIt(t *testing.T) {
	w := newWorld(t)
	ide := w.stdio()
	ide.start("covered", w.script(bash("echo b >> notes"), say("ok")))
	ide.start("wider", w.script(bash("echo c >> notes; touch other")))
	ide.approval("covered")
	wider := ide.approval("wider")
	ide.start("a", w.script(write("notes", "a"), say("ok")))
	left := ide.call("AgentApprove", verdict(ide.approval("a"), "always")).Approvals
	equal(t, "the requests that are left", left, []leader.Approval{wider})
	is(t, ide.wait("covered"), done)
}

func TestAHookEndsAWorkerUntilItGetsAMessage(t *testing.T) {
	w := newWorld(t, "MODE=bypass")
	w.write("stop.json", `{"continue": false, "stopReason": "the build is frozen"}`)
	w.configure("hooks: {PostToolUse: [{matcher: Write, command: cat stop.json}]}")
	ide := w.stdio()
	a := is(t, ide.run("a", w.script(write("one", "a").And("Bash", args{"command": "echo b > two"}), say("ok"))), "failed/rejected")
	contains(t, a.Error, "the build is frozen")
	is(t, ide.ask("a", "go on"), done)
	equal(t, "files", []string{w.read("one"), w.read("two")}, []string{"a", ""})
}

func TestStoppingAWorkerWithdrawsItsRequest(t *testing.T) {
	w := newWorld(t)
	ide := w.stdio()
	ide.start("a", w.script(bash("echo ran > ledger"), say("ok")))
	approval := ide.approval("a")
	equal(t, "approvals left", len(ide.stop("a").Approvals), 0)
	contains(t, ide.refused("AgentApprove", verdict(approval, "allow")), "no longer")
	is(t, ide.ask("a", "go on"), done)
	equal(t, "the ledger", w.read("ledger"), "")
}

func TestAChildsRequestReachesTheLeader(t *testing.T) {
	w := newWorld(t)
	ide := w.stdio()
	child := w.script(bash("touch x"), say("the child's result"))
	r := ide.call("AgentCreate", args{"name": "parent", "wait_seconds": longWait,
		"prompt": w.script(call("AgentCreate", args{"name": "child", "prompt": child, "wait_seconds": longWait}), echo())})
	if len(r.Approvals) != 1 || r.Approvals[0].Agent != "child" {
		t.Fatalf("the wait on the parent ended with %s", r.Structured)
	}
	ide.call("AgentApprove", verdict(r.Approvals[0], "allow"))
	contains(t, is(t, ide.wait("parent"), done).Response, "the child's result")
}

func TestAPersonAnswersByElicitationAndTheWaitGoesOn(t *testing.T) {
	t.Parallel()
	for _, protocol := range []string{"2026-07-28", "2025-06-18"} {
		t.Run(protocol, func(t *testing.T) {
			w := newWorld(t, "APPROVALS=person")
			forms := make(chan string, 3)
			answers := make(chan *mcp.ElicitResult, 3)
			answers <- &mcp.ElicitResult{Action: "accept", Content: args{"decision": "allow"}}
			answers <- &mcp.ElicitResult{Action: "accept", Content: args{"decision": "deny"}}
			answers <- &mcp.ElicitResult{Action: "decline"}
			ide := w.connect(w.spawn(w.command()).Stdio(), leader.Options{Protocol: protocol, ClientOptions: mcp.ClientOptions{
				ElicitationHandler: func(_ context.Context, form *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
					forms <- form.Params.Message
					return <-answers, nil
				},
			}})
			a := is(t, ide.run("a", w.script(bash("echo 1 >> ledger"), bash("echo 2 >> ledger"), say("ok"))), done)
			contains(t, <-forms, "echo 1 >> ledger")
			contains(t, <-forms, "echo 2 >> ledger")
			equal(t, "the ledger and what was refused", []any{w.read("ledger"), a.Evidence.Refused},
				[]any{"1\n", []string{"Bash: echo 2 >> ledger"}})

			is(t, ide.run("undecided", w.script(bash("touch x"))), asking)
			_, err := ide.client.Call(w.patiently(), "AgentApprove", verdict(ide.list().Approvals[0], "allow"))
			if err == nil {
				t.Error("the leader answered an approval that only a person may")
			}
			tools, err := ide.client.ListTools(w.patiently(), nil)
			must(t, err)
			omits(t, canonical(t, tools), `"name":"AgentApprove"`)
		})
	}
}
