// Package gate is the one path of a worker's tool call. [Gate.Call] takes each call through the same stages: the tool
// prepares it, policy and approvals decide on it (approval.go), the PreToolUse hooks may block it or ask, its start is
// stored, it runs, and its result is redacted, cut to size and shown to the PostToolUse hooks. batch.go has the members of a
// batch share the approval of their checks.
package gate

import (
	"context"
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

// Gate guards one worker's calls for one turn. It is safe for concurrent use.
type Gate struct {
	Tools     map[string]tool.Tool
	Guard     *policy.Guard
	Approvals Approvals
	Hooks     *hooks.Runner
	Worker    hooks.Event // the fields that tell every hook which agent is calling
	Secrets   *secret.Set

	BatchCheck BatchCheck // set for a member of a batch
}

// Outcome is what became of a call.
type Outcome struct {
	tool.Result
	Refused string   // the call's tool and summary, if it was not allowed
	Denied  bool     // it was refused because its approval was denied
	Stop    string   // why a hook ends the worker's run, if one does
	Ask     *Request // if set, the call has not run, and needs this approval first
}

// RunStartHooks runs the SubagentStart hooks, which cannot block the worker. It returns what they add to its context.
func (g *Gate) RunStartHooks(ctx context.Context) string {
	event := g.Worker
	event.Name = hooks.SubagentStart
	return g.sanitize(g.Hooks.Run(ctx, event).Context)
}

// Call takes a call through the gate. Just before a tool.Once tool runs, it calls start, and gives up if that fails.
// Whatever goes wrong with the call itself is in the Outcome, for the model. An error comes from the store or from ctx.
func (g *Gate) Call(ctx context.Context, t tool.Tool, call tool.Call, start func() error) (Outcome, error) {
	call.Guard = g.Guard
	var action policy.Action // known by the time that the tool may ask for grants
	call.Grants = func(ctx context.Context) ([]policy.Grant, error) { return g.grants(ctx, call, action) }
	action, run, err := t.Prepare(ctx, call)
	if err != nil {
		return g.failure(call, err.Error()), nil
	}
	action.Tool, action.FullName = t.Name, t.FullName
	if g.Guard.Decide(action).Verdict != policy.Allow {
		if outcome, allowed, err := g.settle(ctx, t, call, action, g.policyQuestion(call, action)); !allowed {
			return outcome, err
		}
	}
	event := g.Worker
	event.Name = hooks.PreToolUse
	event.ToolName, event.ToolFullName = t.Name, t.FullName
	event.ToolInput = call.Arguments
	var added string            // what hooks tell the model
	if call.Deadline.IsZero() { // a call that wakes from its wait has already passed the hooks
		hooked := g.Hooks.Run(ctx, event)
		added = hooked.Context
		switch {
		case hooked.Block != "":
			outcome := g.refusal(call, action, hooked.Block)
			outcome.Stop = g.stopReason(hooked)
			return outcome, ctx.Err()
		case hooked.Ask != "":
			if outcome, allowed, err := g.settle(ctx, t, call, action, g.hookQuestion(call, action, hooked.Ask)); !allowed {
				return outcome, err
			}
		}
	}
	if t.Effect == tool.Once {
		if err := start(); err != nil {
			return Outcome{}, err
		}
	}
	result, err := runRecovering(ctx, run)
	if err != nil {
		result.Text = err.Error()
		result.Failed = true
	}
	if result.Failed && ctx.Err() != nil { // the turn's end interrupted it, so this is not the call's result
		return Outcome{}, ctx.Err()
	}
	if !result.WaitUntil.IsZero() {
		return Outcome{Result: result}, nil
	}
	result.Text = g.resultText(result.Text, call.Limit)
	event.Name = hooks.PostToolUse
	event.ToolResponse = result.Text
	hooked := g.Hooks.Run(ctx, event)
	if hooked.Block != "" {
		result.Text += "\n\nThe call was made, but " + g.resultText(hooked.Block, call.Limit/4)
	}
	if added = strings.TrimSpace(added + "\n" + hooked.Context); added != "" {
		result.Text += "\n\n" + g.resultText(added, call.Limit/4)
	}
	return Outcome{Result: result, Stop: g.stopReason(hooked)}, nil
}

// stopReason returns why hooks end the worker's run, or "" if they do not.
func (g *Gate) stopReason(hooked hooks.Outcome) string {
	if !hooked.Stop {
		return ""
	}
	return text.Shorten(g.sanitize(hooked.Block), maxStopReason)
}

// Find returns the named tool. For an unknown name it returns a tool whose calls fail with a list of the real ones.
func (g *Gate) Find(name string) tool.Tool {
	if t, ok := g.Tools[name]; ok {
		return t
	}
	fail := func(context.Context, tool.Call) (policy.Action, tool.Run, error) {
		names := strings.Join(slices.Sorted(maps.Keys(g.Tools)), ", ")
		return policy.Action{}, nil, fmt.Errorf("there is no tool named %q here: your tools are %s", text.Shorten(name, 100), names)
	}
	return tool.Tool{Definition: tool.Definition{Name: name}, Effect: tool.ReadOnly, Prepare: fail}
}

// runRecovering turns a tool's panic into its failure: a Go program's tool must not end every worker in the process.
func runRecovering(ctx context.Context, run tool.Run) (result tool.Result, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the tool crashed: %v", cause)
		}
	}()
	return run(ctx)
}

func (g *Gate) failure(call tool.Call, why string) Outcome {
	return Outcome{Result: tool.Result{Text: g.resultText(why, call.Limit), Failed: true}}
}

func (g *Gate) refusal(call tool.Call, action policy.Action, why string) Outcome {
	outcome := g.failure(call, "Refused: "+why)
	outcome.Refused = action.Tool + ": " + text.Shorten(g.sanitize(g.Guard.Summary(action)), maxRefused)
	return outcome
}

// sanitize redacts secrets, and replaces the bytes that the store cannot keep.
func (g *Gate) sanitize(s string) string {
	return text.Storable(g.Secrets.Redact(s))
}

// resultText returns s as the model is to read it: sanitized, never empty, and without its middle if it is over limit.
func (g *Gate) resultText(s string, limit int) string {
	s = g.sanitize(s)
	if strings.TrimSpace(s) == "" {
		return "(no output)"
	}
	if len(s) <= limit {
		return s
	}
	const format = "%s\n[… %d bytes are cut here. " +
		"To get them, ask for less at a time: a narrower query, or a part by its offset …]\n%s"
	head, tail := text.Head(s, limit*3/4), text.Tail(s, limit/4)
	return fmt.Sprintf(format, head, len(s)-len(head)-len(tail), tail)
}
