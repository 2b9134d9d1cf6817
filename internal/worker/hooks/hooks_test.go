//go:build unix

package hooks

import (
	"encoding/json"
	"log/slog"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/internal/proc"
	"github.com/mcpsubagents/mcp-subagents/internal/secret"
)

const key = "a-provider-key"

func newRunner(t *testing.T, config Config) (*Runner, *strings.Builder) {
	t.Helper()
	if err := config.Validate(); err != nil {
		t.Fatal(err)
	}
	secrets, log := new(secret.Set), new(strings.Builder)
	secrets.Add(key)
	host := proc.NewHost(append(os.Environ(), "OPENAI_API_KEY="+key), secrets)
	return New(config, host, t.TempDir(), slog.New(slog.NewTextHandler(log, nil))), log
}

func written(r *Runner) string {
	data, _ := os.ReadFile(filepath.Join(r.workspace, "out"))
	return string(data)
}

func TestAHookReadsTheEventInTheWorkspace(t *testing.T) {
	r, _ := newRunner(t, Config{"posttooluse": {{Command: `cat >> out; echo "key:$OPENAI_API_KEY" >> "$WORKSPACE_DIR/out"`}}})
	event := Event{Name: PostToolUse, AgentID: "sub-1", AgentName: "a", AgentType: "nightly", Cwd: "/tree", ToolName: "Bash", ToolResponse: "$(ok)"}
	var want strings.Builder
	for _, input := range [][2]string{{"{\n\"command\": \"a && b\"}", `{"command":"a && b"}`}, {`{"cut`, `"{\"cut"`}} {
		event.ToolInput = json.RawMessage(input[0])
		if outcome := r.Run(t.Context(), event); outcome != (Outcome{}) {
			t.Fatal(outcome)
		}
		want.WriteString(`{"hook_event_name":"PostToolUse","agent_id":"sub-1","agent_name":"a","agent_type":"nightly","cwd":"/tree",` +
			`"tool_name":"Bash","tool_input":` + input[1] + `,"tool_response":"$(ok)"}` + "\nkey:\n")
	}
	if got := written(r); got != want.String() {
		t.Errorf("got  %s\nwant %s", got, &want)
	}
}

func TestMatchers(t *testing.T) {
	for _, test := range []struct {
		event, matcher, tool string
		runs                 bool
	}{
		{PreToolUse, "", "Read", true},
		{PreToolUse, "*", "Read", true},
		{PreToolUse, "Write|Edit", "Edit", true},
		{PreToolUse, " write ", "Write", true},
		{PreToolUse, "Write|Read", "AgentRead", false},
		{PreToolUse, "Task", "TaskGet", false},
		{PostToolUse, "docs__.*", "docs__search", true},
		{PostToolUse, "mcp__docs__.*", "docs__search", true},
		{PostToolUse, "mcp__.*", "Read", false},
		{PostToolUse, "nightly", "Read", false},
		{SubagentStart, "night.*", "", true},
		{SubagentStop, "night", "", false},
		{Notification, "nightly", "Bash", true},
	} {
		r, _ := newRunner(t, Config{test.event: {{Matcher: test.matcher, Command: "echo > out"}}})
		if outcome := r.Run(t.Context(), Event{Name: test.event, AgentType: "nightly", ToolName: test.tool}); outcome != (Outcome{}) {
			t.Fatal(outcome)
		}
		if ran := written(r) != ""; ran != test.runs {
			t.Errorf("%+v: ran is %v", test, ran)
		}
	}
}

