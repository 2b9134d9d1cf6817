package workspace

import (
	"fmt"
	"log/slog"
	"slices"

	"github.com/mcpsubagents/mcp-subagents/internal/text/remedy"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace/catalog"
)

// Notes returns what the leader should hear of the workspace when it creates a worker with these tools.
// The note that no sandbox works is given only once.
func (w *Workspace) Notes(tools catalog.Toolset) (notes []remedy.Problem) {
	r := w.registry
	if r.Config.NoWorkspace && r.root.Load() == nil {
		notes = append(notes, remedy.Problem{
			Cause: "No project folder is known, so workers have only an empty scratch folder.", Remedy: remedy.SetWorkspace,
		})
	}
	if w.Config.Sandbox != "off" && slices.Contains(tools.Names, "Bash") && r.Host.SandboxError() != nil {
		consequence := "Commands run without a sandbox, so more of them need approval: "
		if w.Config.Sandbox == "required" {
			consequence = "Commands are refused, as a sandbox is required: "
		}
		if _, warned := r.sandboxWarned.LoadOrStore(w.Dir, true); !warned {
			notes = append(notes, remedy.Problem{Cause: consequence + r.Host.SandboxError().Error()})
		}
	}
	notes = append(notes, w.Ignored...)

	const maxSkipped = 3
	skipped := w.Catalog.Problems()
	for _, file := range skipped[:min(len(skipped), maxSkipped)] {
		notes = append(notes, remedy.Problem{Cause: "Skipped " + file.Message})
	}
	if more := len(skipped) - maxSkipped; more > 0 {
		cause := fmt.Sprintf("Skipped %d more template files: `mcp-subagents validate` lists them.", more)
		notes = append(notes, remedy.Problem{Cause: cause})
	}
	return notes
}

// replace makes w the current workspace, and logs the warnings that the one before did not have.
func (e *entry) replace(w *Workspace, log *slog.Logger) {
	const maxWarnings = 20
	before := e.logged
	if e.current != nil {
		w.toolLists = e.current.toolLists
		if !sameToolList(w, e.current) {
			w.toolLists++
		}
	}
	e.current = w
	e.logged = map[string]bool{}
	isNew := func(line string) bool {
		repeated := before[line] || e.logged[line]
		e.logged[line] = true
		return !repeated
	}
	for _, file := range w.Catalog.Problems() {
		if isNew(file.Message) {
			log.Warn("a template file was skipped", "error", file.Message)
		}
	}
	for _, note := range w.Ignored {
		if isNew(note.Error()) {
			log.Warn("something in the settings is ignored", "note", note.Error())
		}
	}
	warnings := 0
	for _, found := range w.Catalog.Entries() {
		for _, warning := range found.Warnings {
			if !isNew(found.Source + found.Template.Type + warning) {
				continue
			}
			if warnings++; warnings <= maxWarnings {
				log.Warn("a template has a warning", "type", found.Template.Type, "source", found.Source, "warning", warning)
			}
		}
	}
	if warnings > maxWarnings {
		log.Warn("templates have more warnings, which `mcp-subagents validate` lists", "count", warnings-maxWarnings)
	}
}
