package team

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/text/remedy"
)

// CreateTeam makes a team, or gives an existing one a new description.
func (s *Service) CreateTeam(ctx context.Context, c Caller, name, description string) (*Answer, error) {
	if err := errors.Join(checkName("name", strings.TrimSpace(name)), checkText("description", description, false)); err != nil {
		return nil, err
	}
	return change(ctx, s, c, withTeam(c, name, func(tx *db.Tx, team *db.Team) (*Answer, error) {
		team.Description = cmp.Or(s.storedText(description), team.Description)
		if err := tx.SaveTeam(team); err != nil {
			return nil, err
		}
		note := fmt.Sprintf(`The team is ready: pass "team":%s to the other tools.`, JSON(team.Name))
		return s.buildAnswer(tx, c, reportContent{team: team, notes: []string{note}})
	}))
}

// DeleteTeam stops and removes a team's members, and removes the team. Without force it refuses unmerged work.
func (s *Service) DeleteTeam(ctx context.Context, c Caller, name string, force bool) (*Answer, error) {
	if err := checkName("name", strings.TrimSpace(name)); err != nil {
		return nil, err
	}
	members := func(tx *db.Tx, team *db.Team) ([]*db.Agent, error) {
		if _, err := tx.Team(team.ID); errors.Is(err, db.ErrNotFound) && team.NameKey != DefaultTeam {
			others, _ := otherTeamNames(tx, team)
			return nil, remedy.BlameArgument("name",
				fmt.Errorf("there is no team %q in this workspace; the teams are: %s", team.Name, cmp.Or(others, DefaultTeam)))
		}
		return tx.Outermost(team.ID) // what is within a batch goes with that, and is not reported
	}
	return (&deletion{Service: s, caller: c, team: name, force: force, find: members, removesTeam: true}).run(ctx)
}

// otherTeamNames lists the other teams that a team's user has in its workspace.
func otherTeamNames(tx *db.Tx, team *db.Team) (string, error) {
	teams, err := tx.Teams(team.User, team.Workspace)
	var names []string
	for _, other := range teams {
		if other.ID != team.ID {
			names = append(names, other.Name)
		}
	}
	return strings.Join(names, ", "), err
}

// Summaries returns a page of the user's teams. Those of the caller's workspace come first, and otherwise the one with the
// newest agent.
func (s *Service) Summaries(ctx context.Context, c Caller, filter db.TeamFilter, p db.Paging) (db.Page[db.Summary], error) {
	return view(ctx, s, func(tx *db.Tx) (db.Page[db.Summary], error) { return tx.Summaries(c.User, c.Workspace, filter, p) })
}

// List reports a page of a team's agents, newest first, without their responses.
func (s *Service) List(ctx context.Context, c Caller, teamName string, offset int) (*Answer, error) {
	if offset < 0 {
		return nil, errOffset
	}
	return view(ctx, s, withTeam(c, teamName, func(tx *db.Tx, team *db.Team) (*Answer, error) {
		agents, agentsErr := tx.Listed(team.ID, offset, maxEntries)
		others, othersErr := otherTeamNames(tx, team)
		prompts, promptsErr := tx.Prompts(team.ID, offset, maxEntries, promptExcerpt)
		if err := cmp.Or(agentsErr, othersErr, promptsErr); err != nil {
			return nil, err
		}
		content := reportContent{team: team, agents: agents, prompts: prompts}
		if others != "" {
			content.notes = []string{"Other teams in this workspace: " + others}
		}
		answer, err := s.buildAnswer(tx, c, content)
		if err == nil && len(answer.Agents) < len(agents) {
			answer.NextOffset = offset + len(answer.Agents)
		}
		return answer, err
	}))
}

// Roster is a listing of a whole team for a person. Nothing in it is cut, and reading it delivers nothing.
type Roster struct {
	// Report has every member, newest first, the open approvals, and the messages that the leader has not received.
	Report
	// Members are the records of the report's agents, in the same order.
	Members []*db.Agent
	// Others are the user's other teams, in any workspace.
	Others []*db.Team
}

// Roster lists a team. Its entries have responses and evidence only if withResults is set.
func (s *Service) Roster(ctx context.Context, c Caller, teamName string, withResults bool) (Roster, error) {
	return view(ctx, s, withTeam(c, teamName, func(tx *db.Tx, team *db.Team) (roster Roster, err error) {
		members, membersErr := tx.Listed(team.ID, 0, math.MaxInt32)
		teams, teamsErr := tx.Teams(c.User, "")
		approvals, approvalsErr := tx.OpenApprovals(c.User)
		inbox, inboxErr := tx.Inbox(c.User, MaxText)
		prompts, promptsErr := tx.Prompts(team.ID, 0, math.MaxInt32, promptExcerpt)
		entryOf := s.entries(tx, prompts)
		roster = Roster{Report: newReport(team), Members: members}
		roster.Others = slices.DeleteFunc(teams, func(other *db.Team) bool { return other.ID == team.ID })
		for _, a := range members {
			entry := entryOf(a)
			if withResults {
				if entry, err = withWork(tx, a, entry); err != nil {
					return Roster{}, err
				}
			}
			roster.Agents = append(roster.Agents, entry)
			if a.Note != "" {
				roster.Notes = append(roster.Notes, a.Name+": "+a.Note)
			}
		}
		for _, approval := range approvals {
			if approval.Team == team.ID {
				roster.Approvals = append(roster.Approvals, NewApproval(approval))
			}
		}
		for _, m := range inbox {
			if m.Team == team.ID {
				roster.Messages = append(roster.Messages, Message{From: m.SenderName, Content: m.Content})
			}
		}
		return roster, cmp.Or(membersErr, teamsErr, approvalsErr, inboxErr, promptsErr)
	}))
}
