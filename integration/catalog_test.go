package integration

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpsubagents/mcp-subagents/integration/internal/leader"
)

// toolList returns tools/list as JSON.
func (c *ide) toolList() string {
	c.t.Helper()
	tools, err := c.client.ListTools(c.w.patiently(), nil)
	must(c.t, err)
	return canonical(c.t, tools.Tools)
}

// firstRequest runs a worker that only answers, and returns what its model was sent.
func (c *ide) firstRequest(more ...args) *request {
	c.t.Helper()
	job := c.w.script(say("ok"))
	is(c.t, c.run("sample", job, more...), done)
	return c.w.last(job)
}

func TestAChangeOnDiskIsAnnouncedAndLeavesAgentsAsTheyAre(t *testing.T) {
	t.Parallel()
	for _, protocol := range []string{"2026-07-28", "2025-06-18"} {
		t.Run(protocol, func(t *testing.T) {
			w := newWorld(t)
			changed := make(chan struct{}, 100)
			ide := w.connect(w.spawn(w.command()).Stdio(), leader.Options{Protocol: protocol, ClientOptions: mcp.ClientOptions{
				ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) { changed <- struct{}{} },
			}})
			omits(t, ide.toolList(), "newcomer")
			path := w.write(".claude/agents/deep/newcomer.md", "---\ndescription: Just arrived.\ntools: Read\n---\nThe first revision.")
			for !strings.Contains(ide.toolList(), "Just arrived.") || len(changed) > 0 {
				receive(t, changed, "the new template is announced")
			}
			job := w.script(say("ok"), say("still here"))
			is(t, ide.run("a", job, as("newcomer")), done)

			must(t, os.Remove(path))
			for announced := false; !announced || strings.Contains(ide.toolList(), "newcomer"); announced = true {
				receive(t, changed, "the removal is announced")
			}
			contains(t, ide.refused("AgentCreate", with(as("newcomer"), args{"name": "b", "prompt": "x"})), "explorer")
			is(t, ide.ask("a", "go on"), done)
			contains(t, w.last(job).System, "The first revision.")
		})
	}
}

func TestOtherToolsFilesRunWithTheirRestrictions(t *testing.T) {
	w := newWorld(t, "MODE=bypass")
	w.write(".claude/agents/planner.md", "\ufeff---\r\nname: planner\r\ndescription: Use when: planning\r\npermissionMode: plan\r\nmodel: sonnet\r\n---\r\nPlan {it}.\r\n")
	w.write(".github/agents/foreign.agent.md", "---\ndescription: Knows other tools.\ntools: ['no-such-tool']\n---\nHello.")
	w.write(".cursor/agents/looker.md", "---\ndescription: Looks.\nreadonly: true\n---\nHello.")
	w.write(".codex/agents/auditor.toml", "name = 'auditor'\ndescription = 'Audits.'\nsandbox_mode = 'read-only'\ndeveloper_instructions = 'Hello.'")
	w.write("../home/.config/opencode/agent/toucher.md", "---\ndescription: Touches.\npermission:\n  bash:\n    '*': deny\n    'touch *': allow\n---\nHello.")
	w.write("../home/.claude/agents/planner.md", "---\ndescription: Shadowed.\n---\nThe user's own.")
	w.write(".claude/agents/broken.md", "---\ndescription: Old.\npersona: ''\n---\nHello.")
	ide := w.stdio()
	for _, template := range []string{"planner", "looker", "auditor"} {
		equal(t, template, ide.attempt(bash("touch x"), as(template)), "refused")
	}
	equal(t, "toucher", []string{ide.attempt(bash("touch x"), as("toucher")), ide.attempt(bash("mkdir d"), as("toucher"))}, []string{"ran", "refused"})
	equal(t, "the tools of a list that resolves to nothing", ide.firstRequest(as("foreign")).ToolNames(), []string{"TeamSay"})

	job := w.script(say("ok"))
	r := ide.call("AgentCreate", with(as("planner"), args{"name": "a", "prompt": job, "wait_seconds": longWait}))
	contains(t, w.last(job).System, "Plan {it}.")
	contains(t, notes(r), "sonnet", "broken.md:3")
}

