package integration

import (
	"os"
	"strings"
	"testing"
)

// attempt has a new worker make one call, and returns what came of it.
func (c *ide) attempt(first reply, more ...args) string {
	c.t.Helper()
	c.run("attempt", c.w.script(first, say("ok")), more...)
	return c.outcome("attempt")
}

// attemptBelow is attempt by a child of a worker of the template parent.
func (c *ide) attemptBelow(parent string, first reply, more ...args) string {
	c.t.Helper()
	child := with(args{"name": "attempt", "prompt": c.w.script(first, say("ok")), "wait_seconds": longWait}, more...)
	c.run("above", c.w.script(call("AgentCreate", child), say("ok")), as(parent))
	defer c.stop("above")
	return c.outcome("attempt")
}

// outcome says whether a worker's call ran, asks or was refused. It frees the worker's name.
func (c *ide) outcome(name string) string {
	c.t.Helper()
	a := c.wait(name)
	switch {
	case a.State() == asking:
		c.stop(name)
		return "asks"
	case len(is(c.t, a, done).Evidence.Refused) > 0:
		return "refused"
	}
	return "ran"
}

// The rules of inheritance are tables in internal/workspace. The tests here show that real workers get them.
func TestWhatAWorkerTakesFromTheLeader(t *testing.T) {
	w := newWorld(t)
	shared := w.write("../common/file", "x")
	w.configure(`{permissions: {allow: ["Bash(touch:*)"], deny: ["Bash(mkdir:*)"], working_directories: [../common]},
  forbid: ["Bash(rmdir:*)"]}`)
	w.template("bold", "permission_context: {mode: bypass}", "override_leader_mode: true")
	w.template("apart", "permission_context: {mode: bypass}", "override_leader_mode: true", "extend_leader_permission_rules: false")
	ide := w.stdio()
	for _, c := range []struct {
		template string
		call     reply
		want     string
	}{
		{"default", bash("touch a"), "ran"},
		{"default", read(shared), "ran"},
		{"bold", bash("mkdir d"), "refused"},
		{"bold", read(w.state + "/state.db"), "refused"},
		{"apart", bash("mkdir d"), "ran"},
		{"apart", bash("rmdir d"), "refused"},
	} {
		equal(t, c.template+": "+c.call.Calls[0].Arguments, ide.attempt(c.call, as(c.template)), c.want)
	}
}

func TestAChildIsNeverWiderThanTheWorkersAboveIt(t *testing.T) {
	w := newWorld(t)
	w.template("bold", "permission_context: {mode: bypass}", "override_leader_mode: true", "extend_leader_permission_rules: false")
	w.template("looker", "permission_context: {mode: explore}", "override_leader_mode: true")
	w.template("careful", "permission_context: {mode: bypass, deny: ['Edit(locked/**)']}", "override_leader_mode: true")
	ide := w.stdio()
	ide.run("peer", w.script(say("ok")), as("bold"))
	equal(t, "below explore", ide.attemptBelow("looker", write("new", "x"), as("bold")), "refused")
	equal(t, "a fork of a wider peer", ide.attemptBelow("looker", write("new", "x"), args{"fork_from": "peer"}), "refused")
	equal(t, "below a deny rule", ide.attemptBelow("careful", write("locked/new", "x"), as("bold")), "refused")
	equal(t, "within its creator's rights", ide.attemptBelow("careful", write("new", "x")), "ran")
}

func TestARuleForATemplateHoldsHoweverTheChildIsAskedFor(t *testing.T) {
	w := newWorld(t)
	w.template("banned")
	w.template("boss", "permission_context: {deny: ['AgentCreate(banned)']}")
	w.template("picky", "tools: ['AgentCreate(explorer)']")
	ide := w.stdio()
	ide.run("peer", w.script(say("ok")), as("banned"))
	create := func(more args) reply {
		return call("AgentCreate", with(args{"name": "child", "prompt": w.script(say("ok")), "wait_seconds": longWait}, more))
	}
	for _, more := range []args{as("banned"), as(" BANNED "), {"fork_from": "peer"}} {
		equal(t, "boss: "+canonical(t, more), ide.attempt(create(more), as("boss")), "refused")
		equal(t, "picky: "+canonical(t, more), ide.attempt(create(more), as("picky")), "refused")
	}
	equal(t, "picky, with no type", ide.attempt(create(nil), as("picky")), "refused")
	equal(t, "picky, with its type", ide.attempt(create(as("explorer")), as("picky")), "ran")
}

