package db

import (
	"slices"
	"strings"
)

// BatchKind says what a batch's members differ in.
type BatchKind string

// The kinds of batches.
const (
	OverItems  BatchKind = "items"    // each member has an item of its own
	OfAttempts BatchKind = "attempts" // all have one task, and an item is the name of its member's model
)

// Batch is the part of a record that only a batch has.
type Batch struct {
	Kind   BatchKind
	Total  int // 0 until its items are fixed
	Done   int // the items that are ItemDone
	Failed int // the items that are ItemFailed
	Winner int // the position of the attempt that has won, or 0
}

// Unfinished counts the items that are neither done nor failed.
func (b Batch) Unfinished() int { return b.Total - b.Done - b.Failed }

// ItemState is where an item is in its batch's work.
type ItemState string

// The states of an item.
const (
	ItemWaiting ItemState = "waiting" // its member is yet to be started, or woken
	ItemStarted ItemState = "started" // its member is unfinished
	ItemDone    ItemState = "done"
	ItemFailed  ItemState = "failed"  // its member has failed, or was stopped
	ItemSkipped ItemState = "skipped" // it was waiting when the batch ended
)

// Item is one item of a batch.
type Item struct {
	Position int    // from 1
	JSON     string // a string, or a value with fields
	Member   string // "" until it starts. That agent may have been deleted since.
	State    ItemState
	Heard    int64 // the id of the last of the batch's messages that its member was passed
}

const itemColumns = `position, item, member_id, state, heard`

func (i *Item) fields() []any { return []any{&i.Position, &i.JSON, &i.Member, &i.State, &i.Heard} }

func (tx *Tx) items(where string, args ...any) ([]*Item, error) {
	return list(tx, (*Item).fields, `SELECT `+itemColumns+` FROM items WHERE `+where, args...)
}

// InsertItems adds items to a stored batch, and counts them.
func (tx *Tx) InsertItems(batch string, items []*Item) error {
	const rowsAtOnce = 50
	for chunk := range slices.Chunk(items, rowsAtOnce) {
		var args []any
		for _, i := range chunk {
			args = append(args, batch, i.Position, i.JSON, i.Member, string(i.State), i.Heard)
		}
		rows := strings.Repeat(", "+placeholders(len(args)/len(chunk)), len(chunk))
		if err := tx.exec(`INSERT INTO items (batch_id, `+itemColumns+`) VALUES `+rows[len(", "):], args...); err != nil {
			return err
		}
	}
	return tx.exec(`UPDATE agents SET (items_total, items_done, items_failed) = (SELECT count(*),
		count(*) FILTER (WHERE state = 'done'), count(*) FILTER (WHERE state = 'failed') FROM items WHERE batch_id = ?)
		WHERE id = ?`, batch, batch)
}

// Item returns the item at a position.
func (tx *Tx) Item(batch string, position int) (*Item, error) {
	return first(tx.items(`batch_id = ? AND position = ?`, batch, position))
}

// Items returns a batch's first items, up to limit.
func (tx *Tx) Items(batch string, limit int) ([]*Item, error) {
	return tx.items(`batch_id = ? ORDER BY position LIMIT ?`, batch, limit)
}

// ItemsIn returns the first items in a state, up to limit.
func (tx *Tx) ItemsIn(batch string, state ItemState, limit int) ([]*Item, error) {
	return tx.items(`batch_id = ? AND state = ? ORDER BY position LIMIT ?`, batch, state, limit)
}

// MembersIn returns the members whose items are in a state, in the items' order.
func (tx *Tx) MembersIn(batch string, state ItemState) ([]*Agent, error) {
	return tx.agents(`id IN (SELECT member_id FROM items WHERE batch_id = ? AND state = ?) ORDER BY position`, batch, state)
}

// SaveItem writes back an item that was in the state was, and updates its batch's counts.
func (tx *Tx) SaveItem(batch string, i *Item, was ItemState) error {
	err := tx.exec(`UPDATE items SET member_id = ?, state = ?, heard = ? WHERE batch_id = ? AND position = ?`,
		i.Member, i.State, i.Heard, batch, i.Position)
	change := func(counted ItemState) (n int) {
		if i.State == counted {
			n++
		}
		if was == counted {
			n--
		}
		return n
	}
	done, failed := change(ItemDone), change(ItemFailed)
	if err != nil || (done == 0 && failed == 0) {
		return err
	}
	return tx.exec(`UPDATE agents SET items_done = items_done + ?, items_failed = items_failed + ? WHERE id = ?`, done, failed, batch)
}

// SkipItems marks a batch's waiting items as skipped.
func (tx *Tx) SkipItems(batch string) error {
	return tx.exec(`UPDATE items SET state = 'skipped' WHERE batch_id = ? AND state = 'waiting'`, batch)
}

// RetryItems has a batch's failed and skipped items wait again.
func (tx *Tx) RetryItems(batch string) error {
	if err := tx.exec(`UPDATE items SET state = 'waiting' WHERE batch_id = ? AND state IN ('failed', 'skipped')`, batch); err != nil {
		return err
	}
	return tx.exec(`UPDATE agents SET items_failed = 0 WHERE id = ?`, batch)
}

// CountStarted counts a batch's unfinished members.
func (tx *Tx) CountStarted(batch string) (int, error) {
	return scalar[int](tx, `SELECT count(*) FROM items WHERE batch_id = ? AND state = 'started'`, batch)
}

// AnyGoesOn reports whether a batch has a member that is neither finished nor paused.
func (tx *Tx) AnyGoesOn(batch string) (bool, error) {
	return scalar[bool](tx, `SELECT EXISTS (SELECT 1 FROM items JOIN agents ON agents.id = member_id
		WHERE batch_id = ? AND state = 'started' AND status <> 'paused')`, batch)
}

// SetWinner records which of a batch's attempts has won.
func (tx *Tx) SetWinner(batch string, position int) error {
	return tx.exec(`UPDATE agents SET winner = ? WHERE id = ?`, position, batch)
}
