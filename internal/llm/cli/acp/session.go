package acp

import (
	"context"
	"slices"
	"strings"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/cli"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/fault"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

// openSession opens a new session, or the one that setup resumes, and gives it its mode, model and effort.
func (c *connection) openSession(ctx context.Context, request sdk.NewSessionRequest, setup cli.Setup) (sdk.SessionId, error) {
	var session sdk.NewSessionResponse
	var err error
	if setup.Resume == "" {
		session, err = call[sdk.NewSessionResponse](ctx, c, sdk.AgentMethodSessionNew, request)
	} else {
		session, err = c.resume(ctx, request, sdk.SessionId(setup.Resume))
	}
	if err != nil {
		return "", err
	}
	if session.SessionId == "" {
		return "", c.notACP("it opened a session without an id")
	}
	if err := c.setMode(ctx, session); err != nil {
		return "", err
	}
	if err := c.setModel(ctx, &session, setup.Model); err != nil {
		return "", err
	}
	// As with any provider, an effort that the model does not have is left out.
	effort := findOption(session.ConfigOptions, sdk.SessionConfigOptionCategoryThoughtLevel)
	if effort != nil && setup.Effort != "" && slices.Contains(valuesOf(effort), setup.Effort) {
		err = c.setOption(ctx, &session, effort, setup.Effort)
	}
	return session.SessionId, err
}

// resume opens a session that the agent has kept. Any failure is fault.Rejected, so that a new session is tried.
func (c *connection) resume(ctx context.Context, request sdk.NewSessionRequest, id sdk.SessionId) (sdk.NewSessionResponse, error) {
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
		SessionId: id, Cwd: request.Cwd, McpServers: request.McpServers, SystemPrompt: request.SystemPrompt,
	})
	if err != nil {
		return sdk.NewSessionResponse{}, fault.New(fault.Rejected, "%v", err)
	}
	return sdk.NewSessionResponse{SessionId: id, ConfigOptions: loaded.ConfigOptions, Modes: loaded.Modes}, nil
}

// setMode selects the launch's mode, or else one in which the agent asks before it acts. Several start in one that does not.
func (c *connection) setMode(ctx context.Context, session sdk.NewSessionResponse) error {
	mode := c.launch.mode
	if mode == "" && session.Modes != nil {
		asks := func(mode sdk.SessionMode) bool { return mode.Id == "read-only" || mode.Id == "default" }
		if at := slices.IndexFunc(session.Modes.AvailableModes, asks); at >= 0 {
			mode = session.Modes.AvailableModes[at].Id
		}
	}
	if mode == "" {
		return nil
	}
	request := sdk.SetSessionModeRequest{SessionId: session.SessionId, ModeId: mode}
	_, err := call[sdk.SetSessionModeResponse](ctx, c, sdk.AgentMethodSessionSetMode, request)
	return err
}

// setModel selects a model, or for "" the user's default.
func (c *connection) setModel(ctx context.Context, session *sdk.NewSessionResponse, model string) (err error) {
	option := findOption(session.ConfigOptions, sdk.SessionConfigOptionCategoryModel)
	if option == nil { // Copilot takes the option even when it does not list it.
		option = &sdk.SessionConfigOptionSelect{Id: "model"}
	}
	if model == "" && c.launch.defaultModel != nil {
		model, err = c.launch.defaultModel(ctx, string(option.CurrentValue))
	}
	if model == "" {
		return err
	}
	err = c.setOption(ctx, session, option, model)
	switch offered := valuesOf(option); {
	case err == nil || c.exited.Load() || slices.Contains(offered, model):
		return err
	case len(offered) == 0:
		return fault.New(fault.Rejected, "%s offers no choice of model. Use %s alone, and choose its model by args under providers.%[2]s",
			c.program.Command, c.program.Provider)
	default:
		return fault.New(fault.Rejected, "%s has no model %s, or is not signed in for it. %s. Or name one of these: %s",
			c.program.Command, model, c.signIn, text.Line(strings.Join(offered, ", "), maxQuote))
	}
}

// setOption changes an option, and updates the session's list of them, since the efforts depend on the model.
func (c *connection) setOption(
	ctx context.Context, session *sdk.NewSessionResponse, option *sdk.SessionConfigOptionSelect, value string,
) error {
	if string(option.CurrentValue) == value {
		return nil
	}
	changed, err := call[sdk.SetSessionConfigOptionResponse](ctx, c, sdk.AgentMethodSessionSetConfigOption,
		sdk.SetSessionConfigOptionValueId{SessionId: session.SessionId, ConfigId: option.Id, Value: sdk.SessionConfigValueId(value)})
	session.ConfigOptions = changed.ConfigOptions
	return err
}

// findOption returns the option of a category, or nil. Categories are optional, so an id of that name counts too.
func findOption(options []sdk.SessionConfigOption, category sdk.SessionConfigOptionCategory) *sdk.SessionConfigOptionSelect {
	var found *sdk.SessionConfigOptionSelect
	for _, option := range options {
		switch option := option.Select; {
		case option == nil:
		case string(option.Id) == string(category):
			return option
		case found == nil && option.Category != nil && *option.Category == category:
			found = option
		}
	}
	return found
}

func valuesOf(option *sdk.SessionConfigOptionSelect) (values []string) {
	add := func(choices []sdk.SessionConfigSelectOption) {
		for _, choice := range choices {
			values = append(values, string(choice.Value))
		}
	}
	if flat := option.Options.Ungrouped; flat != nil {
		add(*flat)
	}
	if groups := option.Options.Grouped; groups != nil {
		for _, group := range *groups {
			add(group.Options)
		}
	}
	return values
}
