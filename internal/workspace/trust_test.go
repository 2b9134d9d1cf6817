package workspace

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/internal/policy"
)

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
		ws := w.read()
		fromFile, _ := ws.Catalog.Find("helper")
		inline, _ := ws.Catalog.Find("inline")
		got := []bool{ws.Config.Permissions.Mode == policy.Bypass, fromFile.Template.Check != "", inline.Template.Check != "", !strings.Contains(fmt.Sprint(ws.Ignored), "changed since")}
		equal(t, got, []bool{edit.stays, edit.stays, edit.stays, edit.stays})
	}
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
		ws := w.read()
		found := ws.Catalog
		inside, err := found.Find("inside")
		w.must(err)
		seen := []any{instructionsOf(ws), ws.Config.Forbid, ws.Config.Permissions.Deny}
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
	w.holds(instructionsOf(w.read()), "Inside.")
	w.holds(w.read().Ignored, ".claude/agents/env.md: a link")
	w.trust()
	equal(t, leaks(), 7)
	w.link("work/AGENTS.md", "out/other.md")
	equal(t, leaks(), 6)
	w.write("work/.claude/agents/new.md", "---\ncheck: x\n---\n")
	equal(t, leaks(), 0)
}

func TestEverySourceInOrderAndTheFirstWins(t *testing.T) {
	w := newWorld(t, "MCP_SUBAGENTS_TEMPLATES=../a, ../b")
	w.write(localFile, "agents: {t0: {}}")
	w.write(userFile, "agents: {t0: {}, t1: {}}")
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
	entries := w.read().Catalog.Entries()
	equal(t, len(entries), len(want)+5)
	for i, source := range want {
		equal(t, entries[i].Source, w.path(source))
		equal(t, entries[i].Template.Check != "", i > 1 && !strings.HasPrefix(source, "work/"))
	}
}

func TestAWorkspacesOwnTemplateFoldersWaitForTrust(t *testing.T) {
	w := newWorld(t)
	w.write(userFile, "templates: "+w.path("users"))
	w.write("users/users.md", "Work.")
	w.write(localFile, "templates: more")
	w.write("work/more/projects.md", "Work.")
	w.write("named/named.md", "Work.")
	first := func() string { return w.read().Catalog.Entries()[0].Template.Type }
	equal(t, first(), "users")
	w.trust()
	equal(t, first(), "projects")
	w.environ = append(w.environ, "MCP_SUBAGENTS_TEMPLATES=../named")
	equal(t, first(), "named")
}

// The digest is the one that commit ddc132c stored for these files. If this test fails, an upgrade withdraws the
// trust in people's workspaces.
func TestAGrantOfAnEarlierReleaseStillHolds(t *testing.T) {
	const digest = "8fe2bb7ad78cdc74b6963521724f586c1c133d04ba8079d62aef01502c71b92a"
	w := newWorld(t, "MCP_SUBAGENTS_STATE_DIR=../state")
	for name, content := range map[string]string{
		".mcp-subagents/config.yaml": `mode: Accept-Edits
budget_usd: $2.50
detach: False
tokens: [{ada: one}, "ada:two"]
retry_seconds: 30
providers:
  lab: {api: chat, base_url: "https://lab.example/v1", api_key_command: "vault read <key> && true", headers: {X-Team: blue}, max_concurrent: 2, timeout_seconds: 9}
  other: {api: anthropic, base_url: "https://other.example", api_key_env: OTHER_KEY}
models:
  lab/big: {context_window: 9000, input_usd_per_mtok: 1, cached_usd_per_mtok: 0.1, cache_write_usd_per_mtok: 2, output_usd_per_mtok: 3, images: no}
permissions: {allow: ["Bash(make:*)", Write], deny: [WebFetch], working_directories: [../lib]}
hooks: {PreToolUse: [{matcher: Write, command: ./gate, timeout_seconds: 1.5}]}
web_search: {engine: searxng, url: "https://search.example", api_key_env: SEARCH_KEY}
sandbox_writable: [build]
sandbox_network: yes
worktree_copy: []
mcp_servers:
  docs: {command: docs, args: [1.10, 1e3], env: {DEBUG: True, PORT: 08}, tools: [get]}
agents:
  first:
    check: make
    permission:
      bash: &shell {"git *": allow}
  second:
    permission:
      bash: {<<: *shell, "*": ask}
`,
		".mcp-subagents/agents/apart.json": `{"extend_leader_permission_rules": false, "permission_context": {"allow": ["Edit(src/**)"], "working_directories": ["~/notes"]}}
`,
		".claude/agents/quick.md": `---
description: Use when: in a hurry
permissionMode: acceptEdits
agent_type: quick
context_config: {tool_result_limit: 9}
---
Hurry.
`,
		".codex/agents/wide.toml": `name = "wide"
sandbox_mode = "danger-full-access"

[mcp_servers.wiki]
url = "https://wiki.example"
bearer_token_env_var = "WIKI"
`,
	} {
		w.write("work/"+name, content)
	}
	w.write("notes.md", "Linked.")
	w.link("work/AGENTS.md", "notes.md")
	name := fmt.Sprintf("%x", sha256.Sum256([]byte(w.path("work"))))[:32]
	w.write("state/trust/"+name+".json", fmt.Sprintf(`{"workspace": %q, "digest": %q, "links": {%q: %q}}`,
		w.path("work"), digest, w.path("work/AGENTS.md"), w.path("notes.md")))

	ws := w.read()
	equal(t, ws.Config.Permissions.Mode, policy.AcceptEdits)
	w.holds(instructionsOf(ws), "Linked.")
	equal(t, ws.Ignored, nil)
}

func TestALinkMakesNoTemplateOfAFileThatMayNotBeRead(t *testing.T) {
	w := newWorld(t)
	w.write(localFile, "permissions: {deny: ['Read(private/**)']}")
	w.write("work/private/plan.md", "The plan.")
	w.link("work/.claude/agents/plan-reader.md", "work/private/plan.md")
	ws := w.read()
	if entry, err := ws.Catalog.Find("plan-reader"); err == nil {
		t.Errorf("the file became the template %+v", entry.Template)
	}
	w.holds(ws.Ignored, ".claude/agents/plan-reader.md is left out")
}
