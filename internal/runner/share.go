package runner

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"
)

// A party is one of those between whom slots are shared: a user, or with a root one of that user's trees of agents.
// A tree is one of the leader's workers with its descendants.
type party struct{ user, root string }

// priority decides which of two parties gets the next slot: the one with fewer turns under way, and then the one that has waited
// longer since it was last served. So a party whose turns are always due does not hold up one that has a single turn.
type priority struct {
	running int
	since   int64 // by the store's clock
}

func (s priority) rank() priority { return s }

type ranked interface{ rank() priority }

func compareRanks[T ranked](a, b T) int {
	return cmp.Or(cmp.Compare(a.rank().running, b.rank().running), cmp.Compare(a.rank().since, b.rank().since))
}

// insertRanked inserts a party into a sorted queue, after its equals.
func insertRanked[T ranked](queue []T, party T) []T {
	at, _ := slices.BinarySearchFunc(queue, party, func(a, b T) int { return cmp.Or(compareRanks(a, b), -1) })
	return slices.Insert(queue, at, party)
}

// waitingUser is a user who has turns due.
type waitingUser struct {
	priority
	unread []candidate    // the heads of the user's lanes, until it is the user's go and they are read
	trees  []*waitingTree // in the order of their ranks
}

// waitingTree is a tree with those of its due turns that have been read, the earliest first.
type waitingTree struct {
	priority
	turns []candidate
}

// pick chooses as many due turns as there is room for, from the lanes with these heads. Each slot goes to a user, and then to
// one of that user's trees.
func (d *dispatcher) pick(ctx context.Context, heads []candidate, room capacity) (picked []candidate, err error) {
	var users []*waitingUser
	for _, lanes := range groupTurns(heads, func(c candidate) string { return c.User }) {
		users = insertRanked(users, &waitingUser{priority: d.priorityOf(party{user: lanes[0].User}, lanes[0]), unread: lanes})
	}
	for len(users) > 0 && room.free > 0 {
		user := users[0]
		users = users[1:]
		if user.unread != nil {
			if user.trees, err = d.readTrees(ctx, user.unread, room); err != nil {
				return nil, err
			}
			user.unread = nil
		}
		if c, found := user.takeTurn(&room); found {
			picked = append(picked, c)
			users = insertRanked(users, user)
		}
	}
	return picked, nil
}

// readTrees returns the trees that could be next in a user's lanes, in the order of their ranks.
func (d *dispatcher) readTrees(ctx context.Context, heads []candidate, room capacity) (trees []*waitingTree, err error) {
	var turns []candidate
	for _, head := range heads {
		some, err := d.readLane(ctx, head, room.roomFor(head))
		if err != nil {
			return nil, err
		}
		turns = append(turns, some...)
	}
	for _, turns := range groupTurns(turns, func(c candidate) string { return c.Root }) {
		trees = insertRanked(trees, &waitingTree{d.priorityOf(turns[0].tree(), turns[0]), turns})
	}
	return trees, nil
}

// takeTurn removes the user's next turn for which there is room, and counts it as under way.
func (u *waitingUser) takeTurn(room *capacity) (c candidate, found bool) {
	for !found && len(u.trees) > 0 {
		tree := u.trees[0]
		c, tree.turns, u.trees = tree.turns[0], tree.turns[1:], u.trees[1:]
		if found = room.take(c); found {
			tree.running++
			u.running++
		}
		if len(tree.turns) > 0 {
			u.trees = insertRanked(u.trees, tree)
		}
	}
	return c, found
}

// groupTurns groups turns by a key, and drops repeats. The turns of a group, and the groups, are in order with the earliest first.
func groupTurns(turns []candidate, key func(candidate) string) (groups [][]candidate) {
	slices.SortFunc(turns, func(a, b candidate) int { return cmp.Or(cmp.Compare(a.RunAt, b.RunAt), cmp.Compare(a.Seq, b.Seq)) })
	places := map[string]int{}
	for _, c := range slices.CompactFunc(turns, func(a, b candidate) bool { return a.Agent == b.Agent }) {
		place, found := places[key(c)]
		if !found {
			place = len(groups)
			places[key(c)] = place
			groups = append(groups, nil)
		}
		groups[place] = append(groups[place], c)
	}
	return groups
}

// priorityOf returns the priority of a party whose earliest due turn is c.
func (d *dispatcher) priorityOf(p party, c candidate) priority {
	d.mu.Lock()
	defer d.mu.Unlock()
	s := priority{running: d.byParty[p], since: c.RunAt}
	if ended, found := d.ended[p]; found {
		s.since = max(s.since, ended.store+1)
	}
	return s
}

// turnEnd is when a turn ended. Its place among the due turns is told by the store's own clock, since a time that is converted
// from this machine's is off by as long as the store's answer took.
type turnEnd struct {
	store int64 // of its last write
	local time.Time
}

// noteEnd records that a turn's user has been served, and its tree unless the agent is that tree's root. The caller holds d.mu.
func (d *dispatcher) noteEnd(c candidate, lastWrite int64) {
	now := turnEnd{lastWrite, time.Now()}
	d.ended[party{user: c.User}] = now
	if c.Agent != c.Root {
		d.ended[c.tree()] = now
	}
}

// forgetEnds drops what noteEnd recorded before any turn that now waits became due, as that changes no priority.
func (d *dispatcher) forgetEnds() {
	d.mu.Lock()
	defer d.mu.Unlock()
	maps.DeleteFunc(d.ended, func(_ party, ended turnEnd) bool { return ended.local.Before(d.waitingSince) })
}
