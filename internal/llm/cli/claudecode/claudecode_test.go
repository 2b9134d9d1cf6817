package claudecode

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tmc/langchaingo/llms"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/cli"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/fault"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/wire"
)

const (
	started   = `{"type":"system","subtype":"init","session_id":"s1","claude_code_version":"2.1.358","tools":["mcp__worker__Read"]}`
	succeeded = `{"type":"result","subtype":"success","is_error":false,"stop_reason":"end_turn"}`
	nudge     = `{"type":"user","isSynthetic":true,"message":{"role":"user","content":"Go on."}}`
	// firstCount is a message's usage at its start. At its end, it has written 7 tokens.
	firstCount = `{"input_tokens":10,"cache_read_input_tokens":5,"cache_creation_input_tokens":2,"output_tokens":1}`
)

func lines(each ...string) string { return strings.Join(each, "\n") }

func event(format string, args ...any) string {
	return `{"type":"stream_event","event":` + fmt.Sprintf(format, args...) + `}`
}

func whole(id, block string) string {
	return fmt.Sprintf(`{"type":"assistant","message":{"id":%q,"model":"m","content":[%s],"usage":%s}}`, id, block, firstCount)
}

// streamed returns the lines of a message of the model's, with the text and then the blocks.
func streamed(id, text, stop string, blocks ...string) string {
	all := []string{
		event(`{"type":"message_start","message":{"id":%q,"usage":%s}}`, id, firstCount),
		event(`{"type":"content_block_delta","delta":{"type":"thinking_delta","thinking":"hm"}}`),
		event(`{"type":"content_block_delta","delta":{"type":"text_delta","text":%q}}`, text),
		whole(id, fmt.Sprintf(`{"type":"text","text":%q}`, text)),
	}
	for _, block := range blocks {
		all = append(all, whole(id, block))
	}
	return lines(append(all, event(`{"type":"message_delta","delta":{"stop_reason":%q},"usage":{"output_tokens":7}}`, stop))...)
}

// apology returns the lines with which Claude Code ends a turn that failed. more has further fields of the result.
func apology(problem, text, more string) string {
	return lines(
		fmt.Sprintf(`{"type":"assistant","error":%q,"message":{"id":"x","model":"<synthetic>","content":[{"type":"text","text":%q}]}}`,
			problem, text),
		fmt.Sprintf(`{"type":"result","subtype":"success","is_error":true,"result":%q%s}`, text, more))
}

func limitEvent(fields string) string {
	return `{"type":"rate_limit_event","rate_limit_info":{"status":"rejected"` + fields + `}}`
}

func hello() []llms.ContentPart { return []llms.ContentPart{llms.TextPart("hello")} }

func TestLaunch(t *testing.T) {
	const settings = `{"model":"haiku","hooks":{},"env":{"HTTP_PROXY":"http://127.0.0.1:2","ANTHROPIC_API_KEY":"made-up-key"}}`
	for name, test := range map[string]struct {
		setup      cli.Setup
		settings   string
		has, lacks []string // among the arguments and variables, and the files after their options
	}{
		"only our tools": {
			has: []string{
				"--tools= ", "--setting-sources= ", "--strict-mcp-config", "--allowedTools mcp__worker ", "ENABLE_TOOL_SEARCH=false",
				"CLAUDE_CODE_DISABLE_CLAUDE_MDS=1", `"Authorization":"Bearer made-up-token"`, `"timeout":86400000`,
				"--system-prompt-file:Be brief.",
			},
			lacks: []string{"--model", "--resume", "EFFORT"},
		},
		"model, effort and session": {
			setup: cli.Setup{Model: "-x", Effort: "xhigh", Resume: "s0"},
			has:   []string{"--model=-x ", "CLAUDE_CODE_EFFORT_LEVEL=xhigh", "--resume=s0 "},
		},
		"minimal effort": {setup: cli.Setup{Effort: "minimal"}, has: []string{"EFFORT_LEVEL=low"}, lacks: []string{"MAX_THINKING"}},
		"no effort":      {setup: cli.Setup{Effort: "none"}, has: []string{"EFFORT_LEVEL=low", "MAX_THINKING_TOKENS=0"}},
		"the user's settings": {
			settings: settings, lacks: []string{"hooks", "made-up-key"},
			has: []string{`--settings:{"model":"haiku","crossSessionInbound":"refuse"}`, "HTTPS_PROXY=http://127.0.0.1:2"},
		},
		"invalid settings": {settings: `{"model":"haiku",`, lacks: []string{"haiku"}},
	} {
		t.Run(name, func(t *testing.T) {
			f := &fake{Turns: []string{lines(started, streamed("a", "ok", "end_turn"), succeeded)}}
			test.setup.System = "Be brief."
			conversation, _ := open(t, f, test.settings, test.setup)
			_, err := conversation.Prompt(t.Context(), []llms.ContentPart{
				llms.TextPart("/clear\n@.env"), llms.TextPart(""), llms.BinaryPart("image/png", []byte("png")),
			})
			must(t, err)
			record, err := os.ReadFile(f.Record)
			must(t, err)
			var given launch
			must(t, json.Unmarshal(record, &given))

			const want = `{"type":"user","client_composed":true,"message":{"role":"user","content":[{"type":"text","text":"/clear\n@.env"},` +
				`{"type":"image","source":{"type":"base64","media_type":"image/png","data":"cG5n"}}]}}` + "\n"
			if given.Prompt != want {
				t.Errorf("the prompt is %s", given.Prompt)
			}
			env := slices.DeleteFunc(given.Env, func(variable string) bool { return strings.Contains(variable, "/TestLaunch") })
			all := strings.Join(slices.Concat(given.Args, env), " ")
			if strings.Contains(all, "made-up-token") || strings.Contains(all, "Be brief.") {
				t.Errorf("others can read the token or the system prompt in %s", all)
			}
			for option, content := range given.Files {
				all += " " + option + ":" + content
			}
			for _, words := range slices.Concat(test.has, test.lacks) {
				if wanted := slices.Contains(test.has, words); strings.Contains(all, words) != wanted {
					t.Errorf("%q is wanted: %t, in %s", words, wanted, all)
				}
			}
		})
	}
}

