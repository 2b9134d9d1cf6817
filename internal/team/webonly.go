package team

import (
	"context"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/spec"
)

// A worker that can reach nothing of the user's needs no approval for the web (see db.Agent.WebOnly). That must end
// before it gets text from any other kind of worker, which it could put in a query or a URL. This file has the ways in
// which a use case passes text on. Package lifecycle does the same for the results of children and dependencies.

// HasWebOnlyMemory reports whether WebOnly workers may read the memory of a spec's template. A template that lists no
// tools inherits them, so workers that see files write its memory too.
func HasWebOnlyMemory(s spec.Spec) bool {
	return s.WebOnly() && len(s.Template.Tools) > 0
}

// startsWebOnly reports whether the new agent is WebOnly.
func (cr *creation) startsWebOnly(tx *db.Tx) (bool, error) {
	sharesMemory := slices.Contains(cr.spec.Tools.Names, "Memory") && !HasWebOnlyMemory(cr.spec)
	// A check is a command whose output the agent and its creator see, so a worker could read files with it.
	hasWorkersCheck := cr.caller.Worker != nil && strings.TrimSpace(cr.request.Check) != ""
	if !cr.spec.WebOnly() || sharesMemory || hasWorkersCheck || cr.items.endsWebOnly {
		return false, nil
	}
	return allWebOnly(tx, cr.agent.Parent, cr.spec.ForkOf)
}

// allWebOnly reports whether each of these agents is WebOnly now. One that has been deleted is not. An empty id,
// which is the leader's, is skipped: what the leader tells a worker is its own decision.
func allWebOnly(tx *db.Tx, ids ...string) (bool, error) {
	ids = slices.DeleteFunc(ids, func(id string) bool { return id == db.Leader })
	agents, err := loadAgents(tx, ids...)
	return len(agents) == len(ids) && !slices.ContainsFunc(agents, notWebOnly), err
}

func notWebOnly(a *db.Agent) bool { return !a.WebOnly }

// nameOf returns an agent's name for an error or a note to the caller. A name is text from the agent's creator, so a WebOnly
// caller is not told one that another kind of worker may have chosen.
func (c Caller) nameOf(a *db.Agent) string {
	if c.Worker == nil || !c.Worker.Agent.WebOnly || a.WebOnly || a.Parent == db.Leader || a.Parent == c.id() {
		return a.Name
	}
	return "another worker's agent"
}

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
	if answer == nil || !answer.EndsWebOnly || !c.Worker.Agent.WebOnly {
		return nil
	}
	return s.DB.Write(ctx, c.User, func(tx *db.Tx) error { return tx.EndWebOnly(c.id()) })
}
