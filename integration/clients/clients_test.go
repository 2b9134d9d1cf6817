package clients

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/mcpsubagents/mcp-subagents/integration/internal/outside"
	"github.com/mcpsubagents/mcp-subagents/integration/internal/scripted"
)

// A client is a real one from npm.
type client struct {
	name, npmPackage string
	// setUp writes the person's own configuration, and returns the command line that has the client delegate a job.
	setUp func(*world, job) []string
}

// drive takes a client through install, AgentCreate and a result.
func (c client) drive(t *testing.T) {
	run := func(name string, test func(*world)) {
		t.Run(name, func(t *testing.T) { test(clientWorld(t, c.npmPackage)) })
	}
	local := func(w *world, j job) string {
		argv := c.setUp(w, j)
		w.run(w.binary, "install", c.name, "--model", "openai/scripted")
		return w.run(argv...)
	}
	run("a local server", func(w *world) {
		j := w.job(readNote())
		w.has(local(w, j), heard, j.word, "done")
		w.has(w.run(w.binary, "export"), j.word) // The terminal has the same store, though in an unusual place.
	})
	run("a remote server", func(w *world) {
		j := w.job(readNote())
		argv := c.setUp(w, j)
		w.run(w.binary, "install", c.name, "--url", w.serve("--tokens", "ada:"+token))
		w.environ = append(w.environ, "SUBAGENTS_TOKEN="+token)
		w.has(w.run(argv...), heard, j.word, "done")
	})
	run("the worker outlives the client", func(w *world) {
		held := scripted.Hold(readNote())
		j := w.job(held)
		delete(j.arguments, "wait_seconds")
		w.has(local(w, j), heard, "AgentWait")
		held.Release()
		ctx, cancel := context.WithTimeout(w.Context(), 30*time.Second)
		defer cancel()
		request, err := j.script.Await(ctx, 0)
		for err == nil && request.Step == 0 { // The call that was in flight is made again.
			request, err = j.script.Await(ctx, slices.Index(j.script.Requests(), request)+1)
		}
		if err != nil {
			w.Fatal("the worker did not go on:", err)
		}
		w.has(request.Heard(), j.word)
	})
	run("a wait of over a minute", func(w *world) {
		w.Parallel()
		j := w.job(scripted.Slow{Delay: 65 * time.Second, Step: readNote()})
		j.arguments["wait_seconds"] = 600
		w.has(local(w, j), heard, j.word, "done")
	})
}

func TestCodex(t *testing.T) {
	t.Parallel()
	client{"codex", "@openai/codex", func(w *world, j job) []string {
		// With nobody to ask, Codex declines a tool that is not read-only: the person has allowed ours.
		w.write(filepath.Join(w.home, ".codex", "config.toml"), fmt.Sprintf(`model = "scripted"
model_provider = "scripted"

[mcp_servers.mcp-subagents]
default_tools_approval_mode = "approve"

[model_providers.scripted] # on loopback
name = "scripted"
base_url = %q
`, w.model.CLIURL()+"/v1"))
		return []string{npmProgram("codex"), "exec", "--skip-git-repo-check", w.leaderPrompt(j)}
	}}.drive(t)
}

func TestGeminiCLI(t *testing.T) {
	t.Parallel()
	client{"gemini", "@google/gemini-cli", func(w *world, j job) []string {
		w.write(filepath.Join(w.home, ".gemini", "settings.json"), `{
  // Mine.
  "security": {"auth": {"selectedType": "gemini-api-key"}},
  "privacy": {"usageStatisticsEnabled": false},
  "mcpServers": {"mcp-subagents": {"trust": true}}
}`)
		w.write(filepath.Join(w.home, ".gemini", "trustedFolders.json"), jsonText(object{w.project: "TRUST_FOLDER"}))
		w.environ = append(w.environ, "GEMINI_API_KEY="+scripted.Key, "GOOGLE_GEMINI_BASE_URL="+w.geminiLeader(j))
		return []string{npmProgram("gemini"), "--model", "gemini-2.5-flash", "--prompt", "Delegate."}
	}}.drive(t)
}

func TestOpencode(t *testing.T) {
	t.Parallel()
	platform := outside.ForThisMachine("opencode")
	client{"opencode", platform, func(w *world, j job) []string {
		w.write(filepath.Join(w.home, ".config", "opencode", "opencode.jsonc"), fmt.Sprintf(`{
  "model": "scripted/leader", // Mine.
  "provider": {"scripted": {"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": %q}, "models": {"leader": {}}}},
}`, w.model.URL()+"/v1"))
		w.environ = append(w.environ, "OPENCODE_DISABLE_MODELS_FETCH=1", "OPENCODE_DISABLE_AUTOUPDATE=1")
		return []string{filepath.Join(*npmDir, "node_modules", platform, "bin", "opencode"), "run", "--title", "Test", w.leaderPrompt(j)}
	}}.drive(t)
}

func TestClaudeCode(t *testing.T) {
	t.Parallel()
	platform := outside.ForThisMachine("@anthropic-ai/claude-code")
	client{"claude-code", platform, func(w *world, j job) []string {
		w.write(filepath.Join(w.home, ".claude.json"), `{"hasCompletedOnboarding": true}`)
		w.environ = append(w.environ, "ANTHROPIC_BASE_URL="+w.model.CLIURL(), "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1")
		program := filepath.Join(*npmDir, "node_modules", platform, "claude")
		return []string{program, "--print", w.leaderPrompt(j), "--model", "scripted", "--allowedTools", "mcp__mcp-subagents"}
	}}.drive(t)
}
