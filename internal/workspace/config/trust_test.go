package config

import (
	"fmt"
	"strings"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/internal/policy"
)

// visible spells out the settings that other packages see.
func visible(c *Config) string {
	public := *c
	public.process, public.files, public.user, public.site, public.withheld, public.notes = nil, nil, nil, nil, nil, nil
	return fmt.Sprintf("%+v", public)
}

func TestEveryOtherKeyWaitsForTrust(t *testing.T) {
	for _, line := range []string{
		"state_dir: here", "database_url: postgres://h/d", "templates: more", "mode: bypass", "permissions: {mode: dont_ask}", "sandbox: off",
		"approvals: person", "detach: false", "strict: true", "log_level: error", "max_running: 9", "max_agents: 9", "max_depth: 9",
		"budget_usd: 0", "budget_tokens: 0", "daily_usd: 0", "daily_tokens: 0", "tokens: eve:token", "oidc_audience: a", "oidc_user_claim: a",
		"public_url: https://h", "providers: {openai: {base_url: 'https://h'}}", "models: {a/b: {context_window: 9}}", "retry_seconds: 1",
		"permissions: {allow: [Bash]}", "permissions: {working_directories: [..]}", "hooks: {SubagentStart: [{command: x}]}",
		"web_search: {engine: searxng, url: 'https://h'}", "sandbox_writable: [..]", "sandbox_network: true", "worktree_copy: [.env]",
		"mcp_servers: {a: {command: x}}", "model: lab/x", "fallback_models: [lab/x]", "model_aliases: {sonnet: lab/x}",
	} {
		w := newWorld(t)
		plain := visible(w.load())
		w.write(localFile, line)
		key, _, _ := strings.Cut(line, ":")
		if strings.Contains(line, "mode: ") {
			key = "mode"
		}
		equal(t, visible(w.load()), plain)
		holds(t, w.notes(w.load()), ".mcp-subagents/config.yaml: "+key, "mcp-subagents trust")
		w.trust()
		if visible(w.load()) == plain {
			t.Errorf("%s has no effect even with trust", line)
		}
		equal(t, w.notes(w.load()), "")
	}
}

func TestWhatNarrowsNeedsNoTrust(t *testing.T) {
	w := newWorld(t)
	w.Environ = append(w.Environ, "GROQ_API_KEY=key")
	w.write(localFile, "model: fast\nmodel_aliases: {fast: groq/a}\nfallback_models: [groq/b]\ntools: [Read]\npermissions: {mode: plan}")
	c := w.load()
	equal(t, fmt.Sprint(c.Model, c.Models.Aliases, c.FallbackModels, c.Tools, c.Permissions.Mode), "fastmap[fast:groq/a] [groq/b] [Read]explore")
	equal(t, w.notes(c), "")
}

func TestOneDecisionCoversConfigurationAndTemplates(t *testing.T) {
	const helper = "work/.claude/agents/helper.md"
	const file, template = "mode: bypass\nagents: {inline: {check: make}}\n", "---\ndescription: Helps.\ncheck: make\n---\n"
	for _, edit := range []struct {
		path, content string
		stays         bool
	}{
		{helper, template + "A new prompt.", true},
		{"work/.cursor/agents/new.md", "---\nreadonly: true\n---\nNew.", true},
		{localFile, "# a comment\nforbid: [Bash]\n" + file, true},
		{helper, strings.Replace(template, "make", "make it", 1), false},
		{"work/.cursor/agents/new.md", "---\ncheck: x\n---\n", false},
		{localFile, file + "sandbox: off", false},
		{localFile, strings.Replace(file, "make", "make it", 1), false},
	} {
		w := newWorld(t)
		w.write(localFile, file)
		w.write(helper, template)
		w.trust()
		w.write(edit.path, edit.content)
		c := w.load()
		fromFile, _ := w.catalog(c).Find("helper")
		inline, _ := w.catalog(c).Find("inline")
		got := []bool{c.Permissions.Mode == policy.Bypass, fromFile.Template.Check != "", inline.Template.Check != "", !strings.Contains(w.notes(c), "changed since")}
		equal(t, got, []bool{edit.stays, edit.stays, edit.stays, edit.stays})
	}
}

