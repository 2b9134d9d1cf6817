package teamtools

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/team"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
	"github.com/mcpsubagents/mcp-subagents/internal/tool"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/spec"
)

// Resume returns the AgentWait call that goes on with the reply's wait, after an approval has ended that early.
func (r Reply) Resume(timeout time.Duration) (name string, arguments json.RawMessage) {
	request := team.WaitRequest{Team: r.wait.Team, Agents: r.wait.Agents, WaitSeconds: new(timeout.Seconds())}
	if r.wait.Any {
		request.Mode = "any"
	}
	return "AgentWait", team.JSON(request)
}

// CallAsLeader makes one of the leader's calls, and blocks for its wait.
func (s *Set) CallAsLeader(ctx context.Context, c team.Caller, name string, arguments json.RawMessage) (Reply, error) {
	handle, ok := s.handlers[name]
	if !ok {
		return Reply{}, fmt.Errorf("there is no tool named %q: the tools are %s", text.Shorten(name, 100), strings.Join(s.names, ", "))
	}
	_, run, err := handle(ctx, c, arguments)
	if err != nil {
		return Reply{}, err
	}
	began := time.Now()
	started, err := run(ctx)
	if err != nil || started.wait == nil {
		return started, err
	}
	// The wait counts from the start of the call, as the client's time-out does. It never shrinks to 0, which means no wait.
	timeout := min(started.WaitLeft, max(started.WaitLeft-time.Since(began), time.Nanosecond))
	reply, err := reported(s.Team.Await(ctx, c, *started.wait, timeout))
	reply.wait = started.wait
	reply.WaitLeft = max(started.WaitLeft-time.Since(began), 0)
	return reply, err
}

// Bind returns the named tool for the gate of one worker, if it is a team tool.
func (s *Set) Bind(name string, a *db.Agent, agentSpec spec.Spec) (tool.Tool, bool) {
	i := slices.Index(s.names, name)
	if i < 0 {
		return tool.Tool{}, false
	}
	prepare := func(ctx context.Context, call tool.Call) (policy.Action, tool.Run, error) {
		worker := &team.Worker{Agent: a, Spec: agentSpec, CallKey: call.Key, ResultLimit: call.Limit}
		caller := team.Caller{User: a.User, Workspace: a.Workspace, Worker: worker}
		subject, run, err := s.handlers[name](ctx, caller, call.Arguments)
		action := policy.Action{Kind: policy.Coordinate, Target: subject, Alias: s.Workspace.Catalog.Alias(subject)}
		return action, func(ctx context.Context) (result tool.Result, err error) {
			// The call waits out a store that is unavailable. The model would otherwise hear that its message or child had failed.
			err = db.Retry(ctx, s.Log, func() (err error) {
				result, err = s.runForWorker(ctx, caller, run, call.Deadline)
				return err
			})
			return result, err
		}, err
	}
	return tool.Tool{Definition: s.tools[i].Definition, Effect: tool.Repeatable, Prepare: prepare}, true
}

// runForWorker runs a worker's call without blocking. If its wait is not over, the result holds only the deadline,
// which is passed back in when the call runs again.
func (s *Set) runForWorker(ctx context.Context, c team.Caller, run action, deadline time.Time) (tool.Result, error) {
	started, err := run(ctx)
	if err != nil {
		return tool.Result{}, err
	}
	if started.wait == nil {
		return tool.Result{Text: started.Text}, s.Team.RecordShown(ctx, c, started.Answer)
	}
	if deadline.IsZero() {
		deadline = time.Now().Add(started.WaitLeft)
	}
	answer, err := s.Team.Poll(ctx, c, *started.wait, !time.Now().Before(deadline))
	switch {
	case err != nil:
		return tool.Result{}, err
	case answer == nil:
		return tool.Result{WaitUntil: deadline}, nil
	}
	return tool.Result{Text: answer.Text(), Waited: started.WaitLeft > 0}, s.Team.RecordShown(ctx, c, answer)
}
