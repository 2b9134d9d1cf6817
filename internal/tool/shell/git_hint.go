package shell

import (
	"runtime"
	"slices"

	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
	"github.com/mcpsubagents/mcp-subagents/internal/tool/shell/project"
)

// gitCommand matches git at the start of a command, with its subcommand and the word after that.
var gitCommand = text.Regexp(`(?m)(?:^|[;&|({]|\bthen\b|\bdo\b)\s*git\s+(?:-[Cc]\s+\S+\s+|-\S+\s+)*([a-z-]+)[ \t]*([a-z]*)`)

// gitWrites are the subcommands that do nothing without writing to the repository.
var gitWrites = []string{"add", "bisect", "checkout", "cherry-pick", "commit", "merge", "rebase", "reset", "restore", "revert", "switch"}

// gitHint explains that git could not write its repository, if a line has tried that. Otherwise it returns "". It goes by the
// line and not by the output, because git stash fails without a word, and the line may go on to succeed.
func gitHint(g *policy.Guard, sandboxed bool, line string, code int) string {
	if !sandboxed || (runtime.GOOS == "linux" && project.SupportOf(g).Exists() && !explores(g)) {
		return ""
	}
	tried := false
	for _, match := range gitCommand().FindAllStringSubmatch(line, -1) {
		switch subcommand, next := match[1], match[2]; subcommand {
		case "init", "clone": // a repository that the command makes is writable
			return ""
		case "stash":
			tried = tried || (next != "list" && next != "show")
		default:
			tried = tried || (code != 0 && slices.Contains(gitWrites, subcommand))
		}
	}
	if !tried {
		return ""
	}
	return "The sandbox keeps .git read-only here, so git cannot stash, stage, restore or commit. " +
		"`git show HEAD:FILE` prints a file as it was committed."
}
