package main

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/mcpsubagents/mcp-subagents/integration/internal/scripted"
)

// crowd measures many workers of the usual load that all run at once. To make sure of that, the model answers one of the steps only
// when all have asked for it. At the last step that is the worst case: each has its whole conversation, and a connection of its own.
// Workers that read the same file keep its text once, which ownFiles rules out.
func (b bench) crowd(ctx context.Context) error {
	heading("Workers at once", "All wait for the model at step", "CPU for a step, ms", "Time, s", "Peak, MiB")
	l := usualLoad()
	l.workers = b.crowdSize
	l.ownFiles = b.ownFiles
	for _, l.meeting = range []int{1, l.steps + 1} {
		f, err := l.measure(ctx, ours(b.ours))
		if err != nil {
			return err
		}
		row(fmt.Sprint(l.workers), fmt.Sprint(l.meeting), figure(f.stepMs), figure(f.seconds), figure(f.peakMiB))
	}
	return nil
}

// meeting is a step that answers nobody until all of the workers have reached it.
type meeting struct {
	*scripted.Held
	missing atomic.Int64
}

func meetAt(step scripted.Step, workers int) *meeting {
	m := &meeting{Held: scripted.Hold(step)}
	m.missing.Store(int64(workers))
	return m
}

// Reply implements scripted.Step.
func (m *meeting) Reply(ctx context.Context, request *scripted.Request) scripted.Reply {
	if m.missing.Add(-1) == 0 {
		m.Release()
	}
	return m.Held.Reply(ctx, request)
}
