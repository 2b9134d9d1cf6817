// Package codex drives OpenAI's Codex CLI through `codex app-server` (https://developers.openai.com/codex/app-server).
// Unlike `codex exec`, that streams text, counts tokens after each model call, and can take the file system from a thread.
//
// Driver starts the server (connection.go), and opens a thread in which Codex's own tools and the user's extensions are
// off (config.go). conversation.go runs its turns, and errors.go says what a failure means.
package codex

import (
	"cmp"
	"context"
	"path/filepath"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/cli"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/fault"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

// minVersion is the oldest that is known to obey the settings of config.go. Codex silently ignores any that it does not know.
const minVersion = "0.150.0"

// versionInAgent finds the version in "NAME/0.150.0 (…)", which the server sends.
var versionInAgent = text.Regexp(`^\S+/(\d+\.\d+\.\d+)`)

// Driver implements cli.Driver.
type Driver struct{}

// Variables implements cli.Driver.
func (Driver) Variables() []string { return []string{"CODEX_ACCESS_TOKEN"} }

// CheckSignIn implements cli.Driver.
func (Driver) CheckSignIn(ctx context.Context, environment *cli.Environment) error {
	server, err := connect(ctx, environment)
	if err != nil {
		return err
	}
	state, err := server.call("account/read", object{})
	if err != nil {
		return err
	}
	if billsAPIKey(state) {
		return cli.ErrAPIKey
	}
	return server.checkAccount(state)
}

// Open implements cli.Driver.
func (Driver) Open(ctx context.Context, environment *cli.Environment, setup cli.Setup) (cli.Conversation, error) {
	home := environment.Folder("CODEX_HOME", ".codex") // Codex adds these two files to every thread, whatever its settings say.
	environment.Hide(filepath.Join(home, "AGENTS.md"), filepath.Join(home, "AGENTS.override.md"))
	server, err := connect(ctx, environment)
	if err != nil {
		return nil, err
	}
	// On a plan this needs the network. If it fails, the turn says better why, and whether that will pass.
	state, _ := server.call("account/read", object{})
	if err := server.checkAccount(state); err != nil {
		return nil, err
	}
	if billsAPIKey(state) {
		if err := environment.AllowAPIKey(setup.Events); err != nil {
			return nil, err
		}
	}
	request, err := newThreadRequest(server, environment.Dir, setup)
	if err != nil {
		return nil, err
	}
	method := "thread/start"
	if setup.Resume != "" {
		method = "thread/resume"
	}
	opened, err := server.call(method, request)
	if err != nil {
		return nil, err
	}
	thread := opened.Get("thread.id").Str
	if thread == "" {
		return nil, environment.Program.Unexpected(protocol, opened.Raw)
	}
	setup.Events.Session(thread)
	c := &conversation{server: server, thread: thread, setup: setup}
	server.observe = c.observe
	return c, nil
}

// connect starts the server, and checks that it is new enough.
func connect(ctx context.Context, environment *cli.Environment) (*connection, error) {
	// Plugins are updated as the server starts, which is before a thread's settings apply.
	process, err := environment.Start(ctx, []string{"app-server", "--disable", "plugins"}, nil)
	if err != nil {
		return nil, err
	}
	program := environment.Program
	server := &connection{program: program, process: process, observe: func(string, gjson.Result) error { return nil }}
	greeting, err := server.call("initialize", object{
		"clientInfo":   object{"name": "mcp-subagents", "version": "1"},
		"capabilities": object{"experimentalApi": true}, // for "environments"
	})
	if err != nil {
		return nil, cmp.Or(checkPrintedVersion(ctx, environment), err)
	}
	version := versionInAgent().FindStringSubmatch(greeting.Get("userAgent").Str)
	if version == nil {
		return nil, program.Unexpected(protocol, greeting.Raw)
	}
	if err := program.CheckVersion(version[1], minVersion, updateRemedy); err != nil {
		return nil, err
	}
	return server, server.send(object{"method": "initialized"})
}

// checkPrintedVersion returns an error if --version shows a Codex that is too old to start as a server.
func checkPrintedVersion(ctx context.Context, environment *cli.Environment) error {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	printed, _ := environment.Output(ctx, []string{"--version"}, nil) // The server's own error stands.
	if version, isCodex := strings.CutPrefix(strings.TrimSpace(printed), "codex-cli "); isCodex {
		return environment.Program.CheckVersion(version, minVersion, updateRemedy)
	}
	return nil
}

func billsAPIKey(state gjson.Result) bool { return state.Get("account.type").Str == "apiKey" }

// checkAccount returns an error if the result of account/read says that a sign-in is needed and missing.
func (c *connection) checkAccount(state gjson.Result) error {
	if state.Get("requiresOpenaiAuth").Bool() && !state.Get("account").IsObject() {
		return fault.New(fault.Rejected, "%s is not signed in. %s", c.program.Command, signInRemedy)
	}
	return nil
}
