package gate

import (
	"context"
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/secret"
	"github.com/mcpsubagents/mcp-subagents/internal/tool"
)

const providerKey = "a-provider-key"

var errStore = errors.New("the store is away")

// A fixture is a Gate with a real guard in mode default, and one call of a tool whose action and result the test sets.
type fixture struct {
	*testing.T
	gate    *Gate
	call    tool.Call
	name    string
	effect  tool.Effect
	action  policy.Action
	run     tool.Run
	preview func(tool.Call) string

	answers    Answers // for answersKey; other keys get only its grants
	answersKey string
	answersErr error
	startErr   error
	note       func(stage string) // hears "start" and "run"
	stages     []string
}

func newFixture(t *testing.T, mode policy.Mode) *fixture {
	workspace := fsx.RealPath(t.TempDir())
	f := &fixture{
		T:      t,
		call:   tool.Call{Key: "sub-1:3:0", Arguments: json.RawMessage(`{"command":"touch x"}`), Limit: 1000},
		name:   "Bash",
		action: policy.Action{Kind: policy.Command, Target: "touch x"},
		run:    returns(tool.Result{Text: "it ran"}, nil),
	}
	f.note = func(stage string) { f.stages = append(f.stages, stage) }
	f.gate = &Gate{
		Guard:     &policy.Guard{Chain: []policy.Context{{Mode: mode, Directories: []string{workspace}}}, Workspace: workspace},
		Approvals: f,
		Secrets:   new(secret.Set),
	}
	f.gate.Secrets.Add(providerKey)
	return f
}

func returns(result tool.Result, err error) tool.Run {
	return func(context.Context) (tool.Result, error) { return result, err }
}

func (f *fixture) Answers(_ context.Context, key string) (Answers, error) {
	if key != f.answersKey {
		return Answers{Grants: f.answers.Grants, AcceptEdits: f.answers.AcceptEdits}, f.answersErr
	}
	return f.answers, f.answersErr
}

func (f *fixture) try(ctx context.Context) (Outcome, error) {
	prepare := func(context.Context, tool.Call) (policy.Action, tool.Run, error) {
		return f.action, func(ctx context.Context) (tool.Result, error) {
			f.note("run")
			return f.run(ctx)
		}, nil
	}
	t := tool.Tool{Definition: tool.Definition{Name: f.name}, FullName: f.action.FullName, Effect: f.effect, Prepare: prepare}
	t.Preview = f.preview
	return f.gate.Call(ctx, t, f.call, func() error {
		f.note("start")
		return f.startErr
	})
}

// outcome makes the call, which must not end in an error.
func (f *fixture) outcome() Outcome {
	f.Helper()
	outcome, err := f.try(f.Context())
	if err != nil {
		f.Fatal(err)
	}
	return outcome
}

// request makes the call, which must ask for approval.
func (f *fixture) request() *Request {
	f.Helper()
	outcome := f.outcome()
	if outcome.Ask == nil {
		f.Fatalf("it did not ask: %+v", outcome)
	}
	return outcome.Ask
}

