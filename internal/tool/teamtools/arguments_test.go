package teamtools

import (
	"testing"

	"github.com/mcpsubagents/mcp-subagents/internal/team"
)

func TestArgumentsAreReadAsModelsSendThem(t *testing.T) {
	shared := newFixture(t, "")
	shared.finish(shared.claimed("a"), "first")
	for _, tc := range []struct{ name, tool, arguments, want string }{
		{"a list", "AgentWait", `{"agents":["a"]}`, "first"},
		{"one name for a list", "AgentWait", `{"agents":"A"}`, "first"},
		{"JSON text for a list", "AgentWait", `{"agents":"[\"a\"]"}`, "first"},
		{"a number in a string, and an empty choice", "AgentWait", `{"agents":"a","mode":"","wait_seconds":"86400"}`, "first"},
		{"null and empty for absent options", "AgentCreate", `{"name":"b","prompt":"Work.","description":null,"subagent_type":"",` +
			`"model":"","depends_on":null,"fork_from":"","ttl_seconds":"","team":null,"check":"","ref":null}`, "default, openai/usual"},
		{"an object for output_schema", "AgentCreate", `{"name":"c","prompt":"Work.","output_schema":{"type":"object"}}`, "queued"},
		{"run_in_background", "AgentCreate", `{"name":"d","prompt":"Work.","run_in_background":false}`, "queued"},
		{"no batch", "AgentCreate", `{"name":"e","prompt":"Work.","items":null,"items_from":"","attempts":0}`, "queued"},
		{"numbers for items", "AgentCreate", `{"name":"f","prompt":"Work.","items":[1,2,3]}`, "0 of 3 done"},
		{"JSON text for items", "AgentCreate", `{"name":"g","prompt":"Work.","items":"[\"x\",\"y\"]"}`, "0 of 2 done"},
		{"an array for a model", "AgentCreate", `{"name":"h","prompt":"Work.","model":["openai/listed"]}`, "default, openai/listed"},
		{"false in a string", "AgentStop", `{"agents":"a","delete":"false"}`, "first"},
		{"true in a string", "AgentStop", `{"agents":"a","delete":"true"}`, "Deleted 1"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			f := shared.in(t)
			f.contains(call[team.Report](f, tc.tool, tc.arguments).Text(), tc.want)
		})
	}
}

func TestAWrongArgumentIsNamedAndChangesNothing(t *testing.T) {
	shared := newFixture(t, "")
	shared.finish(shared.claimed("veteran"), "ok")
	const create = `{"name":"new","prompt":"Work.",`
	for _, tc := range []struct {
		name, tool, arguments string
		want                  []string
	}{
		{"no prompt", "AgentCreate", `{"name":"new"}`, []string{`"prompt"`}},
		{"an empty prompt", "AgentCreate", `{"name":"new","prompt":""}`, []string{`"prompt"`}},
		{"no name", "AgentCreate", `{"prompt":"Work."}`, []string{`"name"`}},
		{"an unknown argument", "AgentCreate", create + `"timeout":3}`, []string{`"timeout"`, "wait_seconds"}},
		{"a word for a number", "AgentCreate", create + `"wait_seconds":"soon"}`, []string{`"wait_seconds"`}},
		{"a negative wait", "AgentCreate", create + `"wait_seconds":-1}`, []string{`argument "wait_seconds" must be from 0 to 600`}},
		{"an unknown template", "AgentCreate", create + `"subagent_type":"explore r"}`, []string{"explore r", "explorer", "default"}},
		{"an unknown isolation", "AgentCreate", create + `"isolation":"island"}`, []string{`"isolation"`, "worktree"}},
		{"an empty persona", "AgentCreate", create + `"persona":""}`, []string{`argument "persona" is not accepted: a template owns`}},
		{"a null persona", "AgentCreate", create + `"persona":null}`, []string{`"persona"`, "a template owns"}},
		{"an empty toolFilter", "AgentCreate", create + `"toolFilter":{}}`, []string{`"toolFilter"`, "a template owns"}},
		{"an empty list of tools", "AgentCreate", create + `"tools":[]}`, []string{`"tools"`, "a template owns"}},
		{"no content", "TeamSay", `{"to":"veteran"}`, []string{`"content"`}},
		{"a message with a negative wait", "TeamSay", `{"to":"veteran","content":"Up.","wait_seconds":-1}`, []string{`"wait_seconds"`}},
		{"an unknown mode", "AgentWait", `{"mode":"some"}`, []string{`"mode"`, "all", "any"}},
		{"an unknown agent", "AgentWait", `{"agents":"ghost"}`, []string{`"agents"`, "ghost", "veteran"}},
		{"an unknown view", "AgentRead", `{"agent":"veteran","view":"log"}`, []string{`"view"`, "transcript"}},
		{"no agents", "AgentStop", `{}`, []string{`"agents"`}},
		{"an empty list of agents", "AgentStop", `{"agents":[]}`, []string{`"agents"`}},
		{"an unknown decision", "AgentApprove", `{"id":"apr-1","summary":"s","decision":"maybe"}`, []string{`"decision"`, "always"}},
		{"an agent and a template", "ListTools", `{"agent":"veteran","subagent_type":"coder"}`, []string{"exclude each other"}},
		{"a team where there is none", "TemplateList", `{"team":"default"}`, []string{`"team"`, "query"}},
		{"a negative offset", "TemplateList", `{"offset":-1}`, []string{`argument "offset" must be 0 or more`}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			f := shared.in(t)
			_, err := f.try(tc.tool, tc.arguments)
			f.contains(err, tc.want...)
			f.equal("members", f.members(), "veteran:done")
		})
	}
}
