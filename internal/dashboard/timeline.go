package dashboard

import (
	"cmp"
	"slices"
	"sort"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
)

// period is a stretch of time, in epoch milliseconds.
type period struct{ from, to int64 }

func (p period) length() int64 { return p.to - p.from }

// lifeOf returns the time from an agent's creation until it finished or paused, or else until now.
func lifeOf(a *db.Agent, now int64) period {
	end := max(a.TouchedAt, a.CreatedAt)
	if !a.Finished && a.Status != db.Paused {
		end = max(now, a.CreatedAt)
	}
	return period{a.CreatedAt, end}
}

// timeline is an axis that leaves out the times when no agent was alive. With them, an agent of last week
// would squeeze today's bars to nothing.
type timeline struct {
	busy   []period // in order, and not overlapping
	before []int64  // how much of the axis precedes each
	length int64
}

func newTimeline(agents []*db.Agent, now int64) (t timeline) {
	lives := make([]period, len(agents))
	for i, a := range agents {
		lives[i] = lifeOf(a, now)
	}
	slices.SortFunc(lives, func(a, b period) int { return cmp.Compare(a.from, b.from) })
	for _, life := range lives {
		if last := len(t.busy) - 1; last >= 0 && life.from <= t.busy[last].to {
			t.busy[last].to = max(t.busy[last].to, life.to)
		} else {
			t.busy = append(t.busy, life)
		}
	}
	for _, busy := range t.busy {
		t.before = append(t.before, t.length)
		t.length += busy.length()
	}
	return t
}

// bar returns where the life of one of the timeline's agents starts and how wide it is, in percent. It is never too thin to see.
func (t timeline) bar(life period) (start, width float64) {
	const thinnest = 1.5
	i := sort.Search(len(t.busy), func(i int) bool { return t.busy[i].to >= life.from })
	percent := func(milliseconds int64) float64 { return 100 * float64(milliseconds) / float64(max(t.length, 1)) }
	width = max(percent(life.length()), thinnest)
	return min(percent(t.before[i]+life.from-t.busy[i].from), 100-width), width
}
