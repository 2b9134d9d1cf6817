package acpagent

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"

	acp "github.com/coder/acp-go-sdk"
)

// These types are in the form of Chat Completions.
type (
	message struct {
		Role    string     `json:"role"`
		Content string     `json:"content"`
		Calls   []toolCall `json:"tool_calls,omitempty"`
		CallID  string     `json:"tool_call_id,omitempty"`
	}
	toolCall struct {
		ID       string   `json:"id"`
		Function function `json:"function"`
	}
	tool struct {
		Function function `json:"function"`
	}
	function struct {
		Name      string `json:"name"`
		Arguments string `json:"arguments,omitempty"`
	}
	completion struct {
		Choices []struct{ Message message }
		Error   struct{ Message string }
		Usage   struct {
			Input  int64 `json:"prompt_tokens"`
			Output int64 `json:"completion_tokens"`
		}
	}
)

type providerError struct {
	status  int
	message string
}

func (e *providerError) Error() string { return fmt.Sprintf("Error: %d %s", e.status, e.message) }

// think returns the model's next reply, and adds its tokens to usage.
func think(ctx context.Context, messages []message, tools []tool, usage *acp.Usage) (message, error) {
	body, err := json.Marshal(map[string]any{"model": "agent", "messages": messages, "tools": tools})
	if err != nil {
		return message{}, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, os.Getenv(ModelURL)+"/v1/chat/completions", bytes.NewReader(body))
	if err != nil {
		return message{}, err
	}
	request.Header.Set("Authorization", "Bearer "+cmp.Or(os.Getenv("OPENAI_API_KEY"), os.Getenv(SignIn)))
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return message{}, err
	}
	defer response.Body.Close()
	var answer completion
	if err := json.NewDecoder(response.Body).Decode(&answer); err != nil {
		return message{}, err
	}
	if response.StatusCode != http.StatusOK {
		return message{}, &providerError{response.StatusCode, answer.Error.Message}
	}
	usage.InputTokens += answer.Usage.Input
	usage.OutputTokens += answer.Usage.Output
	usage.TotalTokens = usage.InputTokens + usage.OutputTokens
	return answer.Choices[0].Message, nil
}
