// Package instructions reads a project's instruction files, AGENTS.md and CLAUDE.md, as Codex and Claude Code do.
//
// A worker starts with those of the folders from the repository's top down to the workspace, and is given a subfolder's
// when it first uses a file below it. folder.go says which files of a folder count, imports.go finds their @path
// imports, access.go decides what may be read, and render.go fits it all into a bounded text.
//
// Paths in this package are those of the original repository. A worktree's copy is read in a file's place, so the text
// does not depend on where that worktree lies.
package instructions

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/policy"
)

// Trust is what a person has approved in a workspace.
type Trust struct {
	Trusted bool
	// Approves reports whether a link or an import may lead to target, which lies outside the repository.
	Approves func(link, target string) bool
}

// A Reader reads the instructions for one worker, for one turn. It looks into each folder once, and is not safe for
// concurrent use.
type Reader struct {
	guard *policy.Guard
	// strict has no mode or rule that would let a secret file through.
	strict   *policy.Guard
	trust    Trust
	top      string // the repository's, or else the workspace
	checkout string // the worktree's copy of top, or ""
	folders  map[string][]file
}

// NewReader returns a Reader for the worker that has this guard.
func NewReader(guard *policy.Guard, trust Trust) *Reader {
	r := &Reader{
		guard: guard, strict: &policy.Guard{Workspace: guard.Workspace, Home: guard.Home}, trust: trust,
		top: guard.Workspace, checkout: guard.Worktree, folders: map[string][]file{},
	}
	if guard.Confined { // What lies above the workspace is shared with other users.
		return r
	}
	top := fsx.RepositoryTop(guard.Workspace, guard.Home)
	if checkout, ok := strings.CutSuffix(guard.Worktree, guard.Workspace[len(top):]); ok || guard.Worktree == "" {
		r.top, r.checkout = top, checkout
	}
	return r
}

// Prompt returns the section of the system prompt that holds the instructions which always apply, or "" if there are none.
func (r *Reader) Prompt() string {
	files := r.atStart()
	if len(files) == 0 {
		return ""
	}
	return "# The project's instructions\n\nWhere two of these files disagree, the later one holds.\n\n" + render(files, maxTotal)
}

// Review reads every file of the folders down to the workspace, with its imports, so that Trust.Approves is asked about
// all that they lead to.
func (r *Reader) Review() {
	for _, dir := range foldersDown(r.top, r.guard.Workspace) {
		r.withImports(r.folder(dir), nil)
	}
}

func (r *Reader) atStart() []file {
	var files []file
	for _, dir := range foldersDown(r.top, r.guard.Workspace) {
		files = append(files, slices.DeleteFunc(slices.Clone(r.folder(dir)), file.isConditional)...)
	}
	return r.withImports(files, nil)
}

// For returns the further instructions for a worker that has used the files at these real paths, in about limit bytes, and
// the names of the files that they are from. given lists the names that earlier calls returned, whose files are left out.
func (r *Reader) For(used, given []string, limit int) (text string, names []string) {
	var due []file
	for _, path := range used {
		due = append(due, r.applyingTo(r.original(path))...)
	}
	due = slices.DeleteFunc(due, func(f file) bool { return slices.Contains(given, f.name) })
	if len(due) == 0 {
		return "", nil
	}
	files := r.withImports(due, slices.Concat(given, namesOf(r.atStart())))
	if len(files) == 0 {
		return "", nil
	}
	return "These instructions of the project apply to files that you have just used, and to others in their folders or of their " +
		"kind. There they hold over the more general ones.\n\n" + render(files, min(limit, maxTotal)), namesOf(files)
}

// applyingTo returns the files that apply to path and are not in the system prompt, the nearest last.
func (r *Reader) applyingTo(path string) (files []file) {
	if !fsx.Within(r.guard.Workspace, path) {
		return nil
	}
	for _, dir := range foldersDown(r.top, filepath.Dir(path)) {
		isBelow := !fsx.Within(dir, r.guard.Workspace)
		if name := filepath.Base(dir); isBelow && (name == "node_modules" || name == "site-packages") {
			break // A dependency's instructions are for its own authors.
		}
		relative, _ := fsx.Rel(dir, path)
		for _, f := range r.folder(dir) {
			if f.matches(relative) || (isBelow && !f.isConditional()) {
				files = append(files, f)
			}
		}
	}
	return files
}

// foldersDown returns top, and each folder from there down to dir.
func foldersDown(top, dir string) []string {
	var dirs []string
	for ; dir != top && fsx.Within(top, dir); dir = filepath.Dir(dir) {
		dirs = append(dirs, dir)
	}
	dirs = append(dirs, top)
	slices.Reverse(dirs)
	return dirs
}

func namesOf(files []file) (names []string) {
	for _, f := range files {
		names = append(names, f.name)
	}
	return names
}
