// Package files holds the tools that read, change and search files.
//
// Each tool has its path judged with all links resolved, and then uses that real path through package nofollow.
package files

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
	"github.com/mcpsubagents/mcp-subagents/internal/tool"
	"github.com/mcpsubagents/mcp-subagents/internal/tool/nofollow"
)

// footerRoom is the part of a result that is kept for saying how to get the rest.
const footerRoom = 200

// Tools returns Read, Write, Edit, Glob and Grep.
func Tools() []tool.Tool {
	return []tool.Tool{readTool(), writeTool(), editTool(), globTool(), grepTool()}
}

// judge returns the action for the path in the named argument.
func judge(guard *policy.Guard, kind policy.Kind, argument, given string) (policy.Action, error) {
	if strings.TrimSpace(given) == "" || strings.ContainsRune(given, 0) || len(given) > 4096 {
		return policy.Action{}, fmt.Errorf("argument %q must be a path, not %q", argument, text.Shorten(given, 80))
	}
	return guard.File(kind, given), nil
}

// shown returns the shortest form of path that the worker can pass back to a tool.
func shown(guard *policy.Guard, path string) string {
	if rest, ok := fsx.Rel(guard.Dir(), path); ok && rest != "" && rest[0] != '~' {
		return filepath.ToSlash(rest)
	}
	return path
}

// failure words err for the model, with the path as the model gave it.
func failure(verb, given string, err error) error {
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		err = cause.Err
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("cannot %s %s: it does not exist; find the right path with Glob", verb, given)
	case errors.Is(err, nofollow.ErrFolder):
		return fmt.Errorf("cannot %s %s: %w; list it with Glob", verb, given, err)
	}
	return fmt.Errorf("cannot %s %s: %w", verb, given, err)
}

func counted(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprintf("%d %s", n, many)
}
