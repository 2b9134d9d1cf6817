package team

import (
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
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/spec"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree"
)

const (
	isolationNone     = "none"
	isolationWorktree = "worktree"
)

// isolate gives a new agent a worktree of its own, if its request, its template or its dependencies call for one.
func (s *Service) isolate(ctx context.Context, ws *workspace.Workspace, request CreateRequest, from origin, r spec.Spec, a *db.Agent) error {
	plan := worktree.Plan{ID: a.ID, Workspace: a.Workspace, Copy: ws.Config.WorktreeCopy}
	cause, err := s.implied(ctx, request, from, &plan)
	switch {
	case err != nil:
		return err
	case cause != "" && request.Isolation == isolationNone:
		return remedy.InvalidArgument("isolation", "cannot be none, as %s needs a worktree: leave it out", cause)
	case cause == "" && request.Isolation != isolationWorktree && (request.Isolation != "" || from.source != nil || r.Template.Isolation != isolationWorktree):
		return nil
	}
	trees := s.Worktrees.In(a.Workspace).Confined(r.Confined)
	dir := a.Workspace
	if a.Worktree != "" { // its creator works in one, which has taken the workspace's place
		checkout, err := trees.Ensure(ctx, a.Worktree)
		if err != nil {
			return err
		}
		dir = checkout.Dir
	}
	base, err := trees.Base(ctx, dir, request.Ref)
	if err != nil && request.Ref != "" {
		return remedy.BlameArgument("ref", err)
	}
	// One that waits for others starts from the workspace as they leave it.
	if len(from.needs) == 0 || request.Ref != "" || dir != a.Workspace {
		plan.Base = base
	}
	if err == nil {
		err = trees.Register(ctx, plan)
	}
	if err != nil {
		return remedy.Errorf(remedy.SkipIsolation, "no git worktree can be made: %v.", err)
	}
	a.Worktree = a.ID
	return nil
}

// implied adds to a plan what it must hold of other worktrees, and says what makes a worktree necessary, if anything does.
func (s *Service) implied(ctx context.Context, request CreateRequest, from origin, plan *worktree.Plan) (cause string, err error) {
	if request.Ref != "" {
		cause = "ref"
	}
	for _, need := range from.needs {
		if need.Worktree != need.ID || need.Workspace != plan.Workspace {
			continue
		}
		plan.After = append(plan.After, need.ID)
		unmerged := !need.Finished
		if !unmerged {
			if unmerged, err = s.Worktrees.In(need.Workspace).Unmerged(ctx, need.ID); err != nil {
				return "", err
			}
		}
		if unmerged {
			cause = "depending on the unmerged work of " + need.Name
		}
	}
	if source := from.source; source != nil && source.Worktree != "" && source.Workspace == plan.Workspace && request.Ref == "" {
		plan.ForkOf, cause = source.Worktree, "a fork of "+source.Name
	}
	return cause, nil
}

func (s *Service) diff(ctx context.Context, a *db.Agent) (string, error) {
	if a.Worktree == "" {
		return "", remedy.BlameArgument("view", fmt.Errorf("%s has no worktree, and so no diff: it works on the workspace's own files, and its evidence lists those that it changed", a.Name))
	}
	diff, err := s.Worktrees.In(a.Workspace).Diff(ctx, a.Worktree)
	return text.Storable(diff), err
}

// MergeRequest asks to apply agents' changes to the workspace.
type MergeRequest struct {
	Team   string
	Agents []string
	Force  bool
}

