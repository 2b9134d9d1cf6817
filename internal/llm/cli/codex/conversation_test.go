package codex

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tmc/langchaingo/llms"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/fault"
)

func openTurn(lines ...string) []string {
	return slices.Concat(result(`{}`), []string{notice("turn/started", `"turn":{"id":"turn-1"}`)}, lines)
}

func wholeTurn(lines ...string) []string {
	return append(openTurn(lines...), ended(`"status":"completed"`))
}

func ended(fields string) string     { return notice("turn/completed", `"turn":{`+fields+`}`) }
func started(fields string) string   { return notice("item/started", `"item":{`+fields+`}`) }
func completed(fields string) string { return notice("item/completed", `"item":{`+fields+`}`) }
func delta(piece string) string {
	return notice("item/agentMessage/delta", fmt.Sprintf(`"delta":%q`, piece))
}

func count(turn string, total int) string {
	return notice("thread/tokenUsage/updated", fmt.Sprintf(
		`"turnId":%q,"tokenUsage":{"total":{"totalTokens":%d},"last":{"inputTokens":9,"cachedInputTokens":4,"outputTokens":1}}`,
		turn, total))
}

// prompt opens a conversation, and runs one turn.
func (f *fake) prompt(t *testing.T) error {
	t.Helper()
	conversation, err := Driver{}.Open(t.Context(), f.environment, f.setup())
	must(t, err)
	_, err = conversation.Prompt(t.Context(), []llms.ContentPart{llms.TextPart("Go.")})
	return err
}

func TestWhatATurnReports(t *testing.T) {
	const (
		message = `"type":"agentMessage"`
		ours    = `"type":"mcpToolCall","server":"worker","tool":"Read"`
		used    = "{9 4 0 1}"
	)
	first := count("turn-1", 10)
	second := count("turn-1", 20)
	for name, test := range map[string]struct{ lines, want []string }{
		"live text": {
			[]string{notice("item/reasoning/summaryTextDelta", `"delta":"hm"`), started(message), delta("a"), delta("b"),
				completed(message + `,"text":"ab"`), first},
			[]string{"thinks hm", "new", "a", "b", used},
		},
		"text in one piece": {[]string{started(message), completed(message + `,"text":"ab"`)}, []string{"new", "ab"}},
		"a tool of the worker": {
			[]string{started(message), delta("a"), started(ours), completed(ours), first, second},
			[]string{"new", "a", "calls", "new", used, used},
		},
		"a patch, then no answer": {
			[]string{started(message), delta("Patched."), first, second},
			[]string{"new", "Patched.", used, used, "refused"},
		},
		"a patch, then an answer": {[]string{first, started(message), delta("a"), second}, []string{used, "new", "refused", "a", used}},
		"a resource": {
			[]string{started(`"type":"mcpToolCall","server":"worker","tool":"read_mcp_resource"`), first, second},
			[]string{used, used, "refused"},
		},
		"a compaction":    {[]string{started(`"type":"contextCompaction"`), first, second}, []string{used, used}},
		"repeated counts": {[]string{count("turn-0", 10), first, second, second}, []string{used}},
		"a broken stream": {[]string{started(message), delta("a"), notice("error", `"willRetry":true`)}, []string{"new", "a", "new"}},
		"noise": {
			[]string{"", notice("warning", `"message":"a"`), strings.Replace(delta("a"), "thread-1", "thread-2", 1)}, nil,
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFake(t, script{"turn/start": wholeTurn(test.lines...)})
			must(t, f.prompt(t))
			if want := append([]string{"session thread-1"}, test.want...); !slices.Equal(f.events, want) {
				t.Errorf("got %q, want %q", f.events, want)
			}
		})
	}
}

func TestARequestOfCodexIsRefused(t *testing.T) {
	f := newFake(t, script{
		"turn/start": openTurn(`{"id":"r1","method":"item/fileChange/requestApproval","params":{}}`),
		"":           {ended(`"status":"completed"`)}, // The answer has no method.
	})
	must(t, f.prompt(t))
	if log := f.log(t); !strings.HasPrefix(log[len(log)-2], `{"error":`) || !strings.HasSuffix(log[len(log)-2], `"id":"r1"}`) {
		t.Errorf("the answer is %s", log[len(log)-2])
	}
}

func TestATurnThatFails(t *testing.T) {
	tooLong := `{"id":$ID,"error":{"message":"Input exceeds the maximum","data":{"input_error_code":"input_too_large"}}}`
	for name, test := range map[string]struct {
		lines []string
		kind  fault.Kind
		words string
	}{
		"a crash":            {openTurn(delta("a"), crash), fault.Unreachable, "exit code 3"},
		"other output":       {openTurn(`{"method":"cut`), fault.Rejected, "something other"},
		"an interruption":    {openTurn(delta("a"), ended(`"status":"interrupted"`)), fault.Unreachable, "interrupted"},
		"a command that ran": {wholeTurn(started(`"type":"commandExecution"`)), fault.Rejected, "tool of its own"},
		"too long a prompt":  {[]string{tooLong}, fault.Overflow, "exceeds"},
	} {
		t.Run(name, func(t *testing.T) {
			wantFault(t, newFake(t, script{"turn/start": test.lines}).prompt(t), test.kind, test.words)
		})
	}
}

func TestALimitLastsUntilItsFullWindowResets(t *testing.T) {
	windows := fmt.Sprintf(`"rateLimits":{"primary":{"usedPercent":100,"resetsAt":%d},"secondary":{"usedPercent":40,"resetsAt":%d}}`,
		time.Now().Add(2*time.Hour).Unix(), time.Now().Add(90*time.Hour).Unix())
	f := newFake(t, script{"turn/start": openTurn(notice("account/rateLimits/updated", windows),
		ended(`"status":"failed","error":{"message":"You’ve hit your usage limit.","codexErrorInfo":"usageLimitExceeded"}`))})
	if wait := wantFault(t, f.prompt(t), fault.Limit, "usage limit"); wait.Round(time.Hour) != 2*time.Hour {
		t.Errorf("it lasts %s", wait)
	}
}