func TestEachTemplateHasItsModelAndAChildItsCreators(t *testing.T) {
	w := newWorld(t)
	w.configure(fmt.Sprintf(`model_aliases: {sonnet: anthropic/aliased}
providers: {local: {api: chat, base_url: %q, headers: {X-Team: blue}, api_key_command: echo printed-key-1234}}
models: {local/only: {context_window: 100000}}`, w.model.URL()+"/v1"))
	ide := w.stdio()
	w.template("aliased", "model: sonnet")
	w.template("split", "provider: anthropic", "model: named")
	w.template("provider", "provider: local")
	w.template("unknown", "model: haiku")
	w.template("keyless", "model: groq/any")
	w.template("tuned", "temperature: 0", "reasoning_effort: low", "max_output_tokens: 77")
	eventually(t, "the templates load", func() bool { return strings.Contains(ide.toolList(), "The tuned template.") })
	for template, want := range map[string]string{
		"aliased": "anthropic/aliased", "split": "anthropic/named", "provider": "local/only", "unknown": "openai/scripted", "keyless": "openai/scripted",
	} {
		equal(t, "the model of "+template, is(t, ide.run("a", w.script(say("ok")), as(template)), done).Model, want)
	}
	for _, model := range []string{"haiku", "groq/any", "nobody/any"} {
		contains(t, ide.refused("AgentCreate", args{"name": "a", "prompt": "x", "model": model}), "model", "local", "sonnet")
	}
	header := ide.firstRequest(as("provider")).Header
	equal(t, "headers", []string{header.Get("X-Team"), header.Get("Authorization")}, []string{"blue", "Bearer printed-key-1234"})
	contains(t, string(ide.firstRequest(as("tuned")).Body), `"temperature":0`, `"reasoning_effort":"low"`, `_tokens":77`)
	omits(t, string(ide.firstRequest().Body), `"temperature"`, `"reasoning_effort"`, `_tokens"`)

	child := call("AgentCreate", with(as("keyless"), args{"name": "child", "prompt": w.script(say("ok")), "wait_seconds": longWait}))
	is(t, ide.run("parent", w.script(child, say("ok")), args{"model": "sonnet"}), done)
	equal(t, "the child's model", ide.peek("child").Model, "anthropic/aliased")
}

func TestEmptyToolsAreTheCreators(t *testing.T) {
	w := newWorld(t)
	w.configure("tools: [Read, Grep, AgentCreate]")
	w.template("narrower", "disallowed_tools: [Grep]")
	ide, child := w.stdio(), w.script(say("ok"))
	equal(t, "the leader's", slices.Sorted(slices.Values(ide.firstRequest().ToolNames())), []string{"AgentCreate", "Grep", "Read", "TeamSay"})
	ide.run("parent", w.script(call("AgentCreate", args{"name": "child", "prompt": child, "wait_seconds": longWait}), say("ok")), as("narrower"))
	equal(t, "a worker's", slices.Sorted(slices.Values(w.last(child).ToolNames())), []string{"AgentCreate", "Read", "TeamSay"})
}

func TestProjectInstructionsReachTheWorker(t *testing.T) {
	w := newWorld(t)
	w.template("plain", "project_instructions: false")
	w.write("CLAUDE.md", "From CLAUDE.md")
	ide := w.stdio()
	contains(t, ide.firstRequest().System, "From CLAUDE.md")
	w.write("AGENTS.md", "From AGENTS.md")
	contains(t, ide.firstRequest().System, "From AGENTS.md")
	omits(t, ide.firstRequest().System, "From CLAUDE.md")
	plain := ide.firstRequest(as("plain"))
	omits(t, string(plain.Body), "From AGENTS.md")
	contains(t, plain.System+plain.Heard(), w.work, "Platform", "Date")
}

func TestSkillsAreListedAndLoadedOnDemand(t *testing.T) {
	w := newWorld(t)
	w.write(".claude/skills/deploy/SKILL.md", "---\nname: deploy\ndescription: How releases go out.\n---\nTag first.")
	w.write("../home/.claude/skills/letters/SKILL.md", "---\ndescription: How letters are written.\n---\nSee form.md.")
	form := w.write("../home/.claude/skills/letters/form.md", "Dear reader")
	w.template("one", "skills: [letters]")
	w.template("none", "skills: []")
	w.template("own", "disallow_system_skills: [all]")
	ide := w.stdio()
	job := w.script(call("Skill", args{"skill": "deploy"}).And("Skill", args{"skill": "debugging"}), say("ok"))
	is(t, ide.run("a", job), done)
	contains(t, w.last(job).System, "How releases go out.", "How letters are written.", "code-review")
	omits(t, w.last(job).System, "Tag first.")
	contains(t, w.last(job).Results()[0], "Tag first.")

	job = w.script(call("Skill", args{"skill": "deploy"}).And("Skill", args{"skill": "letters"}), say("ok"))
	is(t, ide.run("a", job, as("one")), done)
	omits(t, string(w.last(job).Body), "Tag first.", "How releases go out.")
	contains(t, w.last(job).Results()[1], "See form.md.", strings.TrimSuffix(form, "/form.md"))
	omits(t, string(ide.firstRequest(as("none")).Body), "How letters are written.", `"Skill"`)
	own := ide.firstRequest(as("own")).System
	contains(t, own, "deploy")
	omits(t, own, "debugging", "code-review")
}

