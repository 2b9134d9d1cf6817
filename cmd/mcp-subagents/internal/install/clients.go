package install

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
)

// callTimeout outlasts the longest wait that a tool takes, 600 s.
const callTimeout = 660 * time.Second

// A Client is a program that can use the server. Its fields say how its configuration spells an entry.
type Client struct {
	Name  string // as typed
	Title string
	File  func(Machine) string // returns the path of its configuration for the user

	restart string // how to make it load the entry
	syntax  syntax
	servers string // the key that holds the entries

	localType, remoteType string   // values of "type", where it has one
	localOnly, remoteOnly []string // the keys that it takes for one kind of entry alone

	argsInCommand bool   // "command" holds the arguments too
	env           string // the key that holds the variables
	reference     string // how a value names a variable, as a format
	filtersEnv    bool   // it keeps keys, or most variables, from a server unless the entry names them
	passList      string // the key that lists the variables to pass on, in place of references
	tokenKey      string // the key that names the token's variable, in place of a header
	noRemote      string // what to do, if the file cannot hold a remote server
	project       string // its variable for the open project, where it starts servers elsewhere
	noProject     bool   // it has no such thing as an open project

	timeoutKey  string
	timeoutUnit time.Duration
}

func clients() []Client {
	local := []string{"command", "args", "env", "envFile", "cwd"}
	remote := []string{"url", "headers", "oauth"}
	return []Client{
		{
			Name: "claude-code", Title: "Claude Code", restart: "Start a new Claude Code session. /mcp lists the server.",
			File:   func(m Machine) string { return filepath.Join(m.folder("CLAUDE_CONFIG_DIR"), ".claude.json") },
			syntax: jsonSyntax{}, servers: "mcpServers", localType: "stdio", remoteType: "http", localOnly: local, remoteOnly: remote,
			env: "env", reference: "${%s}",
		},
		{
			Name: "claude-desktop", Title: "Claude Desktop", restart: "Quit Claude Desktop fully, and start it again.",
			File: claudeDesktopFile, syntax: jsonSyntax{}, servers: "mcpServers", remoteOnly: remote, env: "env", noProject: true,
			noRemote: "add the URL as a custom connector in its settings, which needs a server with an OIDC issuer",
		},
		{
			Name: "cursor", Title: "Cursor", restart: "Restart Cursor. Its MCP settings list the server.",
			File:   func(m Machine) string { return filepath.Join(m.Home, ".cursor", "mcp.json") },
			syntax: jsonSyntax{}, servers: "mcpServers", localType: "stdio", localOnly: child(local, "type"),
			remoteOnly: child(remote, "auth"), env: "env", reference: "${env:%s}", filtersEnv: true, project: "${workspaceFolder}",
		},
		{
			// It starts a server in the open folder. With ${workspaceFolder}, it starts none in a window that has no folder.
			Name: "vscode", Title: "VS Code", restart: `In VS Code, run "MCP: List Servers" and start ` + entryName + ".",
			File: vsCodeFile, syntax: jsonSyntax{}, servers: "servers", localType: "stdio", remoteType: "http",
			localOnly: local, remoteOnly: remote, env: "env", reference: "${env:%s}",
		},
		{
			Name: "codex", Title: "Codex", restart: "Start a new Codex session. /mcp lists the server.",
			File:   func(m Machine) string { return filepath.Join(m.folder("CODEX_HOME", ".codex"), "config.toml") },
			syntax: tomlSyntax{}, servers: "mcp_servers", localOnly: child(local, "env_vars"),
			remoteOnly: []string{"url", "bearer_token_env_var", "http_headers", "env_http_headers", "oauth", "oauth_resource"},
			env:        "env", filtersEnv: true, passList: "env_vars", tokenKey: "bearer_token_env_var",
			timeoutKey: "tool_timeout_sec", timeoutUnit: time.Second,
		},
		{
			Name: "gemini", Title: "Gemini CLI", restart: "Start Gemini CLI in a folder that it trusts. /mcp lists the server.",
			File:   func(m Machine) string { return filepath.Join(m.folder("GEMINI_CLI_HOME"), ".gemini", "settings.json") },
			syntax: jsonSyntax{}, servers: "mcpServers", remoteType: "http",
			localOnly: child(local, "httpUrl"), remoteOnly: child(remote, "httpUrl", "type"), // httpUrl would beat url
			env: "env", reference: "${%s}", filtersEnv: true, timeoutKey: "timeout", timeoutUnit: time.Millisecond,
		},
		{
			Name: "opencode", Title: "opencode", restart: "Start opencode again. `opencode mcp list` lists the server.",
			File: openCodeFile, syntax: jsonSyntax{}, servers: "mcp", localType: "local", remoteType: "remote",
			localOnly: []string{"command", "environment", "cwd"}, remoteOnly: remote,
			argsInCommand: true, env: "environment", reference: "{env:%s}", timeoutKey: "timeout", timeoutUnit: time.Millisecond,
		},
	}
}

