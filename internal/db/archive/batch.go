package archive

import (
	"encoding/json"
	"fmt"
	"slices"
	"sort"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

// Batch is the part of a State that only a batch has. Its members have states of their own, which follow.
type Batch struct {
	Kind   db.BatchKind `json:"kind"`
	Winner int          `json:"winner,omitempty"`
	Items  []Item       `json:"items,omitempty"`
}

// Item is one item of a batch.
type Item struct {
	Value  json.RawMessage `json:"item"`
	State  db.ItemState    `json:"state"`
	Member string          `json:"member,omitempty"`
	Heard  int             `json:"heard,omitempty"` // how many of the batch's Messages its member has been passed
}

// readBatch returns the items of a batch, whose Messages have these ids.
func readBatch(tx *db.Tx, b *db.Agent, messages []int64) (*Batch, error) {
	items, err := tx.Items(b.ID, b.Batch.Total)
	batch := &Batch{Kind: b.Batch.Kind, Winner: b.Batch.Winner}
	for _, item := range items {
		heard := sort.Search(len(messages), func(i int) bool { return messages[i] > item.Heard })
		batch.Items = append(batch.Items, Item{Value: json.RawMessage(item.JSON), State: item.State, Member: item.Member, Heard: heard})
	}
	return batch, err
}

// validate checks a decoded batch that has so many messages.
func (b *Batch) validate(messages int) error {
	if b.Kind != db.OverItems && b.Kind != db.OfAttempts {
		return fmt.Errorf("there is no batch of the kind %.40q", b.Kind)
	}
	if b.Winner < 0 || b.Winner > len(b.Items) {
		return fmt.Errorf("attempt %d has won, but there are %d", b.Winner, len(b.Items))
	}
	states := []db.ItemState{db.ItemWaiting, db.ItemStarted, db.ItemDone, db.ItemFailed, db.ItemSkipped}
	for i, item := range b.Items {
		if item.Value == nil || !slices.Contains(states, item.State) || item.Heard < 0 || item.Heard > messages {
			return fmt.Errorf("item %d is not as an export writes it", i+1)
		}
	}
	return nil
}

// write stores the items of a batch whose Messages have been given these ids. One that was started waits until its member is
// written, so that the batch starts it afresh if the export lacks that.
func (b *Batch) write(tx *db.Tx, id string, messages []int64) error {
	items := make([]*db.Item, len(b.Items))
	for i, item := range b.Items {
		items[i] = &db.Item{Position: i + 1, JSON: text.Storable(string(item.Value)), State: item.State, Member: item.Member}
		if item.State == db.ItemStarted {
			items[i].State = db.ItemWaiting
		}
		if item.Heard > 0 {
			items[i].Heard = messages[item.Heard-1]
		}
	}
	return tx.InsertItems(id, items)
}

// joinBatch brings a member's item into line with the member. An export of a store in use reads the batch first, so the member
// may have started or ended since.
func joinBatch(tx *db.Tx, member *db.Agent) error {
	item, err := tx.Item(member.Parent, member.Position)
	if err != nil {
		return err
	}
	was := item.State
	switch {
	case !member.Finished:
		item.State = db.ItemStarted
	case member.Status == db.Done:
		item.State = db.ItemDone
	case item.Member == "" || was == db.ItemDone: // otherwise it has failed, or waits to be run again
		item.State = db.ItemFailed
	}
	if item.Member == "" { // it has started since, with all the mail that its batch had then
		mail, err := tx.MessagesAfter(member.Parent, 0)
		if err != nil {
			return err
		}
		if len(mail) > 0 {
			item.Heard = mail[len(mail)-1].ID
		}
	}
	item.Member = member.ID
	return tx.SaveItem(member.Parent, item, was)
}
