package runner

import (
	"context"
	"sync/atomic"
	"time"
)

const (
	beatInterval = time.Second
	// lease is how long a node may go without a heartbeat before it is thought dead.
	lease = 8 * time.Second
	// longestGap is the most between two heartbeats that still shows the store to have been there.
	longestGap = 3 * time.Second
)

// heartbeat follows a node's own heartbeats, to tell when it can judge those of others. Its times are the store's, so no
// node's clock counts.
type heartbeat struct {
	since, last int64 // the first and the latest of its heartbeats without a gap
	// A node whose last heartbeat is before deadline is dead. It is 0 until this node's own heartbeat has held for a whole
	// lease, since until then the others may have been unable to reach the store, just as it was.
	deadline atomic.Int64
}

// record notes a heartbeat that was stored at the given time. Calls must not overlap.
func (h *heartbeat) record(now int64) {
	if now-h.last > longestGap.Milliseconds() {
		h.since = now
		h.deadline.Store(0)
	}
	h.last = now
	if now-h.since >= lease.Milliseconds() {
		h.deadline.Store(now - lease.Milliseconds())
	}
}

func (n *node) keepBeating(ctx context.Context) {
	for sleep(ctx, beatInterval) {
		_ = n.beat(ctx) // the dispatcher reports a store that is away
	}
}

func (n *node) beat(ctx context.Context) error {
	now, err := n.cluster.Heartbeat(ctx, n.owner)
	if err == nil {
		n.heartbeat.record(now)
	}
	return err
}

// recoverDeadNodes takes the agents of each node whose heartbeat has expired, or whose lock on this machine is free.
func (n *node) recoverDeadNodes(ctx context.Context) error {
	deadline := n.heartbeat.deadline.Load() // before the read, so that the others' heartbeats are at least as new
	others, err := n.cluster.Nodes(ctx)
	if err != nil {
		return err
	}
	for _, other := range others {
		if other.ID == n.owner || (other.BeatAt >= deadline && !n.lock.diedHere(other.ID)) {
			continue
		}
		n.log.Warn("taking over from a node that has gone", "node", other.ID)
		if err := n.life.RecoverAll(ctx, n.db, other.ID); err != nil {
			return err
		}
		if err := n.cluster.RemoveNode(ctx, other.ID); err != nil {
			return err
		}
	}
	return nil
}
