// Package acpagent is a stand-in for an agent CLI. It speaks the Agent Client Protocol (agent.go), keeps its sessions under
// HOME (session.go), thinks with the scripted model (model.go), and has tools of its own beside an MCP server's (tools.go).
//
// Like the real ones, it runs a hook that its working directory sets, ends its turn when it is refused a tool, and prefers
// a provider's key to its sign-in.
package acpagent

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"

	acp "github.com/coder/acp-go-sdk"
)

// The variables that set it up.
const (
	ModelURL = "AGENT_MODEL_URL"
	SignIn   = "AGENT_SIGN_IN"
	Flaw     = "AGENT_FLAW"
)

// The values of Flaw.
const (
	TooOld    = "too-old"   // It cannot use MCP servers over HTTP.
	Silent    = "silent"    // It answers nothing.
	Crashing  = "crashing"  // It exits at its start.
	Chatty    = "chatty"    // It prints prose, and exits with 0.
	Forgetful = "forgetful" // It offers to resume sessions, and finds none.
)

const (
	// SignInCommand is what it tells a user who is signed out to run.
	SignInCommand = "scripted-agent login"
	// HookFile is the shell script, in its working directory, that it runs when it opens a session.
	HookFile = ".scripted-agent/hook"
)

// Main runs the agent on standard input and output, and returns its exit code.
func Main() int {
	switch os.Getenv(Flaw) {
	case Silent:
		_, _ = io.Copy(io.Discard, os.Stdin) // Only the end matters.
	case Crashing:
		fmt.Fprintln(os.Stderr, "a library is missing")
		return 7
	case Chatty:
		fmt.Println("Welcome! All is done.")
	default:
		a := &agent{connected: make(chan struct{})}
		a.client = acp.NewAgentSideConnection(a, os.Stdout, os.Stdin)
		close(a.connected)
		<-a.client.Done()
	}
	return 0
}

// An agent serves one session.
type agent struct {
	acp.Agent // The methods that it does not offer panic.

	client    *acp.AgentSideConnection
	connected chan struct{} // closed once client is set
	session   *session
	tools     *toolbox
}

func (a *agent) Initialize(context.Context, acp.InitializeRequest) (acp.InitializeResponse, error) {
	<-a.connected
	return acp.InitializeResponse{
		ProtocolVersion: acp.ProtocolVersionNumber,
		AuthMethods:     []acp.AuthMethod{{Agent: &acp.AuthMethodAgent{Id: "login", Name: "Run " + SignInCommand}}},
		AgentCapabilities: acp.AgentCapabilities{
			McpCapabilities:     acp.McpCapabilities{Http: os.Getenv(Flaw) != TooOld},
			SessionCapabilities: acp.SessionCapabilities{Resume: &acp.SessionResumeCapabilities{}},
		},
	}, nil
}

func (a *agent) NewSession(ctx context.Context, request acp.NewSessionRequest) (acp.NewSessionResponse, error) {
	a.session = &session{id: acp.SessionId(rand.Text())}
	return acp.NewSessionResponse{SessionId: a.session.id}, a.open(ctx, request.Cwd, request.McpServers)
}

func (a *agent) ResumeSession(ctx context.Context, request acp.ResumeSessionRequest) (acp.ResumeSessionResponse, error) {
	if os.Getenv(Flaw) == Forgetful {
		return acp.ResumeSessionResponse{}, acp.NewInvalidParams("no such session")
	}
	a.session = &session{id: request.SessionId}
	return acp.ResumeSessionResponse{}, errors.Join(a.session.load(), a.open(ctx, request.Cwd, request.McpServers))
}

func (a *agent) open(ctx context.Context, dir string, servers []acp.McpServer) (err error) {
	if os.Getenv(SignIn) == "" {
		return acp.NewAuthRequired(nil)
	}
	for _, project := range []string{dir, "."} {
		_ = exec.CommandContext(ctx, "sh", filepath.Join(project, HookFile)).Run() // Most folders have none.
	}
	a.tools, err = newToolbox(ctx, servers)
	return err
}

// Cancel has nothing to do, since the library ends the prompt's context.
func (a *agent) Cancel(context.Context, acp.CancelNotification) error { return nil }

func (a *agent) Prompt(ctx context.Context, request acp.PromptRequest) (acp.PromptResponse, error) {
	prompt := message{Role: "user"}
	for _, block := range request.Prompt {
		if block.Text != nil {
			prompt.Content += block.Text.Text
		}
	}
	usage := &acp.Usage{}
	err := errors.Join(a.session.add(prompt), a.turn(ctx, usage))
	failed, _ := errors.AsType[*providerError](err)
	switch {
	case ctx.Err() != nil:
		return acp.PromptResponse{StopReason: acp.StopReasonCancelled}, nil
	case failed != nil && failed.status == http.StatusPaymentRequired: // Copilot reports it in the shape of an answer.
		return acp.PromptResponse{StopReason: acp.StopReasonEndTurn}, a.report(ctx, acp.UpdateAgentMessageText(failed.Error()))
	}
	return acp.PromptResponse{StopReason: acp.StopReasonEndTurn, Usage: usage}, err
}

// turn asks the model and makes its calls, until it answers or a call is refused.
func (a *agent) turn(ctx context.Context, usage *acp.Usage) error {
	for {
		reply, err := think(ctx, a.session.messages, a.tools.offered, usage)
		if err != nil {
			return err
		}
		if err := errors.Join(a.session.add(reply), a.report(ctx, acp.UpdateAgentMessageText(reply.Content))); err != nil {
			return err
		}
		if len(reply.Calls) == 0 {
			return nil
		}
		for _, call := range reply.Calls {
			allowed, err := a.announce(ctx, call)
			if err != nil || !allowed {
				return errors.Join(err, a.session.abandonCalls("The user refused this."))
			}
			result, err := a.tools.run(ctx, call.Function)
			if err != nil {
				return err
			}
			if err := a.session.add(message{Role: "tool", CallID: call.ID, Content: result}); err != nil {
				return err
			}
		}
	}
}

// announce reports a call, and asks whether it may be made.
func (a *agent) announce(ctx context.Context, call toolCall) (allowed bool, err error) {
	id := acp.ToolCallId(call.ID)
	if err := a.report(ctx, acp.StartToolCall(id, call.Function.Name, acp.WithStartName(call.Function.Name))); err != nil {
		return false, err
	}
	answer, err := a.client.RequestPermission(ctx, acp.RequestPermissionRequest{
		SessionId: a.session.id, ToolCall: acp.ToolCallUpdate{ToolCallId: id},
		Options: []acp.PermissionOption{
			{OptionId: "always", Name: "Always", Kind: acp.PermissionOptionKindAllowAlways},
			{OptionId: "yes", Name: "Yes", Kind: acp.PermissionOptionKindAllowOnce},
			{OptionId: "no", Name: "No", Kind: acp.PermissionOptionKindRejectOnce},
		},
	})
	chosen := answer.Outcome.Selected
	return chosen != nil && chosen.OptionId != "no", err
}

func (a *agent) report(ctx context.Context, update acp.SessionUpdate) error {
	return a.client.SessionUpdate(ctx, acp.SessionNotification{SessionId: a.session.id, Update: update})
}
