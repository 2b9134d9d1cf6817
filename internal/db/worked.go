package db

// AddWorked adds the milliseconds of a turn to an agent's time at work, and to its batch's if it is a member.
func (tx *Tx) AddWorked(a *Agent, milliseconds int64) error {
	batch := a.ID
	if a.IsMember() {
		batch = a.Parent
	}
	a.Worked += milliseconds
	return tx.exec(`UPDATE agents SET worked_ms = worked_ms + ? WHERE id IN (?, ?)`, milliseconds, a.ID, batch)
}

// OpenTurns sums some turns that a process has claimed and not ended, and which Agent.Worked therefore lacks.
type OpenTurns struct {
	Owner  string
	Batch  string // that their agents are members of, or ""
	Taken  int64  // milliseconds up to a given time
	Stored int64  // milliseconds up to the last step of each
}

// OpenTurns sums the open turns of the agents that a Tally counts, by process and batch.
func (tx *Tx) OpenTurns(team string, now int64) ([]*OpenTurns, error) {
	fields := func(t *OpenTurns) []any { return []any{&t.Owner, &t.Batch, &t.Taken, &t.Stored} }
	// The || keeps SQLite off the team's index, and on that of the few agents that are claimed.
	return list(tx, fields, `SELECT owner, CASE WHEN position > 0 THEN parent_id ELSE '' END, `+sum(`? - claimed_at`)+`, `+
		sum(`CASE WHEN stepped_at > claimed_at THEN stepped_at - claimed_at END`)+` FROM agents
		WHERE owner <> '' AND team_id || '' = ? AND position >= 0 AND claimed_at < ? GROUP BY 1, 2`, now, team, now)
}
