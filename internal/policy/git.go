package policy

import (
	"path"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
)

// gitUnsafeOptions write a file, run a program, or read a file that is no operand. Git has too many harmless options
// to list those instead, so any abbreviation of these counts too.
const gitUnsafeOptions = "output ext-diff textconv filters no-index contents open-files-in-pager show-signature help " +
	"exclude-from exclude-per-directory ignore-revs-file pathspec-from-file orderfile remerge-diff diff-merges submodule " +
	"recurse-submodules alternate-refs resolve-git-dir dirty broken untracked no-exclude-standard batch-command stdin"

func gitUsage(args []word) usage {
	dir := word{text: "."}
	for len(args) > 1 && args[0].isOption() {
		switch {
		case listed("--no-pager -P --no-optional-locks", args[0].text):
			args = args[1:]
		case args[0].text == "-C" && dir.text == "." && args[1].literal() && args[1].text != "":
			dir, args = args[1], args[2:]
		default:
			return usage{}
		}
	}
	if len(args) == 0 || slices.ContainsFunc(args, func(w word) bool { return w.dynamic || mayBecomeOption(w) || verifiesSignature(w.text) }) {
		return usage{}
	}
	use := usage{known: true, files: []word{dir}, needsSandbox: slices.ContainsFunc(args, func(w word) bool { return w.glob })}
	switch name, args := args[0].text, args[1:]; name {
	case "--version", "version":
		use.readsOnly = len(args) == 0
	case "log", "show", "status", "shortlog", "rev-parse", "rev-list", "merge-base", "describe", "ls-tree", "cat-file", "show-ref", "for-each-ref":
		use.readsOnly = gitOptionsSafe(args, "O")
	case "ls-files":
		use.readsOnly = gitOptionsSafe(args, "X")
	case "diff", "blame", "grep":
		use = gitFileUsage(use, name, args)
	case "branch", "tag":
		sorted := options{"arvl", "all remotes verbose list show-current no-color color sort: format: contains: merged no-merged points-at:"}.sort(args)
		use.readsOnly = sorted.known && (len(sorted.operands) == 0 || sorted.has("l list merged no-merged")) && (name == "branch" || !sorted.has("a v"))
	case "remote":
		use.readsOnly = len(args) == 0 || len(args) == 1 && args[0].text == "-v"
	case "stash", "worktree":
		use.readsOnly = len(args) == 1 && args[0].text == "list"
	default:
		return usage{}
	}
	return use
}

// gitFileUsage judges the commands that read the working files, which unlike the history are under the Read rules.
func gitFileUsage(use usage, name string, args []word) usage {
	operands := options{}.sort(args).operands
	switch name {
	case "blame":
		use.readsOnly = gitOptionsSafe(args, "OS")
	case "grep":
		use.readsOnly, use.needsSandbox, operands = gitOptionsSafe(args, "Of"), true, nil // it keeps to the repository
	default:
		// Outside a repository, two folders are compared file by file.
		use.readsOnly = gitOptionsSafe(args, "O")
		use.needsSandbox = use.needsSandbox || len(operands) == 2 && mayBeFolder(operands[0].text) && mayBeFolder(operands[1].text)
	}
	dir := use.files[0]
	for _, operand := range operands {
		if !operand.home && !fsx.IsRooted(operand.text) {
			operand.text, operand.home = dir.text+"/"+operand.text, dir.home
		}
		use.files = append(use.files, operand)
	}
	return use
}

func mayBeFolder(operand string) bool {
	revision := listed("main master", operand) || strings.HasPrefix(operand, "HEAD") || strings.HasPrefix(operand, "origin/") ||
		len(operand) >= 7 && strings.Trim(operand, digits+"abcdef~^") == ""
	return !revision && len(path.Ext(strings.TrimLeft(path.Base(operand), "."))) < 2
}

// verifiesSignature recognises the formats for which git runs the configured gpg program.
func verifiesSignature(arg string) bool {
	return strings.Contains(arg, "signature") && strings.ContainsAny(arg, "%=") ||
		slices.ContainsFunc(strings.Split(arg, "%")[1:], func(field string) bool { return strings.HasPrefix(strings.TrimLeft(field, "+- "), "G") })
}

func gitOptionsSafe(args []word, unsafeLetters string) bool {
	for _, arg := range args {
		name, isLong := strings.CutPrefix(arg.text, "--")
		name, _, _ = strings.Cut(name, "=")
		switch {
		case !arg.isOption() || arg.text == "--":
		case !isLong:
			search := unsafeLetters == "O" && strings.ContainsAny(arg.text[1:2], "SGL") // the rest is its value, as in -SOpen
			if !search && strings.ContainsAny(arg.text, unsafeLetters) {
				return false
			}
		case slices.ContainsFunc(strings.Fields(gitUnsafeOptions), func(unsafe string) bool { return strings.HasPrefix(unsafe, name) }):
			return false
		}
	}
	return true
}
