package hooks

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/mcpsubagents/mcp-subagents/internal/proc"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

const (
	maxStdout = 1 << 20
	maxStderr = 16 << 10
)

// Event is what a hook reads on standard input.
type Event struct {
	Name         string          `json:"hook_event_name"`
	AgentID      string          `json:"agent_id"`
	AgentName    string          `json:"agent_name"`
	AgentType    string          `json:"agent_type"`
	Cwd          string          `json:"cwd"`
	ToolName     string          `json:"tool_name,omitempty"`
	ToolInput    json.RawMessage `json:"tool_input,omitempty"`
	ToolResponse string          `json:"tool_response,omitempty"`
	Message      string          `json:"message,omitempty"`

	// ToolFullName is an MCP tool's ALIAS__TOOL, where ToolName had to end in a hash.
	ToolFullName string `json:"-"`
}

func (e Event) matches(matcher *regexp.Regexp) bool {
	if e.Name != PreToolUse && e.Name != PostToolUse {
		return matcher.MatchString(e.AgentType)
	}
	// Rules and tool lists take an MCP tool under all of these names, so a guard written in any way must hold.
	matches := func(tool string) bool {
		return matcher.MatchString(tool) || (strings.Contains(tool, "__") && matcher.MatchString("mcp__"+tool))
	}
	return matches(e.ToolName) || (e.ToolFullName != "" && matches(e.ToolFullName))
}

func (e Event) encode() ([]byte, error) {
	if len(e.ToolInput) > 0 && !json.Valid(e.ToolInput) { // a model's arguments can be anything
		e.ToolInput, _ = json.Marshal(string(e.ToolInput)) // A string always encodes.
	}
	line, err := text.JSON(e) // It leaves && and > unescaped, for a hook that searches the raw text.
	return append(line, '\n'), err
}

// Runner runs the hooks of one workspace. It is safe for concurrent use, and nil runs none.
type Runner struct {
	hooks     map[string][]entry
	host      *proc.Host
	workspace string
	log       *slog.Logger
}

type entry struct {
	Hook
	matcher func() (*regexp.Regexp, error)
}

// New returns a runner for a valid config. Hooks start in workspace, never in a worktree, whose copy of a hook's
// program is the worker's to change.
func New(config Config, host *proc.Host, workspace string, log *slog.Logger) *Runner {
	r := &Runner{hooks: map[string][]entry{}, host: host, workspace: workspace, log: cmp.Or(log, slog.New(slog.DiscardHandler))}
	for _, key := range slices.Sorted(maps.Keys(config)) {
		name := eventNamed(key)
		for _, hook := range config[key] {
			r.hooks[name] = append(r.hooks[name], entry{hook, sync.OnceValues(hook.pattern)})
		}
	}
	return r
}

// Run runs the hooks that match e, in order, and returns what they decide about a tool call. A PreToolUse hook that
// blocks ends the list. For the other events the Outcome has only Context. A failure that blocks nothing is logged.
func (r *Runner) Run(ctx context.Context, e Event) (outcome Outcome) {
	if r == nil {
		return outcome
	}
	for _, hook := range r.hooks[e.Name] {
		ended := r.run(ctx, hook, e)
		own := ended.outcome(e.Name)
		if e.Name == PreToolUse && own.Block != "" {
			return own
		}
		outcome.Block = joinLines(outcome.Block, own.Block)
		outcome.Ask = joinLines(outcome.Ask, own.Ask)
		outcome.Stop = outcome.Stop || own.Stop
		outcome.Context = joinLines(outcome.Context, own.Context)
		if e.Name == SubagentStop && objectsIn(ended.stdout).says("decision", "block") {
			r.log.WarnContext(ctx, "a SubagentStop hook cannot send a worker back; give the template a check for that",
				"command", hook.Command, "agent", e.AgentID)
		}
		if ctx.Err() == nil && (ended.err != nil || ended.code != 0) {
			r.log.WarnContext(ctx, "a hook failed", "event", e.Name, "command", hook.Command, "agent", e.AgentID,
				"exit_code", ended.code, "error", ended.err, "stderr", ended.stderr)
		}
	}
	return outcome
}

// run runs hook if it matches e.
func (r *Runner) run(ctx context.Context, hook entry, e Event) ending {
	matcher, err := hook.matcher()
	if err != nil || !e.matches(matcher) {
		return ending{err: err}
	}
	input, err := e.encode()
	if err != nil {
		return ending{err: err}
	}
	limited, cancel := context.WithTimeout(ctx, hook.timeout())
	defer cancel()
	stdout, stderr := proc.NewOutput(maxStdout), proc.NewOutput(maxStderr)
	code, err := r.host.Run(limited, proc.Command{
		Argv: r.host.Shell(hook.Command), Dir: r.workspace, Env: workspaceVariables(r.workspace),
		Stdin: bytes.NewReader(input), Stdout: stdout, Stderr: stderr,
	})
	if ctx.Err() == nil && errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("timed out after %v", hook.timeout())
	}
	return ending{
		code: code, err: err, stdout: r.host.Redact(stdout.Text(maxStdout)),
		stderr: text.Plain(strings.TrimSpace(r.host.Redact(stderr.Text(maxStderr)))),
	}
}
