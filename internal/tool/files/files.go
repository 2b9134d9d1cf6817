// Package files holds the tools that read, change and search files, one to a source file. Read and Grep share lines.go.
// Glob and Grep share walk.go, ignore.go, pattern.go for globs, listing.go and omissions.go, which tells what a search left
// out. Grep picks its files by filter.go and filetypes.go, and goes through them in search.go, with longline.go for a line of
// any length and multiline.go for matches that span lines. matcher.go rules lines out by literals.go and automaton.go, and
// printer.go shows matches with their context. credentials.go shows
// .npmrc and its kin without their credentials, and keeps those in a write. items.go is Glob and Read for the items of a batch.
//
// The gate decides on each tool's path with all links resolved, and the tool then opens that real path through package
// nofollow. Text is UTF-8, or UTF-16 with a byte-order mark, and has no NUL near its start. What is invalid is shown as
// U+FFFD. Edit keeps such bytes in UTF-8, and refuses invalid UTF-16.
package files

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
	"github.com/mcpsubagents/mcp-subagents/internal/tool"
	"github.com/mcpsubagents/mcp-subagents/internal/tool/nofollow"
)

// footerSize is the number of a result's bytes that are reserved for saying how to get the rest.
const footerSize = 200

// Tools returns Read, Write, Edit, Glob and Grep.
func Tools() []tool.Tool {
	return []tool.Tool{readTool(), writeTool(), editTool(), globTool(), grepTool()}
}

// pathAction checks the path that a model gave in the named argument, and returns the action for the gate to decide on.
func pathAction(guard *policy.Guard, kind policy.Kind, argument, given string) (policy.Action, error) {
	if strings.TrimSpace(given) == "" || strings.ContainsRune(given, 0) || len(given) > 4096 {
		return policy.Action{}, fmt.Errorf("argument %q must be a path, not %q", argument, text.Shorten(given, 80))
	}
	return guard.File(kind, given), nil
}

// explainErrors wraps run so that its error reads "cannot VERB PATH: …", with the path as the model gave it.
func explainErrors(verb, given string, run tool.Run) tool.Run {
	return func(ctx context.Context) (tool.Result, error) {
		result, err := run(ctx)
		err = fsx.WithoutPath(err)
		switch {
		case err == nil:
			return result, nil
		case errors.Is(err, fs.ErrNotExist):
			err = errors.New("it does not exist; find the right path with Glob")
		case errors.Is(err, nofollow.ErrFolder):
			err = fmt.Errorf("%w; list it with Glob", err)
		}
		return tool.Result{}, fmt.Errorf("cannot %s %s: %w", verb, given, err)
	}
}

// shortPath returns the shortest form of path that the worker can pass back to a tool.
func shortPath(guard *policy.Guard, path string) string {
	if relative := guard.Relative(path); relative != "." && !strings.HasPrefix(relative, "~") { // ~ would mean the home
		return relative
	}
	return path
}

func plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