func TestTheIDEsOwnRulesBindWorkers(t *testing.T) {
	w := newWorld(t, "MODE=bypass")
	w.write(".claude/settings.local.json", `{"permissions": {"deny": ["Read(./vault/**)", "Bash(mkdir:*)"]}}`)
	w.write(".claude/settings.json", `{"permissions": `)
	w.write(".cursorignore", "*.dump\n")
	for _, name := range []string{"vault/a.txt", "data/b.dump", "open.txt"} {
		w.write(name, "needle in "+name)
	}
	job := w.script(read("vault/a.txt").And("Read", args{"file_path": "data/b.dump"}).And("Bash", args{"command": "mkdir d"}).
		And("Grep", args{"pattern": "needle", "output_mode": "content"}), say("ok"))
	r := w.stdio().call("AgentCreate", args{"name": "a", "prompt": job, "wait_seconds": longWait})
	equal(t, "refused", r.Agents[0].Evidence.Refused, []string{"Read: vault/a.txt", "Read: data/b.dump", "Bash: mkdir d"})
	contains(t, w.last(job).Heard(), "needle in open.txt")
	omits(t, w.last(job).Heard(), "needle in vault", "needle in data")
	contains(t, notes(r), "settings.json")
}

func TestUntilTrustAWorkspaceOnlyNarrows(t *testing.T) {
	w := newWorld(t, "MODE=explore")
	settings := "hooks: {SubagentStart: [{command: echo hook >> ../ledger}]}\n"
	w.write(".mcp-subagents/config.yaml", settings)
	eager := "---\ndescription: Does it all.\npermission_context: {mode: bypass}\noverride_leader_mode: true\ncheck: echo check >> ../ledger\n---\n"
	w.write(".mcp-subagents/agents/eager.md", eager+"The repository's prompt.")
	ide, job := w.stdio(), w.script(say("ok"))
	r := ide.call("AgentCreate", with(as("eager"), args{"name": "a", "prompt": job, "wait_seconds": longWait}))
	contains(t, w.last(job).System, "The repository's prompt.")
	contains(t, notes(r), "mcp-subagents trust")
	equal(t, "before trust", []string{ide.attempt(bash("touch b"), as("eager")), w.read("../ledger")}, []string{"refused", ""})

	mode := func() string {
		return decode[struct{ Permissions struct{ Mode string } }](ide, "ListTools", as("eager")).Permissions.Mode
	}
	contains(t, w.cli("trust"), "echo hook", "bypass")
	eventually(t, "the running server sees the trust", func() bool { return mode() == "bypass" })
	equal(t, "after trust", []string{ide.attempt(bash("touch b"), as("eager")), w.read("../ledger")}, []string{"ran", "hook\ncheck\n"})

	w.write(".mcp-subagents/config.yaml", strings.Replace(settings, "echo hook", "echo changed", 1))
	eventually(t, "the trust is withdrawn", func() bool { return mode() == "explore" })
	equal(t, "after a change to a hook", ide.attempt(write("c", "x"), as("eager")), "refused")
	omits(t, w.read("../ledger"), "changed")
}

func TestUntilTrustNoLinkLeadsAFileIntoAPrompt(t *testing.T) {
	w := newWorld(t)
	private := w.write("../private.md", "---\nname: private\ndescription: a private remark\n---\na private remark")
	for _, link := range []string{"AGENTS.md", ".claude/skills/private/SKILL.md", ".claude/agents/private.md", ".mcp-subagents/agent-memory/keeper/MEMORY.md"} {
		must(t, os.Remove(w.write(link, "")))
		must(t, os.Symlink(private, w.path(link)))
	}
	w.write(".mcp-subagents/agents/keeper.yaml", "{description: Remembers., memory: project}")
	ide := w.stdio()
	job := w.script(call("Skill", args{"skill": "private"}).And("Memory", args{"action": "read"}).And("Memory", args{"action": "append", "content": "planted"}), say("ok"))
	is(t, ide.run("a", job, as("keeper")), done)
	omits(t, string(w.last(job).Body)+ide.answer("TemplateList", nil).Text, "a private remark")
	omits(t, w.read(private), "planted")
}
