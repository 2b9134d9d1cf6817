package teamtools

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/team"
	"github.com/mcpsubagents/mcp-subagents/internal/tool"
)

func TestTemplateList(t *testing.T) {
	shared := newFixture(t, manyTemplates(100)+"  tuner: {description: Speeds up slow PostgreSQL queries., colour: red}")
	t.Run("the best match comes first, with its source and warnings", func(t *testing.T) {
		f := shared.in(t)
		best := call[templatePage](f, "TemplateList", `{"query":"slow postgresql"}`).Templates[0]
		f.contains(best, "tuner", "config.yaml", "colour")
	})
	t.Run("the pages have every template once", func(t *testing.T) {
		f := shared.in(t)
		var types []string
		pages := 0
		for offset := 0; pages == 0 || offset > 0; pages++ {
			page := call[templatePage](f, "TemplateList", fmt.Sprintf(`{"offset":%d}`, offset))
			for _, entry := range page.Templates {
				types = append(types, entry.Type)
			}
			offset = page.NextOffset
		}
		_, create := f.find(f.leader, "AgentCreate")
		f.equal("types", types, create.Properties["subagent_type"].Enum)
		f.equal("there were several pages", pages > 1, true)
	})
	t.Run("no match is an empty list", func(t *testing.T) {
		f := shared.in(t)
		reply, err := f.try("TemplateList", `{"query":"zzzz"}`)
		f.must(err)
		f.equal("the JSON", string(reply.Structured), `{"templates":[]}`)
		f.contains(reply.Text, "No template matches")
	})
}

func TestTheAnswerOfListTools(t *testing.T) {
	read := tool.Definition{Name: "Read", Description: "Reads.", Schema: json.RawMessage(`{}`)}
	search := tool.Definition{Name: "docs__search", Description: "Finds.", Schema: json.RawMessage(`{}`), Server: "docs"}
	huge := tool.Definition{Name: "docs__huge", Description: strings.Repeat("x", maxListing), Schema: json.RawMessage(`{}`), Server: "docs"}
	rule := policy.Rule{Tool: "Bash", Content: "rm:*"}
	for _, tc := range []struct {
		name  string
		tools []tool.Definition
		deny  []policy.Rule
		want  []string
	}{
		{"without MCP servers", []tool.Definition{read}, []policy.Rule{rule}, []string{
			`{"registry":[{"type":"function","function":{"name":"Read","description":"Reads.","parameters":{}}}],"mcp":{},` +
				`"permissions":{"mode":"default","deny":["Bash(rm:*)"]`,
		}},
		{"MCP tools are under their server", []tool.Definition{search}, nil, []string{`"registry":[],"mcp":{"docs":[{"type":"function"`}},
		{"a schema that does not fit is named, and later ones are kept", []tool.Definition{huge, search}, nil,
			[]string{"do not fit here: docs__huge", "Finds."}},
		{"too many rules are left out", []tool.Definition{read}, slices.Repeat([]policy.Rule{rule}, 5000),
			[]string{"too many to show", `"permissions":{"mode":"default"}`, "Reads."}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			f := &fixture{T: t}
			page := team.JSON(Listing{Tools: tc.tools, Guard: &policy.Guard{Chain: []policy.Context{{Deny: tc.deny}}}}.page())
			f.contains(string(page), tc.want...)
			f.equal("it fits", len(page) <= maxListing, true)
		})
	}
}
