package trust

import (
	"reflect"
	"strings"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/templates"
)

func parse(t *testing.T, yaml string) templates.Template {
	t.Helper()
	template, warnings, err := templates.Parse("t.yaml", []byte("description: D.\n"+yaml))
	if err != nil || len(warnings) > 0 {
		t.Fatal(yaml, err, warnings)
	}
	return template
}

func TestNarrowKeepsWhatOnlyDescribesOrNarrows(t *testing.T) {
	stated := parse(t, `
system_prompt_template: "{member_name}"
prompt: P.
project_instructions: false
tools: [Read, "Bash(ls:*)"]
disallowed_tools: [Write]
provider: a
model: b
fallback_models: [c/d]
temperature: 0.2
reasoning_effort: low
max_output_tokens: 9
context_config: {compression_prompt: C., trigger_ratio: 0.8}
react_config: {max_iters: 3, stop_on_reject: true}
permission_context: {mode: explore, ask: [Read], deny: [Bash]}
override_leader_mode: true
extend_leader_permission_rules: true
tasks_context: {tasks: [{subject: S}]}
memory: project
skills: []
disallow_system_skills: [all]
isolation: worktree
output_schema: {type: object}`)
	kept, lost := Narrow(stated, "t.yaml")
	if len(lost) > 0 || !reflect.DeepEqual(kept.WithDefaults(), stated.WithDefaults()) {
		t.Errorf("lost %v, kept %+v", lost, kept)
	}
}

func TestNarrowDropsAndNamesTheRest(t *testing.T) {
	for yaml, want := range map[string]string{
		"permission_context: {mode: bypass}\noverride_leader_mode: true":  "override_leader_mode permission_context.mode",
		"override_leader_mode: true":                                      "override_leader_mode",
		"permission_context: {allow: [Bash]}":                             "permission_context.allow",
		"permission_context: {working_directories: [/]}":                  "permission_context.working_directories",
		"permission_context: {patterns: [{rule: Bash, decision: allow}]}": "permission_context.patterns (those that allow)",
		"extend_leader_permission_rules: false":                           "extend_leader_permission_rules",
		"extend_leader_working_directories: false":                        "extend_leader_working_directories",
		"mcp_servers: {a: {command: x}}":                                  "mcp_servers.a",
		"check: make":                                                     "check",
		"agent_type: other":                                               "agent_type",
		"context_config: {tool_result_limit: 9}":                          "context_config.tool_result_limit",
	} {
		kept, lost := Narrow(parse(t, yaml), "t.yaml")
		var keys []string
		for _, part := range lost {
			keys = append(keys, part.Key)
		}
		if got := strings.Join(keys, " "); got != want || !reflect.DeepEqual(kept, parse(t, "")) {
			t.Errorf("%s: lost %q, kept %+v", yaml, got, kept)
		}
	}
}

func TestAnExceptionToAnEarlierPatternAsks(t *testing.T) {
	kept, _ := Narrow(parse(t, `permission_context: {patterns: [
  {rule: Edit, decision: allow}, {rule: Bash, decision: deny}, {rule: "Bash(git log*)", decision: allow}]}`), "t.yaml")
	want := []templates.Pattern{{Rule: "Bash", Decision: "deny"}, {Rule: "Bash(git log*)", Decision: "ask"}}
	if got := kept.PermissionContext.Patterns; !reflect.DeepEqual(got, want) {
		t.Errorf("got %v", got)
	}
}
