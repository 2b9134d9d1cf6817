package runner

import (
	"context"
	"log/slog"
	"testing"
	"time"

	"github.com/riverqueue/river"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/db/pgtest"
	"github.com/mcpsubagents/mcp-subagents/internal/lifecycle"
)

func TestJobs(t *testing.T) {
	t.Parallel()
	server := pgtest.Start(t)
	for name, test := range map[string]func(*fixture){
		"a turn whose job is lost gets another":   lostJob,
		"the jobs of store format 1 do no harm":   formatOneJobs,
		"a fetched job keeps to the node's slots": jobsKeepToTheSlots,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(newFixture(t, server.NewDatabase(t)))
		})
	}
}

func (f *fixture) insertJob(queue string, args river.JobArgs) {
	client, err := f.store.Cluster().NewRiverClient(&river.Config{Logger: slog.New(slog.DiscardHandler)})
	must(f.T, err)
	_, err = client.Insert(f.Context(), args, &river.InsertOpts{Queue: queue, UniqueOpts: river.UniqueOpts{ByArgs: true}})
	must(f.T, err)
}

// The jobs of this round and the next are in a queue that only a dead node worked on, so the first offers are duplicates.
func lostJob(f *fixture) {
	f.create("a", nil)
	round := time.Now().UnixMilli() / offerInterval.Milliseconds()
	for _, r := range []int64{round, round + 1} {
		f.insertJob("abandoned", turnJob{Agent: "a", RunAt: f.agent("a").RunAt, Round: r})
	}
	f.start(Scope{Slots: 1})
	f.finish(f.nextOf("a"))
}

// formatOneJob is a job as store format 1 had it, whose kind named what the turn needed.
type formatOneJob struct {
	Agent string `json:"agent"`
	Epoch int64  `json:"epoch"`
}

func (formatOneJob) Kind() string { return "turn:0123456789abcdef01234567" }

func formatOneJobs(f *fixture) {
	f.create("a", nil)
	f.insertJob("turns", formatOneJob{Agent: "a"})
	f.insertJob("turns", formatOneJob{Agent: "pruned"})
	f.start(Scope{Slots: 1})
	f.finish(f.nextOf("a"))
}

// Other nodes offer turns that this one has no room for, and River may fetch those here.
func jobsKeepToTheSlots(f *fixture) {
	suspect := func(a *db.Agent) { a.Crashes = lifecycle.SuspectCrashes }
	f.create("first-suspect", suspect)
	f.create("second-suspect", suspect)
	f.create("a", nil)
	f.create("b", nil)
	p := &process{fixture: f}
	p.Runner = New(f.store, f.life, p, slog.New(slog.DiscardHandler))
	n := &node{dispatcher: newDispatcher(p.Runner, Scope{Slots: 2})}
	work := func(id string) error {
		ctx, cancel := context.WithTimeout(f.Context(), waitTimeout)
		defer cancel()
		return n.work(ctx, &river.Job[turnJob]{Args: turnJob{Agent: id, RunAt: f.agent(id).RunAt}})
	}
	ended := make(chan error, 2)
	go func() { ended <- work("first-suspect") }()
	first := f.nextOf("first-suspect")
	must(f.T, work("second-suspect"))
	f.is("second-suspect", db.Queued)

	go func() { ended <- work("a") }()
	second := f.nextOf("a")
	must(f.T, work("b"))
	f.is("b", db.Queued)
	for _, call := range []*modelCall{first, second} {
		f.finish(call)
		must(f.T, receive(f.T, ended, "the job ends"))
	}
}
