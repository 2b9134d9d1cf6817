package team

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree"
)

// maxSubject is the customary length of the first line of a commit's message.
const maxSubject = 72

// mergeOntoBranch commits the work on the request's branch, and returns the notes on that.
func (s *Service) mergeOntoBranch(ctx context.Context, c Caller, m *merge) (notes []string, err error) {
	request := worktree.CommitRequest{Branch: m.Branch, Message: cmp.Or(strings.TrimSpace(m.Message), defaultMessage(m.agents))}
	commit, err := s.Worktrees.Guarded(m.guards()...).Commit(ctx, c.Workspace, idsOf(m.agents), request, m.allow, m.checks...)
	if err != nil {
		return nil, err
	}
	notes = []string{fmt.Sprintf("Nothing was left to commit on %s.", m.Branch)}
	if commit.Hash != "" {
		notes[0] = fmt.Sprintf("Committed as %.12s on the branch %s, and not in the workspace's files (%d): %s",
			commit.Hash, m.Branch, len(commit.Files), listFiles(commit.Files))
	}
	for _, file := range commit.Files {
		if worktree.IsManifest(file) {
			notes = append(notes, "Dependencies need installing wherever that branch is checked out, as the commit changes "+file)
			break
		}
	}
	if len(commit.Ignored) > 0 {
		notes = append(notes, "Files that git ignores enter no commit, and stay unmerged. "+
			"A merge without a branch puts them in the workspace: "+listFiles(commit.Ignored))
	}
	return notes, nil
}

// defaultMessage returns a commit's message: what the agent was asked to do, or for several their names and then their tasks.
func defaultMessage(agents []*db.Agent) string {
	if len(agents) == 1 && agents[0].Description != "" {
		return text.Line(agents[0].Description, maxSubject)
	}
	var names, tasks []string
	for _, a := range agents {
		names = append(names, a.Name)
		if a.Description != "" {
			tasks = append(tasks, "- "+text.Line(a.Description, 2*maxSubject))
		}
	}
	subject := text.Line("Merge the work of "+strings.Join(names, ", "), maxSubject)
	return strings.TrimSpace(subject + "\n\n" + strings.Join(tasks, "\n"))
}
