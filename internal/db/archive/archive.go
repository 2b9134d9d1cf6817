// Package archive reads all that a store holds of one agent, for an export, and writes it into another store, for an import.
package archive

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/db/legacy"
	"github.com/mcpsubagents/mcp-subagents/internal/text/remedy"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
)

// The formats of a State. Later programs read every earlier one. Read gives the earliest that holds the agent, so that a
// program without batches refuses those, and takes all else.
const (
	firstVersion = 1
	version      = 2 // adds batches and their members
)

// State is all of an agent that the other fields of a store.Record do not hold.
// Its JSON form is the "state" of an export's line.
type State struct {
	Version         int    `json:"version"`
	Workspace       string `json:"workspace"`
	Team            string `json:"team"`
	TeamDescription string `json:"team_description,omitempty"`
	Name            string `json:"name"`
	Named           bool   `json:"named,omitempty"`
	Description     string `json:"description,omitempty"`
	Parent          string `json:"parent,omitempty"`
	Worktree        string `json:"worktree,omitempty"`
	GoTools         string `json:"go_tools,omitempty"`
	Batch           *Batch `json:"batch,omitempty"`
	Position        int    `json:"position,omitempty"` // of a member's item, from 1

	Status            db.Status      `json:"status"`
	Reason            journal.Reason `json:"stop_reason,omitempty"`
	Error             string         `json:"error,omitempty"`
	Run               int            `json:"run"`
	Seen              bool           `json:"seen,omitempty"`
	DeliveredToLeader bool           `json:"told_leader,omitempty"`
	DeliveredToParent string         `json:"told_parent,omitempty"`
	Model             string         `json:"model,omitempty"`
	Usage             journal.Usage  `json:"usage,omitzero"`
	Worked            int64          `json:"worked_ms,omitempty"`

	Response string           `json:"response,omitempty"`
	Output   json.RawMessage  `json:"output,omitempty"`
	Evidence journal.Evidence `json:"evidence,omitzero"`

	Spec     legacy.StoredSpec          `json:"recipe"`
	Needs    []string                   `json:"needs,omitempty"` // the dependencies that it still waits for
	Messages []Message                  `json:"messages,omitempty"`
	Effects  map[string]json.RawMessage `json:"effects,omitempty"`
	Journal  []journal.Entry            `json:"journal,omitempty"`
}

// Message is one to the agent, or one from it to the leader.
type Message struct {
	Sender     string           `json:"sender,omitempty"`
	SenderName string           `json:"sender_name"`
	ToLeader   bool             `json:"to_leader,omitempty"`
	Kind       journal.MailKind `json:"kind"`
	CreatedAt  int64            `json:"created_at"`
	Taken      bool             `json:"taken,omitempty"`
	Content    string           `json:"content"`
}

// Read returns an agent's state.
func Read(tx *db.Tx, a *db.Agent) (*State, error) {
	team, teamErr := tx.Team(a.Team)
	stored, specErr := tx.Spec(a.ID)
	work, workErr := tx.Work(a.ID)
	messages, messagesErr := tx.MessagesOf(a.ID)
	needs, needsErr := tx.Targets(a.ID, db.Needs)
	effects, effectsErr := tx.Effects(a.ID)
	if err := errors.Join(teamErr, specErr, workErr, messagesErr, needsErr, effectsErr); err != nil {
		return nil, fmt.Errorf("reading %s: %s", a.ID, err.Error()) // a missing part is damage, not a missing agent
	}
	s := &State{
		Version: firstVersion, Workspace: a.Workspace, Team: team.Name, TeamDescription: team.Description,
		Name: a.Name, Named: a.Named, Description: a.Description, Parent: a.Parent, Worktree: a.Worktree, GoTools: a.GoTools,
		Status: a.Status, Reason: a.Reason, Error: a.Problem.Error(),
		Run: a.Run, Seen: a.Seen, DeliveredToLeader: a.DeliveredToLeader, DeliveredToParent: a.DeliveredToParent,
		Model: a.Model, Usage: a.Usage, Worked: a.Worked, Response: work.Response, Output: work.Output, Evidence: work.Evidence,
		Needs: needs, Effects: effects,
	}
	var messageIDs []int64
	for _, m := range messages {
		if m.Recipient == a.ID || m.Recipient == db.Leader {
			messageIDs = append(messageIDs, m.ID)
			s.Messages = append(s.Messages, Message{
				Sender: m.Sender, SenderName: m.SenderName, ToLeader: m.Recipient == db.Leader,
				Kind: m.Kind, CreatedAt: m.CreatedAt, Taken: m.Taken, Content: m.Content,
			})
		}
	}
	if a.IsMember() {
		s.Version = version
		s.Position = a.Position
	}
	if a.IsBatch() {
		batch, err := readBatch(tx, a, messageIDs)
		if err != nil {
			return nil, err
		}
		s.Version = version
		s.Batch = batch
	}
	if err := json.Unmarshal(stored, &s.Spec); err != nil {
		return nil, err
	}
	err := tx.Replay(a.ID, 0, a.Entries, func(entry journal.Entry) { s.Journal = append(s.Journal, entry) })
	return s, err
}

