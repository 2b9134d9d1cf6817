package runner

import (
	"context"
	"sync"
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
	stored atomic.Bool // the node has a heartbeat in the store

	mu          sync.Mutex
	since, last int64 // the first and the latest of its heartbeats without a gap
	// A node whose last heartbeat is before deadline is dead. It is 0 until this node's own heartbeat has held for a whole
	// lease, since until then the others may have been unable to reach the store, just as it was.
	deadline atomic.Int64
}

// record notes a heartbeat that was stored at the given time.
func (h *heartbeat) record(now int64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.stored.Store(true)
	if now-h.last > longestGap.Milliseconds() {
		h.since = now
		h.deadline.Store(0)
	}
	h.last = max(h.last, now)
	if now-h.since >= lease.Milliseconds() {
		h.deadline.Store(now - lease.Milliseconds())
	}
}

// startBeating stores a heartbeat at each interval. stop ends that, and removes the heartbeat.
func (r *Runner) startBeating(ctx context.Context) (stop func()) {
	beatCtx, cancel := context.WithCancel(ctx)
	var beating sync.WaitGroup
	beating.Go(func() {
		for sleep(beatCtx, beatInterval) {
			_ = r.beat(beatCtx) // the dispatcher reports a store that is away
		}
	})
	return func() {
		cancel()
		waitAtMost(signOffTimeout, func() {
			beating.Wait()
			r.heartbeat.stored.Store(false)
			_ = r.db.Cluster().RemoveNode(ctx, r.owner) // or else the heartbeat expires
		})
	}
}

// ensureHeartbeat must precede a claim or a reservation, as the others take an owner that has no heartbeat for dead.
func (r *Runner) ensureHeartbeat(ctx context.Context) error {
	if r.db.Cluster() == nil || r.heartbeat.stored.Load() {
		return nil
	}
	return r.beat(ctx)
}

func (r *Runner) beat(ctx context.Context) error {
	now, err := r.db.Cluster().Heartbeat(ctx, r.owner)
	if err == nil {
		r.heartbeat.record(now)
	}
	return err
}

// recoverDeadNodes recovers from each node whose heartbeat has expired or is gone, or whose lock on this machine is free.
func (r *Runner) recoverDeadNodes(ctx context.Context, stateDir string) error {
	cluster := r.db.Cluster()
	deadline := r.heartbeat.deadline.Load() // before the read, so that the others' heartbeats are at least as new
	others, err := cluster.Nodes(ctx)
	if err != nil {
		return err
	}
	for _, other := range others {
		beating := other.BeatAt != 0 && other.BeatAt >= deadline
		if other.ID == r.owner || (beating && !locksIn(stateDir).diedHere(other.ID)) {
			continue
		}
		r.log.Warn("taking over from a node that has gone", "node", other.ID)
		if err := r.recoverFrom(ctx, stateDir, other.ID); err != nil {
			return err
		}
		if err := cluster.RemoveNode(ctx, other.ID); err != nil {
			return err
		}
	}
	return nil
}
