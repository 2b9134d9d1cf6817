package runner

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/llm"
)

// A queue shares slots out between trees of agents, each of which is one of the leader's workers with its descendants. The tree
// with the fewest turns under way goes first, and of those the one that has waited longest since it was last served.
// So a batch, whose members are always due, does not hold up a single worker.
type queue struct {
	ended   map[string]time.Time // by root, when the tree's last turn ended
	running map[string]int       // by root
	trees   map[string]*waitingTree
	order   []*waitingTree // by their first turns
}

// waitingTree is a tree with its due turns, the earliest first.
type waitingTree struct {
	root  string
	since int64 // by the store's clock
	turns []candidate
}

func newQueue(active map[string]*activeTurn, ended map[string]time.Time) *queue {
	return &queue{ended: ended, running: countByRoot(active), trees: map[string]*waitingTree{}}
}

func countByRoot(active map[string]*activeTurn) map[string]int {
	counts := map[string]int{}
	for _, turn := range active {
		counts[turn.root]++
	}
	return counts
}

// add queues a turn that was read at the time now, and is no earlier than those before it. It reports whether no later turn
// can go before this one.
func (q *queue) add(c candidate, now time.Time) (first bool) {
	if tree := q.trees[c.Root]; tree != nil {
		tree.turns = append(tree.turns, c)
		return false
	}
	tree := &waitingTree{root: c.Root, since: c.RunAt, turns: []candidate{c}}
	q.trees[c.Root] = tree
	q.order = append(q.order, tree)
	if ended, found := q.ended[c.Root]; found {
		tree.since = max(tree.since, c.seenAt-now.Sub(ended).Milliseconds()+1)
		return false
	}
	return q.running[c.Root] == 0
}

// pick takes as many turns off the queue as there is room for beside the active ones.
func (q *queue) pick(slots int, active map[string]*activeTurn) (picked []candidate) {
	room := capacityOf(slots, active)
	q.running = countByRoot(active)
	cannotStart := func(c candidate) bool { return active[c.Agent] != nil || !room.fits(llm.ProviderOf(c.Model)) }
	for {
		q.order = slices.DeleteFunc(q.order, func(tree *waitingTree) bool {
			tree.turns = slices.DeleteFunc(tree.turns, cannotStart)
			return len(tree.turns) == 0
		})
		if len(q.order) == 0 {
			return picked
		}
		tree := slices.MinFunc(q.order, func(a, b *waitingTree) int {
			return cmp.Or(cmp.Compare(q.running[a.root], q.running[b.root]), cmp.Compare(a.since, b.since))
		})
		room.take(llm.ProviderOf(tree.turns[0].Model))
		picked = append(picked, tree.turns[0])
		tree.turns = tree.turns[1:]
		q.running[tree.root]++
	}
}

// noteEnd records that a turn has ended, if its agent is not alone in its tree. The caller holds d.mu.
func (d *dispatcher) noteEnd(c candidate) {
	if c.Agent != c.Root {
		d.ended[c.Root] = time.Now()
	}
}

// lastEnds returns a copy of what noteEnd has recorded.
func (d *dispatcher) lastEnds() map[string]time.Time {
	d.mu.Lock()
	defer d.mu.Unlock()
	return maps.Clone(d.ended)
}

// forgetEnds drops the trees that had no turn waiting in q, which holds all that were due at the time now.
func (d *dispatcher) forgetEnds(q *queue, now time.Time) {
	d.mu.Lock()
	defer d.mu.Unlock()
	maps.DeleteFunc(d.ended, func(root string, ended time.Time) bool { return q.trees[root] == nil && ended.Before(now) })
}