// Decode reads the JSON form.
func Decode(data []byte) (*State, error) {
	var s State
	err := json.Unmarshal(data, &s)
	if err == nil && s.Batch != nil {
		err = s.Batch.validate(len(s.Messages))
	}
	switch {
	case s.Version > version:
		return nil, fmt.Errorf("its state has format %d, which is newer than this program's %d: upgrade mcp-subagents", s.Version, version)
	case err != nil:
		return nil, fmt.Errorf("its state is damaged: %w", err)
	case s.Version < firstVersion:
		return nil, errors.New("its state is not one that mcp-subagents wrote: remove that field to import the rest")
	}
	return &s, s.Spec.Template.Validate()
}

// Agent returns a record with the fields that the state holds.
func (s *State) Agent() *db.Agent {
	usage := s.Usage
	if usage.CostUSD == nil {
		usage.UnpricedSteps = usage.Steps
	}
	a := &db.Agent{
		Name: s.Name, Named: s.Named, Description: s.Description, Parent: s.Parent, Worktree: s.Worktree,
		GoTools: s.GoTools, Status: s.Status, Reason: s.Reason, Problem: remedy.Problem{Cause: s.Error},
		Run: s.Run, Seen: s.Seen, DeliveredToLeader: s.DeliveredToLeader, DeliveredToParent: s.DeliveredToParent,
		Usage: usage, Worked: max(s.Worked, 0), Entries: len(s.Journal),
	}
	if s.Batch != nil {
		a.Batch = db.Batch{Kind: s.Batch.Kind, Winner: s.Batch.Winner}
	}
	return a
}

// Write stores the journal, work, effects, messages and items of an agent whose record has been inserted. leader is the leader's name.
func (s *State) Write(tx *db.Tx, a *db.Agent, leader string) (err error) {
	entries := make([]string, len(s.Journal))
	for i, entry := range s.Journal {
		if entries[i], err = entry.Encode(); err != nil {
			return err
		}
	}
	work := journal.Work{Response: s.Response, Output: s.Output, Evidence: s.Evidence}
	errs := []error{tx.AppendEntries(a.ID, 0, entries), tx.SaveWork(a.ID, work)}
	for key, outcome := range s.Effects {
		errs = append(errs, tx.SaveEffect(a.ID, key, outcome))
	}
	var messageIDs []int64
	for _, m := range s.Messages {
		message := &db.Message{
			User: a.User, Team: a.Team, Sender: m.Sender, SenderName: m.SenderName, Recipient: a.ID, RecipientName: a.Name,
			Kind: m.Kind, CreatedAt: m.CreatedAt, Taken: m.Taken, Content: m.Content,
		}
		if m.ToLeader {
			message.Recipient = db.Leader
			message.RecipientName = leader
		}
		errs = append(errs, tx.InsertMessage(message, a.Root))
		messageIDs = append(messageIDs, message.ID)
	}
	if s.Batch != nil { // its usage is its members', who add it to the team's cost themselves
		return errors.Join(append(errs, s.Batch.write(tx, a.ID, messageIDs))...)
	}
	if a.IsMember() {
		errs = append(errs, joinBatch(tx, a))
	}
	if cost := s.Usage.CostUSD; cost != nil {
		errs = append(errs, tx.AddTeamCost(a.Team, *cost))
	}
	if a.Usage.UnpricedSteps > 0 {
		errs = append(errs, tx.MarkTeamUnpriced(a.Team))
	}
	return errors.Join(errs...)
}
