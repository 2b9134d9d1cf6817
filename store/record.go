package store

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

// Record describes an agent, and holds what it takes to make it again in another store.
// Its JSON form is a line of `mcp-subagents export`. The first three fields are enough for an import.
type Record struct {
	// SubagentID is the agent's id.
	SubagentID string
	// AgentID is the type of its template.
	AgentID string
	// SessionID keys its conversation.
	SessionID string
	// UserID is its owner, if that is known.
	UserID string
	// ParentSessionID is its creator's SessionID, if its creator is a worker.
	ParentSessionID string
	// CreatedAt is kept to the millisecond, like ExpiresAt.
	CreatedAt time.Time
	// ExpiresAt is zero if it has no time to live.
	ExpiresAt time.Time
	// Persona replaces the system prompt. Only records from older systems have one.
	Persona string
	// ToolFilter narrows the tools. Only records from older systems have one.
	ToolFilter *ToolFilter
	// State restores the agent whole: its template, conversation, messages and result. Its content is not an API.
	State json.RawMessage
}

// ToolFilter names tools.
type ToolFilter struct {
	// Allow is the only tools that stay. Nil is all of them, and an empty list is none.
	Allow []string `json:"allow,omitzero"`
	// Deny is the tools that go.
	Deny []string `json:"deny,omitzero"`
}

// IsExpired reports whether the record has a time to live, and now is strictly after its end.
func (r Record) IsExpired(now time.Time) bool {
	return !r.ExpiresAt.IsZero() && now.After(r.ExpiresAt)
}

// line is a Record's JSON form.
type line struct {
	SubagentID      string          `json:"subagentId"`
	AgentID         string          `json:"agentId"`
	SessionID       string          `json:"sessionId"`
	UserID          string          `json:"userId,omitempty"`
	ParentSessionID string          `json:"parentSessionId,omitempty"`
	CreatedAt       millis          `json:"createdAt,omitzero"`
	ExpiresAt       millis          `json:"expiresAt,omitzero"`
	Persona         string          `json:"persona,omitempty"`
	ToolFilter      *ToolFilter     `json:"toolFilter,omitempty"`
	State           json.RawMessage `json:"state,omitempty"`
}

// MarshalJSON writes times as epoch milliseconds, and leaves out what is absent.
func (r Record) MarshalJSON() ([]byte, error) {
	return text.JSON(line{
		SubagentID: r.SubagentID, AgentID: r.AgentID, SessionID: r.SessionID, UserID: r.UserID, ParentSessionID: r.ParentSessionID,
		CreatedAt: millis{r.CreatedAt}, ExpiresAt: millis{r.ExpiresAt}, Persona: r.Persona, ToolFilter: r.ToolFilter, State: r.State,
	})
}

// UnmarshalJSON takes times as numbers or numeric strings. It fails if one of the first three fields is missing.
func (r *Record) UnmarshalJSON(data []byte) error {
	var l line
	if err := json.Unmarshal(data, &l); err != nil {
		wrong, ok := errors.AsType[*json.UnmarshalTypeError](err)
		if !ok {
			return err
		}
		if wrong.Field == "" {
			return errors.New("a record must be a JSON object")
		}
		return fmt.Errorf("%s cannot be a JSON %s", wrong.Field, wrong.Value)
	}
	for _, field := range [][2]string{{"subagentId", l.SubagentID}, {"agentId", l.AgentID}, {"sessionId", l.SessionID}} {
		if field[1] == "" {
			return fmt.Errorf("%s is missing: a record needs subagentId, agentId and sessionId", field[0])
		}
	}
	if string(l.State) == "null" {
		l.State = nil
	}
	*r = Record{
		SubagentID: l.SubagentID, AgentID: l.AgentID, SessionID: l.SessionID, UserID: l.UserID, ParentSessionID: l.ParentSessionID,
		CreatedAt: l.CreatedAt.Time, ExpiresAt: l.ExpiresAt.Time, Persona: l.Persona, ToolFilter: l.ToolFilter, State: l.State,
	}
	return nil
}

// ToMap returns the record under the keys of its JSON form, flat: each value is a string or an int64.
// toolFilter and state are JSON text. What is absent is left out.
func (r Record) ToMap() map[string]any {
	m := map[string]any{"subagentId": r.SubagentID, "agentId": r.AgentID, "sessionId": r.SessionID}
	optional := map[string]string{"userId": r.UserID, "parentSessionId": r.ParentSessionID, "persona": r.Persona, "state": string(r.State)}
	for key, value := range optional {
		if value != "" {
			m[key] = value
		}
	}
	for key, value := range map[string]time.Time{"createdAt": r.CreatedAt, "expiresAt": r.ExpiresAt} {
		if !value.IsZero() {
			m[key] = value.UnixMilli()
		}
	}
	if r.ToolFilter != nil {
		filter, _ := json.Marshal(r.ToolFilter) // lists of strings cannot fail
		m["toolFilter"] = string(filter)
	}
	return m
}

// FromMap is the inverse of [Record.ToMap]. It also takes a decoded line of an export, and times as numeric strings.
func FromMap(m map[string]any) (Record, error) {
	fields := maps.Clone(m)
	for _, key := range []string{"toolFilter", "state"} {
		if encoded, ok := m[key].(string); ok {
			fields[key] = json.RawMessage(cmp.Or(encoded, "null"))
		}
	}
	data, err := text.JSON(fields)
	if err != nil {
		return Record{}, err
	}
	var r Record
	err = r.UnmarshalJSON(data)
	return r, err
}

// millis is a time as epoch milliseconds.
type millis struct{ time.Time }

func (m millis) MarshalJSON() ([]byte, error) {
	return strconv.AppendInt(nil, m.UnixMilli(), 10), nil
}

func (m *millis) UnmarshalJSON(data []byte) error {
	const latest = 1 << 53 // a float holds every whole number up to here
	number := strings.Trim(string(data), `" `)
	if number == "null" || number == "" {
		return nil
	}
	value, err := strconv.ParseFloat(number, 64)
	if err != nil || math.IsNaN(value) || math.Abs(value) > latest {
		return fmt.Errorf("createdAt and expiresAt must be epoch milliseconds, not %.40s", data)
	}
	m.Time = time.UnixMilli(int64(value))
	return nil
}
