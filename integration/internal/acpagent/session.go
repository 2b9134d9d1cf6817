package acpagent

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"

	acp "github.com/coder/acp-go-sdk"
)

// A session is a conversation, which is saved at each message.
type session struct {
	id       acp.SessionId
	messages []message
}

func (s *session) path() string {
	return filepath.Join(os.Getenv("HOME"), ".scripted-agent", string(s.id)+".json")
}

func (s *session) add(messages ...message) error {
	s.messages = append(s.messages, messages...)
	data, err := json.Marshal(s.messages)
	draft := s.path() + ".draft"
	return errors.Join(err, os.MkdirAll(filepath.Dir(draft), 0o700), os.WriteFile(draft, data, 0o600), os.Rename(draft, s.path()))
}

func (s *session) load() error {
	data, err := os.ReadFile(s.path())
	if err != nil {
		return err
	}
	if err := json.Unmarshal(data, &s.messages); err != nil {
		return err
	}
	return s.abandonCalls("The call was interrupted.")
}

// abandonCalls gives a result to each call that has none.
func (s *session) abandonCalls(result string) error {
	var results []message
	for _, reply := range s.messages {
		for _, call := range reply.Calls {
			if !slices.ContainsFunc(s.messages, func(m message) bool { return m.CallID == call.ID }) {
				results = append(results, message{Role: "tool", CallID: call.ID, Content: result})
			}
		}
	}
	return s.add(results...)
}
