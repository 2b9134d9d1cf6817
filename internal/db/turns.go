package db

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"math"
)

// Turn is an agent's next stretch of work, which is due at RunAt. It has what a process needs to decide whether to take it.
type Turn struct {
	Agent     string
	Root      string
	User      string
	Workspace string
	LaneKey   int64
	Model     string
	GoTools   string
	RunAt     int64
	ResumesAt int64 // not 0 if the agent waits for a limit to reset
	Seq       int64
	Depth     int
	Crashes   int
}

// A Lane is the turns of one user that a process can take either all or none of, so it need look only at the first.
type Lane struct {
	Workspace string
	Key       int64
}

// laneKey is stored with an agent whenever its RunAt is. It is a digest because a list of Go tools can be longer than PostgreSQL
// lets an index's entry be. Depth keeps the leader's own workers, each of which is a tree, from standing behind the descendants of one.
func (a *Agent) laneKey() int64 {
	digest := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %d %d", a.User, a.Model, a.GoTools, a.Depth, a.Crashes))
	return int64(binary.BigEndian.Uint64(digest[:]) >> 1)
}

// Turn returns the agent's next turn.
func (a *Agent) Turn() *Turn {
	return &Turn{
		Agent: a.ID, Root: a.Root, User: a.User, Workspace: a.Workspace, LaneKey: a.laneKey(), Model: a.Model, GoTools: a.GoTools,
		RunAt: a.RunAt, ResumesAt: a.ResumesAt, Seq: a.Seq, Depth: a.Depth, Crashes: a.Crashes,
	}
}

// Lane returns the lane that the turn waits in.
func (t *Turn) Lane() Lane { return Lane{t.Workspace, t.LaneKey} }

// turns returns the turns that match.
func (tx *Tx) turns(where string, args ...any) ([]*Turn, error) {
	fields := func(t *Turn) []any {
		return []any{&t.Agent, &t.Root, &t.User, &t.Workspace, &t.LaneKey, &t.Model, &t.GoTools, &t.RunAt, &t.ResumesAt, &t.Seq, &t.Depth, &t.Crashes}
	}
	return list(tx, fields, `SELECT id, root_id, user_id, workspace, lane, model, go_tools, run_at, resumes_at, seq, depth, crashes
		FROM agents WHERE run_at > 0 AND `+where, args...)
}

// LaneHeads returns the earliest turn of each lane in a workspace, due or not. An empty workspace stands for all.
// It reads a few turns, and leaps over the rest of the last one's lane, so its cost grows only with the number of lanes.
func (tx *Tx) LaneHeads(workspace string) (heads []*Turn, err error) {
	const pageSize = 8
	for after := (Lane{Workspace: workspace, Key: -1}); ; {
		// Without the largest run_at in the bound, SQLite would seek to the start of that lane, and step through it.
		page, err := tx.turns(`(workspace, lane, run_at) > (?, ?, ?) ORDER BY workspace, lane, run_at, seq LIMIT ?`,
			after.Workspace, after.Key, int64(math.MaxInt64), pageSize)
		for _, turn := range page {
			if workspace != "" && turn.Workspace != workspace {
				return heads, err
			}
			if turn.Lane() != after {
				heads, after = append(heads, turn), turn.Lane()
			}
		}
		if err != nil || len(page) < pageSize {
			return heads, err
		}
	}
}

// DueTurns returns a page of a lane's due turns that follow after, the earliest first.
func (tx *Tx) DueTurns(lane Lane, after *Turn, limit int) ([]*Turn, error) {
	return tx.turns(`workspace = ? AND lane = ? AND (run_at, seq) > (?, ?) AND run_at <= ? ORDER BY run_at, seq LIMIT ?`,
		lane.Workspace, lane.Key, after.RunAt, after.Seq, tx.Now, limit)
}

// TurnsByTree returns a page of a lane's turns, due or not, from the trees whose roots sort after the one given.
// A tree's turns are together, the earliest first.
func (tx *Tx) TurnsByTree(lane Lane, afterRoot string, limit int) ([]*Turn, error) {
	return tx.turns(`workspace = ? AND lane = ? AND root_id > ? ORDER BY root_id, run_at, seq LIMIT ?`,
		lane.Workspace, lane.Key, afterRoot, limit)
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
