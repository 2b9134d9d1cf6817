package files

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"path/filepath"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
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
		if err := checkGlob("pattern", in.Pattern); err != nil {
			return policy.Action{}, nil, err
		}
		// The pattern's literal start may lead anywhere, so it is part of the path that the gate decides on.
		base, pattern := doublestar.SplitPattern(filepath.ToSlash(in.Pattern))
		if in.Path != "" && !filepath.IsAbs(base) && !strings.HasPrefix(base, "~") {
			base = in.Path + "/" + base
		}
		action, err := pathAction(call.Guard, policy.Read, "path", base)
		return action, explainErrors("search", path.Clean(base), func(ctx context.Context) (tool.Result, error) {
			return glob(ctx, call, action, cmp.Or(pattern, "*"))
		}), err
	})
}

// checkGlob refuses a pattern that is invalid or too large, as the time to match one can double with each pair of braces.
func checkGlob(argument, pattern string) error {
	if pattern == "" || len(pattern) > 1024 || strings.Count(pattern, "{") > 6 ||
		!doublestar.ValidatePattern(filepath.ToSlash(pattern)) {
		return fmt.Errorf(`argument %q must be a short glob such as "**/*.go", with every [ and { closed, not %q`,
			argument, text.Shorten(pattern, 80))
	}
	return nil
}

func glob(ctx context.Context, call tool.Call, root policy.Action, pattern string) (tool.Result, error) {
	deep := strings.Contains(pattern, "**")
	pattern, onlyFolders := strings.CutSuffix(pattern, "/")
	list := newListing(globLines, call.Limit)
	matches := func(found entry) bool {
		rightKind := found.isFolder == onlyFolders || (found.isFolder && !deep)
		return rightKind && doublestar.MatchUnvalidated(pattern, found.relative)
	}
	enters := func(found entry) bool {
		return deep || strings.Count(found.relative, "/") < strings.Count(pattern, "/")
	}
	walk := walker{guard: call.Guard, root: root, enters: enters, omitted: &list.omitted}
	walk.wants = func(found entry) bool { return matches(found) || (found.isFolder && enters(found)) }
	walk.visit = func(found entry) error {
		switch {
		case !matches(found):
			return nil
		case found.isFolder:
			return list.add(listedPath(call.Guard, found.path) + "/")
		}
		return list.add(listedPath(call.Guard, found.path))
	}
	none := "No files match."
	if !deep {
		none += ` To look in every subfolder, start the pattern with "**/".`
	}
	return list.collect(ctx, none, "[More files match: give a narrower pattern or path.]", walk.walk)
}
