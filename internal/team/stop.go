package team

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/lifecycle"
	"github.com/mcpsubagents/mcp-subagents/internal/text/remedy"
)

// evidenceTimeout is how long Stop waits for git to list the changed files. What takes longer is in later reports.
const evidenceTimeout = 700 * time.Millisecond

// StopRequest is the arguments of AgentStop.
type StopRequest struct {
	Agents []string `json:"agents" jsonschema:"Names or ids"`
	Delete bool     `json:"delete,omitempty" jsonschema:"Also remove their data, unmerged changes included"`
	Team   string   `json:"team,omitempty" jsonschema:"Default: default"`
}

// Stop stops agents and their descendants, and reports the named ones with their work so far.
func (s *Service) Stop(ctx context.Context, c Caller, request StopRequest) (*Answer, error) {
	if len(request.Agents) == 0 {
		return nil, errNoAgents
	}
	if request.Delete {
		return change(ctx, s, c, withTeam(c, request.Team, func(tx *db.Tx, team *db.Team) (*Answer, error) {
			agents, err := findStoppable(tx, c, team, request.Agents)
			if err != nil {
				return nil, err
			}
			return s.deleteTrees(tx, c, team, agents)
		}))
	}
	ids, err := change(ctx, s, c, withTeam(c, request.Team, func(tx *db.Tx, team *db.Team) ([]string, error) {
		agents, err := findStoppable(tx, c, team, request.Agents)
		if err != nil {
			return nil, err
		}
		_, err = s.stopTrees(tx, agents)
		return idsOf(agents), err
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
		_ = s.RecordChangedFiles(evidenceCtx, a) // worker.Observer does it too, with no timeout, and logs a failure
	}
	return write(ctx, s, c.User, delivering(c, withTeam(c, request.Team, func(tx *db.Tx, team *db.Team) (*Answer, error) {
		agents, err := loadAgents(tx, ids...)
		if err != nil {
			return nil, err
		}
		return s.buildAnswer(tx, c, reportContent{team: team, agents: agents, withResults: true})
	})))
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

// stopTrees stops agents and their descendants, and returns them all.
func (s *Service) stopTrees(tx *db.Tx, agents []*db.Agent) ([]*db.Agent, error) {
	all := slices.Clone(agents)
	for _, a := range agents {
		descendants, err := lifecycle.Descendants(tx, a.ID)
		if err != nil {
			return nil, err
		}
		all = append(all, descendants...)
	}
	// The newest goes first, so that an agent is stopped before its dependency is, and does not fail with it.
	slices.SortFunc(all, func(a, b *db.Agent) int { return cmp.Compare(b.Seq, a.Seq) })
	all = slices.CompactFunc(all, func(a, b *db.Agent) bool { return a.ID == b.ID })
	for _, a := range all {
		if err := s.Lifecycle.Stop(tx, a.ID); err != nil {
			return nil, err
		}
	}
	return all, nil
}

// deleteTrees stops and removes agents and their descendants, and reports the given ones as they ended.
func (s *Service) deleteTrees(tx *db.Tx, c Caller, team *db.Team, agents []*db.Agent) (*Answer, error) {
	all, err := s.stopTrees(tx, agents)
	if err != nil {
		return nil, err
	}
	stopped, err := loadAgents(tx, idsOf(agents)...)
	if err != nil {
		return nil, err
	}
	for _, a := range all {
		if err := s.Lifecycle.Remove(tx, a.ID); err != nil {
			return nil, err
		}
	}
	note := fmt.Sprintf("Deleted %d with their data.", len(all))
	return s.buildAnswer(tx, c, reportContent{team: team, agents: stopped, notes: []string{note}})
}