func TestTrustBelongsToOneFolderAndCanBeWithdrawn(t *testing.T) {
	w := newWorld(t)
	w.write(localFile, "mode: bypass\nstate_dir: own")
	w.write("twin/.mcp-subagents/config.yaml", "mode: bypass\nstate_dir: own")
	w.trust()
	c := w.load()
	equal(t, c.StateDir, w.path("work/own"))
	twin, err := c.For("../twin")
	w.must(err)
	equal(t, []any{twin.Permissions.Mode, twin.StateDir}, []any{policy.Default, c.StateDir})
	w.must(c.Distrust("."))
	equal(t, w.load().Permissions.Mode, policy.Default)
}

func TestLinksOutOfTheWorkspaceWaitForTrust(t *testing.T) {
	w := newWorld(t)
	const private = "---\ndescription: private\n---\nprivate"
	for _, name := range []string{"out/one.md", "out/agents/two.md", "out/skill/SKILL.md", "out/other.md", "work/.env"} {
		w.write(name, private)
	}
	w.write("out/ignore", "private")
	w.write("out/config.yaml", "forbid: [private]")
	w.write("work/docs/inside.md", "Inside.")
	for link, target := range map[string]string{
		".claude/agents/one.md": "out/one.md", ".cursor/agents": "out/agents", ".claude/skills/s": "out/skill", "AGENTS.md": "out/one.md",
		".claude/agents/env.md": "work/.env", ".cursorignore": "out/ignore", ".mcp-subagents/config.yaml": "out/config.yaml",
		".claude/agents/inside.md": "work/docs/inside.md", "CLAUDE.md": "work/docs/inside.md",
	} {
		w.link("work/"+link, target)
	}
	leaks := func() (count int) {
		c := w.load()
		found := w.catalog(c)
		inside, err := found.Find("inside")
		w.must(err)
		seen := []any{found.ProjectInstructions(), c.Forbid, c.Permissions.Deny}
		for _, entry := range found.Entries() {
			seen = append(seen, entry.Template.Description == "private")
		}
		for _, skill := range found.Skills(inside.Template) {
			seen = append(seen, skill.Description == "private")
		}
		for _, each := range seen {
			if each == true || strings.Contains(fmt.Sprint(each), "private") {
				count++
			}
		}
		return count
	}
	equal(t, leaks(), 0)
	equal(t, w.catalog(w.load()).ProjectInstructions(), "Inside.")
	holds(t, w.notes(w.load()), ".claude/agents/env.md: a link")
	w.trust()
	equal(t, leaks(), 7)
	w.link("work/AGENTS.md", "out/other.md")
	equal(t, leaks(), 6)
	w.write("work/.claude/agents/new.md", "---\ncheck: x\n---\n")
	equal(t, leaks(), 0)
}

func TestEverySourceInOrderAndTheFirstWins(t *testing.T) {
	w := newWorld(t)
	w.write(localFile, "agents: {t0: {}}")
	w.write(userFile, "agents: {t0: {}, t1: {}}")
	w.set("TEMPLATES=../a, ../b")
	want := []string{localFile, userFile}
	for folder := range strings.FieldsSeq(`a b work/.mcp-subagents/agents work/.agentix/agents work/.claude/agents/deep/er work/.cursor/agents
		work/.github/agents work/.gemini/agents work/.opencode/agent work/.opencode/agents work/.codex/agents home/.config/mcp-subagents/agents
		home/.mcp-subagents/agents home/.agentix/agents home/.claude/agents home/.cursor/agents home/.copilot/agents home/.gemini/agents
		home/.config/opencode/agents home/.codex/agents`) {
		own := fmt.Sprintf("%s/t%d.md", folder, len(want))
		w.write(own, "---\ncheck: make\n---\n")
		w.write(fmt.Sprintf("%s/T%d.md", folder, len(want)-1), "Loses.")
		want = append(want, own)
	}
	entries := w.catalog(w.load()).Entries()
	equal(t, len(entries), len(want)+5)
	for i, source := range want {
		equal(t, entries[i].Source, w.path(source))
		equal(t, entries[i].Template.Check != "", i > 1 && !strings.HasPrefix(source, "work/"))
	}
}
