package worktree

import (
	"context"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/secret"
)

// Diff returns what a merge would bring, for a reader: a binary file is only named, and credentials are masked.
func (m *Manager) Diff(ctx context.Context, id string) (string, error) {
	patch, err := m.diff(ctx, id, "--patch")
	return maskCredentials(patch), err
}

// Patch returns what a merge would bring, for git apply.
func (m *Manager) Patch(ctx context.Context, id string) (string, error) {
	return m.diff(ctx, id, "--binary")
}

func (m *Manager) diff(ctx context.Context, id, format string) (string, error) {
	t, err := m.current(ctx, id)
	if err != nil {
		return "", err
	}
	work, err := t.unmerged(ctx)
	if err != nil || work.empty() {
		return "", err
	}
	relative := "--relative=" + t.Repository.Prefix
	return t.store.git().run(ctx, "diff-tree", format, "-M", "--no-ext-diff", "--no-textconv", relative, work.from, work.to)
}

// maskCredentials masks those in a patch's files such as .npmrc. A committed one is in a worktree as it is in the history.
func maskCredentials(patch string) string {
	const separator = "\ndiff --git "
	files := strings.Split(patch, separator)
	for i, file := range files {
		header, _, _ := strings.Cut(file, "\n") // It ends in the file's path, which may be quoted.
		files[i] = string(secret.FormatOf(strings.TrimSuffix(header, `"`)).Mask([]byte(file)))
	}
	return strings.Join(files, separator)
}
