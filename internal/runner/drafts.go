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

// draftWriter stores the replies that this process's model calls have under way. However many there are, one timer writes
// their changes in rounds. The zero value is ready for use.
type draftWriter struct {
	mu     sync.Mutex
	drafts map[*activeTurn]*draft
	timer  *time.Timer // nil unless a round is due or under way
}

// draft is one model call's reply under way.
type draft struct {
	user, agent string
	epoch       int64
	entries     int
	read        func() journal.Live
	changedAt   time.Time // of the first change that is not stored; zero if there is none
}

// show starts to store a turn's draft, or notes that it has changed.
func (w *draftWriter) show(t *activeTurn, read func() journal.Live) {
	w.mu.Lock()
	defer w.mu.Unlock()
	d := w.drafts[t]
	if d == nil {
		if w.drafts == nil {
			w.drafts = map[*activeTurn]*draft{}
		}
		d = &draft{user: t.agent.User, agent: t.agent.ID, epoch: t.agent.Epoch, entries: t.agent.Entries, read: read}
		w.drafts[t] = d
	}
	if d.changedAt.IsZero() {
		d.changedAt = time.Now()
	}
	if w.timer == nil {
		store := t.db
		w.timer = time.AfterFunc(showDelay, func() { w.round(store) })
	}
}

// remove stops storing a turn's draft.
func (w *draftWriter) remove(t *activeTurn) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.drafts, t)
	if len(w.drafts) == 0 && w.timer != nil && w.timer.Stop() {
		w.timer = nil
	}
}

// round stores the changes that have waited long enough, and sets the timer again if any are left.
func (w *draftWriter) round(store *db.DB) {
	began := time.Now()
	var failed []*draft
	due, count := w.takeDue()
	share := max(roundBytes/max(count, 1), minShare)
	for user, drafts := range due {
		for batch := range slices.Chunk(drafts, showBatch) {
			if save(store, user, batch, share) != nil { // the dispatcher reports a store that is away
				failed = append(failed, batch...)
			}
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, d := range failed {
		d.changedAt = began
	}
	for _, d := range w.drafts {
		if !d.changedAt.IsZero() {
			w.timer.Reset(min(max(showDelay, 3*time.Since(began)), maxShowPause))
			return
		}
	}
	w.timer = nil
}

// takeDue returns, by user, the drafts whose changes have waited long enough, and marks them as unchanged.
func (w *draftWriter) takeDue() (due map[string][]*draft, count int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	due = map[string][]*draft{}
	for _, d := range w.drafts {
		if !d.changedAt.IsZero() && time.Since(d.changedAt) >= showDelay {
			d.changedAt = time.Time{}
			due[d.user] = append(due[d.user], d)
			count++
		}
	}
	return due, count
}

// save stores one user's drafts in one transaction, with at most share bytes of each draft. It belongs to no one turn, so it has
// no turn's context.
func save(store *db.DB, user string, drafts []*draft, share int) error {
	lives := make([]journal.Live, len(drafts))
	for i, d := range drafts {
		lives[i] = d.read()
		lives[i].Draft = lives[i].Draft.Tail(share)
	}
	return store.Append(context.Background(), user, func(tx *db.Tx) error {
		for i, d := range drafts {
			if err := tx.SaveLive(d.agent, d.epoch, d.entries, lives[i]); err != nil {
				return err
			}
		}
		return nil
	})
}
