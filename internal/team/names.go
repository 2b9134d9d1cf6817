package team

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/lifecycle"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
	"github.com/mcpsubagents/mcp-subagents/internal/text/remedy"
)

// DefaultTeam is the team of a call that names none.
const DefaultTeam = "default"

const (
	leaderName = "leader"
	maxName    = 64
)

var errNoAgents = remedy.InvalidArgument("agents", "must name at least one agent")

// nameKey returns the form in which names are compared, which ignores case and how accents are encoded.
func nameKey(name string) string {
	return norm.NFC.String(strings.ToLower(strings.ToUpper(text.Storable(strings.TrimSpace(name)))))
}

func checkName(argument, name string) error {
	forbidden := func(r rune) bool {
		return !unicode.In(r, unicode.Letter, unicode.Mark, unicode.Digit) && !strings.ContainsRune(" _-.", r)
	}
	if name == "" || utf8.RuneCountInString(name) > maxName || strings.ContainsFunc(name, forbidden) {
		return remedy.InvalidArgument(argument,
			"must be a name of 1 to %d letters, digits, spaces, _, - or ., not %q", maxName, text.Shorten(name, 100))
	}
	return nil
}

// findTeam returns the caller's team of this name, which need not be stored yet. A worker always gets its own team.
func findTeam(tx *db.Tx, c Caller, name string) (*db.Team, error) {
	if c.Worker != nil {
		return tx.Team(c.Worker.Agent.Team)
	}
	name = cmp.Or(strings.TrimSpace(name), DefaultTeam)
	if err := checkName("team", name); err != nil {
		return nil, err
	}
	key := nameKey(name)
	team, err := tx.TeamNamed(c.User, c.Workspace, key)
	if errors.Is(err, db.ErrNotFound) {
		// The id is derived from the name, so that a wait can subscribe to a team before it is stored.
		id := fmt.Sprintf("team-%.12x", sha256.Sum256([]byte(c.User+"\x00"+c.Workspace+"\x00"+key)))
		return &db.Team{ID: id, User: c.User, Workspace: c.Workspace, NameKey: key, Name: name}, nil
	}
	return team, err
}

// withTeam returns the body of a transaction, which finds the named team and passes it to fn.
func withTeam[T any](c Caller, name string, fn func(*db.Tx, *db.Team) (T, error)) func(*db.Tx) (T, error) {
	return func(tx *db.Tx) (none T, err error) {
		team, err := findTeam(tx, c, name)
		if err != nil {
			return none, err
		}
		return fn(tx, team)
	}
}

// withAgent returns the body of a transaction, which finds the agent with this name or id and passes it to fn.
func withAgent[T any](c Caller, teamName, name string, fn func(*db.Tx, *db.Agent) (T, error)) func(*db.Tx) (T, error) {
	return withTeam(c, teamName, func(tx *db.Tx, team *db.Team) (none T, err error) {
		a, err := findAgent(tx, c, team, "agent", name)
		if err != nil {
			return none, err
		}
		return fn(tx, a)
	})
}

// UnknownAgentError reports a name or id that none of the caller's agents has.
type UnknownAgentError struct {
	Name, Team string
	Members    []string
	Why        string // if the name is that of a batch's member
}

func (e *UnknownAgentError) Error() string {
	if e.Why != "" {
		return fmt.Sprintf("there is no agent %q in team %q: %s", text.Shorten(e.Name, 100), e.Team, e.Why)
	}
	members := "which has no members"
	if len(e.Members) > 0 {
		members = "whose members are " + text.Shorten(strings.Join(e.Members, ", "), 2000)
	}
	return fmt.Sprintf("there is no agent %q in team %q, %s", text.Shorten(e.Name, 100), e.Team, members)
}

// findAgent returns the agent with this id in any of the user's teams, or else the team's member with this name.
// If there is none, it returns an *UnknownAgentError that blames argument.
// Within a batch the caller's own children come first, because members have one task, and so choose the same names.
func findAgent(tx *db.Tx, c Caller, team *db.Team, argument, name string) (a *db.Agent, err error) {
	var children []*db.Agent
	if c.Worker != nil && c.Worker.Agent.InBatch() {
		if children, err = tx.Children(c.id()); err != nil {
			return nil, err
		}
	}
	for _, child := range slices.Backward(children) {
		if child.NameKey == nameKey(name) {
			return child, nil
		}
	}
	a, err = tx.Agent(text.Storable(strings.TrimSpace(name)))
	if errors.Is(err, db.ErrNotFound) || (err == nil && a.User != c.User) {
		a, err = tx.AgentNamed(team.ID, nameKey(name))
	}
	if !errors.Is(err, db.ErrNotFound) {
		return a, err
	}
	const maxListed = 100
	members, err := tx.Listed(team.ID, 0, maxListed)
	if err != nil {
		return nil, err
	}
	unknown := &UnknownAgentError{Name: name, Team: team.Name}
	if unknown.Why, err = whyNoMember(tx, team, nameKey(name)); err != nil {
		return nil, err
	}
	if c.Worker != nil {
		unknown.Members = []string{leaderName}
	}
	for _, member := range append(children, members...) {
		if member.Named {
			unknown.Members = append(unknown.Members, c.nameOf(member))
		}
	}
	return nil, remedy.BlameArgument(argument, unknown)
}

// whyNoMember says why no agent has a name like those of a batch's members. It returns "" for any other name.
func whyNoMember(tx *db.Tx, team *db.Team, key string) (string, error) {
	batchKey, position, ok := splitMemberName(key)
	if !ok {
		return "", nil
	}
	b, err := tx.AgentNamed(team.ID, batchKey)
	if errors.Is(err, db.ErrNotFound) || (err == nil && !b.IsBatch()) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	item, err := tx.Item(b.ID, position)
	switch {
	case errors.Is(err, db.ErrNotFound):
		return fmt.Sprintf("the batch %s has %d items so far", b.Name, b.Batch.Total), nil
	case err != nil:
		return "", err
	case item.Member == "":
		return fmt.Sprintf("the batch %s has not started that member; name the batch in its place", b.Name), nil
	}
	return fmt.Sprintf("that member of the batch %s has been deleted, or has lost its name", b.Name), nil
}

// findAgents is findAgent for a list. An agent that is named twice is returned once.
func findAgents(tx *db.Tx, c Caller, team *db.Team, argument string, names []string) ([]*db.Agent, error) {
	var agents []*db.Agent
	for _, name := range names {
		a, err := findAgent(tx, c, team, argument, name)
		if err != nil {
			return nil, err
		}
		if indexOf(agents, a.ID) < 0 {
			agents = append(agents, a)
		}
	}
	return agents, nil
}

// loadAgents returns the agents with these ids, and skips those that have been deleted.
func loadAgents(tx *db.Tx, ids ...string) ([]*db.Agent, error) {
	var agents []*db.Agent
	for _, id := range ids {
		if a, err := lifecycle.AgentIfAny(tx, id); err != nil {
			return nil, err
		} else if a != nil {
			agents = append(agents, a)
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

func indexOf(agents []*db.Agent, id string) int {
	return slices.IndexFunc(agents, func(a *db.Agent) bool { return a.ID == id })
}

// inSubtree reports whether the agent with this id is one of roots, or descends from one.
func inSubtree(tx *db.Tx, id string, roots []string) (bool, error) {
	for id != "" && !slices.Contains(roots, id) {
		a, err := lifecycle.AgentIfAny(tx, id)
		if a == nil {
			return false, err
		}
		id = a.Parent
	}
	return id != "", nil
}
