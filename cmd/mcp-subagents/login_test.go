package main

import (
	"os"
	"strings"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/cmd/mcp-subagents/internal/install"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace/config"
)

func TestLoginKeepsAKeyAndNeverShowsIt(t *testing.T) {
	s := newSession(t)
	stored := func(want string) {
		t.Helper()
		if cfg, err := s.config(s.root()); err != nil || cfg.StoredKey("openai") != want {
			t.Errorf("the stored key is not %q: %v", want, err)
		}
		s.neverShowed("hunter2")
	}
	s.stdin = strings.NewReader("\ufeffsk-hunter2\r\n")
	s.expect("login OpenAI", 0, "Workers run on openai")
	stored("sk-hunter2")
	for line, want := range map[string]string{"login openai": "no key", "login": "anthropic", "login sk-hunter2": "anthropic", "login openai sk-hunter2": "standard input"} {
		s.expect(line, 1, want)
		stored("sk-hunter2")
	}
	s.stdin = strings.NewReader("another")
	s.expect("login groq", 0, "still run on openai")
	s.expect("login --remove openai", 0)
	stored("")
}

func TestInstallCarriesWhatLeadsToTheSignInOfAChosenCLI(t *testing.T) {
	cfg, err := config.Load(config.Sources{Dir: t.TempDir(), Environ: []string{
		"HOME=" + t.TempDir(), "MCP_SUBAGENTS_MODEL=claude-code", "CLAUDE_CONFIG_DIR=/opt/claude",
		"CLAUDE_CODE_OAUTH_TOKEN=hunter2-token", "GH_TOKEN=hunter2-other",
	}})
	if err != nil {
		t.Fatal(err)
	}
	self, _ := os.Executable()
	server, err := install.Local(self, config.Sources{}, cfg)
	if err != nil {
		t.Fatal(err)
	}
	client, _ := install.Find("codex")
	printed, err := client.Print(server)
	for part, wanted := range map[string]bool{"/opt/claude": true, "CLAUDE_CODE_OAUTH_TOKEN": true, "GH_TOKEN": false, "hunter2": false} {
		if err != nil || strings.Contains(printed, part) != wanted {
			t.Errorf("%s is in %s: %t, %v", part, printed, !wanted, err)
		}
	}
}
