package runner

import (
	"context"
	"slices"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/lifecycle"
)

const (
	// lookAhead is how many more turns are read from a lane at once than there is room for.
	lookAhead = 16
	// tourPages bounds the reads by which one dispatch looks for the other trees in a lane.
	tourPages = 8
	// recheckedLanes is for how many of the lanes that it could not run one dispatch asks again.
	recheckedLanes = 8
)

// A candidate is a turn for which this process has the key, the Go tools and the workspace.
type candidate struct {
	*db.Turn
	limits lifecycle.Limits // set when its lane is read
	seen   int64            // when its lane was found, by the store's clock
}

// isSuspect reports whether the agent was in flight at so many crashes in a row that it may be their cause.
func (c candidate) isSuspect() bool { return c.Crashes >= lifecycle.SuspectCrashes }

func (c candidate) tree() party { return party{c.User, c.Root} }

// behind returns the candidate for another turn of c's lane.
func (c candidate) behind(turn *db.Turn) candidate {
	c.Turn = turn
	return c
}

// allHeads returns the earliest turn, present or future, of each lane of a workspace. The turns behind a head cost nothing, however
// many they are. An empty workspace stands for all.
func (r *Runner) allHeads(ctx context.Context, workspace string) (heads []candidate, err error) {
	var seen int64
	turns, err := db.Query(ctx, r.db, func(tx *db.Tx) ([]*db.Turn, error) {
		seen = tx.Now
		return tx.LaneHeads(workspace)
	})
	for _, turn := range turns {
		heads = append(heads, candidate{Turn: turn, seen: seen})
	}
	return heads, err
}

func (r *Runner) canRun(c candidate) bool {
	_, err := r.builder.Limits(c.Turn)
	return err == nil
}

// heads returns the heads of the lanes in its scope that the dispatcher could run when it last asked. To ask is to look at a
// workspace's settings on disk, which is too much to do for every user in every round. So it asks about the new lanes, and in turn
// about a few that were refused. readLane asks about the others, when it is their go.
func (d *dispatcher) heads(ctx context.Context) ([]candidate, error) {
	heads, err := d.allHeads(ctx, d.Workspace)
	if err != nil {
		return nil, err
	}
	runnable := make(map[db.Lane]bool, len(heads))
	var refused []candidate
	for _, head := range heads {
		could, known := d.runnable[head.Lane()]
		if known && !could {
			refused = append(refused, head)
		}
		runnable[head.Lane()] = could || (!known && d.canRun(head))
	}
	for range min(len(refused), recheckedLanes) {
		d.rechecked = (d.rechecked + 1) % len(refused)
		runnable[refused[d.rechecked].Lane()] = d.canRun(refused[d.rechecked])
	}
	d.runnable = runnable
	return slices.DeleteFunc(heads, func(c candidate) bool { return !runnable[c.Lane()] }), nil
}

// readLane returns those of a lane's due turns that have the best claim to so many slots. These are its earliest turns, unless
// their trees have had slots already. It then adds some turns of the other trees, however far back those are.
func (d *dispatcher) readLane(ctx context.Context, head candidate, slots int) (turns []candidate, err error) {
	if slots <= 0 {
		return nil, nil
	}
	if head.limits, err = d.builder.Limits(head.Turn); err != nil {
		d.runnable[head.Lane()] = false
		return nil, nil //nolint:nilerr // the lane is left to other processes
	}
	size := slots + lookAhead
	unserved := map[string]bool{} // the trees that no later turn can pass
	for after, waiting := (&db.Turn{}), 0; waiting < size; {
		page, err := db.Query(ctx, d.db, func(tx *db.Tx) ([]*db.Turn, error) { return tx.DueTurns(head.Lane(), after, size) })
		if err != nil {
			return nil, err
		}
		for _, after = range page {
			if d.isActive(after.Agent) { // its claim is on the way
				continue
			}
			waiting++
			if c := head.behind(after); !d.leavesToHolder(c) {
				turns = append(turns, c)
				if d.priorityOf(c.tree(), c) == (priority{since: c.RunAt}) {
					unserved[c.Root] = true
				}
			}
			if len(unserved) == slots {
				return turns, nil
			}
		}
		if len(page) < size {
			return turns, nil
		}
	}
	others, err := d.tourLane(ctx, head, size)
	return append(turns, others...), err
}

// tourLane returns due turns from a lane tree by tree, and at most size of any one. If the lane has more trees than one call
// may read, the next call goes on from there, so all of them come round.
func (d *dispatcher) tourLane(ctx context.Context, head candidate, size int) (turns []candidate, err error) {
	lane := head.Lane()
	for range tourPages {
		page, err := db.Query(ctx, d.db, func(tx *db.Tx) ([]*db.Turn, error) { return tx.TurnsByTree(lane, d.toured[lane], size) })
		if err != nil {
			return nil, err
		}
		for _, turn := range page {
			if c := head.behind(turn); c.RunAt <= c.seen && !d.isActive(c.Agent) && !d.leavesToHolder(c) {
				turns = append(turns, c)
			}
		}
		if len(page) < size {
			delete(d.toured, lane)
			break
		}
		d.toured[lane] = page[size-1].Root
	}
	return turns, nil
}

// leavesToHolder reports whether a due turn is left to another process for now. One that is stuck or has no slot loses it.
func (d *dispatcher) leavesToHolder(c candidate) bool {
	return c.seen-c.RunAt < holderPriority.Milliseconds() && d.builder.HeldElsewhere(c.Agent)
}
