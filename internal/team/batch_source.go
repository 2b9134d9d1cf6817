package team

import (
	"context"
	"errors"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/batch"
	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/text/remedy"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/spec"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace"
)

// itemSet is the items of a batch.
type itemSet struct {
	items       []batch.Item
	endsWebOnly bool // they are from files, or from an agent that is not WebOnly
}

// sourceAgent returns the name of the agent whose output holds the items, if the request names one.
func (r CreateRequest) sourceAgent() (name string, ok bool) {
	return strings.CutPrefix(strings.TrimSpace(r.ItemsFrom), "agent:")
}

// readItems returns the items of a new batch, whose record, spec and dependencies are set. It returns none if they are to be
// read when the batch starts.
func (cr *creation) readItems(context.Context) (set itemSet, err error) {
	if _, ok := cr.request.sourceAgent(); ok {
		return set, nil
	}
	if n := len(cr.request.Items); n == 0 || n > batch.MaxItems {
		return set, remedy.InvalidArgument("items", "must have 1 to %d items, not %d", batch.MaxItems, n)
	}
	for _, item := range cr.request.Items {
		set.items = append(set.items, batch.Text(item))
	}
	return set, nil
}

// readItemsAtStart returns the items of a claimed batch that was stored without any. Its source, if it has one, is finished
// or deleted. An error fails the batch, unless it is the store's or ctx is done.
func (s *Service) readItemsAtStart(context.Context, *workspace.Workspace, *db.Agent, spec.Spec) (itemSet, error) {
	return itemSet{}, errors.New("its items cannot be read")
}
