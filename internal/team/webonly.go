package team

import (
	"context"
	"slices"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
)

// A worker that can reach nothing of the user's needs no approval for the web (see db.Agent.WebOnly). That must end
// before it gets text from any other kind of worker, which it could put in a query or a URL. This file has the ways in
// which a use case passes text on. Package lifecycle does the same for the results of children and dependencies.

// allWebOnly reports whether each of these agents is WebOnly now. One that has been deleted is not. An empty id,
// which is the leader's, is skipped: what the leader tells a worker is its own decision.
func allWebOnly(tx *db.Tx, ids ...string) (bool, error) {
	ids = slices.DeleteFunc(ids, func(id string) bool { return id == db.Leader })
	agents, err := loadAgents(tx, ids...)
	return len(agents) == len(ids) && !slices.ContainsFunc(agents, notWebOnly), err
}

func notWebOnly(a *db.Agent) bool { return !a.WebOnly }

// recordSender must precede a message from the caller to an agent.
func recordSender(tx *db.Tx, from Caller, to *db.Agent) error {
	if !to.WebOnly {
		return nil
	}
	if webOnly, err := allWebOnly(tx, from.id()); webOnly || err != nil {
		return err
	}
	return tx.EndWebOnly(to.ID)
}

// RecordShown must be called before a worker is shown an answer, which may be nil.
func (s *Service) RecordShown(ctx context.Context, c Caller, answer *Answer) error {
	if answer == nil || !c.Worker.Agent.WebOnly || !slices.ContainsFunc(answer.subjects, notWebOnly) {
		return nil
	}
	return s.DB.Write(ctx, c.User, func(tx *db.Tx) error { return tx.EndWebOnly(c.id()) })
}
