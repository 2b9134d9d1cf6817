package team

import (
	"testing"

	"github.com/mcpsubagents/mcp-subagents/internal/policy"
)

func TestChoosingModels(t *testing.T) {
	t.Parallel()
	shared := newFixture(t)
	shared.configure(`
fallback_models: [openai/spare]
agents:
  own: {description: D., model: openai/own, fallback_models: [openai/own, openai/second, groq/no-key]}
  foreign: {description: D., model: sonnet}`)
	parent := shared.create(shared.leader, CreateRequest{Name: "parent", Model: "openai/parents"})
	for _, tc := range []struct {
		name            string
		caller          Caller
		template, model string
		want            []string
		note            string
	}{
		{"the settings by default", shared.leader, "", "", []string{"openai/usual", "openai/spare"}, ""},
		{"a worker's for its child", shared.as(parent), "", "", []string{"openai/parents", "openai/spare"}, ""},
		{"the template's before the creator's", shared.leader, "own", "", []string{"openai/own", "openai/second"}, "groq/no-key"},
		{"the request's before both", shared.leader, "own", "openai/second", []string{"openai/second", "openai/own"}, ""},
		{"the creator's if the template's is not set up", shared.leader, "foreign", "", []string{"openai/usual", "openai/spare"}, "sonnet"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			f := shared.in(t)
			wait, err := f.Create(t.Context(), tc.caller, CreateRequest{Name: "a", Prompt: tc.name, Type: tc.template, Model: tc.model})
			f.must(err)
			f.equal("models", f.specOf(wait.Agents[0]).Models, tc.want)
			f.contains(wait.Notes, tc.note)
			f.remove("a")
		})
	}
}

func TestInheritance(t *testing.T) {
	const templates = `
permissions: {mode: accept_edits, deny: ["Bash(rm:*)"]}
forbid: ["Bash(curl:*)"]
agents:
  reader: {description: D., tools: [Read, AgentCreate]}
  apart: {description: D., extend_leader_permission_rules: false}`
	checkRules(t, []rule{
		{"a key alone sets no model", func(f *fixture) {
			f.configure("model: ''")
			f.contains(errOf(f.Create(f.Context(), f.leader, CreateRequest{Name: "a", Prompt: "Work."})),
				"no model is set", "MCP_SUBAGENTS_MODEL", "Keys found: OPENAI_API_KEY")
		}},
		{"the leader's worker has the mode and the rules of the settings", func(f *fixture) {
			f.configure(templates)
			sp := f.specOf(f.start("a"))
			f.equal("contexts, mode and sandbox", []any{len(sp.Permissions), sp.Permissions[0].Mode, sp.Sandbox}, []any{1, policy.AcceptEdits, "off"})
			f.contains(sp.Permissions[0].Deny, "Bash(rm:*)")
			f.contains(sp.Forbid, "Bash(curl:*)")
		}},
		{"a child is bound by its parent, whatever the settings have become", func(f *fixture) {
			f.configure(templates)
			parent := f.start("parent")
			f.configure("permissions: {mode: bypass}")
			child := f.specOf(f.startChild(parent, "child"))
			f.equal("the contexts above it", child.Permissions[1:], f.specOf(parent).Permissions)
			f.equal("its mode", child.Permissions[0].Mode, policy.AcceptEdits)
			f.contains(child.Forbid, "Bash(curl:*)")
		}},
		{"a template with no tools takes the creator's", func(f *fixture) {
			f.configure(templates)
			parent := f.create(f.leader, CreateRequest{Name: "parent", Type: "reader"})
			f.equal("tools", f.specOf(f.startChild(parent, "child")).Tools.Names, f.specOf(parent).Tools.Names)
		}},
		{"only the top of a tree can leave the leader's rules out, and never forbid", func(f *fixture) {
			f.configure(templates)
			apart := f.create(f.leader, CreateRequest{Name: "apart", Type: "apart"})
			below := f.specOf(f.startChild(apart, "below"))
			f.equal("below one that does", below.IgnoresLeaderRules, true)
			f.omits(below.Permissions, "Bash(rm:*)")
			f.contains(below.Forbid, "Bash(curl:*)")
			child := f.create(f.as(f.start("usual")), CreateRequest{Name: "child", Type: "apart"})
			f.equal("below one that does not", f.specOf(child).IgnoresLeaderRules, false)
		}},
		{"a worker is told its team's description at the time, and its creator's name", func(f *fixture) {
			f.must(errOf(f.CreateTeam(f.Context(), f.leader, "default", "build bridges")))
			parent := f.start("parent")
			f.must(errOf(f.CreateTeam(f.Context(), f.leader, "default", "mend bridges")))
			first := f.specOf(parent).Placeholders
			second := f.specOf(f.startChild(parent, "child")).Placeholders
			f.equal("the first", []string{first.TeamDescription, first.LeaderName}, []string{"build bridges", "leader"})
			f.equal("the second", []string{second.TeamDescription, second.LeaderName}, []string{"mend bridges", "parent"})
		}},
	})
}
