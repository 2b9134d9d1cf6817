package llm

import (
	"os"
	"strings"
	"testing"
)

// TestLive runs a tool loop on real models, which costs a little money. It needs their keys, and their names:
//
//	LIVE_MODELS=anthropic,openai go test -run Live -v ./internal/llm
func TestLive(t *testing.T) {
	names := os.Getenv("LIVE_MODELS")
	if names == "" {
		t.Skip("set LIVE_MODELS and the providers' keys to call real models")
	}
	r := New(Config{RetrySeconds: 30}, Options{Getenv: os.Getenv})
	defer r.Close()
	for name := range strings.SplitSeq(names, ",") {
		t.Run(name, func(t *testing.T) {
			model, err := r.Resolve(name)
			if err != nil {
				t.Skip(err)
			}
			request := task()
			request.ReasoningEffort = os.Getenv("LIVE_EFFORT")
			request.Messages[0].Text = "Call Read on README.md once, then tell me what it holds."
			first := step(t, r, model, &request)
			if len(first.Calls) == 0 || first.Calls[0].Name != "Read" {
				t.Fatalf("no call of Read in %+v", first)
			}
			request.Messages[2].Text = "The file holds one word: marmalade."
			request.Messages = append(request.Messages, Message{Role: User, Text: "Answer in one sentence."})
			last := step(t, r, model, &request)
			if last.Text == "" || last.Stop != Finished || last.Usage.InputTokens <= first.Usage.InputTokens || last.Usage.OutputTokens == 0 {
				t.Errorf("got %+v after %+v", last, first)
			}
			t.Logf("%s, window %d: %q, %+v", model, r.Window(t.Context(), model), last.Text, last.Usage)
		})
	}
}