func (f *fixture) equal(what string, got, want any) {
	f.Helper()
	if !reflect.DeepEqual(got, want) {
		f.Errorf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

func TestOnlyACallWithSideEffectsStoresItsStart(t *testing.T) {
	for _, test := range []struct {
		name   string
		effect tool.Effect
		want   []string
	}{
		{"once", tool.Once, []string{"start", "run"}},
		{"repeatable", tool.Repeatable, []string{"run"}},
		{"read-only", tool.ReadOnly, []string{"run"}},
	} {
		t.Run(test.name, func(t *testing.T) {
			f := newFixture(t, policy.Bypass)
			f.effect = test.effect
			f.outcome()
			f.equal("stages", f.stages, test.want)
		})
	}
	t.Run("and it does not run if that fails", func(t *testing.T) {
		f := newFixture(t, policy.Bypass)
		f.startErr = errStore
		_, err := f.try(t.Context())
		f.equal("error", err, errStore)
		f.equal("stages", f.stages, []string{"start"})
	})
}

func TestTheResultThatTheModelReads(t *testing.T) {
	text := func(s string) tool.Run { return returns(tool.Result{Text: s}, nil) }
	cut := func(head, count, tail string) string {
		return head + "\n[… " + count + " bytes are cut here. " +
			"To get them, ask for less at a time: a narrower query, or a part by its offset …]\n" + tail
	}
	whole := tool.Result{Text: "no", Failed: true, ExitCode: 3, Changed: []string{"/a"}, Images: []tool.Image{{MediaType: "image/png"}}}
	panics := func(context.Context) (tool.Result, error) { panic("oops") }
	wait := tool.Result{WaitUntil: time.UnixMilli(1)}
	for _, test := range []struct {
		name string
		run  tool.Run
		want tool.Result
	}{
		{"a result keeps all of its fields", returns(whole, nil), whole},
		{"an error is a failed result", returns(tool.Result{}, errors.New("gone")), tool.Result{Text: "gone", Failed: true}},
		{"so is a panic", panics, tool.Result{Text: "the tool crashed: oops", Failed: true}},
		{"it is never empty", text(""), tool.Result{Text: "(no output)"}},
		{"nor blank", text(" \n"), tool.Result{Text: "(no output)"}},
		{"a wait has no text yet", returns(wait, nil), wait},
		{"a secret is redacted", text("key=" + providerKey), tool.Result{Text: "key=[redacted]"}},
		{"also in an error", returns(tool.Result{}, errors.New(providerKey)), tool.Result{Text: "[redacted]", Failed: true}},
		{"bytes that cannot be stored are replaced", text("a\x00b\xff"), tool.Result{Text: "a\uFFFDb\uFFFD"}},
		{"a text at the limit is whole", text(strings.Repeat("x", 24)), tool.Result{Text: strings.Repeat("x", 24)}},
		{"more loses its middle", text("abcdefghijklmnopqrstuvwxyz"), tool.Result{Text: cut("abcdefghijklmnopqr", "2", "uvwxyz")}},
		{"between characters", text("a" + strings.Repeat("世", 9) + "z"), tool.Result{Text: cut("a世世世世世", "9", "世z")}},
		{"after redaction", text("0123456789" + providerKey + "0123456789"), tool.Result{Text: cut("0123456789[redacte", "6", "456789")}},
	} {
		t.Run(test.name, func(t *testing.T) {
			f := newFixture(t, policy.Bypass)
			f.call.Limit = 24
			f.run = test.run
			f.equal("outcome", f.outcome(), Outcome{Result: test.want})
		})
	}
}

func TestACallThatCannotBePreparedFailsUnasked(t *testing.T) {
	type input struct {
		Path string `json:"path"`
	}
	read := tool.New("Read", "", tool.Once, func(tool.Call, input) (policy.Action, tool.Run, error) {
		return policy.Action{}, nil, errors.New("the tool's own objection")
	})
	for _, test := range []struct{ name, tool, arguments, want string }{
		{"an unknown tool", "Teleport", `{}`, `there is no tool named "Teleport" here: your tools are Bash, Read`},
		{"arguments that are not JSON", "Read", `{"path": "a`, "JSON"},
		{"arguments that are no object", "Read", `[]`, "JSON"},
		{"a missing argument", "Read", `{}`, "path"},
		{"an unknown argument", "Read", `{"path": "a", "colour": "red"}`, "colour"},
		{"arguments that the tool refuses", "Read", `{"path": "a"}`, "the tool's own objection"},
	} {
		t.Run(test.name, func(t *testing.T) {
			f := newFixture(t, policy.Default)
			f.gate.Tools = map[string]tool.Tool{"Read": read, "Bash": {}}
			f.call.Arguments = json.RawMessage(test.arguments)
			outcome, err := f.gate.Call(t.Context(), f.gate.Find(test.tool), f.call, func() error { return errors.New("it started") })
			if err != nil || !outcome.Failed || outcome.Refused != "" || !strings.Contains(outcome.Text, test.want) {
				t.Errorf("got %+v, %v; want a failure with %q", outcome, err, test.want)
			}
		})
	}
}

func TestACallWhoseTurnEndsWhileItRuns(t *testing.T) {
	for _, test := range []struct {
		name string
		run  tool.Run
		want error
	}{
		{"has no result if it returns an error", returns(tool.Result{}, errors.New("killed")), context.Canceled},
		{"or fails", returns(tool.Result{Failed: true}, nil), context.Canceled},
		{"but keeps a success", returns(tool.Result{Text: "written"}, nil), nil},
	} {
		t.Run(test.name, func(t *testing.T) {
			f := newFixture(t, policy.Bypass)
			ctx, cancel := context.WithCancel(t.Context())
			f.run = test.run
			f.note = func(string) { cancel() }
			_, err := f.try(ctx)
			f.equal("error", err, test.want)
		})
	}
}
