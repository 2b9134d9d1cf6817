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

// configure gives a session its model and its effort. An effort that the model does not offer is left out.
func (c *connection) configure(ctx context.Context, session sdk.NewSessionResponse, setup cli.Setup) error {
	options := session.ConfigOptions
	set := func(option *sdk.SessionConfigOptionSelect, value string) error {
		if string(option.CurrentValue) == value {
			return nil
		}
		changed, err := call[sdk.SetSessionConfigOptionResponse](ctx, c, sdk.AgentMethodSessionSetConfigOption,
			sdk.SetSessionConfigOptionValueId{SessionId: session.SessionId, ConfigId: option.Id, Value: sdk.SessionConfigValueId(value)})
		options = changed.ConfigOptions // Which efforts there are depends on the model.
		return err
	}
	if setup.Model != "" {
		model := findOption(options, sdk.SessionConfigOptionCategoryModel)
		if model == nil {
			return fault.New(fault.Rejected, "%s offers no choice of model. Use %s alone, and choose its model by args under providers.%[2]s",
				c.program.Command, c.program.Provider)
		}
		if err := set(model, setup.Model); err != nil {
			if offered := valuesOf(model); !c.exited.Load() && !slices.Contains(offered, setup.Model) {
				return fault.New(fault.Rejected, "%s has no model %s. Name one of these: %s",
					c.program.Command, setup.Model, text.Line(strings.Join(offered, ", "), maxQuote))
			}
			return err
		}
	}
	effort := findOption(options, sdk.SessionConfigOptionCategoryThoughtLevel)
	if setup.Effort == "" || effort == nil || !slices.Contains(valuesOf(effort), setup.Effort) {
		return nil
	}
	return set(effort, setup.Effort)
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
