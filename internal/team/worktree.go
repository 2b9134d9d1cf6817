package team

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/lifecycle"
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

// stopPatience is how long the worker of a finished agent, in any process, is given to end its last command.
const stopPatience = 5 * time.Second

// WorktreesOf returns the worktrees as an agent with this spec may have them: without the files that it may not read.
func (s *Service) WorktreesOf(ws *workspace.Workspace, sp spec.Spec) *worktree.Manager {
	return s.Worktrees.ForWorkspace(ws.Dir).Confined(sp.Confined).Guarded(ws.Guard(sp, ""))
}

// hasOwnWorktree reports whether an agent has a worktree that is not just its creator's.
func hasOwnWorktree(a *db.Agent) bool { return a.Worktree == a.ID }

// isolate registers a worktree for the new agent, if the request or the template asks for one, or it cannot do without.
func (cr *creation) isolate(ctx context.Context) error {
	a := cr.agent
	isolation := cr.request.Isolation
	if isolation == "" && cr.forkOf == nil {
		isolation = cr.spec.Template.Isolation
	}
	plan, requiredBy, err := cr.planWorktree(ctx)
	switch {
	case err != nil:
		return err
	case requiredBy != "" && cr.request.Isolation == isolationNone:
		return remedy.InvalidArgument("isolation", "cannot be none, as %s needs a worktree: leave it out", requiredBy)
	case requiredBy == "" && isolation != isolationWorktree:
		return nil
	}
	tools := cr.spec.Tools.Names
	plan.Builds = isolation == isolationWorktree && (slices.Contains(tools, "Edit") || slices.Contains(tools, "Write"))
	trees := cr.WorktreesOf(cr.ws, cr.spec)
	dir := a.Workspace
	if a.Worktree != "" { // its creator works in a worktree, which takes the workspace's place
		checkout, err := trees.Ensure(ctx, a.Worktree)
		if err != nil {
			return err
		}
		dir = checkout.Dir
	}
	base, err := trees.Base(ctx, dir, cr.request.Ref)
	if err != nil && cr.request.Ref != "" {
		return remedy.BlameArgument("ref", err)
	} else if err != nil {
		return noWorktreeError(err)
	}
	// An agent with dependencies gets no base yet, so that it starts from the workspace as they leave it.
	if len(cr.dependencies) == 0 || cr.request.Ref != "" || dir != a.Workspace {
		plan.Base = base
	}
	if err := trees.Register(ctx, plan); err != nil {
		return noWorktreeError(err)
	}
	a.Worktree = a.ID
	return nil
}

func noWorktreeError(err error) error {
	return remedy.Errorf(remedy.SkipIsolation, "no git worktree can be made: %v.", err)
}

// planWorktree returns the plan of the new agent's worktree, with the other worktrees whose changes it must hold.
// requiredBy names the part of the request that cannot be met without a worktree, or is "".
func (cr *creation) planWorktree(ctx context.Context) (plan worktree.Plan, requiredBy string, err error) {
	plan = worktree.Plan{ID: cr.agent.ID, Workspace: cr.agent.Workspace, Copy: cr.ws.Config.WorktreeCopy}
	if cr.request.Ref != "" {
		requiredBy = "ref"
	} else if original := cr.forkOf; original != nil && original.Workspace == plan.Workspace {
		plan.ForkOf = original.Worktree
	}
	for _, dependency := range cr.dependencies {
		if !hasOwnWorktree(dependency) || dependency.Workspace != plan.Workspace {
			continue
		}
		plan.After = append(plan.After, dependency.ID)
		unmerged := true
		if dependency.Finished {
			if unmerged, err = cr.Worktrees.ForWorkspace(plan.Workspace).OutsideWorkspace(ctx, dependency.ID); err != nil {
				return plan, "", err
			}
		}
		if unmerged {
			requiredBy = "depending on the unmerged work of " + dependency.Name
		}
	}
	if plan.ForkOf != "" {
		requiredBy = "a fork of " + cr.forkOf.Name
	}
	return plan, requiredBy, nil
}

// RecordChangedFiles stores the files that changed in an interrupted agent's worktree as its evidence, which until then
// has only those that its Write and Edit calls named. An agent that ends by itself does this in its last step.
func (s *Service) RecordChangedFiles(ctx context.Context, a *db.Agent) error {
	trees := s.Worktrees.ForWorkspace(a.Workspace)
	if !wasInterrupted(a) || !hasOwnWorktree(a) || !trees.Has(a.ID) {
		return nil
	}
	trees.AwaitIdle(ctx, a.ID, evidenceTimeout/2) // A command that takes longer to end must not hold up the rest.
	files, err := trees.Changed(ctx, a.ID)
	if err != nil {
		return err
	}
	return s.amendEvidence(ctx, a, func(evidence *journal.Evidence) { evidence.FilesChanged = files })
}

// RecordGitNote stores what is amiss in the git of a claimed agent that is about to finish, or that nothing is any more. The
// leader reads it after the agent's other notes. The agent is told once in a run, which earns it a step to put that right.
func (s *Service) RecordGitNote(ctx context.Context, a *db.Agent, otherNotes, gitNote string) error {
	return s.DB.Write(ctx, a.User, func(tx *db.Tx) error {
		current, err := lifecycle.CheckClaim(tx, a.ID, a.Epoch)
		if err != nil {
			return err
		}
		current.Note = text.Storable(strings.TrimSpace(otherNotes + " " + gitNote))
		if err := tx.SaveAgent(current); err != nil || gitNote == "" {
			return err
		}
		return lifecycle.SendOnce(tx, current, "git", gitNote+" Put that right unless it is meant, then answer again.")
	})
}

// RemoveIdleWorktree removes an agent's checkout if nobody works in it and it holds nothing unmerged. A member of a batch
// loses its checkout in any case, and keeps its work. It returns no error, as a failure costs only disk space. It follows
// the end of each run, and so also notes whether work is left.
func (s *Service) RemoveIdleWorktree(ctx context.Context, workspace, id string) {
	trees := s.Worktrees.ForWorkspace(workspace)
	remove := trees.RemoveIfMerged
	var owner *db.Agent
	finished := func() bool {
		inUse, err := db.Query(ctx, s.DB, func(tx *db.Tx) (bool, error) {
			a, err := tx.Agent(id)
			if err != nil {
				return false, err
			}
			if owner = a; a.IsMember() {
				remove = trees.Shelve
			}
			return tx.WorktreeInUse(a.User, id)
		})
		return err == nil && !inUse
	}
	if finished() && trees.AwaitIdle(ctx, id, stopPatience) {
		_ = remove(ctx, id, finished)
		if !owner.InBatch() {
			s.reviewWork(ctx, owner.User, id)
		}
	}
}
