package worktree

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/mcpsubagents/mcp-subagents/internal/worktree/disk"
)

// A batch has a worktree with no checkout. Its members all start from its Start. Its stack is a sum of theirs, which serves
// its diff, its dependants and its parent. A merge takes the members' own stacks instead, so that a conflict or a failed
// check goes to a worker who can put it right.

// AddMember gives a member of a batch a worktree, unless it has one. The first call pins what all members start from.
func (m *Manager) AddMember(ctx context.Context, batch, id string) error {
	if m.Has(id) {
		return nil
	}
	return m.withLock(ctx, batch, func(b *worktree) error {
		if err := b.pinStart(ctx); err != nil {
			return err
		}
		t := &worktree{m: m, store: b.store, record: record{
			ID: id, Repository: b.Repository, Copy: b.Copy, Builds: b.Builds, Written: b.Written, TracksWrites: true, Member: true,
			Origin: b.Start.Origin, Since: b.Start.Since, Stack: b.Start.Stack,
		}}
		if err := disk.WriteFile(t.store.path("members", id), nil); err != nil {
			return err
		}
		return t.save()
	})
}

// pinStart sets what the members of a batch start from, unless that is set.
func (t *worktree) pinStart(ctx context.Context) error {
	if t.Start != nil {
		return nil
	}
	if err := t.buildStack(ctx); err != nil {
		return err
	}
	t.Start = &start{Origin: t.Origin, Since: t.Since, Stack: t.Stack}
	t.Filled = true
	return t.saveWithoutCheckout(ctx)
}

// Collect makes a batch's worktree hold the work of exactly the members that choose returns. It calls choose under the
// batch's lock, so that of two calls the later choice stands.
func (m *Manager) Collect(ctx context.Context, batch string, choose func() ([]string, error)) error {
	return ignoreMissing(m.withLock(ctx, batch, func(b *worktree) error {
		ids, err := choose()
		if err != nil || (b.Start == nil && len(ids) == 0) {
			return err
		}
		if err := b.pinStart(ctx); err != nil { // The members of an imported batch were not added to it.
			return err
		}
		var members []*worktree
		for _, id := range ids {
			if t, err := m.current(ctx, id); err == nil {
				members = append(members, t)
			} else if !errors.Is(err, errNoWorktree) {
				return err
			}
		}
		if err := b.sum(ctx, members); err != nil {
			return err
		}
		return b.saveWithoutCheckout(ctx)
	}))
}

// sum makes the stack the sum of the members'. It starts again unless they only add to those that it has.
func (t *worktree) sum(ctx context.Context, members []*worktree) error {
	// A member that has moved onto newer files, as after a conflict, has work that fits only those.
	newest := &worktree{record: record{Origin: t.Start.Origin, Since: t.Start.Since, Stack: t.Start.Stack}}
	tips := map[string]string{}
	for _, member := range members {
		tips[member.ID] = member.tip()
		if member.ResetAt.After(newest.ResetAt) {
			newest = member
		}
	}
	isCurrent := t.ResetAt.Equal(newest.ResetAt)
	for id, tip := range t.Collected {
		isCurrent = isCurrent && tips[id] == tip
	}
	if !isCurrent {
		t.Origin = newest.Origin
		t.Since = newest.Since
		t.ResetAt = newest.ResetAt
		t.Stack = stack{Base: newest.Stack.Base, Parts: slices.Clone(newest.Stack.Parts)}
		t.Collected = nil
	}
	inBase, baseErr := t.inBase(ctx)
	merged, mergedErr := t.store.merged()
	if err := cmp.Or(baseErr, mergedErr); err != nil {
		return err
	}
	stillMerged := setOf(merged) // An undo moves members onto a base that lacks what it took back.
	known := setOf(append(slices.DeleteFunc(inBase, func(id string) bool { return !stillMerged[id] }), t.held()...))
	t.Own = map[string]entry{}
	for _, member := range members {
		maps.Copy(t.Own, member.Own)
		if t.Collected[member.ID] != "" {
			continue
		}
		work, err := t.store.deltaOf(ctx, member.Stack, known)
		if err != nil {
			return err
		}
		if _, err := t.store.push(ctx, &t.Stack, work); err != nil {
			return err
		}
		maps.Copy(known, idSet(work.changesets))
	}
	t.Collected = tips
	t.Stack.updateFindings(t.Stack, members)
	return nil
}

// ForBatches returns a manager whose merges count the work of members as their batch's, so that it is undone by the batch's
// name, and all at once. batches has the id of the batch by that of each such member.
func (m *Manager) ForBatches(batches map[string]string) *Manager {
	informed := *m
	informed.batches = batches
	return &informed
}
