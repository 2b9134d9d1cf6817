package config

import (
	"fmt"
	"strings"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace/trust"
)

// visible spells out the settings that other packages see.
func visible(c *Config) string {
	public := *c
	public.process, public.Files, public.Trust, public.Withheld, public.Notes = nil, nil, nil, nil, nil
	public.bounds = trust.Bounds{}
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
		"sandbox_readable: [..]", "env_pass: [NPM_TOKEN]", "sandbox_memory_mb: 512", "auto_resume: false",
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
	w.write(userFile, "model: groq")
	w.write(localFile, "model: fast\nmodel_aliases: {fast: groq/a}\nfallback_models: [groq/b]\ntools: [Read]\npermissions: {mode: plan}")
	c := w.load()
	equal(t, fmt.Sprint(c.Model, c.Models.Aliases, c.FallbackModels, c.Tools, c.Permissions.Mode), "fastmap[fast:groq/a] [groq/b] [Read]explore")
	equal(t, w.notes(c), "")
}

func TestTrustBelongsToOneFolderAndCanBeWithdrawn(t *testing.T) {
	w := newWorld(t)
	w.write(localFile, "mode: bypass\nstate_dir: own")
	w.write("clone/.mcp-subagents/config.yaml", "mode: bypass\nstate_dir: own")
	w.trust()
	c := w.load()
	equal(t, c.StateDir, w.path("work/own"))
	clone, err := c.For("../clone")
	w.must(err)
	equal(t, []any{clone.Permissions.Mode, clone.StateDir}, []any{policy.Default, c.StateDir})
	w.must(c.Grants.Remove(c.Workspace))
	equal(t, w.load().Permissions.Mode, policy.Default)
}