func TestOnlyPreToolUseBlocksByHowItEnds(t *testing.T) {
	for _, test := range []struct {
		event           string
		hook            Hook
		blocked, logged string
	}{
		{PreToolUse, Hook{Command: "true"}, "", ""},
		{PreToolUse, Hook{Command: "echo frozen >&2; exit 2"}, "frozen", ""},
		{PreToolUse, Hook{Command: "exit 2"}, "no reason", ""},
		{PreToolUse, Hook{Command: "echo " + key + " >&2; exit 2"}, "[redacted]", ""},
		{PreToolUse, Hook{Command: "yes | head -c 9000000 >&2; echo why >&2; exit 2"}, "why", ""},
		{PreToolUse, Hook{Command: "sleep 120", TimeoutSeconds: 0.05}, "timed out after 50ms", ""},
		{PreToolUse, Hook{Command: "echo broken >&2; exit 1"}, "", "broken"},
		{PreToolUse, Hook{Command: "./missing"}, "", "exit_code=127"},
		{PostToolUse, Hook{Command: "exit 2"}, "", "exit_code=2"},
		{SubagentStop, Hook{Command: `echo '{"decision": "block"}'`}, "", "cannot send a worker back"},
		{SubagentStop, Hook{Command: "sleep 120", TimeoutSeconds: 0.05}, "", "timed out"},
	} {
		r, log := newRunner(t, Config{test.event: {test.hook, {Command: "echo > out"}}})
		block := r.Run(t.Context(), Event{Name: test.event}).Block
		if (block != "") != (test.blocked != "") || !strings.Contains(block, test.blocked) || len(block) > 2*maxStderr {
			t.Errorf("%s: got %.200v, want %q", test.hook.Command, block, test.blocked)
		}
		if !strings.Contains(log.String(), test.logged) || test.logged == "" && log.Len() > 0 {
			t.Errorf("%s: logged %q, want %q", test.hook.Command, log, test.logged)
		}
		if wentOn := written(r) != ""; wentOn != (block == "") {
			t.Errorf("%s: the next hook ran: %v", test.hook.Command, wentOn)
		}
	}
}

func TestNoHooksCostNothing(t *testing.T) {
	r, ctx := New(nil, nil, "", nil), t.Context()
	if allocations := testing.AllocsPerRun(10, func() { _ = r.Run(ctx, Event{Name: PreToolUse}) }); allocations > 0 {
		t.Errorf("%v allocations", allocations)
	}
}

