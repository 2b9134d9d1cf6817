// Package gate is the one path of a worker's tool call: resolve, decide, hooks, run.
package gate

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/secret"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
	"github.com/mcpsubagents/mcp-subagents/internal/tool"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/hooks"
)

// Gate guards one worker's calls for one turn.
type Gate struct {
	Tools     map[string]tool.Tool
	Guard     *policy.Guard
	Approvals Approvals
	Hooks     *hooks.Runner
	Worker    hooks.Event // who the hooks are told is calling
	Secrets   *secret.Set
}

// Outcome is what became of a call.
type Outcome struct {
	tool.Result
	Refused string   // the call's summary, if it was not allowed
	Denied  bool     // by an answer to its approval
	Ask     *Request // if set, the call has not run, and needs this approval first
}

// Begin tells the hooks that a run of the worker starts.
func (g *Gate) Begin(ctx context.Context) {
	event := g.Worker
	event.Name = hooks.SubagentStart
	_ = g.Hooks.Run(ctx, event) // only PreToolUse can block
}

// Call takes a call through the gate. Just before a tool with side effects runs, it calls start.
// Whatever goes wrong with the call is in the outcome, for the model; an error is of the store or of ctx.
func (g *Gate) Call(ctx context.Context, t tool.Tool, call tool.Call, start func() error) (Outcome, error) {
	call.Guard = g.Guard
	action, run, err := t.Prepare(ctx, call)
	if err != nil {
		return g.failure(call, err.Error()), nil
	}
	action.Tool, action.FullName = t.Name, t.FullName
	if outcome, allowed, err := g.decide(ctx, call, action); !allowed {
		return outcome, err
	}
	event := g.Worker
	event.Name, event.ToolName, event.ToolInput = hooks.PreToolUse, t.Name, call.Arguments
	event.ToolFullName = t.FullName
	if call.Deadline.IsZero() { // a call that wakes from its wait has been past the hooks
		if err := g.Hooks.Run(ctx, event); err != nil {
			return g.refusal(call, action, err.Error()), ctx.Err()
		}
	}
	if t.Effect == tool.Once {
		if err := start(); err != nil {
			return Outcome{}, err
		}
	}
	result, err := protect(ctx, run)
	if (err != nil || result.Failed) && ctx.Err() != nil {
		return Outcome{}, ctx.Err()
	}
	if err != nil {
		result.Text, result.Failed = err.Error(), true
	}
	if result.WaitUntil.IsZero() {
		result.Text = g.present(call, result.Text)
		event.Name, event.ToolResponse = hooks.PostToolUse, result.Text
		_ = g.Hooks.Run(ctx, event)
	}
	return Outcome{Result: result}, nil
}

// Find returns the named tool. If the worker has none of that name, it is one whose every call fails, and says so.
func (g *Gate) Find(name string) tool.Tool {
	if t, ok := g.Tools[name]; ok {
		return t
	}
	return tool.Tool{Definition: tool.Definition{Name: name}, Effect: tool.ReadOnly, Prepare: func(context.Context, tool.Call) (policy.Action, tool.Run, error) {
		names := strings.Join(slices.Sorted(maps.Keys(g.Tools)), ", ")
		return policy.Action{}, nil, fmt.Errorf("there is no tool named %q here: your tools are %s", text.Shorten(name, 100), names)
	}}
}

// protect turns a tool's panic into its failure: a Go program's tool must not end every worker in the process.
func protect(ctx context.Context, run tool.Run) (result tool.Result, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the tool crashed: %v", cause)
		}
	}()
	return run(ctx)
}

func (g *Gate) failure(call tool.Call, why string) Outcome {
	return Outcome{Result: tool.Result{Text: g.present(call, why), Failed: true}}
}

func (g *Gate) refusal(call tool.Call, action policy.Action, why string) Outcome {
	outcome := g.failure(call, "Refused: "+why)
	outcome.Refused = action.Tool + ": " + text.Shorten(g.clean(g.Guard.Summary(action)), maxRefused)
	return outcome
}

func (g *Gate) clean(s string) string {
	return text.Storable(g.Secrets.Redact(s))
}

// present makes a result's text fit for the model: free of secrets, within the limit, and never empty.
func (g *Gate) present(call tool.Call, s string) string {
	s = g.clean(s)
	if strings.TrimSpace(s) == "" {
		return "(no output)"
	}
	if len(s) <= call.Limit {
		return s
	}
	head, tail := text.Head(s, call.Limit*3/4), text.Tail(s, call.Limit/4)
	return fmt.Sprintf("%s\n[… %d bytes are cut here. To get them, ask for less at a time: a narrower query, or a part by its offset …]\n%s",
		head, len(s)-len(head)-len(tail), tail)
}

// fingerprint binds an approval to what the call would touch.
func fingerprint(action policy.Action) string {
	data, _ := json.Marshal(action) // plain values
	return fmt.Sprintf("%.12x", sha256.Sum256(data))
}
