package teamtools

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/args"
	"github.com/mcpsubagents/mcp-subagents/internal/team"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
	"github.com/mcpsubagents/mcp-subagents/internal/text/remedy"
	"github.com/mcpsubagents/mcp-subagents/internal/tool"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace"
)

// defaultWaitSeconds is below the 60 s after which several clients give up on a call.
const defaultWaitSeconds = 45.0

func (s *Set) addAgentCreate() {
	t := tool.Tool{Annotations: tool.Annotations{Title: "Start a worker", OpenWorld: true, Destructive: true}}
	t.Name = "AgentCreate"
	t.Description = "Starts a worker with its own context window and tools, in the background. " +
		"Use it for work that can be told in one prompt: a search, a review, research, a self-contained change. " +
		"For different tasks start several, then call AgentWait once. " +
		"For one task over many files or rows, make one batch with items or items_from. Only the status done is success. "
	if s.ForWorker {
		t.Description += "If you have a worktree, the changes of a worker that is done come into it. Otherwise only the leader can merge them."
	} else {
		t.Description += "Repeating a call that timed out returns the same worker."
	}
	type input struct {
		team.CreateRequest
		RunInBackground bool `json:"run_in_background,omitempty" unlisted:"true"` // Claude Code's, and ignored
	}
	types, menu := s.Workspace.Catalog.Menu()
	arguments := args.For[input]().Describe("subagent_type", menu, types...).Describe("model", modelMenu(s.Workspace))
	subject := func(ctx context.Context, c team.Caller, in input) (string, error) {
		if in.ForkFrom != "" && c.Worker != nil {
			return s.Team.ForkType(ctx, c, in.ForkFrom)
		}
		return s.templateType(in.Type)
	}
	add(s, t, arguments, subject, func(ctx context.Context, c team.Caller, in input) (_ Reply, err error) {
		if in.Type != "" { // A repeat of the call may spell it otherwise.
			if in.Type, err = s.templateType(in.Type); err != nil {
				return Reply{}, err
			}
		}
		var models []string
		if json.Unmarshal([]byte(in.Model), &models) == nil { // The models of attempts often come as an array.
			in.Model = strings.Join(models, ",")
		}
		return waiting(in.WaitSeconds, func() (team.Wait, error) { return s.Team.Create(ctx, c, in.CreateRequest) })
	})
}

// templateType returns the type of the template that subagent_type names.
func (s *Set) templateType(name string) (string, error) {
	entry, err := s.Workspace.Catalog.Find(name)
	if err != nil {
		return "", remedy.BlameArgument("subagent_type", err)
	}
	return entry.Template.Type, nil
}

func modelMenu(ws *workspace.Workspace) string {
	const maxList = 300
	providers, aliases := ws.Models.Usable()
	menu := "PROVIDER/NAME, or a provider alone. Usually left out. Providers: " + text.Shorten(strings.Join(providers, ", "), maxList)
	if slices.Contains(providers, "anthropic") {
		menu += ". Also haiku, sonnet or opus"
	}
	if len(aliases) > 0 {
		menu += ". Aliases: " + text.Shorten(strings.Join(aliases, ", "), maxList)
	}
	return menu
}

func (s *Set) addAgentWait() {
	t := tool.Tool{Annotations: tool.Annotations{Title: "Wait for workers", ReadOnly: true}}
	t.Name = "AgentWait"
	t.Description = "Waits for workers, and returns their results with evidence. " +
		"A message, an approval or a pause ends it early. If the time runs out, call it again. It costs no tokens, so do not poll."
	if s.ForWorker {
		t.Description = "Waits for agents, and returns their results. It ends early on a message to you. " +
			"If the time runs out they go on: call it again."
	}
	add(s, t, args.For[team.WaitRequest](), nil, func(ctx context.Context, c team.Caller, in team.WaitRequest) (Reply, error) {
		seconds := *cmp.Or(in.WaitSeconds, new(defaultWaitSeconds))
		return waiting(seconds, func() (team.Wait, error) { return s.Team.Wait(ctx, c, in) })
	})
}

func (s *Set) addAgentList() {
	type input struct {
		Offset int    `json:"offset,omitempty" jsonschema:"The last next_offset"`
		Team   string `json:"team,omitempty" jsonschema:"Default: default"`
	}
	t := tool.Tool{Annotations: tool.Annotations{Title: "List workers", ReadOnly: true, Idempotent: true}}
	t.Name = "AgentList"
	t.Description = "Lists the team's agents, also of earlier chats, newest first: task, status, cost, unmerged changes."
	add(s, t, args.For[input](), nil, func(ctx context.Context, c team.Caller, in input) (Reply, error) {
		return reported(s.Team.List(ctx, c, in.Team, in.Offset))
	})
}

func (s *Set) addAgentRead() {
	t := tool.Tool{Annotations: tool.Annotations{Title: "Read a worker's work", ReadOnly: true, Idempotent: true}}
	t.Name = "AgentRead"
	t.Description = "Reads one page of an agent's work."
	add(s, t, args.For[team.ReadRequest](), nil, func(ctx context.Context, c team.Caller, in team.ReadRequest) (Reply, error) {
		page, answer, err := s.Team.Read(ctx, c, in)
		return Reply{Structured: team.JSON(page), Text: page.Text(), Answer: answer}, err
	})
}

func (s *Set) addAgentStop() {
	t := tool.Tool{Annotations: tool.Annotations{Title: "Stop workers", Destructive: true, Idempotent: true}}
	t.Name = "AgentStop"
	t.Description = "Stops agents at once, with their children and processes. Without delete, their work is kept."
	arguments := args.For[team.StopRequest]()
	if s.ForWorker { // Only the leader can discard unmerged work.
		arguments = arguments.Without("force")
	}
	add(s, t, arguments, nil, func(ctx context.Context, c team.Caller, in team.StopRequest) (Reply, error) {
		return reported(s.Team.Stop(ctx, c, in))
	})
}

func (s *Set) addAgentApprove() {
	t := tool.Tool{Annotations: tool.Annotations{Title: "Answer an approval", Destructive: true, Idempotent: true, OpenWorld: true}}
	t.Name = "AgentApprove"
	t.Description = "Answers a worker's request for a call beyond its permissions. " +
		"Allow only what the user would let you do; if in doubt, ask them. One with needs_person you can only deny."
	add(s, t, args.For[team.ApproveRequest](), nil, func(ctx context.Context, c team.Caller, in team.ApproveRequest) (Reply, error) {
		return waiting(in.WaitSeconds, func() (team.Wait, error) { return s.Team.Approve(ctx, c, in) })
	})
}

func (s *Set) addAgentMerge() {
	t := tool.Tool{Annotations: tool.Annotations{Title: "Merge workers' changes", Destructive: true, Idempotent: true}}
	t.Name = "AgentMerge"
	t.Description = "Applies the worktrees of finished workers or batches to the user's files, uncommitted. " +
		"It first runs their checks on the result. A conflict or a failed check changes nothing: " +
		"ask that worker with TeamSay to fix it, then merge again."
	add(s, t, args.For[team.MergeRequest](), nil, func(ctx context.Context, c team.Caller, in team.MergeRequest) (Reply, error) {
		return reported(s.Team.Merge(ctx, c, in))
	})
}
