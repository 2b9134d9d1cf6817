package team

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/db/archive"
	"github.com/mcpsubagents/mcp-subagents/internal/db/legacy"
	"github.com/mcpsubagents/mcp-subagents/internal/lifecycle"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/spec"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace"
	"github.com/mcpsubagents/mcp-subagents/store"
)

// importLine is one line of an export, decoded, with the owner and workspace that its agent will have.
type importLine struct {
	number int
	record store.Record
	state  *archive.State
	owner  Caller
	ws     *workspace.Workspace
}

// Import stores the agents in the lines of an export, all or none, and skips those whose ids the store has.
// They become the caller's, under its permissions, unless keepOwners leaves each with its user and workspace.
func (s *Service) Import(ctx context.Context, c Caller, export string, keepOwners bool) (imported, skipped int, err error) {
	var lines []importLine
	for i, encoded := range strings.Split(export, "\n") {
		if strings.TrimSpace(encoded) == "" {
			continue
		}
		line := importLine{number: i + 1, owner: c}
		if err := line.decode(encoded, s.Workspaces, keepOwners); err != nil {
			return 0, 0, line.wrap(err)
		}
		lines = append(lines, line)
	}
	err = s.DB.Write(ctx, c.User, func(tx *db.Tx) error {
		skipped = 0
		for _, line := range lines {
			if _, err := tx.Agent(line.record.SubagentID); err == nil {
				skipped++
			} else if !errors.Is(err, db.ErrNotFound) {
				return line.wrap(err)
			} else if err := s.insertImported(tx, line); err != nil {
				return line.wrap(err)
			}
		}
		return nil
	})
	if err != nil {
		return 0, 0, err
	}
	return len(lines) - skipped, skipped, nil
}

func (l *importLine) wrap(err error) error {
	return fmt.Errorf("line %d: %w; nothing was imported", l.number, err)
}

// decode reads and checks a line. One with no state gets that of a stopped agent of its type, named by its id.
func (l *importLine) decode(encoded string, workspaces *workspace.Registry, keepOwners bool) (err error) {
	if err := json.Unmarshal([]byte(encoded), &l.record); err != nil {
		return err
	}
	id := l.record.SubagentID
	if checkName("", id) != nil || strings.Trim(id, ". ") != id || nameKey(id) == leaderName {
		return errors.New("subagentId must be 1 to 64 letters, digits, _ or -")
	}
	if keepOwners {
		l.owner.User = cmp.Or(l.record.UserID, l.owner.User)
	}
	if l.record.State != nil {
		if l.state, err = archive.Decode(l.record.State); err != nil {
			return err
		}
		if err := checkImportedName(l.state.Name); err != nil {
			return err
		}
		if keepOwners {
			l.owner.Workspace = l.state.Workspace
		}
	}
	if l.ws, err = workspaces.Get(l.owner.Workspace); err != nil || l.state != nil {
		return err
	}
	entry, err := l.ws.Catalog.Find(l.record.AgentID)
	if err != nil {
		return fmt.Errorf("agentId: %w", err)
	}
	sp, err := TemplateSpec(l.owner, l.ws, entry.Template.Type)
	sp.Models, _, _ = chooseModels(l.owner, l.ws, "", sp.Template) // if no model is set, it takes the one that is set when it runs
	sp.Placeholders = spec.Placeholders{TeamName: DefaultTeam, MemberName: id, LeaderName: leaderName}
	l.state = &archive.State{
		Name: id, Named: true, Status: db.Stopped, Reason: journal.Stopped, DeliveredToLeader: true, Spec: legacy.StoredSpec{Spec: sp},
	}
	return err
}

