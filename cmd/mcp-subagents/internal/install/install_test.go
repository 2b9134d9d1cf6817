package install

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

func write(t *testing.T, path, content string) string {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644)); err != nil {
		t.Fatal(err)
	}
	return path
}

func content(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestWhereEachFileIs(t *testing.T) {
	const packaged = "AppData/Local/Packages/Claude_pzs8sxrjxfjjc/LocalCache/Roaming/Claude/"
	for _, row := range []struct{ client, system, variable, present, want string }{
		{"Claude Code", "linux", "", "", ".claude.json"},
		{"claude_code", "windows", "CLAUDE_CONFIG_DIR", "", "moved/.claude.json"},
		{"claude-desktop", "darwin", "XDG_CONFIG_HOME", "", "Library/Application Support/Claude/claude_desktop_config.json"},
		{"claude-desktop", "linux", "", "", ".config/Claude/claude_desktop_config.json"},
		{"claude-desktop", "windows", "APPDATA", "", "moved/Claude/claude_desktop_config.json"},
		{"claude-desktop", "windows", "", packaged + "other", packaged + "claude_desktop_config.json"},
		{"cursor", "windows", "", "", ".cursor/mcp.json"},
		{"VS Code", "darwin", "", "", "Library/Application Support/Code/User/mcp.json"},
		{"vscode", "windows", "", "", "AppData/Roaming/Code/User/mcp.json"},
		{"vscode", "linux", "XDG_CONFIG_HOME", "", "moved/Code/User/mcp.json"},
		{"vscode", "darwin", "VSCODE_APPDATA", "", "moved/Code/User/mcp.json"},
		{"vscode", "linux", "VSCODE_PORTABLE", "", "moved/user-data/User/mcp.json"},
		{"codex", "darwin", "", "", ".codex/config.toml"},
		{"codex", "linux", "CODEX_HOME", "", "moved/config.toml"},
		{"gemini-cli", "linux", "", "", ".gemini/settings.json"},
		{"gemini", "linux", "GEMINI_CLI_HOME", "", "moved/.gemini/settings.json"},
		{"opencode", "windows", "APPDATA", "", ".config/opencode/opencode.json"},
		{"opencode", "darwin", "XDG_CONFIG_HOME", "moved/opencode/opencode.jsonc", "moved/opencode/opencode.jsonc"},
		{"opencode", "linux", "OPENCODE_CONFIG_DIR", "", "moved/opencode.json"},
		{"opencode", "linux", "OPENCODE_CONFIG", "", "moved"},
	} {
		home := t.TempDir()
		if row.present != "" {
			write(t, filepath.Join(home, row.present), "")
		}
		environ := map[string]string{row.variable: filepath.Join(home, "moved")}
		got := named(t, row.client).File(Machine{row.system, home, func(name string) string { return environ[name] }})
		if got != filepath.Join(home, row.want) {
			t.Errorf("%v: %s", row, got)
		}
	}
}

func TestABadFileIsUntouchedAndItsLineNamed(t *testing.T) {
	for _, row := range []struct{ client, source, want string }{
		{"cursor", "{\r\n\"a\": 1\r\n\"b\": 2}", "line 3"},
		{"cursor", "{\n\"key\": hunter2}", "line 2: a name or value"},
		{"cursor", "{\n\"a\": {\n", "line 2"},
		{"cursor", "\n[]", "line 2: the file must hold one object"},
		{"cursor", "{\n\"mcpServers\": []}", "line 2: mcpServers must be"},
		{"cursor", "{\"mcpServers\": {\"mcp-subagents\": {\n\n\"args\": \"x\"}}}", "line 3: mcpServers.mcp-subagents.args must be a list"},
		{"cursor", "\xff\xfe{\x00}\x00", "line 1: it is saved as UTF-16"},
		{"cursor", strings.Repeat("[", 1e6), "nests"},
		{"codex", "a = 1\nb = \"hunter2\n", "line 2"},
		{"codex", "a = 1\n\na = 2\n", "line 3"},
		{"codex", "\n[[mcp_servers]]\n", "line 2: mcp_servers must be"},
	} {
		path := write(t, filepath.Join(t.TempDir(), "file"), row.source)
		_, err := named(t, row.client).Install(path, localServer())
		if err == nil || !strings.Contains(err.Error(), path) || !strings.Contains(err.Error(), row.want) ||
			strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%.40q: %v", row.source, err)
		}
		if content(t, path) != row.source {
			t.Errorf("%.40q was changed", row.source)
		}
	}
	if _, err := named(t, "cursor").Install(t.TempDir(), localServer()); err == nil || !strings.Contains(err.Error(), "not a file") {
		t.Errorf("a folder: %v", err)
	}
}

func TestTheFileIsReplacedAtomicallyAndALinkIsKept(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("it needs links and modes")
	}
	dir, c := t.TempDir(), named(t, "cursor")
	target, link := filepath.Join(dir, "dotfiles", "mcp.json"), filepath.Join(dir, "link.json")
	if err := os.Symlink("dotfiles/mcp.json", link); err != nil {
		t.Fatal(err)
	}
	install := func(s Server, changes bool, mode os.FileMode) os.FileInfo {
		t.Helper()
		result, err := c.Install(link, s)
		info, _ := os.Lstat(target)
		if to, _ := os.Readlink(link); err != nil || result.Changed != changes || to != "dotfiles/mcp.json" || info.Mode() != mode {
			t.Fatalf("%v, %v, a link to %q, %v", result, err, to, info)
		}
		return info
	}
	first := install(localServer(), true, 0o600)
	if !os.SameFile(first, install(localServer(), false, 0o600)) {
		t.Error("a repeat wrote the file")
	}
	if err := os.Chmod(target, 0o664); err != nil {
		t.Fatal(err)
	}
	if os.SameFile(first, install(remoteServer(), true, 0o664)) {
		t.Error("the file was written in place, where a reader could see half of it")
	}
	kept := content(t, target)
	if err := replaceFile(link, "what it held earlier", "new"); err == nil || content(t, target) != kept {
		t.Errorf("another program's write was lost: %v", err)
	}
	if left, _ := os.ReadDir(filepath.Dir(target)); len(left) != 1 {
		t.Errorf("left behind: %v", left)
	}
}
