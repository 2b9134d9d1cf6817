package runner

import (
	"context"
	"database/sql"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/riverqueue/river"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/lifecycle"
)

const (
	// pollInterval is how late a deadline may be met. A turn that is due at once is announced.
	pollInterval  = 200 * time.Millisecond
	fetchCooldown = 5 * time.Millisecond
	// longestTurn ends a turn, whose agent is then released and so queued again.
	longestTurn = 24 * time.Hour
	// strayGrace is how long a fetched job may take to claim its agent before it is thought lost.
	strayGrace = 3 * time.Second
	// postponement is how long a job waits that cannot start here just now.
	postponement = 250 * time.Millisecond
	// farewell is how long River may take to stop, and then the node to sign off. Heartbeats make up for either.
	farewell   = 100 * time.Millisecond
	choreQueue = "chores"
)

// node is the dispatcher for PostgreSQL: River owns the queue, the slots and the timers, and heartbeats say which
// processes are alive.
type node struct {
	*Runner
	Scope
	cluster *db.Cluster

	admission sync.Mutex  // held from the look at the active turns to the start of one
	muted     atomic.Bool // River's complaints would only repeat that the store is away, or that the node is leaving
}

type pruneJob struct{}

func (pruneJob) Kind() string { return "prune" }

func (n *node) run(ctx context.Context, presence *presence) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	driver, closeDriver, err := n.cluster.Driver(func(lane db.Lane) bool {
		_, err := n.limitsIn(&db.Turn{Workspace: lane.Workspace, Model: lane.Model, GoTools: lane.GoTools})
		return err == nil
	})
	if err != nil {
		return err
	}
	client, err := river.NewClient(driver, n.config())
	if err != nil {
		closeDriver()
		return err
	}
	pulse := &pulse{cluster: n.cluster, id: n.owner}
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		defer closeDriver()
		n.fetch(ctx, pulse, client)
	}()
	stopBeating := beside(ctx, pulse.keepBeating)
	err = n.keepUp(ctx, pulse, presence)
	n.muted.Store(true)
	cancel()
	n.leave(ctx)
	stopBeating()
	n.signOff(ctx, stopped)
	return err
}

func (n *node) config() *river.Config {
	workers := river.NewWorkers()
	river.AddWorker(workers, river.WorkFunc(n.work))
	river.AddWorker(workers, river.WorkFunc(func(ctx context.Context, _ *river.Job[pruneJob]) error {
		n.Prune(ctx)
		return nil
	}))
	prune := func() (river.JobArgs, *river.InsertOpts) {
		return pruneJob{}, &river.InsertOpts{Queue: choreQueue, MaxAttempts: 1}
	}
	return &river.Config{
		ID: n.owner, Workers: workers, Logger: slog.New(riverLog{n.log.Handler(), &n.muted}),
		Queues: map[string]river.QueueConfig{
			db.TurnQueue: {MaxWorkers: min(n.Slots, river.QueueNumWorkersMax), FetchPollInterval: pollInterval},
			choreQueue:   {MaxWorkers: 1, FetchPollInterval: time.Minute},
		},
		PeriodicJobs:  []*river.PeriodicJob{river.NewPeriodicJob(river.PeriodicInterval(pruneInterval), prune, &river.PeriodicJobOpts{RunOnStart: true})},
		FetchCooldown: fetchCooldown, JobTimeout: longestTurn, CompletedJobRetentionPeriod: time.Minute,
	}
}

// fetch runs River until ctx is done. It starts after a heartbeat, so that no job is with a node that nobody knows of.
func (n *node) fetch(ctx context.Context, pulse *pulse, client *river.Client[*sql.Tx]) {
	for {
		err := pulse.beat(ctx)
		if err == nil {
			err = client.Start(ctx)
		}
		if err == nil {
			<-client.Stopped()
			return
		}
		if !n.muted.Load() && ctx.Err() == nil {
			n.log.Warn("cannot start the queue for now", "error", err)
		}
		if !sleep(ctx, time.Second) {
			return
		}
	}
}

// signOff gives back the jobs that this node has fetched.
func (n *node) signOff(ctx context.Context, stopped <-chan struct{}) {
	select {
	case <-stopped:
	case <-time.After(farewell):
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), farewell)
	defer cancel()
	// In the background, as ctx does not cut a commit short.
	forgotten := make(chan error, 1)
	go func() { forgotten <- n.cluster.Forget(ctx, n.owner) }()
	select {
	case <-forgotten:
	case <-ctx.Done():
	}
}