func TestValidate(t *testing.T) {
	for want, config := range map[string]Config{
		`"BeforeTool"; the events are PreToolUse, `: {"BeforeTool": nil},
		"hooks.PreToolUse[1]: command is missing":   {PreToolUse: {{Command: "true"}, {Command: " "}}},
		"not a shell command line":                  {PreToolUse: {{Command: "echo 'open"}}},
		`matcher "a)|(b"`:                           {PreToolUse: {{Command: "true", Matcher: "a)|(b"}}},
		"timeout_seconds is -1":                     {PreToolUse: {{Command: "true", TimeoutSeconds: -1}}},
		"timeout_seconds is NaN":                    {PreToolUse: {{Command: "true", TimeoutSeconds: math.NaN()}}},
	} {
		if err := config.Validate(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestPrograms(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("HOME", filepath.Join(dir, "home"))
	for name, mode := range map[string]os.FileMode{"tool": 0o755, "notes.txt": 0o644} {
		if err := os.WriteFile(filepath.Join(dir, name), nil, mode); err != nil {
			t.Fatal(err)
		}
	}
	for line, want := range map[string][]string{
		"./lint-gate --strict notes.txt .":        {"lint-gate"},
		"python3 -u hooks/check.py >> log.sh":     {"hooks/check.py"},
		"jq . | sh gate && env A=1 ./tool":        {"gate", "tool"},
		`"$CLAUDE_PROJECT_DIR"/a/b; ~/bin/notify`: {"a/b", "home/bin/notify"},
		`bash -c 'cd "my hooks" && ./run'`:        {"my hooks/run"},
		"cat notes.txt; $(which x)/y; $UNKNOWN/z": nil,
	} {
		for i := range want {
			want[i] = filepath.Join(dir, want[i])
		}
		if got := (Config{PreToolUse: {{Command: line}}}).Programs(dir); !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
	}
}

func FuzzPrograms(f *testing.F) {
	for _, line := range []string{"./a b.sh", `sh -c "sh -c './a'"`, "${HOME:-x}/a <(b) $((1/0))", "${X:=y}/a", "a{1..3}/b @(x)"} {
		f.Add(line)
	}
	f.Fuzz(func(t *testing.T, line string) {
		for _, path := range (Config{PreToolUse: {{Command: line}}}).Programs("/project") {
			if !filepath.IsAbs(path) {
				t.Errorf("%q is not absolute", path)
			}
		}
	})
}

func TestAMatcherKnowsAHashedToolByItsFullName(t *testing.T) {
	r, _ := newRunner(t, Config{PreToolUse: {{Matcher: "mcp__db__drop_all", Command: "exit 2"}}})
	if r.Run(t.Context(), Event{Name: PreToolUse, ToolName: "db__drop_0a1b2c3d", ToolFullName: "db__drop_all"}).Block == "" {
		t.Error("the call was not blocked")
	}
}

func TestJSONOutput(t *testing.T) {
	prints := func(output string) string { return "echo '" + output + "'" }
	permission := func(decision, reason string) string {
		return prints(`{"hookSpecificOutput": {"permissionDecision": "` + decision + `", "permissionDecisionReason": "` + reason + `"}}`)
	}
	blocked := func(why string) Outcome { return Outcome{Block: "blocked by a PreToolUse hook: " + why} }
	stops := func(event string) Outcome {
		return Outcome{Block: "a " + event + " hook ends the work: late", Stop: true}
	}
	stop := prints(`{"continue": false, "stopReason": "late", "decision": "approve"}`)
	block := prints(`{"decision": "block", "reason": "no"}`)
	const adds = `echo '{"hookSpecificOutput": {"additionalContext": "Mind the tide."}}'`
	for _, test := range []struct {
		name, event string
		commands    []string
		want        Outcome
	}{
		{"deny", PreToolUse, []string{permission("deny", "frozen")}, blocked("frozen")},
		{"deny with no reason", PreToolUse, []string{permission("deny", "")}, blocked(noReason)},
		{"deny with exit code 1", PreToolUse, []string{permission("deny", "frozen") + "; exit 1"}, blocked("frozen")},
		{"deny after a greeting", PreToolUse, []string{"echo '[profile] hello'; " + permission("deny", "frozen")}, blocked("frozen")},
		{"deny after other JSON", PreToolUse, []string{"cat; " + permission("allow", "ok") + "; " + permission("deny", "no")}, blocked("no")},
		{"deny with a stray quote", PreToolUse, []string{permission("deny", `not "this`)}, blocked("not")},
		{"a reason is redacted and plain", PreToolUse, []string{permission("deny", key+`\u001b`)}, blocked("[redacted]\uFFFD")},
		{"the older block, on several lines", PreToolUse, []string{prints("{\n \"decision\": \"block\",\n \"reason\": \"no\"\n}")}, blocked("no")},
		{"continue false", PreToolUse, []string{stop}, stops(PreToolUse)},
		{"ask", PreToolUse, []string{permission("ask", "sure?"), permission("allow", "")}, Outcome{Ask: "a PreToolUse hook asks: sure?"}},
		{"defer asks", PreToolUse, []string{permission("defer", "later")}, Outcome{Ask: "a PreToolUse hook asks: later"}},
		{"a later deny outranks ask", PreToolUse, []string{permission("ask", "sure?"), block}, blocked("no")},
		{"exit code 2 outranks allow", PreToolUse, []string{permission("allow", "") + "; echo no >&2; exit 2"}, blocked("no")},
		{"allow", PreToolUse, []string{permission("allow", "fine")}, Outcome{}},
		{"plain text", PreToolUse, []string{"echo deny block"}, Outcome{}},
		{"its own input, printed", PreToolUse, []string{"cat"}, Outcome{}},
		{"block after a call", PostToolUse, []string{block, block}, Outcome{Block: "a PostToolUse hook objects: no\na PostToolUse hook objects: no"}},
		{"continue false after a call", PostToolUse, []string{stop}, stops(PostToolUse)},
		{"ask after a call", PostToolUse, []string{permission("ask", "")}, Outcome{}},
		{"another event", SubagentStart, []string{block}, Outcome{}},
		{"context before a call", PreToolUse, []string{adds}, Outcome{Context: "A PreToolUse hook adds: Mind the tide."}},
		{"context after a call", PostToolUse, []string{adds, block}, Outcome{
			Block: "a PostToolUse hook objects: no", Context: "A PostToolUse hook adds: Mind the tide.",
		}},
		{"context at the start", SubagentStart, []string{adds}, Outcome{Context: "A SubagentStart hook adds: Mind the tide."}},
	} {
		t.Run(test.name, func(t *testing.T) {
			config := Config{}
			for _, command := range test.commands {
				config[test.event] = append(config[test.event], Hook{Command: command})
			}
			r, _ := newRunner(t, config)
			if got := r.Run(t.Context(), Event{Name: test.event, ToolInput: json.RawMessage(`{"decision":"block"}`)}); got != test.want {
				t.Errorf("got %+v, want %+v", got, test.want)
			}
		})
	}
}
