package scripted

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
)

// A Role says whom a turn is from.
type Role string

// The roles. Result is a tool's answer to a call.
const (
	User      Role = "user"
	Assistant Role = "assistant"
	Result    Role = "tool"
)

// A Turn is one message of a conversation.
type Turn struct {
	Role   Role
	Text   string
	Calls  []ToolCall // Assistant
	CallID string     // Result
}

// A Tool is one that the model is offered.
type Tool struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Parameters  json.RawMessage `json:"parameters"`
}

// A Request is one model call, read into the same form from any API.
type Request struct {
	Header http.Header
	Body   []byte
	Ended  <-chan struct{} // closed once the request is answered or its client has hung up

	Model  string
	System string
	Tools  []Tool
	Turns  []Turn
	Step   int  // the script's step that answers it
	Stream bool // whether it asks for a stream
}

// Last returns the turn that the model is asked to answer.
func (r *Request) Last() Turn { return r.Turns[len(r.Turns)-1] }

// Texts returns the text of each turn of one role.
func (r *Request) Texts(role Role) []string {
	var texts []string
	for _, turn := range r.Turns {
		if turn.Role == role {
			texts = append(texts, turn.Text)
		}
	}
	return texts
}

// Results returns the result of each tool call so far.
func (r *Request) Results() []string { return r.Texts(Result) }

// Heard returns all that the model has been told after its system prompt: user messages and tool results.
func (r *Request) Heard() string {
	var heard strings.Builder
	for _, turn := range r.Turns {
		if turn.Role != Assistant {
			heard.WriteString(turn.Text + "\n")
		}
	}
	return heard.String()
}

// ToolNames returns the names of the tools on offer, in order.
func (r *Request) ToolNames() []string {
	names := make([]string, len(r.Tools))
	for i, tool := range r.Tools {
		names[i] = tool.Name
	}
	return names
}

// place returns the script that was cued last, and how many replies the model has given since it took over.
func (r *Request) place() (script, replies int) {
	for _, turn := range r.Turns {
		if turn.Role == Assistant {
			replies++
		} else if cued := lastCue(turn.Text); turn.Role == User && cued != 0 && cued != script {
			script, replies = cued, 0
		}
	}
	return script, replies
}

func (r *Request) validate() error {
	if r.Model == "" {
		return errors.New("the request names no model")
	}
	if len(r.Turns) == 0 || r.Turns[0].Role != User || r.Last().Role == Assistant {
		return errors.New("a conversation must start with a user message, and cannot end with the assistant's")
	}
	names := r.ToolNames()
	for i, name := range names {
		if name == "" || len(name) > 64 || strings.ContainsFunc(name, outsideToolNames) || slices.Contains(names[:i], name) {
			return fmt.Errorf("the tool name %q is invalid or repeated", name)
		}
	}
	return validateTurns(r.Turns)
}

func outsideToolNames(c rune) bool {
	return !strings.ContainsRune("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-", c)
}

// validateTurns holds that no message is empty, and that each call is answered once, before anything else is said.
func validateTurns(turns []Turn) error {
	open, used := map[string]bool{}, map[string]bool{}
	for i, turn := range turns {
		switch {
		case turn.Role == Result && !open[turn.CallID]:
			return fmt.Errorf("turn %d answers %q, which is no open call", i, turn.CallID)
		case turn.Role == Result:
			delete(open, turn.CallID)
		case turn.Role != User && turn.Role != Assistant:
			return fmt.Errorf("turn %d has the unknown role %q", i, turn.Role)
		case len(open) > 0:
			return fmt.Errorf("turn %d comes while %d calls are unanswered", i, len(open))
		case strings.TrimSpace(turn.Text) == "" && len(turn.Calls) == 0:
			return fmt.Errorf("turn %d is an empty %s message", i, turn.Role)
		}
		for _, call := range turn.Calls {
			if call.ID == "" || used[call.ID] {
				return fmt.Errorf("turn %d has the empty or repeated call id %q", i, call.ID)
			}
			if !json.Valid([]byte(call.Arguments)) {
				return fmt.Errorf("turn %d has arguments that are not JSON: %.80q", i, call.Arguments)
			}
			open[call.ID], used[call.ID] = true, true
		}
	}
	if len(open) > 0 {
		return fmt.Errorf("the conversation ends with %d calls unanswered", len(open))
	}
	return nil
}

// content is a message's body. Each API takes a string or a list of blocks.
type content []block

type block struct {
	Type      string          `json:"type"`
	Text      string          `json:"text,omitempty"`
	ID        string          `json:"id,omitempty"`
	Name      string          `json:"name,omitempty"`
	Input     json.RawMessage `json:"input,omitempty"`
	ToolUseID string          `json:"tool_use_id,omitempty"`
	Content   content         `json:"content,omitempty"`
}

func (c *content) UnmarshalJSON(data []byte) error {
	if data[0] != '"' {
		return json.Unmarshal(data, (*[]block)(c))
	}
	*c = content{{Type: "text"}}
	return json.Unmarshal(data, &(*c)[0].Text)
}

// text returns the content as text, with "[image]" for a picture.
func (c content) text() string {
	var parts []string
	for _, b := range c {
		switch b.Type {
		case "text", "input_text", "output_text":
			parts = append(parts, b.Text)
		case "image", "image_url", "input_image":
			parts = append(parts, "[image]")
		}
	}
	return strings.Join(parts, "\n")
}
