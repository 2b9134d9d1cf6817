package legacy

import (
	"reflect"
	"strings"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/internal/tool"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/spec"
	"github.com/mcpsubagents/mcp-subagents/templates"
)

// A filter must leave the same tools to an agent that has not begun, through its spec, as to one that has, through its setup.
func TestAFilterNarrowsASpecAndASetupAlike(t *testing.T) {
	const builtIn, mcp = "Read Bash TeamSay", "docs__find docs__drop"
	for name, c := range map[string]struct {
		filter *ToolFilter
		want   string
	}{
		"no filter":                  {nil, builtIn + " " + mcp},
		"an empty filter":            {&ToolFilter{}, builtIn + " " + mcp},
		"an empty allow list":        {&ToolFilter{Allow: []string{}}, "TeamSay"},
		"allow, in any case":         {&ToolFilter{Allow: []string{"read", "DOCS__find", "Absent"}}, "Read TeamSay docs__find"},
		"allow without an MCP tool":  {&ToolFilter{Allow: []string{"Bash"}}, "Bash TeamSay"},
		"deny, in any case":          {&ToolFilter{Deny: []string{"BASH", "Docs__Drop"}}, "Read TeamSay docs__find"},
		"deny wins over allow":       {&ToolFilter{Allow: []string{"Read", "Bash", "docs__drop"}, Deny: []string{"Bash", "docs__drop"}}, "Read TeamSay"},
		"TeamSay cannot be denied":   {&ToolFilter{Deny: []string{"TeamSay"}}, builtIn + " " + mcp},
		"a star in allow is no name": {&ToolFilter{Allow: []string{"docs__*"}}, "TeamSay"},
		"a star in deny is no name":  {&ToolFilter{Deny: []string{"docs__*"}}, builtIn + " " + mcp},
	} {
		t.Run(name, func(t *testing.T) {
			fields := Fields{ToolFilter: c.filter}
			var s spec.Spec
			s.Tools.Names = strings.Fields(builtIn)
			fields.ApplyToSpec(&s)
			offered := s.Tools.Names
			for name := range strings.FieldsSeq(mcp) {
				if s.Tools.OffersMCP(name, "", true) {
					offered = append(offered, name)
				}
			}
			if got := strings.Join(offered, " "); got != c.want {
				t.Errorf("the spec offers %q, want %q", got, c.want)
			}
			again := s
			fields.ApplyToSpec(&again)
			if !reflect.DeepEqual(again, s) {
				t.Errorf("applied again, it made %+v of %+v", again.Tools, s.Tools)
			}

			var setup journal.Setup
			for name := range strings.FieldsSeq(builtIn + " " + mcp) {
				setup.Tools = append(setup.Tools, tool.Definition{Name: name})
			}
			fields.ApplyToSetup(&setup)
			var kept []string
			for _, definition := range setup.Tools {
				kept = append(kept, definition.Name)
			}
			if got := strings.Join(kept, " "); got != c.want {
				t.Errorf("the setup has %q, want %q", got, c.want)
			}
		})
	}
}

func TestAPersonaReplacesTheRole(t *testing.T) {
	const role, environment = "You are ada.\n\nPlan well.", "\n\n# Environment\n\nPlatform: linux"
	for name, c := range map[string]struct{ persona, want string }{
		"none":                 {"", role},
		"plain":                {"You are a pilot.", "You are a pilot."},
		"with braces":          {"Answer {member_name} with {{}} and }{", "Answer {member_name} with {{}} and }{"},
		"with its own heading": {"Sail.\n\n# Environment\n\nThe sea.", "Sail.\n\n# Environment\n\nThe sea."},
	} {
		t.Run(name, func(t *testing.T) {
			fields := Fields{Persona: c.persona}
			s := spec.Spec{Template: templates.Template{SystemPromptTemplate: "You are {member_name}.", Prompt: "Plan well."}}
			setup := journal.Setup{System: role + environment}
			for range 2 { // the second time changes nothing
				fields.ApplyToSpec(&s)
				if got, err := s.Template.SystemPrompt(templates.Placeholders{MemberName: "ada"}); err != nil || got != c.want {
					t.Errorf("the spec gives %q, %v", got, err)
				}
				fields.ApplyToSetup(&setup)
				if setup.System != c.want+environment {
					t.Errorf("the setup has %q", setup.System)
				}
			}
		})
	}
}
