package dashboard

import (
	"cmp"
	"slices"
	"sort"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
)

// period is a stretch of time, in epoch milliseconds.
type period struct{ from, to int64 }

func (p period) length() int64 { return p.to - p.from }

// workOf places an agent's time at work so that it ends when the agent last worked, which is now if it is running.
// The members of a batch work at once, so that its time can exceed its life.
func workOf(a *db.Agent, worked int64, running bool, now int64) period {
	end := max(a.SteppedAt, a.ClaimedAt, a.CreatedAt)
	if running {
		end = max(end, now)
	} else if a.Finished {
		end = max(end, a.TouchedAt)
	}
	return period{max(end-worked, a.CreatedAt), end}
}

// timeline is an axis that leaves out the times when no agent was at work. With them, an agent of last week
// would squeeze today's bars to nothing.
type timeline struct {
	busy   []period // in order, and not overlapping
	before []int64  // how much of the axis precedes each
	length int64
}

func newTimeline(periods []period) (t timeline) {
	for _, work := range slices.SortedFunc(slices.Values(periods), func(a, b period) int { return cmp.Compare(a.from, b.from) }) {
		if last := len(t.busy) - 1; last >= 0 && work.from <= t.busy[last].to {
			t.busy[last].to = max(t.busy[last].to, work.to)
		} else {
			t.busy = append(t.busy, work)
		}
	}
	for _, busy := range t.busy {
		t.before = append(t.before, t.length)
		t.length += busy.length()
	}
	return t
}

// place returns where one of the timeline's periods starts and how wide it is, in percent. It is never too thin to see.
func (t timeline) place(work period) (start, width float64) {
	const thinnest = 1.5
	i := sort.Search(len(t.busy), func(i int) bool { return t.busy[i].to >= work.from })
	percent := func(milliseconds int64) float64 { return 100 * float64(milliseconds) / float64(max(t.length, 1)) }
	width = max(percent(work.length()), thinnest)
	return min(percent(t.before[i]+work.from-t.busy[i].from), 100-width), width
}

func (t timeline) bar(work period, status db.Status) g.Node {
	start, width := t.place(work)
	return h.SVG(h.Class(string(status)), h.Aria("hidden", "true"), g.El("rect", share("x", start), share("width", width)))
}

func (t timeline) heading() g.Node {
	return h.Div(plain("Timeline"), h.Span(timestamp(t.busy[0].from), plain(" – "), timestamp(t.busy[len(t.busy)-1].to)))
}
