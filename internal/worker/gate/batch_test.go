package gate

import (
	"strings"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/tool"
)

func TestTheCheckOfABatch(t *testing.T) {
	const pattern = "lint {item}"
	// settle takes the check of the member for an item to the gate, and says what becomes of it.
	settle := func(f *fixture, item string) (string, *Request) {
		action := policy.Action{Tool: "Bash", Kind: policy.Command, Target: "lint " + item}
		f.gate.BatchCheck = BatchCheck{Batch: "sub-batch", Pattern: pattern, Command: action.Target}
		f.call.Key = CheckKey("sub-" + item)
		outcome, allowed, err := f.gate.settle(f.Context(), tool.Tool{}, f.call, action, f.gate.policyQuestion(f.call, action))
		switch {
		case err != nil:
			f.Fatal(err)
		case allowed:
			return "runs", nil
		case outcome.Ask != nil:
			return "asks " + outcome.Ask.Summary, outcome.Ask
		}
		return "is refused", nil
	}
	allow := func(f *fixture, first *Request) {
		f.answersKey, f.answers = first.Key, Answers{Answered: true, Allowed: true}
	}
	typed := func(f *fixture, _ *Request) { f.call.Approved = true }
	for name, c := range map[string]struct {
		answer     func(f *fixture, first *Request)
		item, want string
	}{
		"it is asked with its placeholders": {func(*fixture, *Request) {}, "b", "asks " + pattern},
		"one answer covers another member":  {allow, "b", "runs"},
		"so does a denial": {func(f *fixture, first *Request) {
			f.answersKey, f.answers = first.Key, Answers{Answered: true}
		}, "b", "is refused"},
		"and a grant": {func(f *fixture, first *Request) { f.answers.Grants = []policy.Grant{first.Grant} }, "b", "runs"},
		"but no grant for that text as a command": {func(f *fixture, _ *Request) {
			f.answers.Grants = []policy.Grant{{Kind: policy.Command, Target: pattern}}
		}, "b", "asks " + pattern},
		"a person's check needs none":       {typed, "b", "runs"},
		"a secret asks by itself":           {allow, ".env", "asks lint .env"},
		"even in a person's check":          {typed, ".env", "asks lint .env"},
		"a deny rule binds what is covered": {allow, "denied", "is refused"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, policy.Default)
			f.gate.Guard.Chain[0].Deny = []policy.Rule{{Tool: "Bash", Content: "lint denied"}}
			_, first := settle(f, "a")
			if !strings.HasPrefix(first.Key, CheckKey("sub-batch")) {
				t.Errorf("the key %q is not the batch's", first.Key)
			}
			c.answer(f, first)
			if got, _ := settle(f, c.item); got != c.want {
				t.Errorf("it %s, and should: %s", got, c.want)
			}
		})
	}
}
