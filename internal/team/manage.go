package team

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/lifecycle"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
	"github.com/mcpsubagents/mcp-subagents/internal/text/remedy"
)

var errOffset = remedy.InvalidArgument("offset", "must be 0 or more: pass the next_offset of the page before")

// List reports a page of a team's agents, newest first, without their responses.
func (s *Service) List(ctx context.Context, c Caller, teamName string, offset int) (*Answer, error) {
	if offset < 0 {
		return nil, errOffset
	}
	return view(ctx, s, func(tx *db.Tx) (*Answer, error) {
		team, err := teamOf(tx, c, teamName)
		if err != nil {
			return nil, err
		}
		d := draft{team: team}
		if d.agents, err = tx.Members(team.ID, offset, maxEntries); err != nil {
			return nil, err
		}
		if others, err := otherTeams(tx, c, team); err != nil {
			return nil, err
		} else if others != "" {
			d.notes = append(d.notes, "Other teams in this workspace: "+others)
		}
		answer, err := s.report(tx, c, d)
		if err == nil && len(answer.Agents) < len(d.agents) {
			answer.NextOffset = offset + len(answer.Agents)
		}
		return answer, err
	})
}

func otherTeams(tx *db.Tx, c Caller, team *db.Team) (string, error) {
	teams, err := tx.Teams(c.User, c.Workspace)
	var names []string
	for _, other := range teams {
		if other.ID != team.ID {
			names = append(names, other.Name)
		}
	}
	return strings.Join(names, ", "), err
}

// StopRequest asks to stop agents and their descendants.
type StopRequest struct {
	Team   string
	Agents []string
	Delete bool
}

// Stop stops agents, and reports them with what they had.
func (s *Service) Stop(ctx context.Context, c Caller, request StopRequest) (*Answer, error) {
	if len(request.Agents) == 0 {
		return nil, remedy.InvalidArgument("agents", "must name at least one agent")
	}
	if request.Delete {
		return change(ctx, s, c, func(tx *db.Tx) (*Answer, error) {
			team, agents, err := stoppable(tx, c, request)
			if err != nil {
				return nil, err
			}
			return s.remove(tx, c, team, agents)
		})
	}
	ids, err := change(ctx, s, c, func(tx *db.Tx) ([]string, error) {
		_, agents, err := stoppable(tx, c, request)
		if err == nil {
			_, err = s.stop(tx, agents)
		}
		return idsOf(agents), err
	})
	if err != nil {
		return nil, err
	}
	return s.reportStopped(ctx, c, request.Team, ids)
}

// witnessTime is how long the answer to a stop waits for evidence. What takes longer is in later reports.
const witnessTime = 700 * time.Millisecond

func (s *Service) reportStopped(ctx context.Context, c Caller, teamName string, ids []string) (answer *Answer, err error) {
	agents, err := db.Query(ctx, s.DB, func(tx *db.Tx) ([]*db.Agent, error) { return load(tx, ids) })
	if err != nil {
		return nil, err
	}
	brief, cancel := context.WithTimeout(ctx, witnessTime)
	defer cancel()
	for _, a := range agents {
		_ = s.RecordChangedFiles(brief, a) // the observer of the stop does it too, with no limit, and logs a failure
	}
	err = s.DB.Write(ctx, c.User, func(tx *db.Tx) (err error) {
		d := draft{results: true}
		if d.team, err = teamOf(tx, c, teamName); err != nil {
			return err
		}
		if d.agents, err = load(tx, ids); err == nil {
			answer, err = s.deliver(tx, c, d)
		}
		return err
	})
	return answer, err
}

func stoppable(tx *db.Tx, c Caller, request StopRequest) (*db.Team, []*db.Agent, error) {
	team, err := teamOf(tx, c, request.Team)
	if err != nil {
		return nil, nil, err
	}
	agents, err := findAll(tx, c, team, "agents", request.Agents)
	if err != nil {
		return nil, nil, err
	}
	for _, a := range agents {
		if own, err := under(tx, a.Parent, []string{c.id()}); err != nil {
			return nil, nil, err
		} else if !own && c.Worker != nil {
			return nil, nil, remedy.BlameArgument("agents", fmt.Errorf("you can stop only the agents that you created, and theirs; ask the leader about %s", a.Name))
		}
	}
	return team, agents, nil
}

