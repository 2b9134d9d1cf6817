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
	request := worktree.CommitRequest{Branch: m.Branch, Message: strings.TrimSpace(m.Message)}
	if request.Message == "" {
		request.Message, err = db.Query(ctx, s.DB, func(tx *db.Tx) (string, error) { return s.defaultMessage(tx, m.agents) })
		if err != nil {
			return nil, err
		}
	}
	commit, err := m.trees.Guarded(m.guards()...).ForBatches(m.batches).
		Commit(ctx, c.Workspace, idsOf(m.sources), request, m.allow, m.checks...)
	if err != nil {
		return nil, err
	}
	notes = []string{fmt.Sprintf("Nothing was left to commit on %s, so no branch was made or moved.", m.Branch)}
	if commit.Hash != "" {
		notes[0] = fmt.Sprintf("Committed as %.12s on the branch %s, and not in the workspace's files (%d): %s",
			commit.Hash, m.Branch, len(commit.Files), listFiles(commit.Files))
	}
	notes = append(notes, installNotes("wherever that branch is checked out", commit.Files)...)
	if len(commit.Ignored) > 0 {
		notes = append(notes, "Files that git ignores enter no commit, and stay unmerged. "+
			"A merge without a branch puts them in the workspace: "+listFiles(commit.Ignored))
	}
	return notes, nil
}

// defaultMessage returns a commit's message: the first line of the agent's task, or for several their names and then those lines.
func (s *Service) defaultMessage(tx *db.Tx, agents []*db.Agent) (string, error) {
	var names, tasks []string
	for _, a := range agents {
		prompt, err := tx.Prompt(a.ID, promptExcerpt)
		if err != nil {
			return "", err
		}
		line, _, _ := strings.Cut(strings.TrimSpace(s.Secrets.Redact(prompt)), "\n")
		names = append(names, a.Name)
		tasks = append(tasks, text.Line(cmp.Or(line, "Merge the work of "+a.Name), maxSubject))
	}
	if len(agents) == 1 {
		return tasks[0], nil
	}
	return text.Line("Merge the work of "+strings.Join(names, ", "), maxSubject) + "\n\n- " + strings.Join(tasks, "\n- "), nil
}
