package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/tool/nofollow"
)

// Lookup is a Read or a Glob that a guard allows without asking anybody, for the server to make in a worker's or leader's name.
type Lookup struct {
	guard   *policy.Guard
	action  policy.Action
	pattern string // of a Glob, below the action's target
}

// AllowRead returns the lookup of a file, or why the guard does not allow it.
func AllowRead(guard *policy.Guard, path string) (Lookup, error) { return allow(guard, "Read", path) }

// AllowGlob returns the lookup of a pattern, or why the guard does not allow it.
func AllowGlob(guard *policy.Guard, pattern string) (Lookup, error) {
	if err := checkGlobSize("items_from", pattern); err != nil {
		return Lookup{}, err
	}
	base, below := splitPattern(guard, globArgs{Pattern: pattern})
	lookup, err := allow(guard, "Glob", base)
	lookup.pattern = cmp.Or(below, "*")
	return lookup, err
}

func allow(guard *policy.Guard, toolName, path string) (Lookup, error) {
	action, err := pathAction(guard, policy.Read, "items_from", path)
	if err != nil {
		return Lookup{}, err
	}
	action.Tool = toolName
	if decision := guard.Decide(action); decision.Verdict != policy.Allow {
		return Lookup{}, fmt.Errorf("it may not be read unasked (%s): use a file in the workspace, or pass items", decision.Reason)
	}
	return Lookup{guard: guard, action: action}, nil
}

// Read returns the whole file, without the credentials that the Read tool hides.
func (l Lookup) Read() ([]byte, error) {
	content, err := nofollow.LoadWhole(l.action.Target)
	if err != nil {
		return nil, fsx.WithoutPath(err)
	}
	if content.Partial {
		return nil, fmt.Errorf("it is larger than %d MiB: split it, or delete the columns that are not needed", nofollow.MaxWhole>>20)
	}
	content, err = masked(l.guard.MaskOf(l.action), content)
	return content.Data, err
}

// Glob returns the paths that the Glob tool finds, sorted, and its note on what it left out. It stops at limit paths, and fails
// if there are none.
func (l Lookup) Glob(ctx context.Context, limit int) (paths []string, note string, err error) {
	timed, cancel := context.WithTimeout(ctx, searchTimeout)
	defer cancel()
	var omitted omissions
	err = walker{guard: l.guard, root: l.action, omitted: &omitted}.match(timed, l.pattern, func(found entry) error {
		path := shortPath(l.guard, found.path) + found.slash()
		if !utf8.ValidString(path) {
			return fmt.Errorf("the name %q is not UTF-8, so no worker could be told it: rename it", path)
		}
		if paths = append(paths, path); len(paths) == limit {
			return errFull
		}
		return nil
	})
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return nil, "", errors.New("the search took over a minute: give a narrower pattern")
	case err != nil && !errors.Is(err, errFull):
		return nil, "", fsx.WithoutPath(err)
	case len(paths) == 0:
		return nil, "", cmp.Or(checkGlobSyntax("items_from", l.pattern), errors.New(strings.TrimSpace(noMatch(l.pattern)+" "+omitted.note(false))))
	}
	slices.Sort(paths)
	return paths, omitted.note(true), nil
}
