package db

// Answer is the response of an earlier run, kept for people to read after a later run has replaced it.
type Answer struct {
	Run  int
	At   int64 // when the run ended
	Text string
}

// KeepAnswer stores the response of one of an agent's runs.
func (tx *Tx) KeepAnswer(agent string, a Answer) error {
	return tx.exec(`INSERT INTO answers (agent_id, run, ended_at, response) VALUES (?, ?, ?, ?)`, agent, a.Run, a.At, a.Text)
}

// Answers returns at most limit of an agent's kept answers, from that of the given run back, with texts cut to size characters.
func (tx *Tx) Answers(agent string, run, limit, size int) ([]*Answer, error) {
	fields := func(a *Answer) []any { return []any{&a.Run, &a.At, &a.Text} }
	return list(tx, fields, `SELECT run, ended_at, substr(response, 1, ?) FROM answers WHERE agent_id = ? AND run <= ? ORDER BY run DESC LIMIT ?`,
		size, agent, run, limit)
}
