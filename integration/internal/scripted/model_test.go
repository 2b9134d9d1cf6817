package scripted_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/integration/internal/scripted"
)

const (
	chatPath, messagesPath = "/v1/chat/completions", "/v1/messages"

	cue        = `{"role":"user","content":"(script 1)"}`
	chatCall   = `{"role":"assistant","tool_calls":[{"id":"a","function":{"name":"Read","arguments":"{}"}}]}`
	chatResult = `{"role":"tool","tool_call_id":"a","content":"text"}`
	toolUse    = `{"role":"assistant","content":[{"type":"tool_use","id":"a","name":"Read","input":{}}]}`
	toolResult = `{"type":"tool_result","tool_use_id":"a","content":"text"}`
	answer     = `{"role":"assistant","content":"an answer"}`
	more       = `{"role":"user","content":"more"}`
)

func start(t *testing.T) *scripted.Model {
	m := scripted.Start()
	t.Cleanup(m.Close)
	return m
}

// post returns the model's answer, or the error's text. fields are further members of the request, with a comma.
func post(ctx context.Context, m *scripted.Model, path, fields string, messages ...string) string {
	body := fmt.Sprintf(`{"model":"m","max_tokens":9,%s"messages":[%s]}`, fields, strings.Join(messages, ","))
	request, _ := http.NewRequestWithContext(ctx, http.MethodPost, m.URL()+path, strings.NewReader(body))
	request.Header.Set("Anthropic-Version", "2023-06-01")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return string(text)
}

func TestConversations(t *testing.T) {
	for _, c := range []struct {
		name, path, fields string
		messages           []string
		want               string
		rejected           bool
	}{
		{"first step", chatPath, "", []string{cue}, `"finish_reason":"tool_calls"`, false},
		{"second step", chatPath, "", []string{cue, chatCall, chatResult}, "read: text", false},
		{"streamed", chatPath, `"stream":true,`, []string{cue}, "data: [DONE]", false},
		{"a later cue takes over", chatPath, "", []string{cue, answer, `{"role":"user","content":"(script 2)"}`}, "the other", false},
		{"anthropic first step", messagesPath, "", []string{cue}, `"stop_reason":"tool_use"`, false},
		{"anthropic second step", messagesPath, "", []string{cue, toolUse, `{"role":"user","content":[` + toolResult + `]}`}, "read: text", false},
		{"no cue", chatPath, "", []string{more}, "cue", true},
		{"past the end", chatPath, "", []string{cue, answer, more, answer, more}, "no step 2", true},
		{"unanswered call", chatPath, "", []string{cue, chatCall, more}, "unanswered", true},
		{"answered twice", chatPath, "", []string{cue, chatCall, chatResult, chatResult}, "no open call", true},
		{"repeated id", chatPath, "", []string{cue, chatCall, chatResult, chatCall, chatResult}, "repeated call id", true},
		{"broken arguments", chatPath, "", []string{cue, strings.Replace(chatCall, `"{}"`, `"{"`, 1), chatResult}, "not JSON", true},
		{"empty message", chatPath, "", []string{cue, `{"role":"assistant","content":""}`, more}, "empty", true},
		{"assistant last", chatPath, "", []string{cue, answer}, "cannot end", true},
		{"bad tool name", chatPath, `"tools":[{"function":{"name":"a.b"}}],`, []string{cue}, "tool name", true},
		{"anthropic text before a result", messagesPath, "", []string{cue, toolUse, `{"role":"user","content":[{"type":"text","text":"x"},` + toolResult + `]}`}, "unanswered", true},
		{"anthropic blank block", messagesPath, "", []string{cue, `{"role":"user","content":" "}`}, "blank", true},
	} {
		t.Run(c.name, func(t *testing.T) {
			m := start(t)
			m.Script(scripted.Call("Read", nil), scripted.Func(func(r *scripted.Request) scripted.Reply { return scripted.Say("read: " + r.Last().Text) }))
			m.Script(scripted.Say("the other"))
			got := post(t.Context(), m, c.path, c.fields, c.messages...)
			if rejections := m.Rejections(); !strings.Contains(got, c.want) || (len(rejections) > 0) != c.rejected {
				t.Errorf("got %s with the rejections %v, want %q", got, rejections, c.want)
			}
		})
	}
}

func TestAHeldStepOutlastsAClientThatHangsUp(t *testing.T) {
	m, held := start(t), scripted.Hold(scripted.Say("at last"))
	script := m.Script(held)
	ctx, hangUp := context.WithCancel(t.Context())
	go post(ctx, m, chatPath, "", cue)
	<-held.Reached()
	hangUp()
	<-script.Requests()[0].Ended

	answered := make(chan string)
	go func() { answered <- post(t.Context(), m, chatPath, "", cue) }()
	if _, err := script.Await(t.Context(), 1); err != nil {
		t.Fatal(err)
	}
	held.Release()
	if got := <-answered; !strings.Contains(got, "at last") || script.Count() != 2 {
		t.Errorf("got %s after %d requests", got, script.Count())
	}
}

func TestMidway(t *testing.T) {
	for path, end := range map[string]string{chatPath: "[DONE]", messagesPath: "message_stop"} {
		for _, c := range []struct {
			name   string
			step   scripted.Step
			failed bool
			whole  bool
		}{
			{"go on", scripted.GoOn, false, true},
			{"break off", scripted.BreakOff, false, false},
			{"fail", scripted.Fail(0, "overloaded_error", "busy"), true, false},
		} {
			t.Run(c.name+path, func(t *testing.T) {
				m := start(t)
				m.Script(scripted.Say("AABBCCDD").Midway(c.step))
				got := post(t.Context(), m, path, `"stream":true,`, cue)
				for part, want := range map[string]bool{`"BB"`: true, `"CC"`: c.whole, end: c.whole, "busy": c.failed} {
					if strings.Contains(got, part) != want {
						t.Errorf("%s is in the stream: %t, want %t:\n%s", part, !want, want, got)
					}
				}
			})
		}
	}
}

func TestRequestsOfCLIs(t *testing.T) {
	const (
		tools  = `"stream":true,"tools":[{"type":"namespace","name":"ours","tools":[{"name":"Read"}]}],`
		called = `{"type":"function_call","call_id":"a","namespace":"ours","name":"Read","arguments":"{}"}`
		result = `{"type":"function_call_output","call_id":"a","output":[{"type":"input_text","text":"text"}]}`
	)
	for _, c := range []struct{ name, path, fields, want string }{
		{"a side request", messagesPath + "?beta=true", "", "A title"},
		{"a count", messagesPath + "/count_tokens", "", "input_tokens"},
		{"a call in a namespace", "/v1/responses", tools + `"input":[` + cue + `],`, `"name":"Read","namespace":"ours"`},
		{
			"a call of a custom tool", "/v1/responses", tools + `"input":[` + strings.Join([]string{cue, answer, called, result}, ",") + `],`,
			`"input":"show(text)","name":"exec","type":"custom_tool_call"`,
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			m := start(t)
			m.Script(
				scripted.Func(func(r *scripted.Request) scripted.Reply { return scripted.Call(r.Tools[0].Name, nil) }),
				scripted.Func(func(r *scripted.Request) scripted.Reply {
					return scripted.Reply{}.AndRaw("exec", "show("+r.Last().Text+")")
				}),
			)
			if got := post(t.Context(), m, "/cli"+c.path, c.fields, cue); !strings.Contains(got, c.want) {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}
}
