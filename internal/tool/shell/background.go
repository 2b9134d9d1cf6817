package shell

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
	"github.com/mcpsubagents/mcp-subagents/internal/tool"
)

const (
	// quietTime is how long a command must have printed nothing more for a wait to end with what it has printed.
	quietTime = 2 * time.Second
	// quietInterval is how often a wait looks for that.
	quietInterval = 100 * time.Millisecond
)

type outputInput struct {
	ID   string  `json:"bash_id" alias:"shell_id,task_id" jsonschema:"The id that Bash gave, such as bash_1."`
	Wait float64 `json:"wait_seconds,omitempty" jsonschema:"Wait this long, at most 600, for it to end, or to print something and fall quiet."`
}

type killInput struct {
	ID string `json:"bash_id" alias:"shell_id,task_id" jsonschema:"The id that Bash gave, such as bash_1."`
}

// backgroundTools returns BashOutput and KillShell, which go with Bash. They touch only what a Bash call has started, so
// they need no permission of their own.
var backgroundTools = sync.OnceValue(func() []tool.Tool {
	return []tool.Tool{
		tool.New("BashOutput", "Returns what a background command has printed since you last looked, and whether it has ended.",
			tool.Repeatable, prepareOutput),
		tool.New("KillShell", "Ends a background command with all that it started, and returns its last output.",
			tool.Repeatable, prepareKill),
	}
})

func prepareOutput(call tool.Call, in outputInput) (policy.Action, tool.Run, error) {
	if in.Wait < 0 {
		return policy.Action{}, nil, fmt.Errorf("wait_seconds is negative: give up to %v", maxTimeout.Seconds())
	}
	limit := time.Duration(min(in.Wait, maxTimeout.Seconds()) * float64(time.Second))
	return policy.Action{Kind: policy.Coordinate}, onCommand(call, in.ID, func(ctx context.Context, c *command) (waited bool) {
		waited = limit > 0 && !c.hasEnded()
		ctx, cancel := context.WithTimeout(ctx, limit)
		defer cancel()
		for ctx.Err() == nil && !c.hasEnded() && !c.output.quietFor(quietTime) {
			select {
			case <-ctx.Done():
			case <-c.ended:
			case <-time.After(quietInterval):
			}
		}
		return waited
	}), nil
}

func prepareKill(call tool.Call, in killInput) (policy.Action, tool.Run, error) {
	return policy.Action{Kind: policy.Coordinate}, onCommand(call, in.ID, func(_ context.Context, c *command) bool {
		c.killed = c.killed || !c.hasEnded()
		c.job.Kill()
		<-c.ended
		return false
	}), nil
}

// onCommand returns a Run that calls act with the command that has an id, and then reports on that command.
func onCommand(call tool.Call, id string, act func(context.Context, *command) (waited bool)) tool.Run {
	return func(ctx context.Context) (tool.Result, error) {
		session, ok := sessionOf(ctx)
		if !ok {
			return tool.Result{}, errNoCommands
		}
		return session.serve(ctx, call, func(_ *Session, call tool.Call, _ *tool.ShellState) (tool.Result, error) {
			c, err := session.find(strings.TrimSpace(id))
			if err != nil {
				return tool.Result{}, err
			}
			waited := act(ctx, c)
			return tool.Result{Text: c.report(ctx, call.Limit), Waited: waited}, nil
		})
	}
}

var errNoCommands = errors.New("you have no background commands: start one with Bash and run_in_background")

// find returns the command with an id, or an error that lists those there are.
func (s *Session) find(id string) (*command, error) {
	var known []string
	for _, c := range s.kept() {
		if c.id == id {
			return c, nil
		}
		status := "running"
		if c.hasEnded() {
			status = "ended"
		}
		known = append(known, fmt.Sprintf("%s (%s): %s", c.id, status, text.Line(c.line, 80)))
	}
	if len(known) == 0 {
		return nil, fmt.Errorf("there is no %.100q: %w", id, errNoCommands)
	}
	return nil, fmt.Errorf("there is no %.100q. Your background commands are:\n%s", id, strings.Join(known, "\n"))
}

// report returns what a kept command has printed since the last report, and how it stands.
func (c *command) report(ctx context.Context, limit int) string {
	ended := c.hasEnded()
	code := 0
	status := c.id + " is still running."
	switch {
	case !ended:
	case c.killed:
		status = c.id + " was killed."
	case c.job.Exit().Lingers: // the shell's exit code says nothing of the processes that it left
		status = fmt.Sprintf("%s has ended. Its shell had exited earlier, with code %d.", c.id, c.job.Exit().Code)
	default:
		code = c.job.Exit().Code
		status = fmt.Sprintf("%s has ended.\nExit code %d", c.id, code)
	}
	report := c.describe(limit, code, []string{status})
	if !ended { // only a look after the output was taken covers all of it
		c.endIfExposed(ctx)
	}
	if why := c.output.whyWithheld(); why != "" {
		return why
	}
	return report
}
