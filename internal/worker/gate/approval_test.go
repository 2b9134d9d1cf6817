package gate

import (
	"strings"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/tool"
)

func TestDecision(t *testing.T) {
	const (
		runs    = "runs"
		asks    = "asks"
		refused = "is refused"
		denied  = "is denied"
	)
	yes := Answers{Answered: true, Allowed: true}
	grant := func(command string) []policy.Grant { return []policy.Grant{{Kind: policy.Command, Target: command}} }
	for _, test := range []struct {
		name    string
		mode    policy.Mode
		forbid  bool
		answers Answers
		want    string
		text    string
	}{
		{name: "what policy allows runs", mode: policy.Bypass, want: runs},
		{name: "what it does not settle asks", want: asks},
		{name: "what it refuses is a result with the reason", mode: policy.DontAsk, want: refused, text: "dont_ask"},
		{name: "an allowed request runs", answers: yes, want: runs},
		{name: "but no answer lifts a refusal", forbid: true, answers: yes, want: refused, text: "Bash(touch:*)"},
		{name: "a denied request gives the comment", answers: Answers{Answered: true, Comment: "no"}, want: denied, text: "denied: no"},
		{name: "or else says what to do", answers: Answers{Answered: true}, want: denied, text: "Do not try it another way"},
		{name: "a command that was always allowed runs", answers: Answers{Grants: grant("touch x")}, want: runs},
		{name: "another command asks", answers: Answers{Grants: grant("touch")}, want: asks},
		{name: "a denial outranks a grant", answers: Answers{Answered: true, Grants: grant("touch x")}, want: denied},
		{name: "always on an edit allows no command", answers: Answers{AcceptEdits: true}, want: asks},
	} {
		t.Run(test.name, func(t *testing.T) {
			f := newFixture(t, test.mode)
			if test.forbid {
				f.gate.Guard.Forbid = []policy.Rule{{Tool: "Bash", Content: "touch:*"}}
			}
			f.answersKey = newFixture(t, policy.Default).request().Key
			f.answers = test.answers
			outcome := f.outcome()
			f.equal("it ran", len(f.stages) > 0, test.want == runs)
			f.equal("it asked", outcome.Ask != nil, test.want == asks)
			f.equal("it was denied", outcome.Denied, test.want == denied)
			if test.want != refused && test.want != denied {
				f.equal("the evidence", outcome.Refused, "")
				return
			}
			f.equal("the evidence", outcome.Refused, "Bash: touch x")
			if !outcome.Failed || !strings.HasPrefix(outcome.Text, "Refused: ") || !strings.Contains(outcome.Text, test.text) {
				t.Errorf("got %+v, want a refusal with %q", outcome, test.text)
			}
		})
	}
	t.Run("a store that cannot be read is an error, unless policy allows the call", func(t *testing.T) {
		for mode, want := range map[policy.Mode]error{policy.Default: errStore, policy.Bypass: nil} {
			f := newFixture(t, mode)
			f.answersErr = errStore
			_, err := f.try(t.Context())
			f.equal("error", err, want)
			f.equal("it ran", len(f.stages) > 0, want == nil)
		}
	})
}

func (f *fixture) writes(path string) {
	f.name = "Write"
	f.action = f.gate.Guard.File(policy.Write, path)
}

func TestAlwaysOnAnEdit(t *testing.T) {
	for _, test := range []struct {
		name, path string
		sameWorker bool
		runs       bool
	}{
		{"allows that path to the template's other workers", "one", false, true},
		{"but no other path", "two", false, false},
		{"allows the same worker's other edits", "two", true, true},
		{"but not of a protected path", ".vscode/tasks.json", true, false},
		{"nor outside its directories", "../outside", true, false},
	} {
		t.Run(test.name, func(t *testing.T) {
			f := newFixture(t, policy.Default)
			f.writes("one")
			f.answers = Answers{Grants: []policy.Grant{f.request().Grant}, AcceptEdits: test.sameWorker}
			f.writes(test.path)
			f.equal("it runs unasked", f.outcome().Ask == nil, test.runs)
		})
	}
}

func TestWhatAnApprovalIsBoundTo(t *testing.T) {
	for _, test := range []struct {
		name   string
		change func(*fixture)
		runs   bool
	}{
		{"the same call runs", func(*fixture) {}, true},
		{"a later call with the same arguments asks again", func(f *fixture) { f.call.Key = "sub-1:6:0" }, false},
		{"so does the same call, if its link leads elsewhere", func(f *fixture) { f.action.Target += ".precious" }, false},
	} {
		t.Run(test.name, func(t *testing.T) {
			f := newFixture(t, policy.Default)
			f.writes("file")
			f.answersKey = f.request().Key
			f.answers = Answers{Answered: true, Allowed: true}
			test.change(f)
			f.equal("it runs", f.outcome().Ask == nil, test.runs)
		})
	}
}

// An approval that was stored before an upgrade must still find its call. These are the keys that ddc132c gives.
func TestApprovalKeysAreAStoredFormat(t *testing.T) {
	for want, action := range map[string]policy.Action{
		"sub-1:3:0/95632333ea628ad97a5477ff": {Tool: "Bash", Kind: policy.Command, Target: "make && ./run > log", Unsandboxed: true},
		"sub-1:3:0/e119744060279d4113a04b59": {Tool: "Write", Kind: policy.Write, Target: "/work/real.go", GivenPath: "/work/link.go"},
		"sub-1:3:0/5da64fbc7067aa74783da033": {Tool: "docs__se_1a2b", FullName: "docs__search", Kind: policy.MCP, Target: `{"q":"é"}`},
	} {
		t.Run(action.Tool, func(t *testing.T) {
			f := newFixture(t, policy.Default)
			f.name = action.Tool
			f.action = action
			f.equal("key", f.request().Key, want)
		})
	}
}

