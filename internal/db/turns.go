package db

// Turn is an agent's next stretch of work, which is due at RunAt. It has what a process needs to decide whether to take it.
type Turn struct {
	Agent     string
	Root      string
	User      string
	Workspace string
	Model     string
	GoTools   string
	RunAt     int64
	ResumesAt int64 // not 0 if the agent waits for a limit to reset
	Seq       int64
	Crashes   int
}

// Turns returns a page of the turns that follow after, the earliest first. An empty workspace stands for all.
func (tx *Tx) Turns(workspace string, after *Turn, limit int) ([]*Turn, error) {
	fields := func(t *Turn) []any {
		return []any{&t.Agent, &t.Root, &t.User, &t.Workspace, &t.Model, &t.GoTools, &t.RunAt, &t.ResumesAt, &t.Seq, &t.Crashes}
	}
	return list(tx, fields, `SELECT id, root_id, user_id, workspace, model, go_tools, run_at, resumes_at, seq, crashes FROM agents
		WHERE run_at > 0 AND (run_at, seq) > (?, ?) AND ? IN ('', workspace) ORDER BY run_at, seq LIMIT ?`,
		after.RunAt, after.Seq, workspace, limit)
}

// Claim is an agent that a process runs, with the epoch that the process may write under.
type Claim struct {
	Agent string
	User  string
	Epoch int64
}

// Claims returns the claims of a process.
func (tx *Tx) Claims(owner string) ([]*Claim, error) {
	fields := func(c *Claim) []any { return []any{&c.Agent, &c.User, &c.Epoch} }
	return list(tx, fields, `SELECT id, user_id, epoch FROM agents WHERE owner <> '' AND owner = ?`, owner)
}

// Owners returns the processes that hold a claim or a reservation.
func (tx *Tx) Owners() ([]string, error) {
	return column[string](tx, `SELECT owner FROM agents WHERE owner <> '' UNION SELECT owner FROM deliveries`)
}

// ClaimPeriodicJob lets the processes of a store share a periodic job. It reports whether the named job was last done before the
// given time, and if so marks it as done now. A job's first interval starts when it is first asked for.
func (tx *Tx) ClaimPeriodicJob(name string, doneBefore int64) (bool, error) {
	if err := tx.exec(`INSERT INTO chores (name, done_at) VALUES (?, ?) ON CONFLICT DO NOTHING`, name, tx.Now); err != nil {
		return false, err
	}
	taken, err := column[string](tx, `UPDATE chores SET done_at = ? WHERE name = ? AND done_at < ? RETURNING name`,
		tx.Now, name, doneBefore)
	return len(taken) > 0, err
}
