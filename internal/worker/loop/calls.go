package loop

import (
	"cmp"
	"context"
	"encoding/json"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/mcpsubagents/mcp-subagents/internal/text"
	"github.com/mcpsubagents/mcp-subagents/internal/tool"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/gate"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
)

const (
	bytesPerToken = 4
	maxParallel   = 16  // read-only calls of one worker that run at the same time
	maxActivity   = 120 // bytes in the line that says what an agent is doing
)

// runCalls runs the next group of open calls, and stores their results. A call that asks for approval or waits stays
// open, and ends the turn.
func (t *turn) runCalls(ctx context.Context) (*Suspension, error) {
	signals := t.inbox.Signals
	limit := t.resultLimit(ctx)
	group := t.nextCalls()
	t.activity = describe(t.state.Calls[group[0]].Call)
	outcomes, err := t.runTogether(ctx, group, limit)
	if err != nil {
		return nil, err
	}
	var suspension *Suspension
	var entries []journal.Entry
	for i, outcome := range outcomes {
		switch index := group[i]; {
		case outcome.Ask != nil:
			suspension = cmp.Or(suspension, &Suspension{Ask: outcome.Ask}) // one request at a time, in the order of the calls
		case !outcome.WaitUntil.IsZero():
			suspension = &Suspension{Park: &Park{Signals: signals, Until: outcome.WaitUntil.UnixMilli()}}
			if t.state.Calls[index].Until != suspension.Park.Until {
				entries = append(entries, journal.Entry{Waiting: &journal.Waiting{Call: index, Until: suspension.Park.Until}})
			}
		default:
			entries = append(entries, journal.Entry{Result: t.resultEntry(index, outcome)})
		}
	}
	if len(entries) == 0 {
		return suspension, nil
	}
	return suspension, t.commit(ctx, entries...)
}

// runTogether runs calls at the same time. The first takes the turn's own goroutine, whose stack has already grown.
func (t *turn) runTogether(ctx context.Context, group []int, limit int) ([]gate.Outcome, error) {
	outcomes := make([]gate.Outcome, len(group))
	run := func(i int) (err error) {
		outcomes[i], err = t.runCall(ctx, group[i], limit)
		return err
	}
	var others errgroup.Group
	for i := 1; i < len(group); i++ {
		others.Go(func() error { return run(i) })
	}
	return outcomes, cmp.Or(run(0), others.Wait())
}

// nextCalls returns the index of the first call with no result and, if it only reads, those of the reads straight after it.
func (t *turn) nextCalls() []int {
	var group []int
	for i, call := range t.state.Calls {
		if call.Result != nil {
			continue
		}
		readOnly := t.Gate.Find(call.Name).Effect == tool.ReadOnly
		if readOnly || len(group) == 0 {
			group = append(group, i)
		}
		if !readOnly || len(group) == maxParallel {
			break
		}
	}
	return group
}

// resultLimit returns the bytes that a result may have: tool_result_limit, or a quarter of the window if that is less.
func (t *turn) resultLimit(ctx context.Context) int {
	tokens := t.Template.ContextConfig.ToolResultLimit
	if window := t.Models.Window(ctx, t.modelOrder()[0]); window > 0 {
		tokens = min(tokens, window/4)
	}
	return tokens * bytesPerToken
}

// runCall takes one open call through the gate, unless an earlier turn started it: then it may have had its effect.
func (t *turn) runCall(ctx context.Context, index, limit int) (gate.Outcome, error) {
	open := t.state.Calls[index]
	if open.Started {
		return t.recoverCall(ctx, index), ctx.Err()
	}
	call := tool.Call{
		Key:       t.state.CallKey(index),
		Arguments: json.RawMessage(open.Arguments), Files: t.state.Files, Tasks: t.state.Tasks, Shell: t.state.Shell, Limit: limit,
	}
	if open.Until != 0 {
		call.Deadline = time.UnixMilli(open.Until)
	}
	return t.Gate.Call(ctx, t.Gate.Find(open.Name), call, func() error {
		if err := ctx.Err(); err != nil {
			return err
		}
		return t.commit(ctx, journal.Entry{Started: &journal.Started{Call: index}})
	})
}

// recoverCall returns the outcome of a call that an earlier turn started: unknown, but for what its tool can still tell.
func (t *turn) recoverCall(ctx context.Context, index int) gate.Outcome {
	var result tool.Result
	if recall := t.Gate.Find(t.state.Calls[index].Name).Recover; recall != nil {
		result = recall(ctx, tool.Call{Key: t.state.CallKey(index), Guard: t.Gate.Guard})
	}
	result.Text = text.Storable(t.Gate.Secrets.Redact(result.Text)) + journal.OutcomeUnknown
	result.Failed = true
	return gate.Outcome{Result: result}
}

// interruptedResults returns a result for the call, if any, that was under way when the last run was ended.
func (t *turn) interruptedResults(ctx context.Context) (entries []journal.Entry) {
	for i, call := range t.state.Calls {
		if call.Started && call.Result == nil {
			entries = append(entries, journal.Entry{Result: t.resultEntry(i, t.recoverCall(ctx, i))})
		}
	}
	return entries
}

func (t *turn) resultEntry(index int, outcome gate.Outcome) *journal.Result {
	result := &journal.Result{
		Call: index, Text: outcome.Text, Failed: outcome.Failed, Images: outcome.Images, Files: outcome.Files,
		Tasks: outcome.Tasks, Waited: outcome.Waited, Refused: outcome.Refused, Denied: outcome.Denied, MovedAside: outcome.MovedAside,
		Instructions: outcome.Instructions, Stop: outcome.Stop, Shell: outcome.Shell,
	}
	for _, path := range outcome.Changed {
		result.Changed = append(result.Changed, t.Gate.Guard.Relative(path))
	}
	return result
}