// Names lists the clients.
func Names() (names []string) {
	for _, c := range clients() {
		names = append(names, c.Name)
	}
	return names
}

// Find returns a client by its name or title, in any case and with or without spaces.
func Find(name string) (Client, error) {
	squeeze := strings.NewReplacer(" ", "", "-", "", "_", "").Replace
	for _, c := range clients() {
		if strings.EqualFold(squeeze(name), squeeze(c.Name)) || strings.EqualFold(squeeze(name), squeeze(c.Title)) {
			return c, nil
		}
	}
	return Client{}, fmt.Errorf("name one client: %s. For another, `install claude-desktop --print` shows the usual form",
		strings.Join(Names(), ", "))
}

// A Machine holds what the path of a client's file depends on.
type Machine struct {
	OS     string // as in runtime.GOOS
	Home   string
	Getenv func(string) string
}

// folder returns the folder that a variable names, or else the one at these names under the home directory.
func (m Machine) folder(variable string, names ...string) string {
	return cmp.Or(m.Getenv(variable), filepath.Join(m.Home, filepath.Join(names...)))
}

// applications returns where desktop applications keep their settings.
func (m Machine) applications() string {
	switch m.OS {
	case "darwin":
		return filepath.Join(m.Home, "Library", "Application Support")
	case "windows":
		return m.folder("APPDATA", "AppData", "Roaming")
	}
	return m.folder("XDG_CONFIG_HOME", ".config")
}

func claudeDesktopFile(m Machine) string {
	usual := filepath.Join(m.applications(), "Claude", "claude_desktop_config.json")
	if m.OS != "windows" {
		return usual
	}
	// Windows gives a packaged application a copy of AppData of its own, which hides the usual one.
	packaged := filepath.Join(m.folder("LOCALAPPDATA", "AppData", "Local"), "Packages/Claude_pzs8sxrjxfjjc/LocalCache/Roaming/Claude")
	if own := filepath.Join(packaged, filepath.Base(usual)); fsx.Exists(own) || (fsx.Exists(packaged) && !fsx.Exists(usual)) {
		return own
	}
	return usual
}

func vsCodeFile(m Machine) string {
	data := filepath.Join(cmp.Or(m.Getenv("VSCODE_APPDATA"), m.applications()), "Code")
	if portable := m.Getenv("VSCODE_PORTABLE"); portable != "" {
		data = filepath.Join(portable, "user-data")
	}
	return filepath.Join(data, "User", "mcp.json")
}

// openCodeFile returns the file that takes precedence among those that opencode merges.
func openCodeFile(m Machine) string {
	folder := m.Getenv("OPENCODE_CONFIG_DIR")
	if named := m.Getenv("OPENCODE_CONFIG"); named != "" && folder == "" {
		return named
	}
	folder = cmp.Or(folder, filepath.Join(m.folder("XDG_CONFIG_HOME", ".config"), "opencode"))
	if commented := filepath.Join(folder, "opencode.jsonc"); fsx.Exists(commented) {
		return commented
	}
	return filepath.Join(folder, "opencode.json")
}