// keepUp does what no job asks for, until the node is to end.
func (n *node) keepUp(ctx context.Context, pulse *pulse, presence *presence) error {
	var straysAt time.Time
	sweep := sync.OnceFunc(presence.sweep) // only once the files have shown who is dead
	for {
		err := errors.Join(n.buryDead(ctx, pulse, presence), n.life.ExpireAll(ctx, n.db))
		if err == nil && time.Since(straysAt) > strayGrace {
			sweep()
			err, straysAt = n.cluster.RequeueStrays(ctx, strayGrace), time.Now()
		}
		busy := true
		if err == nil && n.UntilIdle {
			busy, err = n.busy(ctx)
		}
		if newer, ok := errors.AsType[*db.NewerError](err); ok {
			return newer
		}
		if !n.muted.Swap(err != nil) && err != nil && ctx.Err() == nil {
			n.log.Warn("cannot dispatch agents for now", "error", err)
		}
		if err == nil && !busy || !sleep(ctx, upkeepInterval) {
			return nil
		}
	}
}

// busy reports whether a turn is under way here, or is to come.
func (n *node) busy(ctx context.Context) (bool, error) {
	n.admission.Lock() // or a turn could leave the queue between the two looks
	defer n.admission.Unlock()
	if len(n.snapshot()) > 0 {
		return true, nil
	}
	return n.HasWork(ctx, n.Workspace)
}

func (n *node) buryDead(ctx context.Context, pulse *pulse, presence *presence) error {
	lapsed := pulse.lapsed() // before the look, so that the heartbeats are at least as new
	nodes, err := n.cluster.Nodes(ctx)
	for i := 0; i < len(nodes) && err == nil; i++ {
		if other := nodes[i]; other.ID != n.owner && (other.BeatAt < lapsed || presence.sawDie(other.ID)) {
			n.log.Warn("taking over from a node that has gone", "node", other.ID)
			if err = n.life.RecoverAll(ctx, n.db, other.ID); err == nil {
				err = n.cluster.Forget(ctx, other.ID)
			}
		}
	}
	return err
}

// limitsIn returns the limits for a turn, or else why this node leaves it to others.
func (n *node) limitsIn(turn *db.Turn) (lifecycle.Limits, error) {
	if n.Workspace != "" && n.Workspace != turn.Workspace {
		return lifecycle.Limits{}, errors.New("it is another workspace's")
	}
	return n.builder.Limits(turn)
}

// work takes a job's turn, if that is still to be taken, and holds the job's slot until the turn ends.
func (n *node) work(ctx context.Context, job *river.Job[db.Job]) error {
	var a *db.Agent
	err := db.Retry(ctx, n.log, func() (err error) {
		a, err = db.Query(ctx, n.db, func(tx *db.Tx) (*db.Agent, error) { return tx.Agent(job.Args.Agent) })
		return err
	})
	if errors.Is(err, db.ErrNotFound) || err == nil && (a.Epoch != job.Args.Epoch || a.RunAt == 0) {
		return nil
	} else if err != nil {
		return err
	}
	turn := &db.Turn{Agent: a.ID, User: a.User, Workspace: a.Workspace, Model: a.Model, GoTools: a.GoTools, RunAt: a.RunAt, Seq: a.Seq, Crashes: a.Crashes}
	if previous := n.snapshot()[a.ID]; previous != nil { // most likely it has just parked
		select {
		case <-previous.done:
		case <-time.After(postponement):
		}
	}
	done := n.admit(ctx, turn)
	if done == nil {
		return n.cluster.Postpone(context.WithoutCancel(ctx), job.Args, postponement)
	}
	<-done
	return nil
}

// admit starts a turn, and returns a channel that is closed at its end, or nil if it cannot start here just now.
func (n *node) admit(ctx context.Context, turn *db.Turn) <-chan struct{} {
	limits, err := n.limitsIn(turn)
	if err != nil || ctx.Err() != nil {
		return nil
	}
	n.admission.Lock()
	defer n.admission.Unlock()
	for id, c := range n.snapshot() {
		if id == turn.Agent || turn.Crashes >= lifecycle.Suspect && c.suspect.Load() {
			return nil
		}
	}
	return n.start(ctx, turn, limits, func() {})
}

// riverLog passes on River's warnings and errors.
type riverLog struct {
	slog.Handler
	muted *atomic.Bool
}

func (l riverLog) Enabled(ctx context.Context, level slog.Level) bool {
	return level >= slog.LevelWarn && !l.muted.Load() && l.Handler.Enabled(ctx, level)
}