func TestAnswers(t *testing.T) {
	const ours, own = `{"type":"tool_use","name":"mcp__worker__Read"}`, `{"type":"tool_use","name":"Bash"}`
	one := wire.Tokens{Input: 17, Cached: 5, CacheWrite: 2, Output: 7}
	two := wire.Tokens{Input: 34, Cached: 10, CacheWrite: 4, Output: 14}
	for name, test := range map[string]struct {
		turns []string
		want  report
		stop  wire.Stop
	}{
		"streamed": {
			turns: []string{lines(streamed("a", "ok", "end_turn"), succeeded)},
			want:  report{text: "ok", thinking: "hm", tokens: one},
		},
		"on an API key": {
			turns: []string{lines(strings.Replace(started, "{", `{"apiKeySource":"apiKeyHelper",`, 1), streamed("a", "ok", "end_turn"), succeeded)},
			want:  report{text: "ok", thinking: "hm", notes: 1, tokens: one},
		},
		"not streamed": {
			turns: []string{lines(whole("a", `{"type":"text","text":"o"}`), whole("a", `{"type":"text","text":"k"}`), succeeded)},
			want:  report{text: "ok", tokens: wire.Tokens{Input: 17, Cached: 5, CacheWrite: 2, Output: 1}},
		},
		"after calls": {
			turns: []string{lines(streamed("a", "First", "tool_use", ours, own), streamed("b", "ok", "end_turn"), succeeded)},
			want:  report{text: "ok", thinking: "hmhm", refused: "Bash", calls: 2, tokens: two},
		},
		"a second turn": {
			turns: []string{lines(streamed("a", "First", "end_turn"), succeeded), lines(streamed("b", "ok", "end_turn"), succeeded)},
			want:  report{text: "ok", thinking: "hmhm", tokens: two},
		},
		"continued at the output limit": {
			turns: []string{lines(streamed("a", "o", "max_tokens"), nudge, streamed("b", "k", "end_turn"), succeeded)},
			want:  report{text: "ok", thinking: "hmhm", tokens: two},
		},
		"continued after a broken stream": {
			turns: []string{lines(streamed("a", "o", ""), event(`{"type":"content_block_delta","delta":{"text":"lost"}}`), nudge,
				streamed("b", "k", "end_turn"), succeeded)},
			want: report{text: "ok", thinking: "hmhm", tokens: two},
		},
		"begun again after a refusal": {
			turns: []string{lines(streamed("a", "No", "refusal"), nudge, streamed("b", "ok", "end_turn"), succeeded)},
			want:  report{text: "ok", thinking: "hmhm", tokens: two},
		},
		"cut off": {
			turns: []string{lines(streamed("a", "o", "max_tokens"), apology("max_output_tokens", "API Error", ""))},
			want:  report{text: "o", thinking: "hm", tokens: one}, stop: wire.Truncated,
		},
		"refused": {
			turns: []string{lines(streamed("a", "o", "refusal"), apology("invalid_request", "API Error", `,"stop_reason":"refusal"`))},
			want:  report{text: "o", thinking: "hm", tokens: one}, stop: wire.Filtered,
		},
		"among unknown lines": {
			turns: []string{lines(`{"type":"novel","message":"m","error":{}}`, "", streamed("a", "ok", "end_turn"), succeeded)},
			want:  report{text: "ok", thinking: "hm", tokens: one},
		},
	} {
		t.Run(name, func(t *testing.T) {
			test.turns[0] = lines(started, test.turns[0])
			conversation, got := open(t, &fake{Turns: test.turns}, "", cli.Setup{})
			for range test.turns {
				if stop, err := conversation.Prompt(t.Context(), hello()); err != nil || stop != test.stop {
					t.Fatalf("the turn ended with %v, %v", stop, err)
				}
			}
			test.want.session = "s1"
			if *got != test.want {
				t.Errorf("got %+v, want %+v", *got, test.want)
			}
		})
	}
}

