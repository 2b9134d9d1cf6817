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
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/spec"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace"
	"github.com/mcpsubagents/mcp-subagents/store"
)

// arrival is one line of an import.
type arrival struct {
	line   int
	record store.Record
	state  *archive.State
	owner  Caller
	ws     *workspace.Workspace
}

// Import stores the agents in the lines of an export, all or none, and skips those that the store has.
// They become the caller's, under its permissions, unless keepOwners leaves each with its user and workspace.
func (s *Service) Import(ctx context.Context, c Caller, lines string, keepOwners bool) (imported, skipped int, err error) {
	var arrivals []arrival
	for i, line := range strings.Split(lines, "\n") {
		if strings.TrimSpace(line) == "" {
			continue
		}
		arrived := arrival{line: i + 1, owner: c}
		if err := s.prepare(&arrived, line, keepOwners); err != nil {
			return 0, 0, arrived.fault(err)
		}
		arrivals = append(arrivals, arrived)
	}
	err = s.DB.Write(ctx, c.User, func(tx *db.Tx) error {
		imported, skipped = 0, 0
		for _, arrived := range arrivals {
			_, err := tx.Agent(arrived.record.SubagentID)
			if err == nil {
				skipped++
				continue
			}
			if errors.Is(err, db.ErrNotFound) {
				err = s.admit(tx, arrived)
			}
			if err != nil {
				return arrived.fault(err)
			}
			imported++
		}
		return nil
	})
	return imported, skipped, err
}

func (a arrival) fault(err error) error {
	return fmt.Errorf("line %d: %w; nothing was imported", a.line, err)
}

// prepare reads a line. One with no state gets that of a stopped agent of its type.
func (s *Service) prepare(a *arrival, line string, keepOwners bool) (err error) {
	if err := json.Unmarshal([]byte(line), &a.record); err != nil {
		return err
	}
	if id := a.record.SubagentID; checkName("", id) != nil || strings.Trim(id, ". ") != id || nameKey(id) == leaderName {
		return errors.New("subagentId must be 1 to 64 letters, digits, _ or -")
	}
	if a.record.State != nil {
		if a.state, err = archive.Decode(a.record.State); err != nil {
			return err
		}
		if err := checkName("name", a.state.Name); err != nil {
			return err
		}
	}
	if keepOwners {
		a.owner.User = cmp.Or(a.record.UserID, a.owner.User)
		if a.state != nil {
			a.owner.Workspace = a.state.Workspace
		}
	}
	if a.ws, err = s.Workspaces.Get(a.owner.Workspace); err != nil || a.state != nil {
		return err
	}
	entry, err := a.ws.Catalog.Find(a.record.AgentID)
	if err != nil {
		return fmt.Errorf("agentId: %w", err)
	}
	r, err := preview(a.owner, a.ws, entry.Template.Type)
	r.Models, _, _ = chooseModels(a.ws, "", r.Template, creatorOf(a.owner, a.ws).models) // with none, it takes the one set when it runs
	r.Placeholders = spec.Placeholders{TeamName: DefaultTeam, MemberName: a.record.SubagentID, LeaderName: leaderName}
	a.state = &archive.State{Name: a.record.SubagentID, Named: true, Status: db.Stopped, Reason: journal.Stopped, ToldLeader: true, Spec: legacy.StoredSpec{Spec: r}}
	return err
}

func (s *Service) admit(tx *db.Tx, arrived arrival) error {
	record, state, owner := arrived.record, arrived.state, arrived.owner
	team, err := teamOf(tx, owner, state.Team)
	if err != nil {
		return err
	}
	team.Description = cmp.Or(team.Description, state.TeamDescription)
	if err := tx.SaveTeam(team); err != nil {
		return err
	}
	a := state.Agent()
	a.ID, a.Session, a.Root, a.Depth = record.SubagentID, record.SessionID, record.SubagentID, 1
	a.User, a.Workspace, a.Team, a.NameKey, a.CreatedAt = owner.User, owner.Workspace, team.ID, nameKey(a.Name), tx.Now
	if !record.CreatedAt.IsZero() {
		a.CreatedAt = record.CreatedAt.UnixMilli()
	}
	if !record.ExpiresAt.IsZero() {
		a.ExpiresAt = max(record.ExpiresAt.UnixMilli(), 1)
	}
	if _, err := tx.AgentNamed(team.ID, a.NameKey); err == nil {
		a.Named = false // the agent that is here keeps its name
	}
	r, err := rehome(tx, arrived, a)
	if err != nil {
		return err
	}
	fields := legacy.Fields{Persona: record.Persona, ToolFilter: (*legacy.ToolFilter)(record.ToolFilter)}
	fields.ApplyToSpec(&r)
	for _, entry := range state.Journal {
		if entry.Setup != nil {
			fields.ApplyToSetup(entry.Setup)
		}
	}
	stored, err := fill(a, arrived.ws, legacy.StoredSpec{Spec: r, Fields: fields})
	if err != nil {
		return err
	}
	if record.State == nil && r.Template.Isolation == isolationWorktree {
		a.Worktree = a.ID
	}
	a.Model = cmp.Or(state.Model, a.Model)
	needs, err := load(tx, state.Needs)
	if err != nil {
		return err
	}
	needs = slices.DeleteFunc(needs, func(need *db.Agent) bool { return need.User != a.User })
	if err := s.Lifecycle.Restore(tx, a, stored); err != nil {
		return err
	}
	return errors.Join(state.Put(tx, a, leaderName), tx.SetLinks(a.ID, db.Needs, idsOf(needs)))
}

// rehome puts an arriving agent under its parent, if that is here, and returns its spec with its new owner's permissions.
func rehome(tx *db.Tx, arrived arrival, a *db.Agent) (spec.Spec, error) {
	r, record, creator := arrived.state.Spec.Spec, arrived.record, arrived.owner
	r.ParentSession = record.ParentSessionID
	parent, err := tx.Agent(a.Parent)
	if a.Parent = ""; err == nil && parent.Team == a.Team {
		a.Parent, a.Root, a.Depth = parent.ID, parent.Root, parent.Depth+1
		creator.Worker = &Worker{Agent: parent}
		creator.Worker.Spec, err = specOf(tx, parent.ID)
	}
	if err != nil && !errors.Is(err, db.ErrNotFound) {
		return r, err
	}
	if err := creatorOf(creator, arrived.ws).permit(&r, a.Workspace); err != nil {
		return r, err
	}
	distrust(creator, arrived.ws, &r)
	return r, nil
}

// distrust holds a spec whose template came from an export within the leader's permissions, unless a template of this
// workspace would give the same. A file is no authority.
func distrust(c Caller, ws *workspace.Workspace, r *spec.Spec) {
	r.Imported = true
	if here, err := preview(c, ws, r.Template.Type); err != nil || !bytes.Equal(JSON(here.Chain[0]), JSON(r.Chain[0])) {
		r.Chain = append(r.Chain, ws.Config.Permissions)
	}
}
