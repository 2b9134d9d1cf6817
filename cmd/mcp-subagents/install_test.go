package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/cmd/mcp-subagents/internal/install"
)

func TestInstallCarriesTheTerminalsSettingsButNoSecret(t *testing.T) {
	s := newSession(t)
	s.file("project/README", "")
	s.file("mine.yaml", "providers: {lab: {base_url: 'http://127.0.0.1:1', api_key_env: LAB_KEY}}")
	state, file := filepath.Join(s.dir, "state"), filepath.Join(s.dir, ".gemini", "settings.json")
	s.environ = append(s.environ, "GEMINI_CLI_HOME="+s.dir, "PATH=/opt/bin", "XDG_STATE_HOME="+state, "MCP_SUBAGENTS_CONFIG=mine.yaml",
		"LAB_KEY=hunter2-lab", "MCP_SUBAGENTS_DATABASE_URL=postgres://ada:hunter2@127.0.0.1/x", "MCP_SUBAGENTS_TOKENS=ada:hunter2-token")
	const line = "install Gemini CLI --model lab/m --workspace project --detach=false"
	s.expect(line+" --print", 0, file, `"mcp-subagents": {`)
	s.neverShowed("hunter2")
	if _, err := os.Stat(filepath.Dir(file)); err == nil {
		t.Error("--print wrote something")
	}
	s.expect(line, 0, "is set up for Gemini CLI", file, "1. Run `mcp-subagents login lab`", "2. Start Gemini CLI")
	s.expect("install gemini", 0, "already set up")

	type entry struct {
		Command string
		Args    []string
		Env     map[string]string
	}
	var got struct{ MCPServers map[string]entry }
	data, _ := os.ReadFile(file)
	self, _ := os.Executable()
	want := entry{self, []string{"--model", "lab/m", "--workspace", filepath.Join(s.dir, "project"), "--detach=false"}, map[string]string{
		"PATH": "/opt/bin", "XDG_STATE_HOME": state, "MCP_SUBAGENTS_CONFIG": filepath.Join(s.dir, "mine.yaml"),
		"LAB_KEY": "${LAB_KEY}", "MCP_SUBAGENTS_DATABASE_URL": "${MCP_SUBAGENTS_DATABASE_URL}",
	}}
	if err := json.Unmarshal(data, &got); err != nil || !reflect.DeepEqual(got.MCPServers["mcp-subagents"], want) {
		t.Errorf("%v:\n%s", err, data)
	}
}

func TestInstallSaysWhatToDoNext(t *testing.T) {
	s := newSession(t)
	s.expect("install claude-desktop", 0, "login PROVIDER", "--workspace FOLDER", "Quit Claude Desktop")
	s.expect("install cursor --model openai/m", 0, "cannot use openai/m yet", "OPENAI_API_KEY")
	s.stdin = strings.NewReader("sk-hunter2")
	s.expect("login openai", 0)
	s.expect("install cursor", 0, "1. Restart Cursor")
	s.expect("install cursor --url http://example.com", 0, "gone: command, args", "Set SUBAGENTS_TOKEN", "in the clear")
	s.expect("install cursor --url http://127.0.0.1:8765", 0, "2. Restart Cursor")
}

func TestInstallRefusesWhatItCannotWrite(t *testing.T) {
	s := newSession(t)
	s.environ = []string{"HOME=" + s.dir}
	for line, want := range map[string]string{
		"install":                         strings.Join(install.Names(), ", "),
		"install claude":                  "claude-code, claude-desktop",
		"install cursor --mode yolo":      "accept_edits",
		"install cursor --workspace nope": "not a folder",
		"install cursor --url=":           "https://",
		"install cursor --database-url postgres://ada:hunter2@127.0.0.1/x": "config.yaml",
		"install cursor --url https://example.com --model openai":          "its own settings",
		"install claude-desktop --url https://example.com":                 "connector",
	} {
		s.expect(line, 1, want)
		s.neverShowed("hunter2")
	}
	if written, _ := os.ReadDir(s.dir); len(written) > 0 {
		t.Errorf("it wrote %v", written)
	}
}