func (s *Service) insertImported(tx *db.Tx, line importLine) error {
	record, state := line.record, line.state
	if err := line.checkItems(tx); err != nil {
		return err
	}
	a, err := line.newRecord(tx)
	if err != nil {
		return err
	}
	creator, err := line.attachToParent(tx, a)
	if err != nil {
		return err
	}
	sp := state.Spec.Spec
	sp.ParentSession = record.ParentSessionID
	if err := inheritPermissions(&sp, creator, line.ws); err != nil {
		return err
	}
	restrictImported(&sp, creator, line.ws)
	if err := dropForeignSources(tx, &sp, a.User); err != nil {
		return err
	}
	fields := legacy.Fields{Persona: record.Persona, ToolFilter: (*legacy.ToolFilter)(record.ToolFilter)}
	fields.ApplyToSpec(&sp)
	for _, entry := range state.Journal {
		if entry.Setup != nil {
			fields.ApplyToSetup(entry.Setup)
		}
	}
	stored, err := applySpec(a, line.ws, legacy.StoredSpec{Spec: sp, Fields: fields})
	if err != nil {
		return err
	}
	a.Model = cmp.Or(state.Model, a.Model)
	if record.State == nil && sp.Template.Isolation == isolationWorktree {
		a.Worktree = a.ID
	}
	dependencies, err := loadAgents(tx, state.Needs...)
	if err != nil {
		return err
	}
	dependencies = slices.DeleteFunc(dependencies, func(dependency *db.Agent) bool { return dependency.User != a.User })
	if err := s.Lifecycle.Restore(tx, a, stored); err != nil {
		return err
	}
	return errors.Join(state.Write(tx, a, leaderName), tx.SetLinks(a.ID, db.Needs, idsOf(dependencies)))
}

// newRecord stores the imported agent's team, and returns the agent's record as that of one of the leader's own workers.
func (l *importLine) newRecord(tx *db.Tx) (*db.Agent, error) {
	team, err := findTeam(tx, l.owner, l.state.Team)
	if err != nil {
		return nil, err
	}
	team.Description = cmp.Or(team.Description, l.state.TeamDescription)
	a := l.state.Agent()
	a.ID = l.record.SubagentID
	a.Session = l.record.SessionID
	a.User = l.owner.User
	a.Workspace = l.owner.Workspace
	a.Team = team.ID
	a.Parent = ""
	a.Root = a.ID
	a.Depth = 1
	a.NameKey = nameKey(a.Name)
	a.CreatedAt = tx.Now
	if !l.record.CreatedAt.IsZero() {
		a.CreatedAt = l.record.CreatedAt.UnixMilli()
	}
	if !l.record.ExpiresAt.IsZero() {
		a.ExpiresAt = max(l.record.ExpiresAt.UnixMilli(), 1)
	}
	if _, err := tx.AgentNamed(team.ID, a.NameKey); err == nil {
		a.Named = false // the agent that is already here keeps the name
	}
	return a, tx.SaveTeam(team)
}

// attachToParent puts an imported agent under its parent, if that is in its team. It returns the caller whose
// permissions the agent inherits: that parent, or else its owner. A member inherits from the creator of its batch.
func (l *importLine) attachToParent(tx *db.Tx, a *db.Agent) (Caller, error) {
	creator := l.owner
	parent, err := lifecycle.AgentIfAny(tx, l.state.Parent)
	if parent == nil || parent.Team != a.Team {
		return creator, err
	}
	if parent.IsBatch() {
		if err := l.makeMember(a, parent); err != nil {
			return creator, err
		}
		if parent, err = lifecycle.AgentIfAny(tx, parent.Parent); parent == nil {
			return creator, err
		}
	} else {
		setParent(a, parent)
	}
	parentSpec, err := loadSpec(tx, parent.ID)
	creator.Worker = &Worker{Agent: parent, Spec: parentSpec}
	return creator, err
}

// restrictImported marks a spec whose template came from an export, which anyone may have edited. Unless this workspace's
// template of that type gives the same permissions, it adds the leader's to the chain, so that it can do no more than those allow.
func restrictImported(sp *spec.Spec, c Caller, ws *workspace.Workspace) {
	sp.Imported = true
	sp.CheckApproved = false // a file is not a person
	if local, err := TemplateSpec(c, ws, sp.Template.Type); err != nil || !bytes.Equal(JSON(local.Permissions[0]), JSON(sp.Permissions[0])) {
		sp.Permissions = append(sp.Permissions, ws.Config.Permissions)
	}
}
