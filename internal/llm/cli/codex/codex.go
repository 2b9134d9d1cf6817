// Package codex drives OpenAI's Codex CLI through `codex app-server` (https://developers.openai.com/codex/app-server).
// Unlike `codex exec`, that streams text, counts tokens after each model call, and can take the file system from a thread.
//
// Driver starts the server (connection.go), and opens a thread in which Codex's own tools and the user's extensions are
// off (config.go). conversation.go runs its turns, and errors.go says what a failure means.
package codex

import (
	"bytes"
	"context"
	"io"
	"strconv"
	"time"

	"github.com/tidwall/gjson"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/cli"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/fault"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

// oldestMinor is N in 0.N.0, the oldest version that is known to obey the settings of config.go. Codex silently ignores
// any that it does not know.
const oldestMinor = 150

// versionNumber finds the version in "NAME/0.150.0 (…)", which the server sends, and in "codex-cli 0.150.0".
var versionNumber = text.Regexp(`^\S+[/ ](\d+)\.(\d+)\.\d+`)

// Driver implements cli.Driver.
type Driver struct{}

// Variables implements cli.Driver.
func (Driver) Variables() []string { return []string{"CODEX_ACCESS_TOKEN"} }

// CheckSignIn implements cli.Driver.
func (Driver) CheckSignIn(ctx context.Context, environment *cli.Environment) error {
	ctx, cancel := context.WithTimeout(ctx, environment.Program.Timeout)
	defer cancel()
	server, err := connect(ctx, environment)
	if err != nil {
		return err
	}
	state, err := server.call(ctx, "account/read", object{})
	if err != nil {
		return err
	}
	if state.Get("account.type").Str == "apiKey" {
		return cli.ErrAPIKey
	}
	return server.checkAccount(state)
}

// Open implements cli.Driver.
func (Driver) Open(ctx context.Context, environment *cli.Environment, setup cli.Setup) (cli.Conversation, error) {
	environment.Hide(userInstructions(environment)...)
	server, err := connect(ctx, environment)
	if err != nil {
		return nil, err
	}
	// On a plan this needs the network. If it fails, the turn says better why, and whether that will pass.
	state, _ := server.call(ctx, "account/read", object{})
	if err := server.checkAccount(state); err != nil {
		return nil, err
	}
	request, err := newThreadRequest(ctx, server, environment.Dir, setup)
	if err != nil {
		return nil, err
	}
	method := "thread/start"
	if setup.Resume != "" {
		method = "thread/resume"
	}
	opened, err := server.call(ctx, method, request)
	if err != nil {
		return nil, err
	}
	thread := opened.Get("thread.id").Str
	if thread == "" {
		return nil, server.notCodex(opened.Raw)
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
	server := newConnection(ctx, environment.Program.Command, process)
	greeting, err := server.call(ctx, "initialize", object{
		"clientInfo":   object{"name": "mcp-subagents", "version": "1"},
		"capabilities": object{"experimentalApi": true}, // for "environments"
	})
	if err != nil {
		if old := server.checkVersion(printedVersion(ctx, environment)); old != nil {
			return nil, old
		}
		return nil, err
	}
	agent := greeting.Get("userAgent").Str
	if !versionNumber().MatchString(agent) {
		return nil, server.notCodex(greeting.Raw)
	}
	if err := server.checkVersion(agent); err != nil {
		return nil, err
	}
	return server, server.send(object{"method": "initialized"})
}

// printedVersion returns what --version prints, or "". It explains a Codex that is too old to start as a server.
func printedVersion(ctx context.Context, environment *cli.Environment) string {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	process, err := environment.Start(ctx, []string{"--version"}, nil)
	if err != nil {
		return ""
	}
	_ = process.Stdin.Close()
	printed, _ := io.ReadAll(io.LimitReader(process.Stdout, maxQuote)) // A part of it will do.
	if !bytes.HasPrefix(printed, []byte("codex")) {
		return ""
	}
	return string(printed)
}

// checkVersion returns an error if a greeting names a version that is too old.
func (c *connection) checkVersion(greeting string) error {
	found := versionNumber().FindStringSubmatch(greeting)
	if found == nil || found[1] != "0" {
		return nil
	}
	if minor, _ := strconv.Atoi(found[2]); minor >= oldestMinor {
		return nil
	}
	return fault.New(fault.Rejected, "%s is too old: it is version 0.%s, and workers need 0.%d or later. "+
		"Update it, for example with `npm install -g @openai/codex`", c.command, found[2], oldestMinor)
}

// checkAccount returns an error if the result of account/read says that a sign-in is needed and missing.
func (c *connection) checkAccount(state gjson.Result) error {
	if state.Get("requiresOpenaiAuth").Bool() && !state.Get("account").IsObject() {
		return fault.New(fault.Rejected, "%s is not signed in. %s", c.command, signInRemedy)
	}
	return nil
}
