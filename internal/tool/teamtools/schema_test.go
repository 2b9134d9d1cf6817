package teamtools

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/mcpsubagents/mcp-subagents/internal/tool"
)

type property struct {
	Type, Description string
	Enum              []string
	Items             *property
}

type schema struct {
	Properties map[string]property
	Required   []string
}

func (f *fixture) find(set *Set, name string) (found tool.Tool, s schema) {
	f.Helper()
	i := slices.Index(set.names, name)
	if i < 0 {
		f.Fatalf("there is no tool %s", name)
	}
	f.must(json.Unmarshal(set.Tools()[i].Schema, &s))
	return set.Tools()[i], s
}

// arguments lists a schema's arguments, with a star on each that is required.
func (s schema) arguments() string {
	names := slices.Sorted(maps.Keys(s.Properties))
	for i, name := range names {
		if slices.Contains(s.Required, name) {
			names[i] += "*"
		}
	}
	return strings.Join(names, " ")
}

// manyTemplates returns a configuration with count templates.
func manyTemplates(count int) string {
	var yaml strings.Builder
	for n := range count {
		fmt.Fprintf(&yaml, "  specialist-%03d: {description: %s}\n", n, strings.Repeat("Knows its field. ", 20))
	}
	return "agents:\n" + yaml.String()
}

func TestTheToolsWithTheirArgumentsAndAnnotations(t *testing.T) {
	shared := newFixture(t, "")
	type hints = tool.Annotations
	all := []struct {
		name, arguments string
		hints           hints
	}{
		{"AgentCreate", "attempts check depends_on description fork_from isolation items items_from model name* output_schema prompt* ref " +
			"subagent_type team ttl_seconds wait_seconds", hints{Destructive: true, OpenWorld: true}},
		{"TeamSay", "content* team to wait_seconds", hints{Destructive: true, OpenWorld: true}},
		{"ListTools", "agent subagent_type team", hints{ReadOnly: true, Idempotent: true}},
		{"AgentWait", "agents mode team wait_seconds", hints{ReadOnly: true}},
		{"AgentList", "offset team", hints{ReadOnly: true, Idempotent: true}},
		{"AgentRead", "agent* offset team view", hints{ReadOnly: true, Idempotent: true}},
		{"AgentStop", "agents* delete force team", hints{Destructive: true, Idempotent: true}},
		{"AgentApprove", "decision* id* reason summary* team wait_seconds", hints{Destructive: true, Idempotent: true, OpenWorld: true}},
		{"AgentMerge", "agents* branch force message team undo", hints{Destructive: true, Idempotent: true}},
		{"TemplateList", "offset query", hints{ReadOnly: true, Idempotent: true}},
		{"TeamCreate", "description name*", hints{Idempotent: true}},
		{"TeamDelete", "force name*", hints{Destructive: true, Idempotent: true}},
	}
	leadersOwn := strings.NewReplacer(" team", "", "delete force", "delete")
	shared.equal("the number of tools", len(shared.leader.Tools()), len(all))
	for _, tc := range all {
		t.Run(tc.name, func(t *testing.T) {
			f := shared.in(t)
			found, s := f.find(f.leader, tc.name)
			f.equal("the leader's arguments", s.arguments(), tc.arguments)
			_, workers := f.find(f.workers, tc.name)
			f.equal("a worker's arguments", workers.arguments(), leadersOwn.Replace(tc.arguments))
			tc.hints.Title = found.Annotations.Title
			f.equal("annotations", found.Annotations, tc.hints)
			if length := utf8.RuneCountInString(found.Description); length == 0 || length > 2000 || found.Annotations.Title == "" {
				t.Errorf("it needs a title, and a description of 1 to 2,000 characters, which has %d", length)
			}
			for _, construct := range []string{`"$ref"`, `"anyOf"`, `"oneOf"`, `"type":[`} {
				f.equal("its schema has "+construct, strings.Contains(string(found.Schema), construct), false)
			}
		})
	}
}

func TestTheTypesOfArguments(t *testing.T) {
	shared := newFixture(t, "")
	for _, tc := range []struct {
		tool, argument string
		want           property
	}{
		{"AgentCreate", "depends_on", property{Type: "array", Items: &property{Type: "string"}}},
		{"AgentCreate", "items", property{Type: "array", Items: &property{Type: "string"}}},
		{"AgentCreate", "attempts", property{Type: "integer"}},
		{"AgentCreate", "output_schema", property{Type: "string"}},
		{"AgentWait", "agents", property{Type: "array", Items: &property{Type: "string"}}},
		{"AgentWait", "wait_seconds", property{Type: "number"}},
		{"AgentRead", "view", property{Type: "string", Enum: []string{"result", "transcript", "diff", "tasks", "messages"}}},
	} {
		t.Run(tc.tool+" "+tc.argument, func(t *testing.T) {
			f := shared.in(t)
			_, s := f.find(f.leader, tc.tool)
			got := s.Properties[tc.argument]
			got.Description = ""
			f.equal("the property", got, tc.want)
		})
	}
}

func TestAgentCreateOffersTheTemplatesAndModels(t *testing.T) {
	f := newFixture(t, "model_aliases: {thrifty: openai/small}\nagents: {zoologist: {description: Names animals.}}")
	_, s := f.find(f.leader, "AgentCreate")
	types := s.Properties["subagent_type"]
	f.equal("the first and the last type", []string{types.Enum[0], types.Enum[len(types.Enum)-1]}, []string{"zoologist", "default"})
	f.contains(types.Description, "Names animals.", "explorer", "reviewer")
	f.contains(s.Properties["model"].Description, "openai", "thrifty")
	f.equal("it offers a provider with no key", strings.Contains(s.Properties["model"].Description, "groq"), false)
}

// The transport adds the annotations and its own framing, so the integration tests measure the list as it is sent.
func TestManyTemplatesAddLittleToTheSchemas(t *testing.T) {
	size := func(f *fixture) (total int) {
		for _, each := range f.leader.Tools() {
			total += len(each.Description) + len(each.Schema)
		}
		return total
	}
	f := newFixture(t, manyTemplates(200))
	if few, many := size(newFixture(t, "")), size(f); few > 10_000 || many > 18_000 {
		t.Errorf("the tools take %d bytes, and %d with 200 more templates", few, many)
	}
	_, s := f.find(f.leader, "AgentCreate")
	f.contains(s.Properties["subagent_type"].Description, "specialist-000", "TemplateList")
	f.contains(s.Properties["subagent_type"].Enum, "specialist-000", "specialist-199")
}

func TestWhenOnlyAPersonApprovesTheLeaderHasNoAgentApprove(t *testing.T) {
	f := newFixture(t, "", "MCP_SUBAGENTS_APPROVALS=person")
	f.equal("it is listed", slices.Contains(f.leader.names, "AgentApprove"), false)
	_, err := f.try("AgentApprove", `{"id":"apr-1","decision":"allow","summary":"make"}`)
	f.contains(err, `no tool named "AgentApprove"`, "AgentCreate, TeamSay")
	f.equal("workers' tools", f.workers.Tools(), newFixture(t, "").workers.Tools())
}
