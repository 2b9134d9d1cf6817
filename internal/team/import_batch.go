package team

import (
	"errors"
	"fmt"
	"slices"

	"github.com/mcpsubagents/mcp-subagents/internal/batch"
	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/lifecycle"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/spec"
)

// checkImportedName is checkName, but lets a member's number take its name past the limit.
func checkImportedName(name string) error {
	if batchName, _, ok := splitMemberName(name); ok {
		name = batchName
	}
	return checkName("name", name)
}

// checkItems refuses a batch whose items name any agent but the members that are yet to be imported. Its table would show that
// agent's result, whoever owns it.
func (l *importLine) checkItems(tx *db.Tx) error {
	if l.state.Batch == nil {
		return nil
	}
	if len(l.state.Batch.Items) > batch.MaxItems {
		return fmt.Errorf("a batch can have at most %d items", batch.MaxItems)
	}
	for i, item := range l.state.Batch.Items {
		id := memberID(l.record.SubagentID, i+1)
		if item.Member != "" && item.Member != id {
			return fmt.Errorf("item %d names %.70q, which is not its member", i+1, item.Member)
		}
		if found, err := lifecycle.AgentIfAny(tx, id); err != nil {
			return err
		} else if found != nil {
			return fmt.Errorf("the member %s is already here without this batch: delete it first", id)
		}
	}
	return nil
}

// makeMember makes an imported agent the member of the batch b at the position that its state gives.
func (l *importLine) makeMember(a, b *db.Agent) error {
	position := l.state.Position
	if position < 1 || position > b.Batch.Total || a.ID != memberID(b.ID, position) || a.IsBatch() {
		return errors.New("its parent is a batch, which has no item for it: export the batch again, with its members")
	}
	a.Parent = b.ID
	a.Root = b.Root
	a.Depth = b.Depth
	a.Position = position
	a.Named = a.Named && b.Named
	return nil
}

// dropForeignSources takes other users' agents out of an imported spec, which would otherwise be sent their results.
func dropForeignSources(tx *db.Tx, sp *spec.Spec, user string) error {
	sources, err := loadAgents(tx, append([]string{sp.Batch.Source}, sp.DependsOn...)...)
	for _, source := range sources {
		if source.User == user {
			continue
		}
		sp.DependsOn = slices.DeleteFunc(sp.DependsOn, func(id string) bool { return id == source.ID })
		if sp.Batch.Source == source.ID {
			sp.Batch.Source = ""
		}
	}
	return err
}
