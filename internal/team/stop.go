package team

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/text/remedy"
)

// evidenceTimeout is how long Stop waits for git to list the changed files. What takes longer is in later reports.
const evidenceTimeout = 700 * time.Millisecond

// StopRequest is the arguments of AgentStop.
type StopRequest struct {
	Agents []string `json:"agents" jsonschema:"Names or ids"`
	Delete bool     `json:"delete,omitempty" jsonschema:"Also remove their data"`
	Force  bool     `json:"force,omitempty" jsonschema:"With delete: discard unmerged work"`
	Team   string   `json:"team,omitempty" jsonschema:"Default: default"`
}

// Stop stops agents and their descendants, and reports the named ones with their work so far.
func (s *Service) Stop(ctx context.Context, c Caller, request StopRequest) (*Answer, error) {
	if len(request.Agents) == 0 {
		return nil, errNoAgents
	}
	if request.Force && c.Worker != nil {
		return nil, remedy.InvalidArgument("force", "is for the leader, who alone can discard unmerged work: leave it out")
	}
	if request.Delete {
		find := func(tx *db.Tx, team *db.Team) ([]*db.Agent, error) { return findStoppable(tx, c, team, request.Agents) }
		return (&deletion{Service: s, caller: c, team: request.Team, force: request.Force, find: find}).run(ctx)
	}
	s.recoverDead(ctx) // or the time since a process died would count as its agents' time at work
	ids, err := change(ctx, s, c, withTeam(c, request.Team, func(tx *db.Tx, team *db.Team) ([]string, error) {
		agents, err := findStoppable(tx, c, team, request.Agents)
		if err != nil {
			return nil, err
		}
		all, err := withRelatives(agents, tx.UnfinishedDescendants)
		if err != nil {
			return nil, err
		}
		return idsOf(agents), s.stopAll(tx, all)
	}))
	if err != nil {
		return nil, err
	}
	stopped, err := db.Query(ctx, s.DB, func(tx *db.Tx) ([]*db.Agent, error) { return loadAgents(tx, ids...) })
	if err != nil {
		return nil, err
	}
	evidenceCtx, cancel := context.WithTimeout(ctx, evidenceTimeout)
	defer cancel()
	for _, a := range stopped {
		_ = s.RecordCommands(evidenceCtx, a)
		_ = s.RecordChangedFiles(evidenceCtx, a) // worker.Observer does it too, with no timeout, and logs a failure
	}
	return s.deliver(ctx, c, withTeam(c, request.Team, func(tx *db.Tx, team *db.Team) (*Answer, error) {
		agents, err := loadAgents(tx, ids...)
		if err != nil {
			return nil, err
		}
		return s.buildAnswer(tx, c, reportContent{team: team, agents: agents, withResults: true})
	}))
}

// StopTeam stops every unfinished agent of a team.
func (s *Service) StopTeam(ctx context.Context, c Caller, teamName string) error {
	s.recoverDead(ctx) // as in Stop
	_, err := change(ctx, s, c, withTeam(c, teamName, func(tx *db.Tx, team *db.Team) (struct{}, error) {
		unfinished, err := tx.Unfinished(c.User, team.ID)
		if err != nil {
			return struct{}{}, err
		}
		slices.Reverse(unfinished)
		return struct{}{}, s.stopAll(tx, unfinished)
	}))
	return err
}

// findStoppable returns the named agents. It refuses a worker any that is not its descendant.
func findStoppable(tx *db.Tx, c Caller, team *db.Team, names []string) ([]*db.Agent, error) {
	agents, err := findAgents(tx, c, team, "agents", names)
	if err != nil || c.Worker == nil {
		return agents, err
	}
	for _, a := range agents {
		if own, err := inSubtree(tx, a.Parent, []string{c.id()}); err != nil {
			return nil, err
		} else if !own {
			return nil, remedy.BlameArgument("agents",
				fmt.Errorf("you can stop only the agents that you created, and theirs; ask the leader about %s", a.Name))
		}
	}
	return agents, nil
}

// withDescendants returns agents and their descendants, each once and the newest first.
func withDescendants(tx *db.Tx, agents []*db.Agent) ([]*db.Agent, error) {
	return withRelatives(agents, tx.Descendants)
}

func withRelatives(agents []*db.Agent, relativesOf func(id string) ([]*db.Agent, error)) ([]*db.Agent, error) {
	all := slices.Clone(agents)
	for _, a := range agents {
		relatives, err := relativesOf(a.ID)
		if err != nil {
			return nil, err
		}
		all = append(all, relatives...)
	}
	slices.SortFunc(all, func(a, b *db.Agent) int { return cmp.Compare(b.Seq, a.Seq) })
	return slices.CompactFunc(all, func(a, b *db.Agent) bool { return a.ID == b.ID }), nil
}

// stopAll stops agents, among which are their unfinished descendants. The newest must come first, so that one is stopped before its
// dependency is, and does not fail with it.
func (s *Service) stopAll(tx *db.Tx, agents []*db.Agent) error {
	for _, a := range agents {
		if a.Finished {
			continue
		}
		if err := s.Lifecycle.Stop(tx, a.ID); err != nil {
			return err
		}
	}
	return nil
}
