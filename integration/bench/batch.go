package main

import (
	"context"
	"fmt"
	"time"

	"github.com/mcpsubagents/mcp-subagents/integration/internal/leader"
	"github.com/mcpsubagents/mcp-subagents/integration/internal/scripted"
)

// defaultSlots is the default of MAX_RUNNING.
const defaultSlots = 32

// batch measures batches of two sizes beside as many single workers as a user can have. Each answers at once, which leaves
// the least work of its own to hide the batch's.
func (b bench) batch(ctx context.Context) error {
	heading("One reply each", "Stored, ms", "CPU for each, ms", "Ratio", "Time, s", "Peak, MiB", "Sent to the leader, kB")
	single, err := load{workers: 1000}.measure(ctx, singly{ours(b.ours)})
	if err != nil {
		return err
	}
	row("1000 workers", "", figure(single.stepMs), "1.00", figure(single.seconds), figure(single.peakMiB), "")
	for _, items := range []int{1000, 10_000} {
		c := &batched{singly: singly{ours(b.ours)}}
		f, err := load{workers: items}.measure(ctx, c)
		if err != nil {
			return err
		}
		row(fmt.Sprint(items, " items"), figure(milliseconds(c.stored)), figure(f.stepMs), fmt.Sprintf("%.2f", f.stepMs/single.stepMs),
			figure(f.seconds), figure(f.peakMiB), figure(float64(c.received)/1000))
	}
	return nil
}

// singly is ours with the default number of slots.
type singly struct{ ours }

func (s singly) start(ctx context.Context, l *lab) (*server, error) {
	l.slots = defaultSlots
	return s.ours.start(ctx, l)
}

// batched is singly with its workers as the members of one batch.
type batched struct {
	singly
	stored   time.Duration // how long the call took that made it
	received int           // the bytes of text in the answers to the leader
}

func (b *batched) work(ctx context.Context, s *server, job *scripted.Script, workers int, _ string) error {
	items := make([]string, workers)
	for n := range items {
		items[n] = fmt.Sprintf("src/package%d/file.go", n)
	}
	began := time.Now()
	created, err := s.Call(ctx, "AgentCreate", leader.Args{"name": "all", "prompt": job, "subagent_type": "reader", "items": items})
	if err != nil {
		return err
	}
	b.stored = time.Since(began)
	ended, err := s.Call(ctx, "AgentWait", leader.Args{"wait_seconds": 600})
	if err != nil {
		return err
	}
	b.received = len(created.Text) + len(ended.Text)
	report, err := s.Report(ctx, "AgentList", nil)
	if err == nil && (len(report.Agents) == 0 || report.Agents[0].Status != "done") {
		return fmt.Errorf("the batch is not done: %.500s", ended.Text)
	}
	return err
}
