package loop

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/mcpsubagents/mcp-subagents/internal/tool"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/gate"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
)

const (
	bytesPerToken = 4
	// maxParallel bounds the reads of one worker that run at the same time.
	maxParallel = 16
)

// runCalls runs the next open call, with its neighbours if they all only read, and stores what came of them.
func (t *turn) runCalls(ctx context.Context) (*Rest, error) {
	signals := t.news.Signals
	group, limit := t.nextCalls(), t.resultLimit(ctx)
	outcomes := make([]gate.Outcome, len(group))
	var running errgroup.Group
	for i, index := range group {
		running.Go(func() (err error) {
			outcomes[i], err = t.call(ctx, index, limit)
			return err
		})
	}
	if err := running.Wait(); err != nil {
		return nil, err
	}
	var rest *Rest
	var entries []journal.Entry
	for i, outcome := range outcomes {
		switch index := group[i]; {
		case outcome.Ask != nil:
			if rest == nil {
				rest = &Rest{Ask: outcome.Ask}
			}
		case !outcome.WaitUntil.IsZero():
			rest = &Rest{Park: &Park{Signals: signals, Until: outcome.WaitUntil.UnixMilli()}}
			if t.state.Calls[index].Until != rest.Park.Until {
				entries = append(entries, journal.Entry{Waiting: &journal.Waiting{Call: index, Until: rest.Park.Until}})
			}
		default:
			entries = append(entries, journal.Entry{Result: t.result(index, outcome)})
		}
	}
	if len(entries) == 0 {
		return rest, nil
	}
	return rest, t.commit(ctx, entries...)
}

// nextCalls returns the indexes of the calls to run together.
func (t *turn) nextCalls() []int {
	var group []int
	for i, call := range t.state.Calls {
		if call.Result != nil {
			continue
		}
		if len(group) == 0 {
			t.activity = describe(call.Call)
		}
		if t.Gate.Find(call.Name).Effect != tool.ReadOnly {
			if len(group) == 0 {
				group = append(group, i)
			}
			break
		}
		if group = append(group, i); len(group) == maxParallel {
			break
		}
	}
	return group
}

// resultLimit returns the bytes that a result may have.
func (t *turn) resultLimit(ctx context.Context) int {
	tokens := t.Template.ContextConfig.ToolResultLimit
	if window := t.Models.Window(ctx, t.choices()[0]); window > 0 {
		tokens = min(tokens, window/4)
	}
	return tokens * bytesPerToken
}

func (t *turn) call(ctx context.Context, index, limit int) (gate.Outcome, error) {
	open := t.state.Calls[index]
	if open.Started {
		return gate.Outcome{Result: tool.Result{Text: journal.Unknown, Failed: true}}, nil
	}
	call := tool.Call{
		Key:       fmt.Sprintf("%s:%d:%d", t.Begin.Agent, t.state.ReplyAt, index),
		Arguments: json.RawMessage(open.Arguments), Files: t.state.Files, Tasks: t.state.Tasks, Limit: limit,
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

func (t *turn) result(index int, outcome gate.Outcome) *journal.Result {
	result := &journal.Result{
		Call: index, Text: outcome.Text, Failed: outcome.Failed, Images: outcome.Images, Files: outcome.Files,
		Tasks: outcome.Tasks, Waited: outcome.Waited, Refused: outcome.Refused, Denied: outcome.Denied,
	}
	for _, path := range outcome.Changed {
		result.Changed = append(result.Changed, t.Gate.Guard.Relative(path))
	}
	return result
}