// Merge applies the changes in agents' worktrees to the workspace, all or none.
func (s *Service) Merge(ctx context.Context, c Caller, request MergeRequest) (*Answer, error) {
	if len(request.Agents) == 0 {
		return nil, remedy.InvalidArgument("agents", "must name at least one agent")
	}
	ws, err := s.Workspaces.Get(c.Workspace)
	if err != nil {
		return nil, err
	}
	d := draft{}
	rights := map[string]mergeRights{}
	err = s.DB.Read(ctx, func(tx *db.Tx) (err error) {
		if d.team, err = teamOf(tx, c, request.Team); err == nil {
			d.agents, err = findAll(tx, c, d.team, "agents", request.Agents)
		}
		for i := 0; i < len(d.agents) && err == nil; i++ {
			if err = checkMergeable(tx, c, d.agents[i], request.Force); err == nil {
				err = s.gatherRights(tx, ws, d.agents[i], rights)
			}
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	files, err := s.Worktrees.Merge(ctx, c.Workspace, idsOf(d.agents), func(id, path string) error { return rights[id].check(path) })
	if conflict, ok := errors.AsType[*worktree.ConflictError](err); ok {
		return nil, remedy.Errorf(remedy.ResolveConflict,
			"nothing was merged: the changes of %s conflict in %s. The workspace is as it was, and the conflict markers are in that worker's worktree:",
			rights[conflict.ID].name, text.Shorten(strings.Join(conflict.Files, ", "), 4000))
	} else if err != nil {
		return nil, fmt.Errorf("the merge was not made: %w", err)
	}
	for id := range rights {
		for _, holder := range append(s.Worktrees.Holders(id), id) {
			s.RemoveIdleWorktree(ctx, c.Workspace, holder)
		}
	}
	d.notes = []string{"Nothing was left to merge."}
	if len(files) > 0 {
		d.notes = []string{fmt.Sprintf("Merged into the workspace, uncommitted (%d): %s", len(files), strings.Join(files, ", "))}
	}
	return db.Query(ctx, s.DB, func(tx *db.Tx) (*Answer, error) { return s.report(tx, c, d) })
}

func checkMergeable(tx *db.Tx, c Caller, a *db.Agent, force bool) error {
	busy, err := tx.WorktreeInUse(a.User, a.ID)
	switch {
	case err != nil:
		return err
	case a.Worktree == "":
		return remedy.BlameArgument("agents", fmt.Errorf("%s has no worktree, so its changes are in the workspace already", a.Name))
	case a.Worktree != a.ID:
		return remedy.BlameArgument("agents", fmt.Errorf("%s works in the worktree of %s: merge that one", a.Name, a.Worktree))
	case a.Workspace != c.Workspace:
		return remedy.BlameArgument("agents", fmt.Errorf("%s belongs to the workspace %s: merge it from there", a.Name, a.Workspace))
	case !a.Finished:
		return remedy.BlameArgument("agents", remedy.Errorf(remedy.WaitOrForceMerge, "%s is %s, and only a finished worker can be merged:", a.Name, a.Status))
	case busy:
		return remedy.BlameArgument("agents", fmt.Errorf("an agent that %s created is still at work in its worktree: wait for it, or stop it", a.Name))
	case a.Status != db.Done && !force:
		return remedy.BlameArgument("agents", remedy.Errorf(remedy.ForceMerge, "%s is %s, not done.", a.Name, lifecycle.Ending(a)))
	}
	return nil
}

// mergeRights says what one agent's changes may write.
type mergeRights struct {
	name     string
	guard    *policy.Guard
	approved []string // relative to its worktree
}

// gatherRights finds the rights of an agent and of those whose changes it holds. One that is deleted has its holder's.
func (s *Service) gatherRights(tx *db.Tx, ws *workspace.Workspace, a *db.Agent, rights map[string]mergeRights) error {
	for _, id := range append([]string{a.ID}, s.Worktrees.In(a.Workspace).Includes(a.ID)...) {
		author, err := tx.Agent(id)
		if errors.Is(err, db.ErrNotFound) {
			rights[id] = rights[a.ID]
			continue
		} else if err != nil {
			return err
		}
		r, err := specOf(tx, id)
		if err != nil {
			return err
		}
		approved, err := tx.ApprovedPaths(id)
		if err != nil {
			return err
		}
		permits, err := tx.Grants(author.Team, author.Type)
		if err != nil {
			return err
		}
		grants, err := policy.ParseGrants(permits)
		if err != nil {
			return err
		}
		rights[id] = mergeRights{name: author.Name, guard: ws.Guard(r, "").Granted(grants, false), approved: approved}
	}
	return nil
}

// check refuses a path that a rule denies, and a protected one that the worker was not allowed to write.
func (r mergeRights) check(path string) error {
	action := r.guard.File(policy.Write, path)
	action.Tool = "Edit"
	relative, _ := filepath.Rel(r.guard.Workspace, path)
	if rule := r.guard.Denial(action); rule != "" {
		return remedy.Errorf(remedy.UndoChange, "%s changed %s, which is refused (%s):", r.name, relative, rule)
	}
	if r.guard.Protected(action.Target) && r.guard.Decide(action).Verdict != policy.Allow && !slices.Contains(r.approved, filepath.ToSlash(relative)) {
		return remedy.Errorf(remedy.UndoOrAskToChange, "%s changed the protected path %s without approval:", r.name, relative)
	}
	return nil
}

// RecordChangedFiles puts what has changed in a stopped agent's worktree in its evidence. One that ends by itself does that in its
// last step; until then the evidence has only the files that its Write and Edit calls named.
func (s *Service) RecordChangedFiles(ctx context.Context, a *db.Agent) error {
	trees := s.Worktrees.In(a.Workspace)
	if a.Worktree != a.ID || a.Status != db.Stopped && a.Reason != journal.CrashLoop || !trees.Has(a.ID) {
		return nil
	}
	files, err := trees.Changed(ctx, a.ID)
	if err != nil {
		return err
	}
	return s.DB.Write(ctx, a.User, func(tx *db.Tx) error {
		now, err := tx.Agent(a.ID)
		if errors.Is(err, db.ErrNotFound) || err == nil && now.Run != a.Run { // deleted or woken since
			return nil
		} else if err != nil {
			return err
		}
		product, err := tx.Product(a.ID)
		if err != nil {
			return err
		}
		product.Evidence.FilesChanged = files
		return tx.SaveProduct(a.ID, product)
	})
}

// RemoveIdleWorktree removes an agent's worktree if nobody works in it and it holds nothing unmerged.
// A failure costs only disk space, until the agent is pruned.
func (s *Service) RemoveIdleWorktree(ctx context.Context, workspace, id string) {
	_ = s.Worktrees.In(workspace).Tidy(ctx, id, func() bool {
		idle, err := db.Query(ctx, s.DB, func(tx *db.Tx) (bool, error) {
			a, err := tx.Agent(id)
			if err != nil {
				return false, err
			}
			busy, err := tx.WorktreeInUse(a.User, id)
			return !busy, err
		})
		return idle && err == nil
	})
}
