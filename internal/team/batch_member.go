package team

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/mcpsubagents/mcp-subagents/internal/batch"
	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/lifecycle"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/spec"
)

// memberID returns the id of a batch's member. It is always the same, so a turn that is taken again finds its worktree.
func memberID(batchID string, position int) string {
	return fmt.Sprintf("sub-%.6x", sha256.Sum256(fmt.Appendf(nil, "%s.%d", batchID, position)))
}

// memberOf returns an item's member, or nil if it has not started or was deleted.
func memberOf(tx *db.Tx, item *db.Item) (*db.Agent, error) {
	if item.Member == "" {
		return nil, nil
	}
	return lifecycle.AgentIfAny(tx, item.Member)
}

// creatorOf returns the id of whoever created an agent, which for a member is whoever created its batch.
func creatorOf(tx *db.Tx, a *db.Agent) (string, error) {
	if !a.IsMember() {
		return a.Parent, nil
	}
	b, err := lifecycle.AgentIfAny(tx, a.Parent)
	if b == nil {
		return a.Parent, err
	}
	return b.Parent, nil
}

// startMember stores and queues the member for an item of the batch b, whose own assignment is task.
func (t *batchTurn) startMember(tx *db.Tx, b *db.Agent, item *db.Item, task db.Message) error {
	a := memberRecord(b, item.Position)
	sp, prompt, err := memberTask(b, t.spec, item, task.Content)
	if err != nil {
		return err
	}
	sp.Placeholders.MemberName = a.Name
	if len(sp.Models) > 0 {
		a.Model = sp.Models[0]
	}
	stored, err := json.Marshal(sp)
	if err != nil {
		return err
	}
	if a.Named, err = takeMemberName(tx, b, a.NameKey); err != nil {
		return err
	}
	assignment := func(content string) *db.Message {
		return &db.Message{
			User: a.User, Team: a.Team, Sender: task.Sender, SenderName: task.SenderName, Recipient: a.ID, RecipientName: a.Name,
			Kind: journal.Assignment, CreatedAt: tx.Now, Content: text.Storable(content),
		}
	}
	if briefing := briefingOf(a, sp, len(t.spec.DependsOn) > 0); briefing != "" {
		if err := tx.InsertMessage(assignment(briefing), a.Root); err != nil {
			return err
		}
	}
	if err := t.Lifecycle.StartMember(tx, b, item, a, stored, assignment(prompt)); err != nil || a.Entries == 0 {
		return err
	}
	return tx.CopyEntries(a.ID, b.ID, a.Entries) // the conversation that the batch was forked from
}

// memberRecord returns the record of the member at a position of the batch b.
func memberRecord(b *db.Agent, position int) *db.Agent {
	name := fmt.Sprintf("%s.%d", b.Name, position)
	a := &db.Agent{
		ID: memberID(b.ID, position), Session: db.NewID("ses"), Name: name, NameKey: nameKey(name), Position: position,
		Team: b.Team, User: b.User, Workspace: b.Workspace, Parent: b.ID, Root: b.Root, Depth: b.Depth,
		Type: b.Type, Description: b.Description, Model: b.Model, GoTools: b.GoTools, Worktree: b.Worktree,
		ExpiresAt: b.ExpiresAt, WebOnly: b.WebOnly, Entries: b.Entries,
	}
	if hasOwnWorktree(b) {
		a.Worktree = a.ID
	}
	return a
}

// memberTask returns a member's spec and prompt, given those of its batch b.
func memberTask(b *db.Agent, sp spec.Spec, item *db.Item, prompt string) (_ spec.Spec, _ string, err error) {
	models := sp.Batch.Models
	sp.Batch = spec.Batch{}
	sp.DependsOn = nil // the batch passes their results on
	sp.BatchCheck = sp.Template.Check
	if len(models) > 0 {
		sp.Models = models[(item.Position-1)%len(models)]
	}
	if b.Batch.Kind == db.OfAttempts {
		return sp, prompt, nil
	}
	sp.Template.Check, err = batch.Item(item.JSON).Check(sp.BatchCheck)
	return sp, batch.Item(item.JSON).Prompt(prompt), err
}

// takeMemberName frees a name for a member of the batch b, and reports whether the member gets it. It does not if the batch has
// lost its own name, or an agent that has this one was woken since the batch was made.
func takeMemberName(tx *db.Tx, b *db.Agent, key string) (bool, error) {
	if !b.Named {
		return false, nil
	}
	holder, err := tx.AgentNamed(b.Team, key)
	switch {
	case errors.Is(err, db.ErrNotFound):
		return true, nil
	case err != nil || !holder.Finished:
		return false, err
	}
	return true, tx.ReleaseName(holder)
}

// startItems starts or wakes the members of items. It stops at one whose worktree is not registered, and reports whether it did.
func (t *batchTurn) startItems(tx *db.Tx, b *db.Agent, items []*db.Item) (cutShort bool, err error) {
	if len(items) == 0 {
		return false, nil
	}
	task, err := tx.Assignment(b.ID)
	if err != nil {
		return false, fmt.Errorf("its prompt cannot be read: %w", err)
	}
	for _, item := range items {
		member, err := memberOf(tx, item)
		switch {
		case err != nil:
		case member != nil:
			err = lifecycle.WakeMember(tx, b, item, member)
		case hasOwnWorktree(b) && !t.isolated[item.Position]:
			return true, nil
		default:
			err = t.startMember(tx, b, item, *task)
		}
		if err != nil {
			return false, err
		}
	}
	return false, nil
}
