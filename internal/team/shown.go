package team

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/lifecycle"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

// A Condition says that something is still as a person was shown it. The versions in this file name what was shown.
type Condition func(*db.Tx) error

// The refusals of the conditions.
var (
	ErrChanged     = errors.New("that has changed since it was shown, so nothing was done: look at it again first")
	ErrTeamChanged = errors.New("an agent has been started or woken since the team was shown, so nothing was stopped: look again")
	ErrAnswered    = errors.New("that question no longer waits, so nothing was sent: it was answered elsewhere, or its agent has moved on")
	ErrSettled     = errors.New("that request no longer waits: it was answered elsewhere, or its agent has ended")
	ErrSentAlready = errors.New("that message has been sent already")
)

// If returns the caller with one more condition. They are checked in order, in the transaction that makes its change.
func (c Caller) If(condition Condition) Caller {
	c.conditions = append(slices.Clip(c.conditions), condition)
	return c
}

// guarded returns fn, preceded by the caller's conditions.
func guarded[T any](c Caller, fn func(*db.Tx) (T, error)) func(*db.Tx) (T, error) {
	return func(tx *db.Tx) (none T, err error) {
		for _, condition := range c.conditions {
			if err := condition(tx); err != nil {
				return none, err
			}
		}
		return fn(tx)
	}
}

// AgentVersion changes when an agent is woken, or gets another status.
func AgentVersion(a *db.Agent) string { return fmt.Sprintf("%d-%s", a.Run, a.Status) }

// AgentIs holds while the agent with this id has this AgentVersion.
func AgentIs(id, version string) Condition {
	return func(tx *db.Tx) error {
		a, err := lifecycle.AgentIfAny(tx, id)
		if err == nil && (a == nil || AgentVersion(a) != version) {
			return ErrChanged
		}
		return err
	}
}

// TeamVersion changes when the team with this id is given more to do. It does not change as its workers delegate or finish, so
// that a busy team can be stopped.
func (s *Service) TeamVersion(ctx context.Context, id string) (string, error) {
	return db.Query(ctx, s.DB, func(tx *db.Tx) (string, error) { return teamVersion(tx, id) })
}

func teamVersion(tx *db.Tx, id string) (string, error) {
	newest, wakes, err := tx.Starts(id)
	return fmt.Sprintf("%d-%d", newest, wakes), err
}

// TeamIs holds while the team with this id has this TeamVersion.
func TeamIs(id, version string) Condition {
	return func(tx *db.Tx) error {
		current, err := teamVersion(tx, id)
		if err == nil && current != version {
			return ErrTeamChanged
		}
		return err
	}
}

// StillWaits holds while the approval with this id is unanswered.
func StillWaits(id string) Condition {
	return func(tx *db.Tx) error {
		approval, err := tx.Approval(id)
		if errors.Is(err, db.ErrNotFound) || (err == nil && approval.Decision != db.Undecided) {
			return ErrSettled
		}
		return err
	}
}

// StillAsks holds while the message with this id is the open question of an agent.
func StillAsks(agent string, question int64) Condition {
	return func(tx *db.Tx) error {
		open, err := tx.IsQuestion(agent, question)
		if err == nil && !open {
			return ErrAnswered
		}
		return err
	}
}

// LastSent returns the id of the leader's last message to an agent or, if that is "", to any in the team. It is 0 if there is none.
func (s *Service) LastSent(ctx context.Context, teamID, agent string) (int64, error) {
	last, err := db.Query(ctx, s.DB, func(tx *db.Tx) (*db.Message, error) { return lastSent(tx, teamID, agent) })
	if err != nil {
		return 0, err
	}
	return last.ID, nil
}

func lastSent(tx *db.Tx, teamID, agent string) (*db.Message, error) {
	last, err := tx.LastInstruction(teamID, agent)
	if errors.Is(err, db.ErrNotFound) {
		return &db.Message{}, nil
	}
	return last, err
}

// NotSentSince tells a form that is sent twice from words that are said twice. It holds unless the last message has this content,
// and is newer than the LastSent that the form was shown with.
func (s *Service) NotSentSince(teamID, agent string, shown int64, content string) Condition {
	content = s.storedText(content)
	return func(tx *db.Tx) error {
		last, err := lastSent(tx, teamID, agent)
		if err == nil && last.ID > shown && last.Content == content {
			return ErrSentAlready
		}
		return err
	}
}

// storedText returns a message or a description as it is stored.
func (s *Service) storedText(content string) string { return text.Storable(s.Secrets.Redact(content)) }
