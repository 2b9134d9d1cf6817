package teamtools

import (
	"context"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/args"
	"github.com/mcpsubagents/mcp-subagents/internal/team"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
	"github.com/mcpsubagents/mcp-subagents/internal/tool"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace"
)

type createInput struct {
	Name         string   `json:"name" jsonschema:"A short name to address it by"`
	Prompt       string   `json:"prompt" jsonschema:"The whole task: goal, context, constraints and what to report. It sees nothing of your conversation"`
	Description  string   `json:"description,omitempty" jsonschema:"Its role, in a few words"`
	SubagentType string   `json:"subagent_type,omitempty"`
	Model        string   `json:"model,omitempty"`
	DependsOn    []string `json:"depends_on,omitempty" jsonschema:"Agents that must be done first. It gets their results, and their unmerged changes"`
	ForkFrom     string   `json:"fork_from,omitempty" jsonschema:"An agent whose conversation and template it starts from, in place of subagent_type"`
	Isolation    string   `json:"isolation,omitempty" enum:"none,worktree" jsonschema:"worktree: it edits its own copy of the repository, for AgentMerge. Default: the template's"`
	Ref          string   `json:"ref,omitempty" jsonschema:"A branch or commit to work on, in a worktree"`
	Check        string   `json:"check,omitempty" jsonschema:"A shell command, such as the tests, that the server runs at the end. It is done only if that passes"`
	OutputSchema string   `json:"output_schema,omitempty" jsonschema:"A JSON Schema, as JSON text, that its answer must fit"`
	TTLSeconds   float64  `json:"ttl_seconds,omitempty" jsonschema:"Stop it after this long"`
	WaitSeconds  float64  `json:"wait_seconds,omitempty" jsonschema:"Wait this long for its result. Default 0; 45 suits every client"`
	inTeam
}

func (s *Set) agentCreate() (tool.Tool, handler) {
	t := tool.Tool{Annotations: tool.Annotations{Title: "Start a worker", OpenWorld: true, Destructive: true}}
	t.Name = "AgentCreate"
	t.Description = "Starts a worker with its own context window and tools, in the background. " +
		"Use it for work that can be told in one prompt: searching a codebase, a review, research, a self-contained change. " +
		"For independent tasks start several, then call AgentWait once. " +
		"Only the status done means success. Repeating a call that timed out is safe: it returns the same worker."
	types, menu := s.Workspace.Catalog.Menu()
	arguments := args.For[createInput]().Describe("subagent_type", menu, types...).Describe("model", modelMenu(s.Workspace))
	subject := func(ctx context.Context, c team.Caller, in createInput) (string, error) {
		if in.ForkFrom != "" && c.Worker != nil {
			return s.Team.ForkType(ctx, c, in.ForkFrom)
		}
		entry, _ := s.Workspace.Catalog.Find(in.SubagentType)
		return entry.Template.Type, nil
	}
	return define(s, t, arguments, subject, func(ctx context.Context, c team.Caller, in createInput) (outcome, error) {
		return waiting(in.WaitSeconds, func() (team.Wait, error) {
			return s.Team.Create(ctx, c, team.CreateRequest{
				Team: in.Team, Name: in.Name, Prompt: in.Prompt, Description: in.Description, Type: in.SubagentType, Model: in.Model,
				DependsOn: in.DependsOn, ForkFrom: in.ForkFrom, Isolation: in.Isolation, Ref: in.Ref,
				Check: in.Check, OutputSchema: in.OutputSchema, TTLSeconds: in.TTLSeconds,
			})
		})
	})
}

func modelMenu(ws *workspace.Workspace) string {
	const maxList = 300
	providers, aliases := ws.Models.Usable()
	menu := "PROVIDER/NAME, or a provider alone. Usually left out. Providers: " + text.Shorten(strings.Join(providers, ", "), maxList)
	if len(aliases) > 0 {
		menu += ". Aliases: " + text.Shorten(strings.Join(aliases, ", "), maxList)
	}
	return menu
}
