package team

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

// itemsNoteKey names the effect that keeps a batch's note on its items, since each conclusion writes its note anew.
const itemsNoteKey = "items-note"

// saveItemsNote gives a batch the note on items that were read too late for the answer to its creation. It may be "".
func saveItemsNote(tx *db.Tx, b *db.Agent, note string) error {
	if note == "" {
		return nil
	}
	b.Note = text.Storable(note)
	return errors.Join(tx.SaveAgent(b), tx.SaveEffect(b.ID, itemsNoteKey, JSON(b.Note)))
}

// closingNote returns the note of a batch that concludes with the work of these members.
func closingNote(tx *db.Tx, b *db.Agent, members []*db.Agent) (string, error) {
	var own string
	switch {
	case b.Batch.Total == 0:
		own = "Its source has no items, so nothing was run."
	case b.Batch.Winner > 0 && len(members) > 0:
		own = "The attempt " + addressOf(members[0]) + " has won, and the others are discarded."
	default:
		stored, err := tx.Effect(b.ID, itemsNoteKey)
		if err == nil {
			err = json.Unmarshal(stored, &own)
		}
		if err != nil && !errors.Is(err, db.ErrNotFound) {
			return "", err
		}
	}
	return strings.TrimSpace(own + " " + notesOf(members)), nil
}

// notesOf passes on the first of the members' notes, such as one on work left in a stash, and names the others that have one.
func notesOf(members []*db.Agent) string {
	noted := slices.DeleteFunc(slices.Clone(members), func(a *db.Agent) bool { return a.Note == "" })
	if len(noted) == 0 {
		return ""
	}
	note := noted[0].Name + ": " + noted[0].Note
	if len(noted) > 1 {
		note += " These members have notes too: " + listing(addressesOf(noted[1:]))
	}
	return note
}
