// Package teamtools holds the tools that manage a team, such as AgentCreate and TeamSay. Each decodes its arguments,
// mostly into a request of package team, and calls a use case there.
//
// The leader and workers use the same tools, and differ in how they wait. The leader's call blocks
// ([Set.CallAsLeader]). A worker's call returns a deadline, and runs again when the worker is woken ([Set.Bind]).
package teamtools

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/args"
	"github.com/mcpsubagents/mcp-subagents/internal/team"
	"github.com/mcpsubagents/mcp-subagents/internal/text/remedy"
	"github.com/mcpsubagents/mcp-subagents/internal/tool"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace"
)

// leaderOnly names the tools that refuse every worker. A template can still list them.
var leaderOnly = []string{"AgentApprove", "AgentMerge", "TeamCreate", "TeamDelete"}

// Options says what a Set is for.
type Options struct {
	Team      *team.Service
	Workspace *workspace.Workspace
	ListTools Lister
	Log       *slog.Logger
	// ForWorker describes the tools for workers, and leaves out the team argument, as a worker has only its own team.
	ForWorker bool
}

// A Set is the team tools of one workspace, as either the leader or workers see them.
type Set struct {
	Options
	tools    []tool.Tool
	names    []string // of tools, in the same order
	handlers map[string]handler
}

// NewSet returns every team tool that the workspace's settings allow.
func NewSet(options Options) *Set {
	s := &Set{Options: options, handlers: map[string]handler{}}
	s.addAgentCreate()
	s.addTeamSay()
	s.addListTools()
	s.addAgentWait()
	s.addAgentList()
	s.addAgentRead()
	s.addAgentStop()
	// A worker is refused it in any case, and its tool list does not depend on this setting.
	if s.ForWorker || s.Workspace.Config.Approvals != "person" {
		s.addAgentApprove()
	}
	s.addAgentMerge()
	s.addTemplateList()
	s.addTeamCreate()
	s.addTeamDelete()
	return s
}

// Tools returns the tools to list. They are not bound to a caller, so their Prepare is nil.
func (s *Set) Tools() []tool.Tool { return s.tools }

// handler decodes a call's arguments, and changes nothing. subject is what the content of a permission rule is matched
// against, such as the template in AgentCreate(explorer).
type handler func(ctx context.Context, c team.Caller, arguments json.RawMessage) (subject string, run action, err error)

// action carries out a decoded call. If the call waits, its Reply holds only the wait, whose report will be the answer.
type action func(context.Context) (Reply, error)

// Reply is a tool's answer in both of its forms.
type Reply struct {
	Structured json.RawMessage
	Text       string
	// Answer is set if the reply delivers results or messages, so that the delivery can be confirmed or undone.
	Answer *team.Answer
	// WaitLeft is how much longer the call may wait.
	WaitLeft time.Duration
	wait     *team.Wait // nil for a tool that never waits
}

// add gives t the schema of its arguments, and adds it to s with a handler that passes them to run. subject may be nil.
func add[In any](
	s *Set, t tool.Tool, arguments args.Spec[In],
	subject func(context.Context, team.Caller, In) (string, error),
	run func(context.Context, team.Caller, In) (Reply, error),
) {
	if s.ForWorker {
		arguments = arguments.Without("team")
	}
	t.Schema = arguments.Schema()
	templateOwned := []string{"persona", "toolFilter", "tools"}
	s.tools = append(s.tools, t)
	s.names = append(s.names, t.Name)
	s.handlers[t.Name] = func(ctx context.Context, c team.Caller, raw json.RawMessage) (target string, _ action, err error) {
		if c.Worker != nil && slices.Contains(leaderOnly, t.Name) {
			return "", nil, fmt.Errorf("only the leader can use %s: ask it with TeamSay", t.Name)
		}
		in, err := arguments.Decode(raw)
		if unknown, ok := errors.AsType[*args.UnknownError](err); ok && slices.Contains(templateOwned, unknown.Name) {
			return "", nil, remedy.InvalidArgument(unknown.Name, "is not accepted: a template owns a worker's persona and tools. "+
				"Choose one with subagent_type, or add one with `prompt` and `tools` in .mcp-subagents/agents")
		}
		if err == nil && subject != nil {
			target, err = subject(ctx, c, in)
		}
		return target, func(ctx context.Context) (Reply, error) { return run(ctx, c, in) }, err
	}
}

// reported returns the reply of a use case that answers with a report.
func reported(answer *team.Answer, err error) (Reply, error) {
	if err != nil {
		return Reply{}, err
	}
	return Reply{Structured: team.JSON(answer.Report), Text: answer.Text(), Answer: answer}, nil
}

// waiting checks wait_seconds, and then runs a use case whose wait is to last that long.
func waiting(seconds float64, useCase func() (team.Wait, error)) (Reply, error) {
	if seconds < 0 {
		return Reply{}, remedy.InvalidArgument("wait_seconds", "must be from 0 to 600")
	}
	wait, err := useCase()
	return Reply{wait: &wait, WaitLeft: time.Duration(min(seconds, team.MaxWait.Seconds()) * float64(time.Second))}, err
}
