package team

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
	"github.com/mcpsubagents/mcp-subagents/internal/text/remedy"
)

// DefaultTeam is the team of a call that names none.
const DefaultTeam = "default"

const (
	leaderName = "leader"
	maxName    = 64
)

// nameKey is the form in which names match: in any case, and however their accents are encoded.
func nameKey(name string) string {
	return norm.NFC.String(strings.ToLower(strings.ToUpper(text.Storable(strings.TrimSpace(name)))))
}

func checkName(argument, name string) error {
	foreign := func(r rune) bool {
		return !unicode.In(r, unicode.Letter, unicode.Mark, unicode.Digit) && !strings.ContainsRune(" _-.", r)
	}
	if length := utf8.RuneCountInString(name); length == 0 || length > maxName || strings.ContainsFunc(name, foreign) {
		return remedy.InvalidArgument(argument, "must be a name of 1 to %d letters, digits, spaces, _, - or ., not %q", maxName, text.Shorten(name, 100))
	}
	return nil
}

// teamOf returns the team that a call means, which need not be stored yet. A worker's is always its own.
func teamOf(tx *db.Tx, c Caller, name string) (*db.Team, error) {
	if c.Worker != nil {
		return tx.Team(c.Worker.Agent.Team)
	}
	if name = strings.TrimSpace(name); name == "" {
		name = DefaultTeam
	}
	if err := checkName("team", name); err != nil {
		return nil, err
	}
	key := nameKey(name)
	team, err := tx.TeamNamed(c.User, c.Workspace, key)
	if errors.Is(err, db.ErrNotFound) {
		// Its id is known before it is stored, so that a wait can begin first.
		id := fmt.Sprintf("team-%.12x", sha256.Sum256([]byte(c.User+"\x00"+c.Workspace+"\x00"+key)))
		return &db.Team{ID: id, User: c.User, Workspace: c.Workspace, NameKey: key, Name: name}, nil
	}
	return team, err
}

// UnknownAgentError reports a name or id that the caller has no agent for.
type UnknownAgentError struct {
	Name, Team string
	Members    []string
}

func (e *UnknownAgentError) Error() string {
	members := "which has no members"
	if len(e.Members) > 0 {
		members = "whose members are " + text.Shorten(strings.Join(e.Members, ", "), 2000)
	}
	return fmt.Sprintf("there is no agent %q in team %q, %s", text.Shorten(e.Name, 100), e.Team, members)
}

// find returns the caller's agent with this id, or else the team's with this name.
func find(tx *db.Tx, c Caller, team *db.Team, argument, name string) (*db.Agent, error) {
	a, err := tx.Agent(text.Storable(strings.TrimSpace(name)))
	if errors.Is(err, db.ErrNotFound) || err == nil && a.User != c.User {
		a, err = tx.AgentNamed(team.ID, nameKey(name))
	}
	if !errors.Is(err, db.ErrNotFound) {
		return a, err
	}
	const listed = 100
	members, err := tx.Members(team.ID, 0, listed)
	if err != nil {
		return nil, err
	}
	unknown := &UnknownAgentError{Name: name, Team: team.Name}
	if c.Worker != nil {
		unknown.Members = []string{leaderName}
	}
	for _, member := range members {
		if member.Named {
			unknown.Members = append(unknown.Members, member.Name)
		}
	}
	return nil, remedy.BlameArgument(argument, unknown)
}

// findAll is find for a list. An agent that is named twice counts once.
func findAll(tx *db.Tx, c Caller, team *db.Team, argument string, names []string) ([]*db.Agent, error) {
	var agents []*db.Agent
	for _, name := range names {
		a, err := find(tx, c, team, argument, name)
		if err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(agents, func(b *db.Agent) bool { return b.ID == a.ID }) {
			agents = append(agents, a)
		}
	}
	return agents, nil
}

// locate is teamOf and find.
func locate(tx *db.Tx, c Caller, teamName, name string) (*db.Agent, error) {
	team, err := teamOf(tx, c, teamName)
	if err != nil {
		return nil, err
	}
	return find(tx, c, team, "agent", name)
}

// load returns those of the agents that still exist.
func load(tx *db.Tx, ids []string) ([]*db.Agent, error) {
	var agents []*db.Agent
	for _, id := range ids {
		a, err := tx.Agent(id)
		if err == nil {
			agents = append(agents, a)
		} else if !errors.Is(err, db.ErrNotFound) {
			return nil, err
		}
	}
	return agents, nil
}

func idsOf(agents []*db.Agent) []string {
	ids := make([]string, len(agents))
	for i, a := range agents {
		ids[i] = a.ID
	}
	return ids
}

// under reports whether an agent is one of the given ones, or descends from one.
func under(tx *db.Tx, id string, ancestors []string) (bool, error) {
	for id != "" && !slices.Contains(ancestors, id) {
		a, err := tx.Agent(id)
		if errors.Is(err, db.ErrNotFound) {
			return false, nil
		} else if err != nil {
			return false, err
		}
		id = a.Parent
	}
	return id != "", nil
}