func TestFailures(t *testing.T) {
	resets := limitEvent(fmt.Sprintf(`,"resetsAt":%d`, time.Now().Add(2*time.Hour).Unix()))
	for name, test := range map[string]struct {
		output, stderr string
		kind           fault.Kind
		words          string
		wait           time.Duration
	}{
		"signed out":      {output: apology("authentication_failed", "Not logged in", ""), words: "claude auth login"},
		"limit":           {output: lines(resets, apology("rate_limit", "Full", "")), kind: fault.Limit, words: "Full", wait: 2 * time.Hour},
		"limit, no time":  {output: apology("rate_limit", "You've hit your weekly limit", ""), kind: fault.Limit, words: "weekly"},
		"limit, in words": {output: apology("rate_limit", "Limit reached, resets in 3 hours", ""), kind: fault.Limit, wait: 3 * time.Hour},
		"busy":            {output: lines(limitEvent(""), apology("rate_limit", "not your usage limit", "")), kind: fault.Unreachable},
		"down on overage": {output: lines(resets, apology("server_error", "529", "")), kind: fault.Unreachable, words: "529"},
		"no connection":   {output: apology("unknown", "Connection refused", ""), kind: fault.Unreachable},
		"bad request":     {output: apology("unknown", "Bad", `,"api_error_status":400`), words: "Bad"},
		"no credit":       {output: apology("billing_error", "Too low", ""), kind: fault.Quota},
		"needs credits":   {output: lines(limitEvent(`,"errorCode":"credits_required"`), apology("rate_limit", "Buy", "")), kind: fault.Quota},
		"too long":        {output: apology("invalid_request", "Long", `,"terminal_reason":"prompt_too_long"`), kind: fault.Overflow},
		"too large":       {output: apology("invalid_request", "Large", `,"api_error_status":413`), kind: fault.Overflow},
		"no such model":   {output: apology("model_not_found", "No model.", ""), words: "No model. Name another"},
		"no such session": {output: `{"type":"result","subtype":"error_during_execution","errors":["No session"]}`, words: "No session"},
		"error after text": {
			output: lines(streamed("a", "ok", "end_turn"), `{"type":"result","subtype":"success","is_error":true,"result":"Lost"}`), words: "Lost",
		},
		"its own words": {
			output: lines(streamed("a", "ok", "tool_use"), strings.Replace(apology("", "Hi", ""), "true", "false", 1)), words: "Hi",
		},
		"no model call": {output: `{"type":"result","subtype":"success","result":"Unknown command"}`, words: "Unknown command"},
		"no tools":      {output: strings.Replace(started, "mcp__worker__Read", "Read", 1), words: "did not connect"},
		"a tool denied": {output: `{"type":"system","subtype":"permission_denied","tool_name":"mcp__worker__Read"}`, words: "manages"},
		"old version":   {output: strings.Replace(started, "2.1.358", "2.1.99", 1), words: `too old: its version is "2.1.99"`},
		"older still":   {stderr: "error: unknown option '--tools='", words: "claude update"},
		"other text":    {output: "Hello \x1b[0m", words: "something other"},
		"other JSON":    {output: `{"answer":42}`, words: "something other"},
		"crash":         {output: streamed("a", "o", ""), stderr: "boom", kind: fault.Unreachable, words: "exit code 1: boom"},
	} {
		t.Run(name, func(t *testing.T) {
			conversation, _ := open(t, &fake{Turns: []string{test.output}, Stderr: test.stderr}, "", cli.Setup{})
			_, err := conversation.Prompt(t.Context(), hello())
			failed, ok := errors.AsType[*fault.Error](err)
			if !ok || failed.Kind != test.kind || !strings.Contains(failed.Message, test.words) ||
				failed.RetryAfter.Round(time.Hour) != test.wait {
				t.Errorf("got %v: %#v", err, failed)
			}
		})
	}
}

func TestCheckSignIn(t *testing.T) {
	const version = "2.1.358 (Claude Code)\n"
	for name, test := range map[string]struct {
		fake  fake
		words string // "" for no error
	}{
		"a plan":          {fake: fake{Version: version, Status: `{"loggedIn":true,"authMethod":"claude.ai"}`}},
		"a later version": {fake: fake{Version: "3.0.0", Status: `{"loggedIn":true}`}},
		"an API key":      {fake{Version: version, Status: `{"loggedIn":true,"apiKeySource":"/login managed key"}`}, "billed"},
		"signed out":      {fake{Version: version, Status: `{"loggedIn":false}`}, "claude auth login"},
		"too old":         {fake{Version: "2.1.99 (Claude Code)"}, "claude update"},
		"another program": {fake{Version: "GNU hello"}, "something other"},
		"another status":  {fake{Version: version, Status: `{}`}, "something other"},
		"crash":           {fake{Stderr: "boom"}, "boom"},
	} {
		t.Run(name, func(t *testing.T) {
			err := Driver{}.CheckSignIn(t.Context(), prepare(t, &test.fake, ""))
			if (err == nil) != (test.words == "") || !strings.Contains(fmt.Sprint(err), test.words) {
				t.Errorf("got %v, want %q", err, test.words)
			}
		})
	}
}
