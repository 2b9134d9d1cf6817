// Package claudecode drives the user's own Claude Code in its headless mode, claude -p, with JSON lines in both directions.
//
// claudecode.go starts it with nothing but the worker's tools, and settings.go picks the few settings of the user's that
// still hold. conversation.go follows a turn through the lines of protocol.go, and failure.go says what a failed one means.
// signin.go checks its version and its sign-in.
package claudecode

import (
	"context"
	"errors"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/cli"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

const (
	// toolTimeout is how long Claude Code waits for a tool, whose own limits end it sooner.
	toolTimeout = 24 * time.Hour
	// noSettings keeps out the user's and the project's settings, and with them hooks, plugins, permission rules and API keys.
	// Unlike --bare it keeps a plan's sign-in, and unlike --safe-mode the server of --mcp-config.
	noSettings = "--setting-sources="
)

// Driver implements cli.Driver.
type Driver struct{}

// Variables implements cli.Driver.
func (Driver) Variables() []string { return []string{"CLAUDE_CODE_OAUTH_TOKEN"} }

// Open implements cli.Driver.
func (Driver) Open(ctx context.Context, environment *cli.Environment, setup cli.Setup) (cli.Conversation, error) {
	user := readUserSettings(environment)
	system, systemErr := environment.WriteFile("system.md", setup.System)
	servers, serversErr := writeJSON(environment, "mcp.json", map[string]map[string]mcpServer{"mcpServers": {setup.Tools.Name: {
		Type: "http", URL: setup.Tools.URL, Headers: map[string]string{"Authorization": "Bearer " + setup.Tools.Token},
		TimeoutMS: toolTimeout.Milliseconds(), AlwaysLoad: true,
	}}})
	own, ownErr := writeJSON(environment, "settings.json", workerSettings{defaults: user.defaults, PeerMessages: "refuse"})
	if err := errors.Join(systemErr, serversErr, ownErr); err != nil {
		return nil, err
	}
	args := []string{
		"-p", "--verbose", "--input-format", "stream-json", "--output-format", "stream-json", "--include-partial-messages",
		noSettings, "--settings", own, "--disable-slash-commands",
		"--tools=", "--strict-mcp-config", "--mcp-config", servers,
		"--permission-mode", "dontAsk", "--allowedTools", "mcp__" + setup.Tools.Name,
		"--system-prompt-file", system,
		"--system-prompt-snapshot", "off", // or a resumed session would keep the prompt that it began with
	}
	if setup.Model != "" {
		args = append(args, "--model="+setup.Model)
	}
	if setup.Resume != "" {
		args = append(args, "--resume="+setup.Resume)
	}
	process, err := environment.Start(ctx, args, append(variables(setup.Effort), user.variables()...))
	if err != nil {
		return nil, err
	}
	return &conversation{process: process, environment: environment, tools: setup.Tools, events: setup.Events}, nil
}

// variables returns those that make Claude Code a plain model.
func variables(effort string) []string {
	list := []string{
		// Nothing is added to the conversation, and no request is made on the side.
		"CLAUDE_CODE_DISABLE_CLAUDE_MDS=1",
		"CLAUDE_CODE_DISABLE_AUTO_MEMORY=1",
		"CLAUDE_CODE_DISABLE_ATTACHMENTS=1",
		"CLAUDE_CODE_DISABLE_TERMINAL_TITLE=1",
		"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1", // The user may have opted out in the settings that are not loaded.
		"ENABLE_CLAUDEAI_MCP_SERVERS=false",

		// The worker's tools are there from the start, and whole. The model could not read a result that was moved to a file.
		"ENABLE_TOOL_SEARCH=false",
		"MCP_CONNECT_TIMEOUT_MS=30000",
		"CLAUDE_CODE_MAX_MCP_DESCRIPTION_LENGTH=100000",
		"MAX_MCP_OUTPUT_TOKENS=1000000",
		"CLAUDE_CODE_DISABLE_BACKGROUND_TASKS=1",

		// The worker's loop summarises, retries and falls back. One retry is left for renewing the sign-in.
		"DISABLE_COMPACT=1",
		"CLAUDE_CODE_MAX_RETRIES=1",
		"CLAUDE_CODE_RETRY_WATCHDOG=",
		"CLAUDE_CODE_RESUME_INTERRUPTED_TURN=",

		// If Claude Code has started this server, these describe that session.
		"CLAUDECODE=",
		"CLAUDE_CODE_ENTRYPOINT=",
		"CLAUDE_CODE_SESSION_ID=",
		"CLAUDE_CODE_SSE_PORT=",
		"CLAUDE_CODE_MESSAGING_SOCKET=",
		"CLAUDE_CODE_PLUGIN_DIRS=",
		"CLAUDE_CODE_SAFE_MODE=",
		"CLAUDE_CODE_SIMPLE=",
	}
	switch effort {
	case "":
		return list
	case "none":
		return append(list, "CLAUDE_CODE_EFFORT_LEVEL=low", "MAX_THINKING_TOKENS=0")
	case "minimal":
		effort = "low"
	}
	return append(list, "CLAUDE_CODE_EFFORT_LEVEL="+effort) // An inherited value would override --effort.
}

// mcpServer is an entry in the file of --mcp-config.
type mcpServer struct {
	Type    string            `json:"type"`
	URL     string            `json:"url"`
	Headers map[string]string `json:"headers"`
	// TimeoutMS also lifts the limits on one request and on a silent call.
	TimeoutMS int64 `json:"timeout"`
	// AlwaysLoad makes the first request wait for the server's tools.
	AlwaysLoad bool `json:"alwaysLoad"`
}

func writeJSON(environment *cli.Environment, name string, value any) (path string, err error) {
	content, err := text.JSON(value)
	if err != nil {
		return "", err
	}
	return environment.WriteFile(name, string(content))
}