func TestMemoryReachesLaterWorkersOfItsTemplateAndScope(t *testing.T) {
	w := newWorld(t, "MODE=explore")
	scopes := []string{"project", "local", "user"}
	for _, scope := range scopes {
		w.template(scope, "memory: "+scope, "tools: [Read]")
	}
	ide := w.stdio()
	for _, scope := range scopes {
		job := w.script(call("Memory", args{"action": "append", "content": "noted by " + scope}), say("ok"))
		is(t, ide.run("a", job, as(scope)), done)
		extends(t, w.last(job), w.request(job, 0))
	}
	contains(t, w.read(".mcp-subagents/agent-memory/project/MEMORY.md"), "noted by project")
	contains(t, w.read(".mcp-subagents/agent-memory-local/local/MEMORY.md"), "noted by local")
	omits(t, string(ide.firstRequest().Body), "noted by", `"Memory"`)

	w.write("../elsewhere/file", "")
	elsewhere := w.stdio("WORKSPACE=" + w.root + "/elsewhere")
	for _, scope := range scopes {
		onceInOrder(t, ide.firstRequest(as(scope)).System, "noted by", "by "+scope)
		equal(t, scope+" memory is in another workspace", strings.Contains(elsewhere.firstRequest(as(scope)).System, "noted by"), scope == "user")
	}
}

// A hookEvent is what a hook reads.
type hookEvent struct {
	Name     string          `json:"hook_event_name"`
	ID       string          `json:"agent_id"`
	Agent    string          `json:"agent_name"`
	Type     string          `json:"agent_type"`
	Cwd      string          `json:"cwd"`
	Tool     string          `json:"tool_name"`
	Input    json.RawMessage `json:"tool_input"`
	Response string          `json:"tool_response"`
	Message  string          `json:"message"`
}

// recordHooks returns the settings under which the hooks of these events write down what they read.
func recordHooks(events ...string) string {
	return "hooks:\n  " + strings.Join(events, ": [{command: cat >> ../hooks.jsonl}]\n  ") + ": [{command: cat >> ../hooks.jsonl}]\n"
}

// hookEvents waits until the hooks have recorded n events.
func (w *world) hookEvents(n int) []hookEvent {
	w.t.Helper()
	eventually(w.t, fmt.Sprint(n, " hooks have run"), func() bool { return strings.Count(w.read("../hooks.jsonl"), "\n") >= n })
	var events []hookEvent
	for line := range strings.Lines(w.read("../hooks.jsonl")) {
		var event hookEvent
		must(w.t, json.Unmarshal([]byte(line), &event))
		events = append(events, event)
	}
	return events
}

func TestHooksFollowAWorkersLifeInOrder(t *testing.T) {
	w := newWorld(t, "BUDGET_TOKENS=100")
	w.configure(recordHooks("SubagentStart", "PreToolUse", "PostToolUse", "Notification", "SubagentStop"))
	w.template("labelled", "agent_type: builder")
	ide := w.stdio()
	id := ide.start("a", w.script(bash("touch x; echo built"), say("ok")), as("labelled")).ID
	w.hookEvents(2)
	is(t, ide.decide("a", "touch x; echo built", "allow"), "paused/budget")
	w.hookEvents(5)
	is(t, ide.ask("a", "go on"), done)

	events := w.hookEvents(6)
	var order []string
	for _, event := range events {
		order = append(order, event.Name)
		equal(t, "the worker in "+event.Name, []string{event.ID, event.Agent, event.Type, event.Cwd}, []string{id, "a", "builder", w.work})
	}
	equal(t, "events", order, []string{"SubagentStart", "Notification", "PreToolUse", "PostToolUse", "Notification", "SubagentStop"})
	contains(t, events[1].Message, "touch x; echo built")
	equal(t, "the call", events[2].Tool+string(events[2].Input), `Bash{"command":"touch x; echo built"}`)
	contains(t, events[3].Response, "built")
	contains(t, events[4].Message, "budget")
}

func TestAHookBlocksACallAndCannotBeRewritten(t *testing.T) {
	w := newWorld(t, "MODE=accept_edits")
	w.write("gate.sh", "echo no drafts here >&2; exit 2")
	w.configure(`hooks: {PreToolUse: [{matcher: Write, command: sh ./gate.sh}, {matcher: Glob, command: sleep 60, timeout_seconds: 0.1}, {matcher: Read, command: exit 1}]}`)
	ide := w.stdio()
	job := w.script(write("draft", "x"), look(0), read("gate.sh"), call("Edit", args{"file_path": "gate.sh", "old_string": "exit 2", "new_string": "exit 0"}), say("ok"))
	ide.start("a", job)
	a := is(t, ide.decide("a", "gate.sh", "deny"), done)
	contains(t, w.last(job).Results()[0], "no drafts here")
	equal(t, "refused, and the draft", []any{len(a.Evidence.Refused), w.read("draft")}, []any{3, ""})
}
