// Package wiretest stands in for a provider in the tests of an API's package. It opens no socket.
package wiretest

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/tmc/langchaingo/llms"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/fault"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/wire"
)

// Provider gives the same answer to every request, and keeps the last.
type Provider struct {
	Answer string

	Request *http.Request
	Body    string
}

// Endpoint returns an endpoint at https://provider.test/v1 that leads to the provider.
func (p *Provider) Endpoint() *wire.Endpoint {
	return &wire.Endpoint{
		Client: &http.Client{Transport: p}, Base: &url.URL{Scheme: "https", Host: "provider.test", Path: "/v1"},
		Credentials: noCredentials{}, Timeout: time.Minute,
	}
}

// RoundTrip implements http.RoundTripper.
func (p *Provider) RoundTrip(request *http.Request) (*http.Response, error) {
	body, err := io.ReadAll(request.Body)
	p.Request = request
	p.Body = string(body)
	return &http.Response{StatusCode: http.StatusOK, Header: http.Header{}, Body: io.NopCloser(strings.NewReader(p.Answer))}, err
}

type noCredentials struct{}

func (noCredentials) Authorize(*http.Request) error            { return nil }
func (noCredentials) Renew(context.Context, *fault.Error) bool { return false }

// Stream returns server-sent events with this data. Each may span lines.
func Stream(events ...string) string {
	var stream strings.Builder
	for _, data := range events {
		stream.WriteString("data: " + strings.ReplaceAll(data, "\n", "\ndata: ") + "\n\n")
	}
	return stream.String()
}

// Ask calls a model named m with one user message, followed by more.
func Ask(ctx context.Context, model llms.Model, more []llms.MessageContent, options ...llms.CallOption) (wire.Reply, error) {
	messages := append([]llms.MessageContent{llms.TextParts(llms.ChatMessageTypeHuman, "Go.")}, more...)
	response, err := model.GenerateContent(ctx, messages, append([]llms.CallOption{llms.WithModel("m")}, options...)...)
	reply, _ := wire.ReplyIn(response)
	return reply, err
}

// Show returns the options that add a reply's thinking and text to two strings as they arrive.
func Show(thinking, text *string) []llms.CallOption {
	add := func(to *string, piece []byte) error {
		*to += string(piece)
		return nil
	}
	return []llms.CallOption{
		llms.WithStreamingFunc(func(_ context.Context, piece []byte) error { return add(text, piece) }),
		llms.WithStreamingReasoningFunc(func(_ context.Context, piece, _ []byte) error { return add(thinking, piece) }),
	}
}

// History returns a reply, and the result "done" for each of its calls, as the next request holds them.
func History(reply wire.Reply, stale bool) []llms.MessageContent {
	messages := []llms.MessageContent{llms.TextParts(llms.ChatMessageTypeAI, reply.Text)}
	if reply.Native != nil {
		messages[0].Parts = append(messages[0].Parts, wire.Native{JSON: reply.Native, Stale: stale})
	}
	for _, call := range reply.Calls {
		function := call.FunctionCall
		messages[0].Parts = append(messages[0].Parts, wire.ToolCall(call.ID, function.Name, wire.ObjectOrEmpty(function.Arguments)))
		result := llms.ToolCallResponse{ToolCallID: call.ID, Name: function.Name, Content: "done"}
		messages = append(messages, llms.MessageContent{Role: llms.ChatMessageTypeTool, Parts: []llms.ContentPart{result}})
	}
	return messages
}

// Replies holds, by name, answers with the reply that each must give. The reply's native form is given apart, as text.
type Replies map[string]struct {
	Answer string
	Want   wire.Reply
	Native string
}

// Check runs a subtest for each answer.
func (r Replies) Check(t *testing.T, newModel func(*wire.Endpoint) llms.Model) {
	for name, test := range r {
		t.Run(name, func(t *testing.T) {
			got, err := Ask(t.Context(), newModel((&Provider{Answer: test.Answer}).Endpoint()), nil)
			if string(got.Native) != test.Native {
				t.Errorf("the native form is %s, want %s", got.Native, test.Native)
			}
			got.Native = nil
			if err != nil || !reflect.DeepEqual(got, test.Want) {
				t.Errorf("got %+v and %v, want %+v", got, err, test.Want)
			}
		})
	}
}

// Failures holds, by name, answers with the kind of fault that each must give, and words of its message.
type Failures map[string]struct {
	Answer string
	Kind   fault.Kind
	Words  string
}

// Check runs a subtest for each answer.
func (f Failures) Check(t *testing.T, newModel func(*wire.Endpoint) llms.Model) {
	for name, test := range f {
		t.Run(name, func(t *testing.T) {
			_, err := Ask(t.Context(), newModel((&Provider{Answer: test.Answer}).Endpoint()), nil)
			if got, ok := errors.AsType[*fault.Error](err); !ok || got.Kind != test.Kind || !strings.Contains(got.Message, test.Words) {
				t.Errorf("got %#v, want kind %d and %q", err, test.Kind, test.Words)
			}
		})
	}
}

// CheckCuts fails unless an answer that is cut at any byte gives an error or the whole reply.
func CheckCuts(t *testing.T, ask func(*testing.T, string, ...llms.CallOption) (wire.Reply, error), answer string) {
	whole, err := ask(t, answer)
	for size := range len(answer) {
		if got, cutErr := ask(t, answer[:size]); err != nil || (cutErr == nil && !reflect.DeepEqual(got, whole)) {
			t.Fatalf("%q gave %+v, and all of it %+v and %v", answer[:size], got, whole, err)
		}
	}
}

// Fuzz holds an API's reader to this: any answer gives either a *fault.Error, or a sound reply that can be sent back.
func Fuzz(f *testing.F, newModel func(*wire.Endpoint) llms.Model, answers ...string) {
	for _, answer := range answers {
		f.Add(answer)
	}
	f.Fuzz(func(t *testing.T, answer string) {
		provider := &Provider{Answer: answer}
		model := newModel(provider.Endpoint())
		reply, err := Ask(t.Context(), model, nil)
		if err != nil {
			if _, classified := errors.AsType[*fault.Error](err); !classified {
				t.Fatalf("the error %#v is no *fault.Error", err)
			}
			return
		}
		if reply.Stop != wire.Finished && len(reply.Calls) > 0 {
			t.Errorf("an unfinished reply has calls: %+v", reply)
		}
		taken := map[string]bool{"": true}
		for _, call := range reply.Calls {
			if taken[call.ID] {
				t.Errorf("the id %q is empty or taken", call.ID)
			}
			taken[call.ID] = true
		}
		for _, stale := range []bool{false, true} {
			if _, err := Ask(t.Context(), model, History(reply, stale)); err != nil || !json.Valid([]byte(provider.Body)) {
				t.Errorf("sending the reply back gave %v, and the request %s", err, provider.Body)
			}
		}
	})
}
