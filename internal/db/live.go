package db

import "github.com/mcpsubagents/mcp-subagents/internal/worker/journal"

// SaveLive replaces an agent's activity and draft, unless its epoch or the length of its journal is no longer the one given.
// It wakes nobody. The draft lasts until either of those changes.
func (tx *Tx) SaveLive(agent string, epoch int64, entries int, live journal.Live) error {
	return tx.exec(`UPDATE agents SET activity = ?, draft = ?, draft_start = ? WHERE id = ? AND epoch = ? AND entries = ?`,
		live.Activity, live.Draft.Text, live.Draft.Start, agent, epoch, entries)
}

// Draft returns the reply that an agent's model is writing. It has no text if there is none.
func (tx *Tx) Draft(agent string) (journal.Draft, error) {
	fields := func(d *journal.Draft) []any { return []any{&d.Text, &d.Start} }
	draft, err := first(list(tx, fields, `SELECT draft, draft_start FROM agents WHERE id = ?`, agent))
	if err != nil || draft.Text == "" {
		return journal.Draft{}, err
	}
	return *draft, nil
}
