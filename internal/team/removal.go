package team

import (
	"context"
	"slices"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
)

// removalsAtOnce is how many of the agents within batches one transaction removes, so that it does not hold up the store.
const removalsAtOnce = 256

// removeFirst removes stopped agents, except most of those within a large batch. It returns these for removeRest.
// Batches go before their members, so that a dependant is still sent the whole table.
func (s *Service) removeFirst(tx *db.Tx, agents []*db.Agent) (rest []*db.Agent, err error) {
	var first []*db.Agent
	for _, a := range agents {
		if a.InBatch() && !a.IsBatch() {
			rest = append(rest, a)
		} else {
			first = append(first, a)
		}
	}
	some := min(len(rest), removalsAtOnce)
	return rest[some:], s.Lifecycle.Remove(tx, idsOf(append(first, rest[:some]...))...)
}

// removeRest follows the commit of removeFirst, and goes on even if ctx ends. What a kill leaves is in no list, and goes at the next prune.
func (s *Service) removeRest(ctx context.Context, rest []*db.Agent) error {
	ctx = context.WithoutCancel(ctx)
	for some := range slices.Chunk(rest, removalsAtOnce) {
		if err := s.DB.Write(ctx, some[0].User, func(tx *db.Tx) error { return s.Lifecycle.Remove(tx, idsOf(some)...) }); err != nil {
			return err
		}
	}
	return nil
}
