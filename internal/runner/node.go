package runner

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivertype"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/llm"
)

const (
	// offerInterval is how soon a turn that is still due gets another job.
	offerInterval = upkeepInterval
	insertTimeout = 15 * time.Second
	// turnTimeout ends a turn, whose agent is then released and so queued again.
	turnTimeout = 24 * time.Hour
	// signOffTimeout is how long River may take to stop, and then the node to remove its heartbeat. If either takes longer, the
	// other nodes notice that the heartbeat has ended.
	signOffTimeout = 100 * time.Millisecond
)

// A node is the part of a dispatcher that only PostgreSQL needs: River runs its turns.
// Only the dispatcher's goroutine calls its methods, except for work.
type node struct {
	*dispatcher
	cluster *db.Cluster

	river   *river.Client[pgx.Tx] // nil until the first queue is added
	queues  map[string]bool       // the names of the queues that River works on here
	offered map[turnJob]bool      // the jobs for the turns of the last scan, which are all inserted
}

// turnJob offers one turn of an agent to the nodes. Jobs are unique by their arguments, so when several nodes find the same
// turn due, River has only one of them try to claim it.
//
// A job is only an offer. If it is lost with its node, or that has no slot for it, the turn is still due in the agents table,
// and gets a new job in the next Round. So no job is retried, and none has to be looked for or cleaned up.
type turnJob struct {
	Agent string `json:"agent"`
	RunAt int64  `json:"run_at"` // tells the turn from the agent's others
	Round int64  `json:"round"`  // the store's time, in units of offerInterval
}

// Kind implements river.JobArgs.
func (turnJob) Kind() string { return "turn" }

// queueName returns the name of the provider's queue for a turn. Nodes share a queue only if they can run the same jobs, so
// the name also depends on the turn's Go tools and on the workspace that this node keeps to. River's names are short and plain.
func (d *dispatcher) queueName(turn *db.Turn) string {
	needs := fmt.Appendf(nil, "%q %q %q", llm.ProviderOf(turn.Model), turn.GoTools, d.Workspace)
	return fmt.Sprintf("turns-%.12x", sha256.Sum256(needs))
}

// launch offers turns as jobs, and then pauses. Every node hears of every change and scans again, so the pause keeps scanning
// to a fifth of a node's time, however busy the cluster is.
func (n *node) launch(ctx context.Context, due []candidate, scanTime time.Duration) error {
	if err := n.ensureHeartbeat(ctx); err != nil {
		return err
	}
	err := n.offer(ctx, due)
	sleep(ctx, min(4*scanTime, upkeepInterval))
	return err
}

// offer inserts a job for each turn that has none in this round. River then fetches from those queues at once.
func (n *node) offer(ctx context.Context, due []candidate) error {
	offered := make(map[turnJob]bool, len(due))
	var jobs []river.InsertManyParams
	for _, c := range due {
		job := turnJob{Agent: c.Agent, RunAt: c.RunAt, Round: c.seen / offerInterval.Milliseconds()}
		offered[job] = true
		if n.offered[job] {
			continue
		}
		queue := n.queueName(c.Turn)
		if err := n.addQueue(ctx, queue); err != nil {
			return err
		}
		// Without ScheduledAt, River would take this machine's time, and compare it with the database's. It also fetches in
		// that order, which must be that of the offers: by RunAt, a backlog would pass a turn that was picked before it.
		jobs = append(jobs, river.InsertManyParams{Args: job, InsertOpts: &river.InsertOpts{
			Queue: queue, ScheduledAt: time.UnixMilli(c.seen), MaxAttempts: 1, UniqueOpts: river.UniqueOpts{ByArgs: true},
		}})
	}
	if len(jobs) > 0 {
		ctx, cancel := context.WithTimeout(ctx, insertTimeout)
		defer cancel()
		if _, err := n.river.InsertMany(ctx, jobs); err != nil {
			return err
		}
	}
	n.offered = offered
	return nil
}

// addQueue has River work on a queue until ctx is done. A node adds a provider's queue when it first finds a turn due that it
// has the key for. So it fetches no job of a provider that it lacks, and a login needs no restart.
// River needs a queue to start, so the first one starts it.
func (n *node) addQueue(ctx context.Context, name string) error {
	if n.queues[name] {
		return nil
	}
	// Any queue may fill all slots. dispatcher.start keeps the sum of them within Slots.
	queue := river.QueueConfig{MaxWorkers: min(n.Slots, river.QueueNumWorkersMax)}
	if n.river == nil {
		client, err := n.cluster.NewRiverClient(n.riverConfig(ctx, map[string]river.QueueConfig{name: queue}))
		if err != nil {
			return err
		}
		if err := client.Start(ctx); err != nil {
			return err
		}
		n.river = client
	} else if err := n.river.Queues().Add(name, queue); err != nil {
		return errors.Join(err, n.river.Queues().Remove(ctx, name)) // River keeps a queue that failed to start
	}
	n.queues[name] = true
	return nil
}

func (n *node) riverConfig(ctx context.Context, queues map[string]river.QueueConfig) *river.Config {
	workers := river.NewWorkers()
	river.AddWorker(workers, river.WorkFunc(n.work))
	// A job with ScheduledAt would wait for River's scheduler, which runs only every 5 s.
	skipScheduler := river.HookInsertBeginFunc(func(_ context.Context, params *rivertype.JobInsertParams) error {
		params.State = rivertype.JobStateAvailable
		return nil
	})
	// While the store is away or the node is ending, River's complaints would only repeat that.
	muted := func() bool { return n.failing.Load() || ctx.Err() != nil }
	return &river.Config{
		ID:                          n.owner,
		Queues:                      queues,
		Workers:                     workers,
		Hooks:                       []rivertype.Hook{skipScheduler},
		Logger:                      slog.New(riverLog{n.log.Handler(), muted}),
		FetchCooldown:               river.FetchCooldownMin,
		JobTimeout:                  turnTimeout,
		CompletedJobRetentionPeriod: time.Minute,
		DiscardedJobRetentionPeriod: time.Minute,
	}
}

// work takes a job's turn, if that is still due and can start here, and returns when the turn has ended.
// An error, such as for an agent that was removed, only discards the job.
func (n *node) work(ctx context.Context, job *river.Job[turnJob]) error {
	var seen int64
	a, err := db.Query(ctx, n.db, func(tx *db.Tx) (*db.Agent, error) {
		seen = tx.Now
		return tx.Agent(job.Args.Agent)
	})
	if err != nil || a.RunAt != job.Args.RunAt {
		return err
	}
	turn := a.Turn()
	limits, err := n.builder.Limits(turn)
	if err != nil {
		return err
	}
	c := candidate{Turn: turn, limits: limits, seen: seen}
	if n.leavesToHolder(c) { // the holder offers it again in the next round
		return nil
	}
	if done := n.start(ctx, c); done != nil {
		<-done
	}
	return nil
}

// awaitRiver waits for River to stop. The context of the other calls must be done.
func (n *node) awaitRiver() {
	if n.river != nil {
		waitAtMost(signOffTimeout, func() { <-n.river.Stopped() })
	}
}

// riverLog passes on River's warnings and errors, unless it is muted.
type riverLog struct {
	slog.Handler
	muted func() bool
}

func (l riverLog) Enabled(ctx context.Context, level slog.Level) bool {
	return level >= slog.LevelWarn && !l.muted() && l.Handler.Enabled(ctx, level)
}
