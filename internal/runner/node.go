package runner

import (
	"context"
	"database/sql"
	"sync"
	"sync/atomic"
	"time"

	"github.com/riverqueue/river"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
)

// signOffTimeout is how long River may take to stop, and then the node to remove its heartbeat. If either takes longer, the
// other nodes notice that the heartbeat has ended.
const signOffTimeout = 100 * time.Millisecond

// A node is the part of a dispatcher that only PostgreSQL needs: River runs its turns, and heartbeats say which processes
// are alive. Only the dispatcher's goroutine calls its methods, except for work, keepBeating and beat.
type node struct {
	*dispatcher
	cluster   *db.Cluster
	heartbeat heartbeat
	beating   sync.WaitGroup
	joined    bool        // the first heartbeat is stored
	storeAway atomic.Bool // the last read of the heartbeats failed

	river   *river.Client[*sql.Tx] // nil until the first queue is added
	queues  map[string]bool        // the names of the queues that River works on here
	offered map[turnJob]bool       // the jobs for the turns of the last scan, which are all inserted
}

// launch offers turns as jobs, and then pauses. Every node hears of every change and scans again, so the pause keeps scanning
// to a fifth of a node's time, however busy the cluster is and however many turns the node has to pass over.
func (n *node) launch(ctx context.Context, due []candidate, scanTime time.Duration) error {
	// The heartbeat comes before any claim, as the others take a node that has claims but no heartbeat for dead.
	if !n.joined {
		if err := n.beat(ctx); err != nil {
			return err
		}
		n.joined = true
		n.beating.Go(func() { n.keepBeating(ctx) })
	}
	err := n.offer(ctx, due)
	sleep(ctx, min(4*scanTime, upkeepInterval))
	return err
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
	n.storeAway.Store(err != nil)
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

// signOff waits for River to stop, and removes the heartbeat. The context of the other calls must be done.
func (n *node) signOff(ctx context.Context) {
	if n.river != nil {
		waitAtMost(signOffTimeout, func() { <-n.river.Stopped() })
	}
	waitAtMost(signOffTimeout, func() {
		n.beating.Wait()
		_ = n.cluster.RemoveNode(ctx, n.owner) // or else the heartbeat expires
	})
}
