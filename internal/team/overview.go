package team

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/tasklist"
)

// Standing is a team at a glance.
type Standing struct {
	*db.Team
	db.Headcount
	Approvals []*db.Approval // those that wait, oldest first
}

// Standings returns the user's teams in every workspace: the caller's first, and in each the one with the newest agent first.
func (s *Service) Standings(ctx context.Context, c Caller) ([]Standing, error) {
	return view(ctx, s, func(tx *db.Tx) ([]Standing, error) {
		teams, teamsErr := tx.Teams(c.User, "")
		counts, countsErr := tx.Headcounts(c.User)
		approvals, approvalsErr := tx.OpenApprovals(c.User)
		waiting := map[string][]*db.Approval{}
		for _, approval := range approvals {
			waiting[approval.Team] = append(waiting[approval.Team], approval)
		}
		standings := make([]Standing, len(teams))
		for i, team := range teams {
			standings[i] = Standing{Team: team, Headcount: counts[team.ID], Approvals: waiting[team.ID]}
		}
		place := func(s Standing) string {
			if s.Workspace == c.Workspace {
				return ""
			}
			return s.Workspace
		}
		slices.SortStableFunc(standings, func(a, b Standing) int {
			return cmp.Or(cmp.Compare(place(a), place(b)), cmp.Compare(b.Latest, a.Latest))
		})
		return standings, cmp.Or(teamsErr, countsErr, approvalsErr)
	})
}

// Members returns all of a team's agents, newest first.
func (s *Service) Members(ctx context.Context, c Caller, teamName string) ([]*db.Agent, error) {
	return view(ctx, s, func(tx *db.Tx) ([]*db.Agent, error) {
		team, err := teamOf(tx, c, teamName)
		if err != nil {
			return nil, err
		}
		return tx.Members(team.ID, 0, math.MaxInt32)
	})
}

// Talk returns the last count messages of a team, or of the one member that is named, each cut to size characters.
func (s *Service) Talk(ctx context.Context, c Caller, teamName, name string, count, size int) ([]*db.Message, error) {
	return view(ctx, s, func(tx *db.Tx) ([]*db.Message, error) {
		team, err := teamOf(tx, c, teamName)
		if err != nil {
			return nil, err
		}
		if name == "" {
			return tx.TeamTalk(team.ID, count, size)
		}
		a, err := find(tx, c, team, "agent", name)
		if err != nil {
			return nil, err
		}
		return tx.AgentTalk(a.ID, count, size)
	})
}

// Profile is an agent with its task, what it has to show, and those around it.
type Profile struct {
	*db.Agent
	journal.Product
	Assignment      string
	Creator         *db.Agent // nil for the leader
	Children, Needs []*db.Agent
}

// Profile returns an agent's profile, with its assignment cut to size characters.
func (s *Service) Profile(ctx context.Context, c Caller, teamName, name string, size int) (Profile, error) {
	return view(ctx, s, func(tx *db.Tx) (p Profile, err error) {
		if p.Agent, err = locate(tx, c, teamName, name); err != nil {
			return p, err
		}
		if p.Product, err = tx.Product(p.ID); err != nil {
			return p, err
		}
		if p.Assignment, err = tx.Assignment(p.ID, size); err != nil {
			return p, err
		}
		if p.Creator, err = tx.Agent(p.Parent); err != nil && !errors.Is(err, db.ErrNotFound) {
			return p, err
		}
		if p.Children, err = tx.Children(p.ID); err != nil {
			return p, err
		}
		needs, err := tx.Targets(p.ID, db.Needs)
		if err != nil {
			return p, err
		}
		p.Needs, err = load(tx, needs)
		return p, err
	})
}

// Tasks returns an agent's task list.
func (s *Service) Tasks(ctx context.Context, c Caller, teamName, name string) ([]tasklist.Task, error) {
	return view(ctx, s, func(tx *db.Tx) ([]tasklist.Task, error) {
		a, err := locate(tx, c, teamName, name)
		if err != nil {
			return nil, err
		}
		return taskList(tx, a)
	})
}

func taskList(tx *db.Tx, a *db.Agent) ([]tasklist.Task, error) {
	var state journal.State
	if err := tx.Replay(a.ID, 0, a.Entries, state.Apply); err != nil || state.Setup != nil {
		return state.Tasks, err
	}
	r, err := specOf(tx, a.ID)
	return r.Tasks(), err
}
