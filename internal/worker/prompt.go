package worker

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
	"github.com/mcpsubagents/mcp-subagents/internal/tool/skills"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/spec"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree"
	"github.com/mcpsubagents/mcp-subagents/templates"
)

// newSetup returns what a new conversation begins with: the system prompt, the tools and the task list.
func (b *Builder) newSetup(ws *workspace.Workspace, a *db.Agent, s spec.Spec, tools *toolset) (*journal.Setup, error) {
	template := s.Template.WithDefaults()
	role, err := template.SystemPrompt(templates.Placeholders(s.Placeholders))
	if err != nil {
		return nil, err
	}
	parts := []string{role, environment(a, tools)}
	if *template.ProjectInstructions {
		if instructions := ws.Catalog.ProjectInstructions(); instructions != "" {
			parts = append(parts, "# The project's instructions\n\n"+instructions)
		}
	}
	if tools.has("Skill") {
		parts = append(parts, skills.Prompt(ws.Catalog.Skills(template)))
	}
	if tools.has("Memory") {
		notes, err := memoryOf(ws, a, s).Prompt()
		if err != nil {
			notes = "Your memory cannot be read: " + err.Error()
		}
		parts = append(parts, notes)
	}
	parts = slices.DeleteFunc(parts, func(part string) bool { return strings.TrimSpace(part) == "" })
	system := text.Storable(b.Team.Secrets.Redact(strings.Join(parts, "\n\n")))
	return &journal.Setup{System: system, Tools: tools.definitions, Tasks: s.Tasks()}, nil
}

// environment returns the section of the system prompt that says where the worker is.
func environment(a *db.Agent, tools *toolset) string {
	date := time.UnixMilli(a.CreatedAt).Format(time.DateOnly)
	section := fmt.Sprintf("# Environment\n\n%sPlatform: %s\nDate: %s", directoryLine(tools), runtime.GOOS, date)
	if tools.guard.Worktree != "" {
		section += "\nYour directory is a git worktree: a copy of the project, which stands for " + tools.guard.Workspace +
			". Work only there, and leave your changes uncommitted; the leader merges them."
	}
	if tools.has("Bash") && tools.guard.Sandboxed() {
		section += "\nCommands run in a sandbox, where .git is read-only, so you cannot commit, stage or switch branches."
	}
	return section
}

func directoryLine(tools *toolset) string {
	return "Working directory: " + tools.guard.Dir() + "\n"
}

// notices returns what is true of the worker now and is not in its system prompt. That prompt never changes, so that
// the provider's cache keeps serving it, although a fork or an imported agent works in another folder.
func notices(setup *journal.Setup, a *db.Agent, tools *toolset, checkout worktree.Checkout) (notices []string) {
	if !strings.Contains(setup.System, directoryLine(tools)) {
		notices = append(notices, "Your surroundings have changed. Work here from now on, and read a file again before you edit it.\n\n"+
			environment(a, tools))
	}
	for _, note := range tools.unreachable {
		notices = append(notices, "Go on without it, and say so if that matters: "+note)
	}
	if len(checkout.Conflicts) > 0 {
		notices = append(notices, "The changes in your worktree conflict. These files were given conflict markers, "+
			"and nothing can be merged until those are resolved: "+strings.Join(checkout.Conflicts, ", "))
	}
	return notices
}
