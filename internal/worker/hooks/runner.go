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
	blockingExitCode = 2
	maxStderr        = 16 << 10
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

// Run runs the hooks that match e, in order. It returns an error, written for the model, only when a PreToolUse hook
// blocks the call: by exit code 2, or by not finishing. Every other failure is logged.
func (r *Runner) Run(ctx context.Context, e Event) error {
	if r == nil {
		return nil
	}
	for _, hook := range r.hooks[e.Name] {
		code, stderr, err := r.run(ctx, hook, e)
		switch {
		case e.Name == PreToolUse && err != nil:
			return fmt.Errorf("blocked by a PreToolUse hook that did not finish: %w%s", err, strings.TrimRight("\n"+stderr, "\n"))
		case e.Name == PreToolUse && code == blockingExitCode:
			return errors.New("blocked by a PreToolUse hook: " + cmp.Or(stderr, "it gave no reason"))
		case ctx.Err() == nil && (err != nil || code != 0):
			r.log.WarnContext(ctx, "a hook failed", "event", e.Name, "command", hook.Command, "agent", e.AgentID,
				"exit_code", code, "error", err, "stderr", stderr)
		}
	}
	return nil
}

// run runs hook if it matches e.
func (r *Runner) run(ctx context.Context, hook entry, e Event) (code int, stderr string, err error) {
	matcher, err := hook.matcher()
	if err != nil || !e.matches(matcher) {
		return 0, "", err
	}
	input, err := e.encode()
	if err != nil {
		return 0, "", err
	}
	limited, cancel := context.WithTimeout(ctx, hook.timeout())
	defer cancel()
	output := proc.NewOutput(maxStderr)
	code, err = r.host.Run(limited, proc.Command{
		Argv: r.host.Shell(hook.Command), Dir: r.workspace, Env: workspaceVariables(r.workspace),
		Stdin: bytes.NewReader(input), Stderr: output,
	})
	if ctx.Err() == nil && errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("timed out after %v", hook.timeout())
	}
	return code, text.Plain(strings.TrimSpace(r.host.Redact(output.Text(maxStderr)))), err
}
