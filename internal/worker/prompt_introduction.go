package worker

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
	"github.com/mcpsubagents/mcp-subagents/internal/tool/shell"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/spec"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace"
)

const (
	maxStatusLines = 40
	maxFactSize    = 300 // of a description, a branch or a changed file's name
)

// introduction returns the start of a worker's first message, which holds all that sets it apart from its siblings.
func (b *Builder) introduction(ctx context.Context, ws *workspace.Workspace, a *db.Agent, s spec.Spec, tools *toolset) string {
	var lines []string
	for _, fact := range []struct{ label, value string }{
		{"Your name", a.Name},
		{"Your role", s.Placeholders.MemberDescription},
		{"Your team", s.Placeholders.TeamName},
		{"The team's purpose", s.Placeholders.TeamDescription},
		{"Your task is from", s.Placeholders.LeaderName},
		{"Step limit", fmt.Sprintf("%d replies, each with any number of tool calls", s.Template.WithDefaults().ReactConfig.MaxIters)},
		{"Date", time.UnixMilli(a.CreatedAt).Format(time.DateOnly)},
	} {
		if fact.value != "" {
			lines = append(lines, fact.label+": "+text.Line(fact.value, maxFactSize))
		}
	}
	lines = append(lines, strings.TrimSuffix(whereabouts(tools), "\n"))
	// A worker with none of these tools may use the web unasked, and so must learn nothing of the user's files.
	if slices.ContainsFunc([]string{"Read", "Glob", "Grep", "Bash"}, tools.has) {
		options := shell.Options{Host: b.Host, CacheDir: cacheDirOf(ws)}
		if status, ok := shell.ReadGitStatus(ctx, options, tools.guard); ok {
			lines = append(lines, describeStatus(status))
		}
	}
	return "<environment>\n" + journal.EscapeTags(strings.Join(lines, "\n")) + "\n</environment>"
}

// whereabouts says where a worker is, and what git can do there.
func whereabouts(tools *toolset) string {
	g := tools.guard
	if g.Worktree == "" && tools.has("Bash") && g.Sandboxed() {
		return directoryLine(tools) + "The sandbox keeps .git read-only, so you cannot commit, stage or switch branches."
	}
	if g.Worktree == "" {
		return directoryLine(tools)
	}
	told := directoryLine(tools) + "It is a git worktree: a copy of the project, which stands for " + g.Workspace + ". Work only in it."
	if !slices.ContainsFunc([]string{"Write", "Edit"}, tools.has) || g.Chain[0].Mode == policy.Explore {
		return told
	}
	told += " What is merged is your files as you leave them."
	if tools.has("Bash") {
		told += " Git works here (stash, restore, commit) on a repository of your own. You need not commit. " +
			"Before you finish, pop what you stashed and return from any other commit."
	}
	return told
}

func directoryLine(tools *toolset) string {
	return "Working directory: " + tools.guard.Dir() + "\n"
}

func describeStatus(status shell.GitStatus) string {
	told := "Git branch: " + text.Line(cmp.Or(status.Branch, "none (detached HEAD)"), maxFactSize) + "\nGit status at your start:"
	if len(status.Changes) == 0 && !status.Partial {
		return told + " clean"
	}
	for _, change := range status.Changes[:min(len(status.Changes), maxStatusLines)] {
		name := text.Shorten(change.Path, maxFactSize)
		if strings.ContainsFunc(name, unicode.IsControl) {
			name = strconv.Quote(name)
		}
		told += "\n" + change.Code + " " + name
	}
	if status.Partial || len(status.Changes) > maxStatusLines {
		told += "\n[and more]"
	}
	return told
}
