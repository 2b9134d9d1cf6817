package worker

import (
	"context"
	"runtime"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/spec"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree"
	"github.com/mcpsubagents/mcp-subagents/templates"
)

// setupFor returns what a new conversation begins with: the system prompt, the tools, the introduction and the task list.
// Nothing of the worker itself goes into the first two but what its template asks for, so that the provider's cache serves
// all workers of a template.
func (b *Builder) setupFor(ctx context.Context, ws *workspace.Workspace, a *db.Agent, s spec.Spec, tools *toolset) (*journal.Setup, error) {
	template := s.Template.WithDefaults()
	role, err := template.SystemPrompt(templates.Placeholders(s.Placeholders))
	if err != nil {
		return nil, err
	}
	parts := []string{withProjectDir(ws, s, role, tools.guard.Dir()), "# Environment\n\nPlatform: " + runtime.GOOS}
	if *template.ProjectInstructions {
		parts = append(parts, instructionsOf(ws, tools.guard).Prompt())
	}
	parts = append(parts, skillsPrompt(ws, a, s, tools))
	if tools.has("Memory") {
		notes, err := memoryOf(ws, a, s).Prompt()
		if err != nil {
			notes = "Your memory cannot be read: " + err.Error()
		}
		parts = append(parts, notes)
	}
	parts = slices.DeleteFunc(parts, func(part string) bool { return strings.TrimSpace(part) == "" })
	clean := func(told string) string { return text.Storable(b.Team.Secrets.Redact(told)) }
	return &journal.Setup{
		System: clean(strings.Join(parts, "\n\n")), Tools: tools.definitions,
		Introduction: clean(b.introduction(ctx, ws, a, s, tools)), Tasks: s.Tasks(),
	}, nil
}

// notices returns what is true of the worker now and is not in its setup. That never changes, so that
// the provider's cache keeps serving it, although a fork or an imported agent works in another folder.
func notices(setup *journal.Setup, tools *toolset, checkout worktree.Checkout) (notices []string) {
	if !strings.Contains(setup.System+setup.Introduction, directoryLine(tools)) {
		notices = append(notices, "Your surroundings have changed. Work here from now on, and read a file again before you edit it.\n\n"+
			whereabouts(tools))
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