// stop stops agents and their descendants, and returns them all.
func (s *Service) stop(tx *db.Tx, agents []*db.Agent) ([]*db.Agent, error) {
	all := slices.Clone(agents)
	for _, a := range agents {
		below, err := lifecycle.Descendants(tx, a.ID)
		if err != nil {
			return nil, err
		}
		all = append(all, below...)
	}
	// The newest first: one that depends on another is then stopped itself, and does not fail with it.
	slices.SortFunc(all, func(a, b *db.Agent) int { return cmp.Compare(b.Seq, a.Seq) })
	all = slices.CompactFunc(all, func(a, b *db.Agent) bool { return a.ID == b.ID })
	for _, a := range all {
		if err := s.Lifecycle.Stop(tx, a.ID); err != nil {
			return nil, err
		}
	}
	return all, nil
}

func (s *Service) remove(tx *db.Tx, c Caller, team *db.Team, agents []*db.Agent) (*Answer, error) {
	all, err := s.stop(tx, agents)
	if err != nil {
		return nil, err
	}
	stopped, err := load(tx, idsOf(agents))
	if err != nil {
		return nil, err
	}
	for _, a := range all {
		if err := s.Lifecycle.Remove(tx, a.ID); err != nil {
			return nil, err
		}
	}
	return s.deliver(tx, c, draft{team: team, agents: stopped, notes: []string{fmt.Sprintf("Deleted %d with their data.", len(all))}})
}

// deliver reports, and counts the results in the report as delivered.
func (s *Service) deliver(tx *db.Tx, c Caller, d draft) (*Answer, error) {
	answer, err := s.report(tx, c, d)
	if err != nil {
		return nil, err
	}
	return answer, answer.receipt.mark(tx, c, true)
}

// CreateTeam makes a team, or gives it a new description.
func (s *Service) CreateTeam(ctx context.Context, c Caller, name, description string) (*Answer, error) {
	if err := errors.Join(checkName("name", strings.TrimSpace(name)), checkText("description", description, false)); err != nil {
		return nil, err
	}
	return change(ctx, s, c, func(tx *db.Tx) (*Answer, error) {
		team, err := teamOf(tx, c, name)
		if err != nil {
			return nil, err
		}
		team.Description = cmp.Or(text.Storable(description), team.Description)
		if err := tx.SaveTeam(team); err != nil {
			return nil, err
		}
		return s.report(tx, c, draft{team: team, notes: []string{fmt.Sprintf("The team is ready: pass \"team\":%s to the other tools.", JSON(team.Name))}})
	})
}

// DeleteTeam stops and removes a team's members, and the team.
func (s *Service) DeleteTeam(ctx context.Context, c Caller, name string) (*Answer, error) {
	if err := checkName("name", strings.TrimSpace(name)); err != nil {
		return nil, err
	}
	return change(ctx, s, c, func(tx *db.Tx) (*Answer, error) {
		team, err := teamOf(tx, c, name)
		if err != nil {
			return nil, err
		}
		if _, err := tx.Team(team.ID); errors.Is(err, db.ErrNotFound) && team.NameKey != DefaultTeam {
			others, _ := otherTeams(tx, c, team)
			return nil, remedy.BlameArgument("name", fmt.Errorf("there is no team %q in this workspace; the teams are: %s", team.Name, cmp.Or(others, DefaultTeam)))
		}
		members, err := tx.Members(team.ID, 0, math.MaxInt32)
		if err != nil {
			return nil, err
		}
		answer, err := s.remove(tx, c, team, members)
		if err != nil {
			return nil, err
		}
		return answer, tx.DeleteTeam(team.ID)
	})
}
