package server_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	"github.com/tmc/langchaingo/llms"
	"github.com/tmc/langchaingo/llms/anthropic"
	"github.com/tmc/langchaingo/llms/openai"

	"github.com/mcpsubagents/mcp-subagents/server"
)

type toolCall struct{ id, name, arguments string }

// stockAPI is one of langchaingo's adapters, with the provider's side of its API.
type stockAPI struct {
	adapter func(url string) (llms.Model, error)
	// results is the path of a request's tool results, which have the id of their call in the member callID.
	results, callID string
	reply           func(text string, calls ...toolCall) string
}

// ServeHTTP plays a model that reads two files at once, writes what they hold to a third, and answers.
func (a stockAPI) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	body, _ := io.ReadAll(request.Body)
	results := map[string]string{}
	for _, result := range gjson.GetBytes(body, a.results).Array() {
		results[result.Get(a.callID).Str] = result.Get("content").Str
	}
	var reply string
	switch len(results) {
	case 0:
		reply = a.reply("Reading.", toolCall{"a", "Read", `{"file_path":"a.txt"}`}, toolCall{"b", "Read", `{"file_path":"b.txt"}`})
	case 2:
		reply = a.reply("Writing.", toolCall{"c", "Write", fmt.Sprintf(`{"file_path":"c.txt","content":%q}`, results["a"]+results["b"])})
	default:
		reply = a.reply("Joined.")
	}
	_, _ = io.WriteString(w, reply)
}

func chatReply(text string, calls ...toolCall) string {
	var list []string
	for _, c := range calls {
		list = append(list, fmt.Sprintf(`{"id":%q,"type":"function","function":{"name":%q,"arguments":%q}}`, c.id, c.name, c.arguments))
	}
	return fmt.Sprintf(`{"choices":[{"message":{"content":%q,"tool_calls":[%s]}}],"usage":{"prompt_tokens":100,"completion_tokens":10}}`,
		text, strings.Join(list, ","))
}

func anthropicReply(text string, calls ...toolCall) string {
	blocks := []string{fmt.Sprintf(`{"type":"text","text":%q}`, text)}
	for _, c := range calls {
		blocks = append(blocks, fmt.Sprintf(`{"type":"tool_use","id":%q,"name":%q,"input":%s}`, c.id, c.name, c.arguments))
	}
	return `{"content":[` + strings.Join(blocks, ",") + `],"usage":{"input_tokens":100,"output_tokens":10}}`
}

func TestAWorkerRunsOnLangchaingosOwnAdapters(t *testing.T) {
	for name, api := range map[string]stockAPI{
		"openai": {
			adapter: func(url string) (llms.Model, error) {
				return openai.New(openai.WithBaseURL(url), openai.WithToken("made-up"))
			},
			results: `messages.#(role=="tool")#`, callID: "tool_call_id", reply: chatReply,
		},
		"anthropic": {
			adapter: func(url string) (llms.Model, error) {
				return anthropic.New(anthropic.WithBaseURL(url), anthropic.WithToken("made-up"))
			},
			results: `messages.#.content|@flatten|#(type=="tool_result")#`, callID: "tool_use_id", reply: anthropicReply,
		},
	} {
		t.Run(name, func(t *testing.T) {
			provider := httptest.NewServer(api)
			defer provider.Close()
			model, err := api.adapter(provider.URL)
			if err != nil {
				t.Fatal(err)
			}
			dir := t.TempDir()
			for file, text := range map[string]string{"a.txt": "alpha", "b.txt": "beta"} {
				if err := os.WriteFile(filepath.Join(dir, file), []byte(text), 0o600); err != nil {
					t.Fatal(err)
				}
			}
			s := open(t, server.Options{Model: model, Workspace: dir, StateDir: t.TempDir(), Settings: map[string]string{"mode": "accept_edits"}})

			result, err := s.Run(t.Context(), server.Task{Prompt: "Join the files."})
			if err != nil || result.Status != "done" || result.Response != "Joined." || result.Usage.InputTokens != 300 {
				t.Errorf("got %+v, %v", result, err)
			}
			joined, _ := os.ReadFile(filepath.Join(dir, "c.txt"))
			if _, rest, _ := strings.Cut(string(joined), "alpha"); !strings.Contains(rest, "beta") {
				t.Errorf("it wrote %q", joined)
			}
		})
	}
}
