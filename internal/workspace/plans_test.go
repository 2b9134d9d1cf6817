package workspace

import (
	"os"
	"strings"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/internal/llm"
	"github.com/mcpsubagents/mcp-subagents/internal/proc"
	"github.com/mcpsubagents/mcp-subagents/internal/secret"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace/config"
)

// modelsWithClaudeCode returns the models of a process that has the command of claude-code, and nothing on its PATH.
func modelsWithClaudeCode(t *testing.T, variables ...string) *llm.Registry {
	home := t.TempDir()
	cfg, err := config.Load(config.Sources{Dir: t.TempDir(), Environ: append(variables, "HOME="+home, "USERPROFILE="+home)})
	if err != nil {
		t.Fatal(err)
	}
	cfg.Models.Providers = map[string]llm.Provider{"claude-code": {Command: os.Args[0]}}
	registry := NewRegistry(Options{Config: cfg, Secrets: &secret.Set{}, Host: proc.NewHost(cfg.Environ(), nil)})
	t.Cleanup(registry.Close)
	return registry.ModelsFor(cfg)
}

func TestPlans(t *testing.T) {
	severalUsers := []string{"MCP_SUBAGENTS_TOKENS=ada:made-up-token-for-ada,bob:made-up-token-for-bob", "MCP_SUBAGENTS_WORKSPACE={user}"}
	for _, test := range []struct {
		name, model, want, refusal string
		variables                  []string
	}{
		{name: "alone", model: "claude-code", want: "claude-code/default"},
		{name: "a short name", model: "haiku", want: "claude-code/haiku"},
		{name: "with a limit in dollars", model: "opus", want: "claude-code/opus", variables: []string{"MCP_SUBAGENTS_BUDGET_USD=1"}},
		{name: "not installed", model: "codex", refusal: "codex was not found"},
		{name: "a CLI with several users", model: "claude-code", refusal: "several users", variables: severalUsers},
		{name: "ChatGPT with several users", model: "chatgpt", refusal: "several users", variables: severalUsers},
	} {
		t.Run(test.name, func(t *testing.T) {
			models := modelsWithClaudeCode(t, test.variables...)
			got, err := models.Resolve(models.Qualify(test.model, "claude-code/sonnet"))
			if got != test.want || (err != nil && !strings.Contains(err.Error(), test.refusal)) {
				t.Errorf("got %q, %v", got, err)
			}
			if err == nil && (models.Unpriced(got) || models.CheckPrice(got) != nil) {
				t.Error("it is taken to have a price")
			}
		})
	}
}
