package runner

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
)

const (
	// showDelay is how long a change waits before it is stored. A model call that ends sooner costs no write.
	showDelay = 400 * time.Millisecond
	// maxShowPause bounds the pause between two rounds of writes, which grows with the time that a round takes.
	maxShowPause = time.Second
	// showBatch is the most agents in one transaction, which holds up their steps while it lasts.
	showBatch = 100
	// roundBytes is shared by the drafts of one round. The store writes each one whole, however little of it is new, so among
	// many each is cut to its end. minShare is more than most models write between two rounds, so that a follower has no gap.
	roundBytes = 2 << 20
	minShare   = 2 << 10
)

// board stores what the model calls of this process show while they are under way. However many there are, one timer writes
// their changes in rounds. The zero value is ready for use.
type board struct {
	mu    sync.Mutex
	posts map[*activeTurn]*post
	timer *time.Timer // nil unless a round is due or under way
}

// post is one model call's place on the board.
type post struct {
	user, agent string
	epoch       int64
	entries     int
	read        func() journal.Live
	changedAt   time.Time // of the first change that is not stored; zero if there is none
}

// show puts a turn's model call on the board, or notes that it has changed.
func (b *board) show(t *activeTurn, read func() journal.Live) {
	b.mu.Lock()
	defer b.mu.Unlock()
	p := b.posts[t]
	if p == nil {
		if b.posts == nil {
			b.posts = map[*activeTurn]*post{}
		}
		p = &post{user: t.agent.User, agent: t.agent.ID, epoch: t.agent.Epoch, entries: t.agent.Entries, read: read}
		b.posts[t] = p
	}
	if p.changedAt.IsZero() {
		p.changedAt = time.Now()
	}
	if b.timer == nil {
		store := t.db
		b.timer = time.AfterFunc(showDelay, func() { b.round(store) })
	}
}

// remove takes a turn's model call off the board.
func (b *board) remove(t *activeTurn) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.posts, t)
	if len(b.posts) == 0 && b.timer != nil && b.timer.Stop() {
		b.timer = nil
	}
}

// round stores the changes that have waited long enough, and sets the timer again if any are left.
func (b *board) round(store *db.DB) {
	began := time.Now()
	var failed []*post
	due, count := b.takeDue()
	share := max(roundBytes/max(count, 1), minShare)
	for user, posts := range due {
		for batch := range slices.Chunk(posts, showBatch) {
			if save(store, user, batch, share) != nil { // the dispatcher reports a store that is away
				failed = append(failed, batch...)
			}
		}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, p := range failed {
		p.changedAt = began
	}
	for _, p := range b.posts {
		if !p.changedAt.IsZero() {
			b.timer.Reset(min(max(showDelay, 3*time.Since(began)), maxShowPause))
			return
		}
	}
	b.timer = nil
}

// takeDue returns, by user, the posts whose changes have waited long enough, and marks them as unchanged.
func (b *board) takeDue() (due map[string][]*post, count int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	due = map[string][]*post{}
	for _, p := range b.posts {
		if !p.changedAt.IsZero() && time.Since(p.changedAt) >= showDelay {
			p.changedAt = time.Time{}
			due[p.user] = append(due[p.user], p)
			count++
		}
	}
	return due, count
}

// save stores one user's posts in one transaction, with at most share bytes of each draft. It belongs to no one turn, so it has
// no turn's context.
func save(store *db.DB, user string, posts []*post, share int) error {
	lives := make([]journal.Live, len(posts))
	for i, p := range posts {
		lives[i] = p.read()
		lives[i].Draft = lives[i].Draft.Tail(share)
	}
	return store.Append(context.Background(), user, func(tx *db.Tx) error {
		for i, p := range posts {
			if err := tx.SaveLive(p.agent, p.epoch, p.entries, lives[i]); err != nil {
				return err
			}
		}
		return nil
	})
}
