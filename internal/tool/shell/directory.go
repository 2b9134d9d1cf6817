package shell

import (
	"fmt"
	"path/filepath"
	"unicode/utf8"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/tool"
	"github.com/mcpsubagents/mcp-subagents/internal/tool/shell/scan"
)

// startingDirectory returns the real path in which a call's command starts, or "" for the top. It reports false if the
// directory that the last command left can no longer be used.
func startingDirectory(call tool.Call) (dir string, ok bool) {
	if call.Shell.Dir == "" {
		return "", true
	}
	dir = filepath.Clean(fsx.Abs(call.Guard.Dir(), call.Shell.Dir))
	return dir, canStartIn(call.Guard, dir)
}

func canStartIn(g *policy.Guard, dir string) bool {
	return fsx.IsFolder(dir) && fsx.RealPath(dir) == dir && fsx.WithinAny(g.Directories(), dir) && !scan.Hides(g, dir, true)
}

// backToTop is the result of a call whose directory is gone. Its command was meant for that place, and could do harm in another.
func backToTop(call tool.Call) tool.Result {
	state := call.Shell
	state.Dir = ""
	return tool.Result{Failed: true, Shell: &state, Text: fmt.Sprintf(
		"The command was not run, because the directory %s is gone. The next one starts in %s.", call.Shell.Dir, call.Guard.Dir())}
}

// carryDirectory makes last, in which a command ended, the directory of the next, if that may be. It returns a note if the next
// starts elsewhere than this one, or than where this one ended.
func carryDirectory(call tool.Call, state *tool.ShellState, last string) (note string) {
	g := call.Guard
	if last == "" || call.IsCheck() {
		return ""
	}
	last = filepath.Clean(last)
	switch {
	case last == g.Dir():
		state.Dir = ""
	case canStartIn(g, last) && utf8.ValidString(last): // the journal keeps only text
		state.Dir = g.Relative(last)
		if state.Dir != call.Shell.Dir {
			return fmt.Sprintf("The next command starts in %s.", last)
		}
	default:
		state.Dir = ""
		return fmt.Sprintf("cd carries over only within your working directories, so the next command starts in %s.", g.Dir())
	}
	return ""
}