func TestRequest(t *testing.T) {
	t.Run("a command's has its line, and no path", func(t *testing.T) {
		f := newFixture(t, policy.Default)
		r := f.request()
		f.equal("tool, summary and path", []string{r.Tool, r.Summary, r.Path}, []string{"Bash", "touch x", ""})
		f.equal("it has a reason", r.Reason != "", true)
	})
	t.Run("an edit's has its path from the worker's directory", func(t *testing.T) {
		f := newFixture(t, policy.Default)
		f.writes("src/a.go")
		f.equal("path", f.request().Path, "src/a.go")
	})
	t.Run("a long summary starts by saying how much it leaves out", func(t *testing.T) {
		f := newFixture(t, policy.Default)
		f.action.Target = "touch " + strings.Repeat("x", 4094)
		f.equal("summary", f.request().Summary,
			"[100 more bytes are NOT SHOWN: read the agent's transcript first] "+f.action.Target[:4000])
	})
	t.Run("neither a summary nor the evidence of a refusal holds a secret", func(t *testing.T) {
		f := newFixture(t, policy.Default)
		f.action.Target = "touch " + providerKey
		r := f.request()
		f.equal("summary", r.Summary, "touch [redacted]")
		f.answersKey = r.Key
		f.answers.Answered = true
		f.equal("evidence", f.outcome().Refused, "Bash: touch [redacted]")
	})
}

func TestACallThatLiftsTheLastGuard(t *testing.T) {
	readsSecret := func(f *fixture) {
		f.name = "Read"
		f.action = f.gate.Guard.File(policy.Read, ".env")
	}
	for _, test := range []struct {
		name  string
		chain []policy.Context
	}{
		{"needs a person", []policy.Context{{}}},
		{"also if an ask rule matches first", []policy.Context{{Mode: policy.Bypass, Ask: []policy.Rule{{Tool: "Read"}}}}},
		{"or only a worker above asks", []policy.Context{{Mode: policy.Bypass}, {}}},
	} {
		t.Run(test.name, func(t *testing.T) {
			f := newFixture(t, policy.Default)
			for i := range test.chain {
				test.chain[i].Directories = f.gate.Guard.Chain[0].Directories
			}
			f.gate.Guard.Chain = test.chain
			readsSecret(f)
			r := f.request()
			f.equal("it needs a person", r.Grant.LastGuard, true)
			f.equal("how often the reason says why", strings.Count(r.Reason, ".env may hold secrets"), 1)
		})
	}
	t.Run("asks again if the leader could have given the answer", func(t *testing.T) {
		f := newFixture(t, policy.Default)
		readsSecret(f)
		f.answersKey = f.request().Key
		f.answers = Answers{Answered: true, Allowed: true}
		f.equal("it needs a person", f.request().Grant.LastGuard, true)
		f.answers.ByPerson = true
		f.equal("a person's answer lets it run", f.outcome().Text, "it ran")
	})
	t.Run("an ordinary call needs none", func(t *testing.T) {
		f := newFixture(t, policy.Default)
		f.equal("it needs a person", f.request().Grant.LastGuard, false)
	})
}

func TestACallThatAPersonGave(t *testing.T) {
	touch := []policy.Rule{{Tool: "Bash", Content: "touch:*"}}
	for _, test := range []struct {
		name            string
		context         policy.Context
		sandboxRequired bool
		runs            bool
	}{
		{name: "runs unasked", runs: true},
		{name: "also where nobody is asked", context: policy.Context{Mode: policy.DontAsk}, runs: true},
		{name: "and under an ask rule", context: policy.Context{Ask: touch}, runs: true},
		{name: "but not under a deny rule", context: policy.Context{Deny: touch}},
		{name: "nor without the sandbox that is required", sandboxRequired: true},
	} {
		t.Run(test.name, func(t *testing.T) {
			f := newFixture(t, policy.Default)
			f.gate.Guard.Chain = []policy.Context{test.context}
			f.gate.Guard.SandboxRequired = test.sandboxRequired
			f.call.Approved = true
			outcome := f.outcome()
			f.equal("it ran, and was refused", []bool{len(f.stages) > 0, outcome.Refused != ""}, []bool{test.runs, !test.runs})
		})
	}
}

func TestAPreviewIsSafeToShow(t *testing.T) {
	for _, test := range []struct{ name, given, want string }{
		{"what a screen would hide is spelled out", "+a\x1b[2K\r\u202e\u200b\n+\tb", `+a\x1b[2K\r\u202e\u200b` + "\n+\tb"},
		{"a secret is redacted", "+" + providerKey, "+[redacted]"},
		{
			"a long one says that it is cut", strings.Repeat("x", policy.MaxPreview+7),
			strings.Repeat("x", policy.MaxPreview) + "\n[Cut: 7 more bytes are NOT SHOWN. The agent's transcript has the whole call.]",
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			f := newFixture(t, policy.Default)
			f.preview = func(tool.Call) string { return test.given }
			f.equal("preview", f.request().Preview, test.want)
		})
	}
}
