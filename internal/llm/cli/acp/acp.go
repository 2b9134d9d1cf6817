// Package acp drives agent CLIs that speak the Agent Client Protocol (https://agentclientprotocol.com).
//
// Driver opens a session on a connection (connection.go), and gives it its model and effort (options.go). conversation.go
// runs its turns, and client.go follows what the agent reports and answers what it asks. errors.go says what a failure
// means. What is particular to one CLI is in its Driver value: copilot.go and opencode.go.
package acp

import (
	"context"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/cli"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/fault"
)

// Driver implements cli.Driver. The zero value is for any agent, and the fields hold what differs for a known one.
type Driver struct {
	// launch returns the arguments and variables that start the CLI with its own tools off, and with the system prompt.
	launch func(environment *cli.Environment, setup cli.Setup) (args, env []string, err error)
	// signIn is the command that signs the user in.
	signIn    string
	variables []string
	usage     usageScope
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
	request := sdk.NewSessionRequest{Cwd: environment.Dir, McpServers: []sdk.McpServer{{Http: &sdk.McpServerHttpInline{
		Name: setup.Tools.Name, Url: setup.Tools.URL,
		Headers: []sdk.HttpHeader{{Name: "Authorization", Value: "Bearer " + setup.Tools.Token}},
	}}}}
	switch offered := agent.capabilities.SessionCapabilities.SystemPrompt; {
	case d.launch != nil:
	case offered == nil:
		c.preamble = setup.System
	default:
		request.SystemPrompt = &sdk.SystemPrompt{Mode: sdk.SystemPromptModeAppend, Content: []sdk.ContentBlock{sdk.TextBlock(setup.System)}}
		if offered.Mode != nil && offered.Mode.Override != nil { // The agent's own prompt is about its own tools.
			request.SystemPrompt.Mode = sdk.SystemPromptModeOverride
		}
	}
	session, err := agent.openSession(ctx, request, sdk.SessionId(setup.Resume))
	if err != nil {
		return nil, err
	}
	c.session = session.SessionId
	setup.Events.Session(string(c.session))
	return c, agent.configure(ctx, session, setup)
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
			return agent.signedOut("")
		}
	}
	_, err = agent.openSession(ctx, sdk.NewSessionRequest{Cwd: environment.Dir, McpServers: []sdk.McpServer{}}, "")
	return err
}

// openSession opens a new session, or the one named by resume.
func (c *connection) openSession(ctx context.Context, request sdk.NewSessionRequest, resume sdk.SessionId) (sdk.NewSessionResponse, error) {
	if resume == "" {
		session, err := call[sdk.NewSessionResponse](ctx, c, sdk.AgentMethodSessionNew, request)
		if err == nil && session.SessionId == "" {
			err = c.notACP("it opened a session without an id")
		}
		return session, err
	}
	var method string
	switch {
	case c.capabilities.SessionCapabilities.Resume != nil:
		method = sdk.AgentMethodSessionResume
	case c.capabilities.LoadSession:
		method = sdk.AgentMethodSessionLoad // The client drops its replay, which comes outside a turn.
	default:
		return sdk.NewSessionResponse{}, fault.New(fault.Rejected, "%s keeps no sessions", c.program.Command)
	}
	// The two methods have the same parameters and the same result.
	loaded, err := call[sdk.LoadSessionResponse](ctx, c, method, sdk.LoadSessionRequest{
		SessionId: resume, Cwd: request.Cwd, McpServers: request.McpServers, SystemPrompt: request.SystemPrompt,
	})
	if err != nil { // Whatever the cause, a new session is worth a try.
		return sdk.NewSessionResponse{}, fault.New(fault.Rejected, "%v", err)
	}
	return sdk.NewSessionResponse{SessionId: resume, ConfigOptions: loaded.ConfigOptions}, nil
}

// Copilot returns the driver for GitHub's Copilot CLI.
func Copilot() cli.Driver { return Driver{} }

// Opencode returns the driver for opencode.
func Opencode() cli.Driver { return Driver{} }
