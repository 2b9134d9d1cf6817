//go:build unix

package gate

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/proc"
	"github.com/mcpsubagents/mcp-subagents/internal/tool"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/hooks"
)

// withHooks gives the gate real hooks. They can append lines to the file "log", as the fixture does for its own stages,
// and the returned function reads those lines.
func (f *fixture) withHooks(config hooks.Config) (lines func() []string) {
	workspace := f.gate.Guard.Workspace
	f.gate.Hooks = hooks.New(config, proc.NewHost(os.Environ(), f.gate.Secrets), workspace, nil)
	path := filepath.Join(workspace, "log")
	read := func() string {
		data, _ := os.ReadFile(path) // missing until the first line
		return string(data)
	}
	f.note = func(stage string) {
		if err := os.WriteFile(path, []byte(read()+stage+"\n"), 0o600); err != nil {
			f.Error(err)
		}
	}
	return func() []string { return strings.Split(strings.TrimSpace(read()), "\n") }
}

func TestTheOrderOfACallsStages(t *testing.T) {
	const blocked = "Refused: blocked by a PreToolUse hook"
	for _, test := range []struct {
		name      string
		mode      policy.Mode
		pre, post string // what the hooks do after they have logged themselves
		prepare   func(*fixture)
		stages    string
		text      string
	}{
		{name: "an allowed call", mode: policy.Bypass, stages: "pre start run post", text: "it ran"},
		{name: "a call that asks reaches no hook", mode: policy.Default},
		{name: "nor does a refused one", mode: policy.DontAsk, text: "Refused"},
		{name: "exit code 2 blocks the call", mode: policy.Bypass, pre: "echo no >&2; exit 2", stages: "pre", text: blocked + ": no"},
		{name: "even an approved one", mode: policy.Default, pre: "exit 2", stages: "pre", text: blocked, prepare: func(f *fixture) {
			f.answersKey = f.request().Key
			f.answers = Answers{Answered: true, Allowed: true}
		}},
		{name: "another exit code does not", mode: policy.Bypass, pre: "exit 1", stages: "pre start run post", text: "it ran"},
		{name: "PostToolUse changes nothing", mode: policy.Bypass, post: "exit 2", stages: "pre start run post", text: "it ran"},
		{name: "a call that waits has no PostToolUse yet", mode: policy.Bypass, stages: "pre run", prepare: func(f *fixture) {
			f.effect = tool.Repeatable
			f.run = returns(tool.Result{WaitUntil: time.UnixMilli(1)}, nil)
		}},
		{name: "nor a second PreToolUse later", mode: policy.Bypass, stages: "run post", text: "it ran", prepare: func(f *fixture) {
			f.effect = tool.Repeatable
			f.call.Deadline = time.UnixMilli(1)
		}},
	} {
		t.Run(test.name, func(t *testing.T) {
			f := newFixture(t, test.mode)
			lines := f.withHooks(hooks.Config{
				hooks.PreToolUse:  {{Command: "echo pre >> log; " + test.pre}},
				hooks.PostToolUse: {{Command: "echo post >> log; " + test.post}},
			})
			if test.prepare != nil {
				test.prepare(f)
			}
			outcome := f.outcome()
			f.equal("stages", strings.Join(lines(), " "), test.stages)
			f.equal("the evidence has a refusal", outcome.Refused != "", strings.HasPrefix(test.text, "Refused"))
			if !strings.HasPrefix(outcome.Text, test.text) {
				t.Errorf("got %q, want %q", outcome.Text, test.text)
			}
		})
	}
}

func TestHooksAreToldOfTheWorkerTheCallAndTheRedactedResult(t *testing.T) {
	f := newFixture(t, policy.Bypass)
	record := []hooks.Hook{{Command: "cat >> log"}}
	lines := f.withHooks(hooks.Config{hooks.SubagentStart: record, hooks.PreToolUse: record, hooks.PostToolUse: record})
	f.note = func(string) {}
	f.gate.Worker = hooks.Event{AgentID: "sub-1"}
	f.run = returns(tool.Result{Text: providerKey}, nil)
	f.gate.RunStartHooks(t.Context())
	f.outcome()

	var events []hooks.Event
	if err := json.Unmarshal([]byte("["+strings.Join(lines(), ",")+"]"), &events); err != nil {
		t.Fatal(err)
	}
	f.equal("events", events, []hooks.Event{
		{Name: hooks.SubagentStart, AgentID: "sub-1"},
		{Name: hooks.PreToolUse, AgentID: "sub-1", ToolName: "Bash", ToolInput: f.call.Arguments},
		{Name: hooks.PostToolUse, AgentID: "sub-1", ToolName: "Bash", ToolInput: f.call.Arguments, ToolResponse: "[redacted]"},
	})
}

