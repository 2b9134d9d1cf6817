package team

import (
	"cmp"
	"context"
	"math"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/lifecycle"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/spec"
)

// Agent returns the record of the agent with this name or id. Like the other lookups in this file, it delivers nothing.
func (s *Service) Agent(ctx context.Context, c Caller, teamName, name string) (*db.Agent, error) {
	return view(ctx, s, withAgent(c, teamName, name, func(_ *db.Tx, a *db.Agent) (*db.Agent, error) { return a, nil }))
}

// Subtree returns the agent with this id, followed by its descendants.
func (s *Service) Subtree(ctx context.Context, c Caller, id string) ([]*db.Agent, error) {
	return view(ctx, s, withAgent(c, "", id, func(tx *db.Tx, a *db.Agent) ([]*db.Agent, error) {
		descendants, err := tx.Descendants(a.ID)
		return append([]*db.Agent{a}, descendants...), err
	}))
}

// FullEntry returns an agent's entry with its response, output and evidence, and with nothing cut.
func (s *Service) FullEntry(ctx context.Context, c Caller, id string) (Entry, error) {
	return view(ctx, s, withAgent(c, "", id, s.fullEntry))
}

func (s *Service) fullEntry(tx *db.Tx, a *db.Agent) (Entry, error) {
	return withWork(tx, a, s.entries(tx, nil)(a))
}

// withWork adds an agent's response, output and evidence to its entry.
func withWork(tx *db.Tx, a *db.Agent, entry Entry) (Entry, error) {
	work, err := loadWork(tx, a, math.MaxInt)
	entry.Response = work.Response
	entry.Output = work.Output
	entry.Evidence = work.Evidence
	return entry, err
}

// loadWork returns an agent's response, output and evidence. A table ends with the line that takes it past size bytes.
func loadWork(tx *db.Tx, a *db.Agent, size int) (journal.Work, error) {
	work, err := tx.Work(a.ID)
	if err == nil && a.HasTable() {
		work.Response, err = lifecycle.ResponseUpTo(tx, a, size)
	}
	return work, err
}

// Inspect returns an agent's record and spec, and the setup of its conversation, which is nil until it has started.
func (s *Service) Inspect(ctx context.Context, c Caller, teamName, name string) (a *db.Agent, sp spec.Spec, setup *journal.Setup, err error) {
	a, err = db.Query(ctx, s.DB, withAgent(c, teamName, name, func(tx *db.Tx, a *db.Agent) (_ *db.Agent, err error) {
		if sp, err = loadSpec(tx, a.ID); err != nil {
			return a, err
		}
		return a, tx.Replay(a.ID, 0, 1, func(entry journal.Entry) { setup = entry.Setup })
	}))
	return a, sp, setup, err
}

// Record returns the stored record of the agent with this id, whoever owns it, or db.ErrNotFound. It is for the server's own use.
func (s *Service) Record(ctx context.Context, id string) (*db.Agent, error) {
	return db.Query(ctx, s.DB, func(tx *db.Tx) (*db.Agent, error) { return tx.Agent(id) })
}

// Spec is Record for an agent's spec.
func (s *Service) Spec(ctx context.Context, id string) (spec.Spec, error) {
	return db.Query(ctx, s.DB, func(tx *db.Tx) (spec.Spec, error) { return loadSpec(tx, id) })
}

func loadSpec(tx *db.Tx, id string) (spec.Spec, error) {
	stored, err := tx.Spec(id)
	if err != nil {
		return spec.Spec{}, err
	}
	return spec.Decode(stored)
}

// Profile is an agent's record with its first message, its result, and the agents that it is related to.
type Profile struct {
	*db.Agent
	journal.Work
	Assignment   string
	Draft        journal.Draft // the reply that it is writing
	Creator      *db.Agent     // nil for the leader
	Children     []*db.Agent   // of a batch, only some
	Dependencies []*db.Agent   // the dependencies that it still waits for
}

// Profile returns an agent's profile, with its assignment cut to size characters. It leaves out a batch's table.
func (s *Service) Profile(ctx context.Context, c Caller, id string, size int) (Profile, error) {
	return view(ctx, s, withAgent(c, "", id, func(tx *db.Tx, a *db.Agent) (Profile, error) {
		work, workErr := s.redactedWork(tx, a)
		draft, draftErr := tx.Draft(a.ID)
		assignment, assignmentErr := tx.Prompt(a.ID, size)
		creator, creatorErr := lifecycle.AgentIfAny(tx, a.Parent)
		children, childrenErr := childrenToShow(tx, a)
		ids, idsErr := tx.Targets(a.ID, db.Needs)
		dependencies, dependenciesErr := loadAgents(tx, ids...)
		work.Response, assignment = s.Secrets.Redact(work.Response), s.Secrets.Redact(assignment)
		profile := Profile{
			Agent: a, Work: work, Assignment: assignment, Draft: draft, Creator: creator, Children: children, Dependencies: dependencies,
		}
		return profile, cmp.Or(workErr, draftErr, assignmentErr, creatorErr, childrenErr, idsErr, dependenciesErr)
	}))
}

// redactedWork returns an agent's work as a person is shown it. It leaves out a batch's table.
func (s *Service) redactedWork(tx *db.Tx, a *db.Agent) (journal.Work, error) {
	work, err := tx.Work(a.ID)
	work.Response = s.Secrets.Redact(work.Response)
	if work.Output != nil {
		work.Output = []byte(s.Secrets.Redact(string(work.Output)))
	}
	if check := work.Evidence.Check; check != nil {
		check.Command, check.Output = s.Secrets.Redact(check.Command), s.Secrets.Redact(check.Output)
	}
	for i, call := range work.Evidence.Refused {
		work.Evidence.Refused[i] = s.Secrets.Redact(call)
	}
	return work, err
}

// childrenToShow returns an agent's children. Of a batch it returns only the first that is at work, that failed, and that is done.
func childrenToShow(tx *db.Tx, a *db.Agent) ([]*db.Agent, error) {
	if !a.IsBatch() {
		return tx.Children(a.ID)
	}
	var ids []string
	for _, state := range []db.ItemState{db.ItemStarted, db.ItemFailed, db.ItemDone} {
		items, err := tx.ItemsIn(a.ID, state, 1)
		if err != nil {
			return nil, err
		}
		for _, item := range items {
			ids = append(ids, item.Member)
		}
	}
	return loadAgents(tx, ids...)
}
