package team

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/lifecycle"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree"
)

// maxListing is the size of a list of names in a note or notice, in bytes.
const maxListing = 2000

// Gathered is what must be said of the work that an agent has delegated to children with worktrees of their own.
type Gathered struct {
	// Notices are for the agent. Each stays the same for as long as it is true.
	Notices []string
	// Note is for the leader, and is "" unless some of that work is not in the agent's files.
	Note string
}

// Gather brings the work of an agent's children that are done into the worktree that it works in. The work of a child
// that failed or was stopped stays in the child's worktree. So does all work if the agent has no worktree, because only
// a merge changes the workspace.
func (s *Service) Gather(ctx context.Context, trees *worktree.Manager, a *db.Agent) (gathered Gathered, err error) {
	children, err := db.Query(ctx, s.DB, func(tx *db.Tx) ([]*db.Agent, error) { return tx.Children(a.ID) })
	if err != nil {
		return gathered, err
	}
	children = slices.DeleteFunc(children, isUnfinished)
	for _, child := range children {
		notice, err := s.gatherChild(ctx, trees, a, child)
		if err != nil {
			return gathered, err
		}
		if notice != "" {
			gathered.Notices = append(gathered.Notices, notice)
		}
	}
	left, err := s.outstanding(ctx, a, children)
	if left != "" {
		gathered.Note = "Its files and its check do not cover the changes of " + left + ", which need a merge of their own."
	}
	return gathered, err
}

// gatherChild takes the work of a finished child if it can, and returns what its parent a is told, or "".
func (s *Service) gatherChild(ctx context.Context, trees *worktree.Manager, a, child *db.Agent) (string, error) {
	if !hasOwnWorktree(child) {
		return "", nil
	}
	subject := "The changes of " + child.Name
	if child.Run > 1 {
		subject = fmt.Sprintf("%s, from its run %d,", subject, child.Run)
	}
	work, err := trees.Delegated(a.Worktree, child.ID)
	switch {
	case err != nil:
		return "", err
	case !work.Outstanding:
	case child.Status != db.Done:
		return fmt.Sprintf("%s are not in your files, because it ended as %s. Have it finish, do the work yourself, "+
			"or say in your answer what is missing.", subject, lifecycle.StatusText(child)), nil
	case a.Worktree == "":
		return subject + " are in a worktree of its own, and not in your files. Only the leader can merge them: " +
			"name that agent in your answer.", nil
	default:
		if err := trees.Take(ctx, a.Worktree, child.ID, func() bool { return s.isAsRead(ctx, child) }); err != nil {
			return fmt.Sprintf("%s could not be brought into your files (%v). Say so in your answer.", subject, err), ctx.Err()
		}
		if work, err = trees.Delegated(a.Worktree, child.ID); err != nil || work.Outstanding { // It has been woken.
			return "", err
		}
	}
	if len(work.Files) == 0 || child.Status != db.Done {
		return "", nil
	}
	notice := subject + " are in your files, and count as your work: " + listing(work.Files)
	if len(work.Conflicts) > 0 {
		notice += "\nThey conflict with what was there. Nothing can be merged until you resolve the markers in: " + listing(work.Conflicts)
	}
	return notice, nil
}

// isAsRead reports whether a finished agent has not been woken since its record was read.
func (s *Service) isAsRead(ctx context.Context, a *db.Agent) bool {
	current, err := s.Record(ctx, a.ID)
	return err == nil && current.Run == a.Run
}

// outstanding names those of children and their descendants whose work is neither merged nor in the worktree of a.
func (s *Service) outstanding(ctx context.Context, a *db.Agent, children []*db.Agent) (string, error) {
	if len(children) == 0 {
		return "", nil
	}
	all, err := db.Query(ctx, s.DB, func(tx *db.Tx) ([]*db.Agent, error) { return withDescendants(tx, children) })
	if err != nil {
		return "", err
	}
	var names []string
	named := map[string]bool{}
	for _, other := range slices.Backward(all) {
		if other.IsMember() && other.Status == db.Done && named[other.Parent] { // Its batch stands for it.
			continue
		}
		work, err := s.Worktrees.ForWorkspace(a.Workspace).Delegated(a.Worktree, other.ID)
		if err != nil {
			return "", err
		}
		if work.Outstanding {
			named[other.ID] = true
			names = append(names, fmt.Sprintf("%s (%s)", addressOf(other), other.Status))
		}
	}
	return listing(names), nil
}

// workLeftBehind returns a note for each of the agents, just merged, whose descendants still have unmerged work.
func (s *Service) workLeftBehind(ctx context.Context, agents []*db.Agent) (notes []string) {
	for _, a := range agents {
		children, _ := db.Query(ctx, s.DB, func(tx *db.Tx) ([]*db.Agent, error) { return tx.Children(a.ID) })
		if left, _ := s.outstanding(ctx, a, children); left != "" { // A failure must not hide that the merge was made.
			format := "%s delegated work that is still unmerged, to %s."
			if a.IsBatch() {
				format = "Of the members of %s, these still have unmerged work: %s."
			}
			notes = append(notes, fmt.Sprintf(format, a.Name, left))
		}
	}
	return notes
}

func listing(names []string) string {
	return text.Shorten(text.Storable(strings.Join(names, ", ")), maxListing)
}
