package team

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/lifecycle"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/spec"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree"
)

// maxNewsPatch is how much a dependant is shown of what has changed in its files, in bytes.
const maxNewsPatch = 12_000

// CatchUp gives a claimed agent that has a message to read what its dependencies have done since it last looked: their changes
// in its worktree, and their results in its mail. Any other is left alone, so that its files never change unprompted.
// After a crash the message is still unread, so what was interrupted is finished.
//
// The note is for the leader, and is "" unless some of those changes are not in the agent's files.
func (s *Service) CatchUp(ctx context.Context, trees *worktree.Manager, a *db.Agent) (note string, err error) {
	var sp spec.Spec
	var shared bool // others are at work in its checkout
	var upstream []*db.Agent
	err = s.DB.Read(ctx, func(tx *db.Tx) (err error) {
		if addressed, err := hasMessage(tx, a); err != nil || !addressed {
			return err
		}
		if sp, err = loadSpec(tx, a.ID); err != nil || len(sp.DependsOn) == 0 {
			return err
		}
		if upstream, err = upstreamOf(tx, sp); err != nil {
			return err
		}
		descendants, err := tx.UnfinishedDescendants(a.ID)
		shared = slices.ContainsFunc(descendants, func(d *db.Agent) bool { return d.Worktree == a.ID })
		return err
	})
	if err != nil || len(sp.DependsOn) == 0 {
		return "", err
	}
	// It was never sent the first result of an agent that it depends on only through another.
	news := slices.DeleteFunc(slices.Clone(upstream), func(d *db.Agent) bool { return d.Run == 1 && !slices.Contains(sp.DependsOn, d.ID) })
	send := func(files string) error {
		return s.DB.Write(ctx, a.User, func(tx *db.Tx) error {
			if _, err := lifecycle.CheckClaim(tx, a.ID, a.Epoch); err != nil {
				return err
			}
			current, err := loadAgents(tx, idsOf(news)...)
			if err != nil {
				return err
			}
			// One that has gone on since may have changes that were not taken, so its result waits for the next time.
			current = slices.DeleteFunc(current, func(d *db.Agent) bool {
				before := news[indexOf(news, d.ID)]
				return d.Run != before.Run || d.Finished != before.Finished
			})
			return lifecycle.SendNews(tx, a, current, s.Secrets.Redact(files))
		})
	}
	if !hasOwnWorktree(a) || shared { // Rewriting a checkout could undo what others are writing in it.
		unseen, err := unseenWork(ctx, trees, a, upstream)
		if err != nil {
			return "", err
		}
		if unseen == "" {
			return "", send("")
		}
		subject := "The newer changes of " + unseen + " are unmerged or only on a branch, and not in "
		note = subject + "its files. Merge them first, or create a new dependant, which gets a worktree with them."
		return note, send(subject + "your files. Say so in your answer if that matters.")
	}
	err = trees.CatchUp(ctx, a.ID, func(update worktree.Update) error {
		if update.Failure != nil {
			note = fmt.Sprintf("The newer changes of its dependencies are not in its files: %v.", update.Failure)
		}
		return send(describeUpdate(update, slices.Contains(sp.Tools.Names, "Read")))
	})
	return note, err
}

// hasMessage reports whether an agent has an unread message from the leader or a teammate.
func hasMessage(tx *db.Tx, a *db.Agent) (bool, error) {
	unread, err := tx.Unread(a.ID)
	return slices.ContainsFunc(unread, func(m *db.Message) bool { return m.Kind == journal.Instruction || m.Kind == journal.Chat }), err
}

// upstreamOf returns the dependencies in a spec, followed by theirs. Those that have been deleted are left out.
func upstreamOf(tx *db.Tx, sp spec.Spec) ([]*db.Agent, error) {
	upstream, err := loadAgents(tx, sp.DependsOn...)
	for i := 0; err == nil && i < len(upstream); i++ {
		if sp, err = loadSpec(tx, upstream[i].ID); err != nil {
			break
		}
		var further []*db.Agent
		further, err = loadAgents(tx, slices.DeleteFunc(sp.DependsOn, func(id string) bool { return indexOf(upstream, id) >= 0 })...)
		upstream = append(upstream, further...)
	}
	return upstream, err
}

// unseenWork names the dependencies whose changes are not in an agent's files.
func unseenWork(ctx context.Context, trees *worktree.Manager, a *db.Agent, dependencies []*db.Agent) (string, error) {
	var names []string
	for _, dependency := range dependencies {
		work, err := trees.Delegated(a.Worktree, dependency.ID)
		if err != nil {
			return "", err
		}
		unseen := work.Outstanding
		if !unseen && a.Worktree == "" && dependency.Workspace == a.Workspace {
			if unseen, err = isOnlyOnBranch(ctx, trees, dependency.ID); err != nil {
				return "", err
			}
		}
		if unseen {
			names = append(names, addressOf(dependency))
		}
	}
	return listing(names), nil
}

// isOnlyOnBranch reports whether an agent's work has been committed on a branch, and the workspace lacks some of it.
func isOnlyOnBranch(ctx context.Context, trees *worktree.Manager, id string) (bool, error) {
	if standing, err := trees.Standing(id); err != nil || standing.Branch == "" {
		return false, err
	}
	return trees.OutsideWorkspace(ctx, id)
}

// describeUpdate tells a worker what has happened to its files. Only one that can read files is shown their content.
func describeUpdate(update worktree.Update, canRead bool) string {
	var lines []string
	if update.Failure != nil {
		lines = append(lines, fmt.Sprintf("The newer changes could not be brought into your files (%v). Say so in your answer.", update.Failure))
	}
	if len(update.Files) == 0 {
		return strings.Join(lines, "\n")
	}
	lines = append(lines, "Your files are up to date with it. These have changed, so read them again: "+
		lifecycle.QuoteFiles(update.Files, 2*maxListing))
	if len(update.Conflicts) > 0 {
		lines = append(lines, "Nothing can be merged until the conflict markers in these are resolved: "+
			lifecycle.QuoteFiles(update.Conflicts, maxListing))
	}
	if canRead && update.Patch != "" {
		// It is indented, so that no line of a file can pose as one of the server's.
		patch := strings.ReplaceAll(strings.TrimSuffix(text.Shorten(update.Patch, maxNewsPatch), "\n"), "\n", "\n    ")
		lines = append(lines, "The patch from what you had, which may be cut:\n    "+patch)
	}
	return strings.Join(lines, "\n")
}
