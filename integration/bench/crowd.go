package main

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/mcpsubagents/mcp-subagents/integration/internal/scripted"
)

// crowd measures 10,000 workers of the usual load that all run at once. The model holds back each one's last reply until all have
// asked for theirs, so every conversation is in memory at its full length, with a call under way on a connection of its own.
func (b bench) crowd(ctx context.Context) error {
	l := usualLoad()
	l.workers, l.together = 10_000, true
	f, err := l.measure(ctx, ours(b.ours))
	if err != nil {
		return err
	}
	heading("Workers at once", "Steps", "File, KiB", "CPU for a step, ms", "Time, s", "Peak, MiB")
	row(fmt.Sprint(l.workers), fmt.Sprint(l.steps), fmt.Sprint(l.fileSize>>10), figure(f.stepMs), figure(f.seconds), figure(f.peakMiB))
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
