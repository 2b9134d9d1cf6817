package gate

import (
	"strings"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/tool"
)

func TestTheCheckOfABatch(t *testing.T) {
	const pattern = "lint {item}"
	const ofSecret = "lint .env {item}"
	// settle takes the check of the member for an item to the gate, and says what becomes of it.
	settle := func(f *fixture, pattern, item string) (string, *Request) {
		action := policy.Action{Tool: "Bash", Kind: policy.Command, Target: strings.Replace(pattern, "{item}", item, 1)}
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
		f.answersKey, f.answers = first.Key, Answers{Answered: true, Allowed: true, ByPerson: first.Grant.LastGuard}
	}
	deny := func(f *fixture, first *Request) { f.answersKey, f.answers = first.Key, Answers{Answered: true} }
	typed := func(f *fixture, _ *Request) { f.call.Approved = true }
	for name, c := range map[string]struct {
		answer              func(f *fixture, first *Request)
		pattern, item, want string
	}{
		"it is asked with its placeholders": {func(*fixture, *Request) {}, pattern, "b", "asks " + pattern},
		"one answer covers another member":  {allow, pattern, "b", "runs"},
		"so does a denial":                  {deny, pattern, "b", "is refused"},
		"and a grant":                       {func(f *fixture, first *Request) { f.answers.Grants = []policy.Grant{first.Grant} }, pattern, "b", "runs"},
		"but no grant for that text as a command": {func(f *fixture, _ *Request) {
			f.answers.Grants = []policy.Grant{{Kind: policy.Command, Target: pattern}}
		}, pattern, "b", "asks " + pattern},
		"a person's check needs none":       {typed, pattern, "b", "runs"},
		"a secret asks by itself":           {allow, pattern, ".env", "asks lint .env"},
		"even in a person's check":          {typed, pattern, ".env", "asks lint .env"},
		"but not after a denial":            {deny, pattern, ".env", "is refused"},
		"the check's own secret asks once":  {allow, ofSecret, "b", "runs"},
		"and covers no other":               {allow, ofSecret, ".env.local", "asks lint .env .env.local"},
		"a deny rule binds what is covered": {allow, pattern, "denied", "is refused"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, policy.Default)
			f.gate.Guard.Chain[0].Deny = []policy.Rule{{Tool: "Bash", Content: "lint denied"}}
			_, first := settle(f, c.pattern, "a")
			if !strings.HasPrefix(first.Key, CheckKey("sub-batch")) {
				t.Errorf("the key %q is not the batch's", first.Key)
			}
			c.answer(f, first)
			if got, _ := settle(f, c.pattern, c.item); got != c.want {
				t.Errorf("it %s, and should: %s", got, c.want)
			}
		})
	}
}
