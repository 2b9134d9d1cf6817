package integration

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpsubagents/mcp-subagents/integration/internal/leader"
	"github.com/mcpsubagents/mcp-subagents/integration/internal/scripted"
)

type property struct {
	Type, Description string
	Enum              []string
	Items             *property
}

type leaderTool struct {
	Name, Description string
	Annotations       mcp.ToolAnnotations
	InputSchema       struct {
		Properties map[string]property
		Required   []string
	}
}

// tools returns the leader's tools by name, and the list as it was sent.
func (c *ide) tools() (map[string]leaderTool, string) {
	c.t.Helper()
	result, err := c.client.ListTools(c.w.patiently(), nil)
	must(c.t, err)
	sent, err := json.Marshal(result.Tools)
	must(c.t, err)
	var list []leaderTool
	must(c.t, json.Unmarshal(sent, &list))
	byName := map[string]leaderTool{}
	for _, tool := range list {
		byName[tool.Name] = tool
	}
	return byName, string(sent)
}

func TestTheToolListSuitsEveryClient(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ templates, limit int }{{0, 11_000}, {200, 20_000}} {
		t.Run(label("templates", c.templates), func(t *testing.T) {
			w := newWorld(t)
			for n := range c.templates {
				w.write("../templates/"+label("specialist", n)+".yaml", "description: "+strings.Repeat("Knows its field. ", 20))
			}
			ide := w.stdio()
			_, sent := ide.tools()
			if len(sent) > c.limit {
				t.Errorf("tools/list takes %d bytes, over %d", len(sent), c.limit)
			}
			omits(t, sent, `"$ref"`, `"anyOf"`, `"oneOf"`, `"type":[`)
			contains(t, ide.client.InitializeResult().Instructions, "AgentCreate")
		})
	}
}

func TestTheToolListStaysSmallWithManyProviders(t *testing.T) {
	t.Parallel()
	for _, protocol := range []string{"2026-07-28", "2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"} {
		t.Run(protocol, func(t *testing.T) {
			w := newWorld(t)
			var config strings.Builder
			config.WriteString("model_aliases: {thrifty: openai/small, thorough: anthropic/large, quick: openai/quick}\nproviders:\n")
			for _, cli := range []string{"codex", "copilot", "opencode", "claude-code"} {
				fmt.Fprintf(&config, "  %s: {command: %q}\n", cli, *binary) // It is only looked for.
			}
			for n := range 30 { // more than the description has room for
				fmt.Fprintf(&config, "  %s: {base_url: 'http://127.0.0.1:1/v1'}\n", label("gateway", n))
			}
			w.configure(config.String())
			ide := w.connect(w.spawn(w.command()).Stdio(), leader.Options{Protocol: protocol})
			tools, _ := ide.tools()
			contains(t, tools["AgentCreate"].InputSchema.Properties["model"].Description, "codex", "gateway-0001", "thrifty")
			contains(t, tools["AgentCreate"].Description, "one batch")
			result, err := ide.client.ListTools(w.patiently(), nil)
			must(t, err)
			if size := len(canonical(t, result)); size > 11_000 {
				t.Errorf("tools/list takes %d bytes", size)
			}
		})
	}
}

func TestAnnotationsReachTheClient(t *testing.T) {
	tools, _ := newWorld(t).stdio().tools()
	equal(t, "AgentList is read-only", tools["AgentList"].Annotations.ReadOnlyHint, true)
	equal(t, "AgentStop is read-only", tools["AgentStop"].Annotations.ReadOnlyHint, false)
	if hint := tools["AgentStop"].Annotations.DestructiveHint; hint != nil && !*hint {
		t.Error("AgentStop can remove data, and says that it cannot")
	}
}

func TestAgentCreateOffersTheTemplatesAndModels(t *testing.T) {
	w := newWorld(t)
	w.configure("model_aliases: {thrifty: openai/small}\nagents: {zoologist: {description: Names animals.}}")
	w.write(".mcp-subagents/agents/miner.md", "---\ndescription: Digs through logs.\n---\nDig.\n")
	w.write(".agentix/agents/any-name.md", "---\nname: archivist\ndescription: Files things.\n---\nFile.\n")
	tools, _ := w.stdio().tools()
	properties := tools["AgentCreate"].InputSchema.Properties
	types := properties["subagent_type"].Enum
	equal(t, "the first types", types[:3], []string{"zoologist", "miner", "archivist"})
	equal(t, "the last type", types[len(types)-1], "default")
	contains(t, properties["subagent_type"].Description, "Names animals.", "Digs through logs.", "Files things.", "explorer", "reviewer")
	contains(t, properties["model"].Description, "openai", "anthropic", "thrifty")
	omits(t, properties["model"].Description, "groq")
}

type listedTools struct {
	Registry []struct {
		Type     string
		Function scripted.Tool
	}
	MCP         map[string]json.RawMessage
	Permissions json.RawMessage
}

// canonical returns value's JSON with its keys sorted.
func canonical(t *testing.T, value any) string {
	t.Helper()
	data, err := json.Marshal(value)
	must(t, err)
	var plain any
	must(t, json.Unmarshal(data, &plain))
	data, err = json.Marshal(plain)
	must(t, err)
	return string(data)
}

func TestListToolsIsExactlyWhatTheModelGets(t *testing.T) {
	w := newWorld(t, "MODE=accept_edits")
	ide := w.stdio()
	for kind, unnamed := range map[string]args{"default": {}, "explorer": {"subagent_type": "explorer"}} {
		job := w.script(say("ok"))
		ide.run(kind, job, unnamed)
		for _, which := range []args{unnamed, {"agent": kind}} {
			listed := decode[listedTools](ide, "ListTools", which)
			var tools []scripted.Tool
			for _, schema := range listed.Registry {
				equal(t, "type", schema.Type, "function")
				tools = append(tools, schema.Function)
			}
			equal(t, kind+"'s tools", canonical(t, tools), canonical(t, w.last(job).Tools))
			equal(t, "mcp", listed.MCP, map[string]json.RawMessage{})
			contains(t, string(listed.Permissions), map[string]string{"default": "accept_edits", "explorer": "explore"}[kind])
		}
	}
}

type templatePage struct {
	Templates []struct{ Type, Description, Source string }
}

func TestTemplateListFindsATemplateWithItsSource(t *testing.T) {
	w := newWorld(t)
	source := w.write("../templates/tuner.yaml", "description: Speeds up slow PostgreSQL queries.")
	best := decode[templatePage](w.stdio(), "TemplateList", args{"query": "slow postgresql"}).Templates[0]
	equal(t, "the best match", best.Type, "tuner")
	contains(t, source, strings.TrimPrefix(best.Source, "~"))
}