func TestAHookThatAsks(t *testing.T) {
	asking := func(t *testing.T, mode policy.Mode) *fixture {
		f := newFixture(t, mode)
		f.gate.Guard.Chain[0].Allow = []policy.Rule{{Tool: "Bash"}}
		const output = `{"hookSpecificOutput":{"permissionDecision":"ask","permissionDecisionReason":"it is Friday"}}`
		f.withHooks(hooks.Config{hooks.PreToolUse: {{Command: "echo '" + output + "'"}}})
		return f
	}
	for _, mode := range []policy.Mode{policy.Default, policy.AcceptEdits, policy.Bypass} {
		t.Run("makes one request in mode "+string(mode), func(t *testing.T) {
			f := asking(t, mode)
			r := f.request()
			f.equal("reason", r.Reason, "a PreToolUse hook asks: it is Friday")
			f.answersKey = r.Key
			f.answers = Answers{Answered: true, Allowed: true}
			f.equal("once allowed", f.outcome().Text, "it ran")
			f.answers.Allowed = false
			f.equal("once denied", f.outcome().Denied, true)
		})
	}
	t.Run("is not answered by an approval that did not show its reason", func(t *testing.T) {
		f := asking(t, policy.Default)
		f.gate.Guard.Chain[0].Allow = nil
		f.answersKey = f.request().Key
		f.answers = Answers{Answered: true, Allowed: true}
		f.equal("the second reason", f.request().Reason, "a PreToolUse hook asks: it is Friday")
	})
	t.Run("refuses in mode dont_ask", func(t *testing.T) {
		f := asking(t, policy.DontAsk)
		f.equal("evidence", f.outcome().Refused, "Bash: touch x")
	})
	t.Run("is answered only by a grant that was given to it", func(t *testing.T) {
		f := asking(t, policy.Bypass)
		f.answers.Grants = []policy.Grant{f.gate.Guard.Grant(f.action)}
		f.answers.Grants = []policy.Grant{f.request().Grant}
		f.equal("result", f.outcome().Text, "it ran")
	})
	t.Run("needs a person for a call that lifts the last guard", func(t *testing.T) {
		f := asking(t, policy.Bypass)
		f.action.Unsandboxed = true
		f.equal("it needs a person", f.request().Grant.LastGuard, true)
	})
}

func TestAHookGrantsNothing(t *testing.T) {
	f := newFixture(t, policy.Default)
	f.withHooks(hooks.Config{hooks.PreToolUse: {{Command: `echo '{"decision":"approve","hookSpecificOutput":{"permissionDecision":"allow"}}'`}}})
	f.request()
}

func TestTheModelReadsAnObjectionAfterTheResult(t *testing.T) {
	f := newFixture(t, policy.Bypass)
	f.withHooks(hooks.Config{hooks.PostToolUse: {{Command: `echo '{"decision":"block","reason":"lint fails"}'`}}})
	f.equal("result", f.outcome().Text, "it ran\n\nThe call was made, but a PostToolUse hook objects: lint fails")
}

func TestAHookThatEndsTheWork(t *testing.T) {
	for event, runs := range map[string]bool{hooks.PreToolUse: false, hooks.PostToolUse: true} {
		t.Run(event, func(t *testing.T) {
			f := newFixture(t, policy.Bypass)
			f.withHooks(hooks.Config{event: {{Command: `echo '{"continue":false,"stopReason":"late"}'`}}})
			outcome := f.outcome()
			f.equal("it ran", strings.HasPrefix(outcome.Text, "it ran"), runs)
			f.equal("why the run ends", outcome.Stop, "a "+event+" hook ends the work: late")
		})
	}
}
