package team

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/lifecycle"
	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
	"github.com/mcpsubagents/mcp-subagents/internal/text/remedy"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree"
)

// MergeRequest is the arguments of AgentMerge.
type MergeRequest struct {
	Agents []string `json:"agents" jsonschema:"Names or ids, in the order to merge"`
	Force  bool     `json:"force,omitempty" jsonschema:"Also take workers that failed or were stopped"`
	Team   string   `json:"team,omitempty" jsonschema:"Default: default"`
}

// Merge applies the changes in agents' worktrees to the workspace, all or none.
func (s *Service) Merge(ctx context.Context, c Caller, request MergeRequest) (*Answer, error) {
	if len(request.Agents) == 0 {
		return nil, errNoAgents
	}
	ws, err := s.Workspaces.Get(c.Workspace)
	if err != nil {
		return nil, err
	}
	authors := map[string]author{} // by agent id
	content, err := db.Query(ctx, s.DB, withTeam(c, request.Team, func(tx *db.Tx, team *db.Team) (*reportContent, error) {
		agents, err := findAgents(tx, c, team, "agents", request.Agents)
		for _, a := range agents {
			if err := checkMergeable(tx, c, a, request.Force); err != nil {
				return nil, err
			}
			if err := s.loadAuthors(tx, ws, a, authors); err != nil {
				return nil, err
			}
		}
		return &reportContent{team: team, agents: agents}, err
	}))
	if err != nil {
		return nil, err
	}
	allow := func(id, path string) error { return authors[id].checkWrite(path) }
	files, err := s.Worktrees.Merge(ctx, c.Workspace, idsOf(content.agents), allow)
	if conflict, ok := errors.AsType[*worktree.ConflictError](err); ok {
		return nil, remedy.Errorf(remedy.ResolveConflict, "nothing was merged: the changes of %s conflict in %s. "+
			"The workspace is as it was, and the conflict markers are in that worker's worktree:",
			authors[conflict.ID].name, text.Shorten(strings.Join(conflict.Files, ", "), 4000))
	} else if err != nil {
		return nil, fmt.Errorf("the merge was not made: %w", err)
	}
	for id := range authors {
		for _, holder := range append(s.Worktrees.Dependents(id), id) {
			s.RemoveIdleWorktree(ctx, c.Workspace, holder)
		}
	}
	content.notes = []string{"Nothing was left to merge."}
	if len(files) > 0 {
		content.notes = []string{fmt.Sprintf("Merged into the workspace, uncommitted (%d): %s", len(files), strings.Join(files, ", "))}
	}
	return db.Query(ctx, s.DB, func(tx *db.Tx) (*Answer, error) { return s.buildAnswer(tx, c, *content) })
}

func checkMergeable(tx *db.Tx, c Caller, a *db.Agent, force bool) error {
	inUse, err := tx.WorktreeInUse(a.User, a.ID)
	switch {
	case err != nil:
		return err
	case a.Worktree == "":
		err = fmt.Errorf("%s has no worktree, so its changes are in the workspace already", a.Name)
	case !hasOwnWorktree(a):
		err = fmt.Errorf("%s works in the worktree of %s: merge that one", a.Name, a.Worktree)
	case a.Workspace != c.Workspace:
		err = fmt.Errorf("%s belongs to the workspace %s: merge it from there", a.Name, a.Workspace)
	case !a.Finished:
		err = remedy.Errorf(remedy.WaitOrForceMerge, "%s is %s, and only a finished worker can be merged:", a.Name, a.Status)
	case inUse:
		err = fmt.Errorf("an agent that %s created is still at work in its worktree: wait for it, or stop it", a.Name)
	case a.Status != db.Done && !force:
		err = remedy.Errorf(remedy.ForceMerge, "%s is %s, not done.", a.Name, lifecycle.StatusText(a))
	default:
		return nil
	}
	return remedy.BlameArgument("agents", err)
}

// author is an agent whose changes a merge brings, with what it was permitted to write.
type author struct {
	name          string
	guard         *policy.Guard
	approvedPaths []string // relative to its worktree
}

// loadAuthors adds a to authors, and each agent whose changes a's worktree holds. One that has been deleted is judged as a.
func (s *Service) loadAuthors(tx *db.Tx, ws *workspace.Workspace, a *db.Agent, authors map[string]author) error {
	for _, id := range append([]string{a.ID}, s.Worktrees.ForWorkspace(a.Workspace).IncludedAgents(a.ID)...) {
		record, err := tx.Agent(id)
		if errors.Is(err, db.ErrNotFound) {
			authors[id] = authors[a.ID]
			continue
		} else if err != nil {
			return err
		}
		sp, specErr := loadSpec(tx, id)
		approved, approvedErr := tx.ApprovedPaths(id)
		stored, storedErr := tx.Grants(record.Team, record.Type)
		grants, grantsErr := policy.ParseGrants(stored)
		if err := cmp.Or(specErr, approvedErr, storedErr, grantsErr); err != nil {
			return err
		}
		authors[id] = author{name: record.Name, guard: ws.Guard(sp, "").WithGrants(grants, false, false), approvedPaths: approved}
	}
	return nil
}

// checkWrite refuses a path that a rule denies the author, and a protected one that it was not allowed to write.
func (a author) checkWrite(path string) error {
	action := a.guard.File(policy.Write, path)
	action.Tool = "Edit"
	relative, _ := filepath.Rel(a.guard.Workspace, path)
	if rule := a.guard.Denial(action); rule != "" {
		return remedy.Errorf(remedy.UndoChange, "%s changed %s, which is refused (%s):", a.name, relative, rule)
	}
	approved := slices.Contains(a.approvedPaths, filepath.ToSlash(relative))
	if a.guard.Protected(action.Target) && a.guard.Decide(action).Verdict != policy.Allow && !approved {
		return remedy.Errorf(remedy.UndoOrAskToChange, "%s changed the protected path %s without approval:", a.name, relative)
	}
	return nil
}
