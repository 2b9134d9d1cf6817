package workspace

import (
	"slices"
	"strings"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/spec"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace/catalog"
)

// A guardCase is one call by a worker, and the verdict that it must get.
type guardCase struct {
	name string
	// lineage is the templates from the leader's own worker down to the one that makes the call.
	lineage      string
	tool, target string
	want         policy.Verdict
}

// workerSpec returns the spec of the last worker in a lineage, each of which creates the next.
func (w world) workerSpec(ws *Workspace, lineage string) spec.Spec {
	s := spec.Spec{Tools: ws.Catalog.LeaderTools(), Forbid: ws.Config.Forbid, Sandbox: "off"}
	creator := ws.Config.Permissions
	for i, typ := range strings.Fields(lineage) {
		entry, err := ws.Catalog.Find(typ)
		w.must(err)
		s.Tools = ws.Catalog.Tools(entry, s.Tools)
		creator, err = catalog.Permissions(entry.Template, s.Tools, creator, ws.Dir)
		w.must(err)
		s.Permissions = slices.Insert(s.Permissions, 0, creator)
		if i == 0 {
			s.IgnoresLeaderRules = !*entry.Template.WithDefaults().ExtendLeaderPermissionRules
		}
	}
	return s
}

func (w world) checkGuards(t *testing.T, cases []guardCase) {
	ws := w.read()
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			guard := ws.Guard(w.workerSpec(ws, c.lineage), "")
			action := policy.Action{Kind: policy.Command, Target: c.target}
			switch c.tool {
			case "Read":
				action = guard.File(policy.Read, c.target)
			case "Write":
				action = guard.File(policy.Write, c.target)
			}
			action.Tool = c.tool
			equal(t, guard.Decide(action).Verdict, c.want)
		})
	}
}

func TestWhatAWorkerTakesFromTheLeader(t *testing.T) {
	w := newWorld(t, "MCP_SUBAGENTS_STATE_DIR=../state")
	w.write(userFile, `
permissions: {allow: ["Bash(touch:*)"], deny: ["Bash(mkdir:*)"], working_directories: [../common]}
forbid: ["Bash(rmdir:*)"]
agents:
  hopeful: {permission_context: {mode: bypass, working_directories: [../own], deny: ["Bash(touch not:*)"]}}
  bold: {permission_context: {mode: bypass}, override_leader_mode: true}
  apart:
    extend_leader_permission_rules: false
    extend_leader_working_directories: false
    permission_context: {working_directories: [../own]}
  scoped: {tools: ["Bash(touch a:*)"], permission_context: {mode: bypass}, override_leader_mode: true}`)
	w.checkGuards(t, []guardCase{
		{"a mode counts only as an override", "hopeful", "Write", "new", policy.Ask},
		{"the leader's allow rule", "hopeful", "Bash", "touch a", policy.Allow},
		{"its own deny rule", "hopeful", "Bash", "touch not", policy.Refuse},
		{"the leader's directory", "hopeful", "Read", "../common/file", policy.Allow},
		{"its own directory", "hopeful", "Read", "../own/file", policy.Allow},
		{"another template's directory", "default", "Read", "../own/file", policy.Ask},
		{"an overriding mode", "bold", "Write", "new", policy.Allow},
		{"the leader's deny rule in bypass", "bold", "Bash", "mkdir d", policy.Refuse},
		{"a forbid rule in bypass", "bold", "Bash", "env rmdir d", policy.Refuse},
		{"the store in bypass", "bold", "Read", "../state/state.db", policy.Refuse},
		{"the configuration in bypass", "bold", "Write", w.path(userFile), policy.Refuse},
		{"apart from the leader's allow rule", "apart", "Bash", "touch a", policy.Ask},
		{"apart from the leader's deny rule", "apart", "Bash", "mkdir d", policy.Ask},
		{"never apart from a forbid rule", "apart", "Bash", "rmdir d", policy.Refuse},
		{"apart from the leader's directory", "apart", "Read", "../common/file", policy.Ask},
		{"apart, in its own directory", "apart", "Read", "../own/file", policy.Allow},
		{"within a scoped tool", "scoped", "Bash", "touch a", policy.Allow},
		{"beyond a scoped tool", "scoped", "Bash", "touch b", policy.Refuse},
	})
}

func TestAChildIsNeverWiderThanTheWorkersAboveIt(t *testing.T) {
	w := newWorld(t)
	w.write(userFile, `
agents:
  bold:
    permission_context: {mode: bypass, working_directories: [../own]}
    override_leader_mode: true
    extend_leader_permission_rules: false
  looker: {permission_context: {mode: explore}, override_leader_mode: true}
  careful: {permission_context: {mode: bypass, deny: ["Edit(locked/**)"]}, override_leader_mode: true}`)
	w.checkGuards(t, []guardCase{
		{"below explore", "looker bold", "Write", "new", policy.Refuse},
		{"below default", "default bold", "Write", "new", policy.Ask},
		{"its own directory", "default bold", "Read", "../own/file", policy.Ask},
		{"below a deny rule", "careful bold", "Write", "locked/new", policy.Refuse},
		{"within its creator's rights", "careful default", "Write", "new", policy.Allow},
	})
}

func TestTrustDecidesWhatAWorkspaceMayAllow(t *testing.T) {
	const settings = "permissions: {allow: [Write], deny: ['Read(vault/**)']}\nhooks: {SubagentStart: [{command: echo hook}]}"
	const eager = "---\npermission_context: {mode: bypass}\noverride_leader_mode: true\n---\n"
	w := newWorld(t)
	w.write(localFile, settings)
	w.write("work/.mcp-subagents/agents/eager.md", eager)
	check := func(when string, widened policy.Verdict) {
		w.checkGuards(t, []guardCase{
			{when + "/an allow rule", "default", "Write", "a", widened},
			{when + "/a template's mode", "eager", "Bash", "touch b", widened},
			{when + "/a deny rule", "default", "Read", "vault/file", policy.Refuse},
		})
	}
	check("before trust", policy.Ask)
	w.trust()
	check("with trust", policy.Allow)
	w.write("work/.mcp-subagents/agents/eager.md", eager+"Another prompt.")
	check("after a change to a prompt", policy.Allow)
	w.write(localFile, strings.Replace(settings, "echo hook", "echo changed", 1))
	check("after a change to a hook", policy.Ask)
}
