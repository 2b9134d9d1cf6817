package db

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
)

// Cluster is what only a store in PostgreSQL has: the heartbeats of its nodes, and River's job queues.
type Cluster struct {
	engine *postgresEngine
}

// Cluster returns nil for a store in SQLite.
func (d *DB) Cluster() *Cluster {
	if e, ok := d.engine.(*postgresEngine); ok {
		return &Cluster{e}
	}
	return nil
}

// NewRiverClient returns a River client on the store's background connections. It opens one more to listen for jobs.
func (c *Cluster) NewRiverClient(config *river.Config) (*river.Client[pgx.Tx], error) {
	return river.NewClient(riverpgxv5.New(c.engine.riverPool), config)
}

// transact runs fn in a transaction that waits for no user's lock.
func (c *Cluster) transact(ctx context.Context, fn func(*Tx) error) error {
	return c.engine.transact(ctx, txMode{pool: c.engine.background, opening: openUnlocked}, fn)
}

// Heartbeat records that a node is alive, and returns the store's time.
func (c *Cluster) Heartbeat(ctx context.Context, node string) (now int64, err error) {
	err = c.transact(ctx, func(tx *Tx) error {
		now = tx.Now
		return tx.exec(`INSERT INTO nodes (id, beat_at) VALUES (?, ?)
			ON CONFLICT (id) DO UPDATE SET beat_at = excluded.beat_at`, node, now)
	})
	return now, err
}

// Node is a process that runs agents, or did.
type Node struct {
	ID     string
	BeatAt int64 // its last heartbeat, or 0 if it has none
}

// Nodes returns the processes that have a heartbeat, a claim or a reservation.
func (c *Cluster) Nodes(ctx context.Context) (nodes []*Node, err error) {
	err = c.transact(ctx, func(tx *Tx) (err error) {
		nodes, err = list(tx, func(n *Node) []any { return []any{&n.ID, &n.BeatAt} }, `SELECT id, max(beat_at)
			FROM (SELECT id, beat_at FROM nodes UNION ALL SELECT owner, 0 FROM agents WHERE owner <> ''
				UNION ALL SELECT owner, 0 FROM deliveries) AS seen
			GROUP BY id ORDER BY id`)
		return err
	})
	return nodes, err
}

// RemoveNode deletes the heartbeat of a node that has gone.
func (c *Cluster) RemoveNode(ctx context.Context, node string) error {
	return c.transact(ctx, func(tx *Tx) error { return tx.exec(`DELETE FROM nodes WHERE id = ?`, node) })
}
