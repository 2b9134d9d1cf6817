package db

import (
	"database/sql"
	"encoding/json"
	"fmt"

	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
)

// Step is what one commit to the journal changes in its agent's record.
type Step struct {
	Agent    string
	Epoch    int64
	From, To int // the journal's length before and after
	Activity string
	Model    string // "" if no model replied
	Usage    journal.Usage
}

// Advance applies a step, drops the agent's draft, and returns its count of signals. It returns ErrNotFound unless the epoch
// and the journal's length are the ones given.
func (tx *Tx) Advance(s Step) (signals int64, err error) {
	if s.Model == "" {
		return scalar[int64](tx, `UPDATE agents SET entries = ?, activity = ?, draft = '', touched_at = ?, stepped_at = ?
			WHERE id = ? AND epoch = ? AND entries = ? RETURNING signals`, s.To, s.Activity, tx.Now, tx.Now, s.Agent, s.Epoch, s.From)
	}
	u := s.Usage
	if u.CostUSD == nil {
		u.UnpricedSteps = u.Steps
	}
	return scalar[int64](tx, `UPDATE agents SET entries = ?, activity = ?, draft = '', touched_at = ?, stepped_at = ?,
		model = ?, crashes = 0,
		steps = steps + ?, input_tokens = input_tokens + ?, cached_tokens = cached_tokens + ?, output_tokens = output_tokens + ?,
		cost_usd = coalesce(cost_usd + ?, cost_usd, ?), unpriced_steps = unpriced_steps + ?
		WHERE id = ? AND epoch = ? AND entries = ? RETURNING signals`,
		s.To, s.Activity, tx.Now, tx.Now, s.Model, u.Steps, u.InputTokens, u.CachedTokens, u.OutputTokens, u.CostUSD, u.CostUSD,
		u.UnpricedSteps, s.Agent, s.Epoch, s.From)
}

// AddUsage adds to an agent's usage what is not a step of its own: a model call whose reply was lost, or a member's step.
// It returns ErrNotFound if the agent is gone.
func (tx *Tx) AddUsage(agent string, u journal.Usage) error {
	if u.CostUSD == nil {
		u.UnpricedSteps = u.Steps
	}
	_, err := scalar[string](tx, `UPDATE agents SET steps = steps + ?, input_tokens = input_tokens + ?,
		cached_tokens = cached_tokens + ?, output_tokens = output_tokens + ?, cost_usd = coalesce(cost_usd + ?, cost_usd, ?),
		unpriced_steps = unpriced_steps + ? WHERE id = ? RETURNING id`,
		u.Steps, u.InputTokens, u.CachedTokens, u.OutputTokens, u.CostUSD, u.CostUSD, u.UnpricedSteps, agent)
	return err
}

// AppendEntries stores encoded entries after the first from of an agent's journal.
func (tx *Tx) AppendEntries(agent string, from int, entries []string) error {
	for i, entry := range entries {
		if err := tx.exec(`INSERT INTO journal (agent_id, seq, entry) VALUES (?, ?, ?)`, agent, from+i+1, entry); err != nil {
			return err
		}
	}
	return nil
}

// CopyEntries starts one agent's journal with the first count entries of another's.
func (tx *Tx) CopyEntries(to, from string, count int) error {
	return tx.exec(`INSERT INTO journal (agent_id, seq, entry) SELECT ?, seq, entry FROM journal WHERE agent_id = ? AND seq <= ?`,
		to, from, count)
}

// Replay calls fn with the entries of an agent's journal from position from (the first is 0) to before to.
// fn must not use tx.
func (tx *Tx) Replay(agent string, from, to int, fn func(journal.Entry)) error {
	return tx.each(func(rows *sql.Rows) error {
		var data sql.RawBytes
		var entry journal.Entry
		if err := rows.Scan(&data); err != nil {
			return err
		}
		if err := json.Unmarshal(data, &entry); err != nil {
			return fmt.Errorf("the journal of %s is damaged: %w", agent, err)
		}
		fn(entry)
		return nil
	}, `SELECT entry FROM journal WHERE agent_id = ? AND seq > ? AND seq <= ? ORDER BY seq`, agent, from, to)
}

// Work returns an agent's response, output and evidence so far. It is empty if there is none yet.
func (tx *Tx) Work(agent string) (work journal.Work, err error) {
	err = tx.each(func(rows *sql.Rows) error {
		var output, evidence []byte
		if err := rows.Scan(&work.Response, &output, &evidence); err != nil {
			return err
		}
		if len(output) > 0 {
			work.Output = output
		}
		return json.Unmarshal(evidence, &work.Evidence)
	}, `SELECT response, output, evidence FROM products WHERE agent_id = ?`, agent)
	return work, err
}

// SaveWork replaces an agent's response, output and evidence.
func (tx *Tx) SaveWork(agent string, work journal.Work) error {
	evidence, err := json.Marshal(work.Evidence)
	if err != nil {
		return err
	}
	return tx.exec(`INSERT INTO products (agent_id, response, output, evidence) VALUES (?, ?, ?, ?) ON CONFLICT (agent_id)
		DO UPDATE SET response = excluded.response, output = excluded.output, evidence = excluded.evidence`,
		agent, work.Response, string(work.Output), string(evidence))
}

// Effect returns the outcome that SaveEffect stored for a worker's call.
func (tx *Tx) Effect(agent, callKey string) ([]byte, error) {
	return scalar[[]byte](tx, `SELECT outcome FROM effects WHERE agent_id = ? AND call_key = ?`, agent, callKey)
}

// SaveEffect records the outcome of a worker's call that changed the store, so that a repeat of the call changes nothing.
// Package lifecycle also notes here what the worker has been sent of the things that it is told once.
func (tx *Tx) SaveEffect(agent, callKey string, outcome []byte) error {
	return tx.exec(`INSERT INTO effects (agent_id, call_key, outcome) VALUES (?, ?, ?)`, agent, callKey, string(outcome))
}

// Effects returns all of a worker's stored outcomes, by call.
func (tx *Tx) Effects(agent string) (map[string]json.RawMessage, error) {
	fields := func(outcome *json.RawMessage) []any { return []any{(*[]byte)(outcome)} }
	return keyed(tx, fields, `SELECT call_key, outcome FROM effects WHERE agent_id = ?`, agent)
}
