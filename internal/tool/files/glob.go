package files

import (
	"cmp"
	"context"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/tool"
)

const globLines = 1000

type globArgs struct {
	Pattern string `json:"pattern"`
	Path    string `json:"path,omitempty" jsonschema:"Folder to search; default: yours"`
}

func globTool() tool.Tool {
	const description = `Find files by name: "**/*.go" at any depth, "src/*.{js,ts}" in one folder, "*" to list a folder. ` +
		"Skips what git ignores."
	return tool.New("Glob", description, tool.ReadOnly, func(call tool.Call, in globArgs) (policy.Action, tool.Run, error) {
		if err := checkGlobSize("pattern", in.Pattern); err != nil {
			return policy.Action{}, nil, err
		}
		// The pattern's literal start may lead anywhere, so it is part of the path that the gate decides on.
		base, pattern := splitPattern(call.Guard, in)
		action, err := pathAction(call.Guard, policy.Read, "path", base)
		return action, explainErrors("search", path.Clean(base), func(ctx context.Context) (tool.Result, error) {
			return glob(ctx, call, action, cmp.Or(pattern, "*"))
		}), err
	})
}

// splitPattern returns the folder in which a search starts, and the pattern for what lies below it. A name with brackets
// stays in the pattern, unless the way to a working directory leads through it.
func splitPattern(guard *policy.Guard, in globArgs) (base, pattern string) {
	base, pattern = doublestar.SplitPattern(filepath.ToSlash(in.Pattern))
	if in.Path != "" && !filepath.IsAbs(base) && !strings.HasPrefix(base, "~") {
		base = in.Path + "/" + base
	}
	for {
		name, rest, ok := strings.Cut(pattern, "/")
		if !ok || !leadsToWork(guard, base+"/"+name) {
			return base, pattern
		}
		var more string
		more, pattern = doublestar.SplitPattern(rest)
		base += "/" + name + "/" + more
	}
}

// leadsToWork reports whether a folder is a working directory, or holds one.
func leadsToWork(guard *policy.Guard, folder string) bool {
	target := guard.File(policy.Read, folder).Target
	return target != "" && slices.ContainsFunc(guard.Directories(), func(dir string) bool { return fsx.Within(target, dir) })
}

func glob(ctx context.Context, call tool.Call, root policy.Action, pattern string) (tool.Result, error) {
	list := newListing(globLines, call.Limit)
	whenFull := func() string { return "[More files match: give a narrower pattern or path.]" }
	return list.collect(ctx, noMatch(pattern), whenFull, func(ctx context.Context) error {
		walk := walker{guard: call.Guard, root: root, omitted: &list.omitted}
		err := walk.match(ctx, pattern, func(found entry) error { return list.add(listedPath(call.Guard, found.path) + found.slash()) })
		if err != nil || list.count > 0 {
			return err
		}
		return checkGlobSyntax("pattern", pattern)
	})
}

func noMatch(pattern string) string {
	if strings.Contains(pattern, "**") || strings.Contains(strings.TrimSuffix(pattern, "/"), "/") {
		return "No files match."
	}
	return `No files match. To look in every subfolder, start the pattern with "**/".`
}

// match walks, and gives add each entry that a glob matches.
func (w walker) match(ctx context.Context, pattern string, add func(entry) error) error {
	deep := strings.Contains(pattern, "**")
	pattern, onlyFolders := strings.CutSuffix(pattern, "/")
	matches := func(found entry) bool {
		rightKind := found.isFolder == onlyFolders || (found.isFolder && !deep)
		return rightKind && matchGlob(pattern, found.relative)
	}
	w.enters = func(found entry) bool {
		return deep || strings.Count(found.relative, "/") < strings.Count(pattern, "/")
	}
	w.wants = func(found entry) bool { return matches(found) || (found.isFolder && w.enters(found)) }
	w.visit = func(found entry) error {
		if !matches(found) {
			return nil
		}
		return add(found)
	}
	return w.walk(ctx)
}

// slash returns what follows an entry's path in a list.
func (e entry) slash() string {
	if e.isFolder {
		return "/"
	}
	return ""
}
