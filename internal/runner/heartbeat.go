package runner

import (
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
