// Package acp drives agent CLIs that speak the Agent Client Protocol (https://agentclientprotocol.com).
//
// A Driver starts the agent (connection.go) and opens a session with the worker's model and effort (session.go).
// conversation.go runs the turns. client.go follows what the agent reports, permission.go answers what it asks, and errors.go
// says what a failure means. copilot.go, opencode.go and opencodeapi.go hold what is particular to those CLIs, and
// personal.go asks them for the user's own settings.
package acp

import (
	"context"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/cli"
)

// Driver implements cli.Driver. The zero value is for any agent, and the fields hold what differs for a known one.
type Driver struct {
	// prepare says how to start the CLI with its own tools off, and with the system prompt.
	prepare func(ctx context.Context, environment *cli.Environment, setup cli.Setup) (launch, error)
	// oldest is the first version that obeys what prepare says.
	oldest string
	// signIn is the command that signs the user in.
	signIn    string
	variables []string
	usage     usageScope
	// extensions is the _meta of the client's capabilities.
	extensions sdk.Meta
}

// launch is one start of a CLI. Any field may be empty.
type launch struct {
	args, env []string
	// hasTools says that those name the tool server, so that the session need not.
	hasTools bool
	// mode is the session mode in which its own tools are off.
	mode sdk.SessionModeId
	// defaultModel returns the user's own default, given the model that the CLI has selected.
	defaultModel func(ctx context.Context, selected string) (string, error)
	// watch runs during a prompt. It returns a failure that the CLI does not report, or nil once ctx is done.
	watch func(ctx context.Context) error
}

// Variables implements cli.Driver.
func (d Driver) Variables() []string { return d.variables }

// Open implements cli.Driver.
func (d Driver) Open(ctx context.Context, environment *cli.Environment, setup cli.Setup) (cli.Conversation, error) {
	agent, err := d.connect(ctx, environment, setup)
	if err != nil {
		return nil, err
	}
	c := &conversation{agent: agent, events: setup.Events, scope: d.usage}
	request := sdk.NewSessionRequest{Cwd: environment.Dir, McpServers: []sdk.McpServer{}}
	if !agent.launch.hasTools {
		request.McpServers = append(request.McpServers, sdk.McpServer{Http: &sdk.McpServerHttpInline{
			Name: setup.Tools.Name, Url: setup.Tools.URL,
			Headers: []sdk.HttpHeader{{Name: "Authorization", Value: "Bearer " + setup.Tools.Token}},
		}})
	}
	switch offered := agent.capabilities.SessionCapabilities.SystemPrompt; {
	case d.prepare != nil: // The CLI was started with the system prompt.
	case offered == nil:
		c.preamble = setup.System
	default:
		content := []sdk.ContentBlock{sdk.TextBlock(setup.System)}
		request.SystemPrompt = &sdk.SystemPrompt{Mode: sdk.SystemPromptModeAppend, Content: content}
		if offered.Mode != nil && offered.Mode.Override != nil { // The agent's own prompt is about its own tools.
			request.SystemPrompt.Mode = sdk.SystemPromptModeOverride
		}
	}
	if c.session, err = agent.openSession(ctx, request, setup); err != nil {
		return nil, err
	}
	setup.Events.Session(string(c.session))
	return c, nil
}

// CheckSignIn implements cli.Driver. An agent that does not tell its state is signed in if it opens a session.
func (d Driver) CheckSignIn(ctx context.Context, environment *cli.Environment) error {
	agent, err := d.connect(ctx, environment, cli.Setup{})
	if err != nil {
		return err
	}
	if agent.capabilities.Auth.Status != nil {
		status, err := call[sdk.UnstableAuthStatusResponse](ctx, agent, sdk.AgentMethodAuthStatus, sdk.UnstableAuthStatusRequest{})
		if err == nil && status.State == sdk.UnstableAuthStateUnauthenticated {
			return agent.signedOut(string(status.State))
		}
	}
	_, err = agent.openSession(ctx, sdk.NewSessionRequest{Cwd: environment.Dir, McpServers: []sdk.McpServer{}}, cli.Setup{})
	return err
}
