package policy

import (
	"path"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
)

// gitUnsafeFlags write a file, run a program, or read a file that is no operand. Git has too many safe flags to list
// those instead, so any abbreviation of these counts too.
const gitUnsafeFlags = "output ext-diff textconv filters no-index contents open-files-in-pager show-signature help " +
	"exclude-from exclude-per-directory ignore-revs-file pathspec-from-file orderfile remerge-diff diff-merges submodule " +
	"recurse-submodules alternate-refs resolve-git-dir dirty broken untracked no-exclude-standard batch-command stdin " +
	"batch-all-objects"

// gitUsage is usageOf for git. The first of the files is the directory that git runs in.
func gitUsage(args []token) usage {
	dir := token{text: "."}
	for len(args) > 1 && args[0].isFlag() {
		switch {
		case listed("--no-pager -P --no-optional-locks", args[0].text):
			args = args[1:]
		case args[0].text == "-C" && dir.text == "." && args[1].literal() && args[1].text != "":
			dir, args = args[1], args[2:]
		default:
			return usage{}
		}
	}
	unsafe := func(t token) bool { return t.dynamic || t.mayExpandToFlag() || verifiesSignature(t.text) }
	if len(args) == 0 || slices.ContainsFunc(args, unsafe) {
		return usage{}
	}
	use := usage{known: true, files: []token{dir}, needsSandbox: slices.ContainsFunc(args, token.isGlob), git: args}
	switch subcommand, args := args[0].text, args[1:]; subcommand {
	case "--version", "version":
		use.readsOnly = len(args) == 0
	case "log", "show", "status", "shortlog", "rev-parse", "rev-list", "merge-base", "describe", "ls-tree", "cat-file",
		"show-ref", "for-each-ref":
		use.readsOnly = gitFlagsSafe(args, "O")
	case "ls-files":
		use.readsOnly = gitFlagsSafe(args, "X")
	case "grep": // it searches the whole repository, and nothing outside it
		use.readsOnly = gitFlagsSafe(args, "Of")
		use.needsSandbox = true
	case "blame":
		use.readsOnly = gitFlagsSafe(args, "OS")
		use.files = append(use.files, gitOperands(dir, args)...)
	case "diff":
		use.readsOnly = gitFlagsSafe(args, "O")
		use.files = append(use.files, gitOperands(dir, args)...)
		operands := flagSet{}.parse(args).operands // outside a repository, two folders are compared file by file
		use.needsSandbox = use.needsSandbox || (len(operands) == 2 && all(operands, mayBeFolder))
	case "branch", "tag":
		const listFlags = "all remotes verbose list show-current no-color color sort: format: contains: merged no-merged points-at:"
		parsed := flagSet{"arvl", listFlags}.parse(args)
		lists := len(parsed.operands) == 0 || parsed.has("l list merged no-merged")
		use.readsOnly = parsed.safe && lists && (subcommand == "branch" || !parsed.has("a v"))
	case "remote":
		use.readsOnly = len(args) == 0 || (len(args) == 1 && args[0].text == "-v")
	case "config", "var", "ls-remote", "reflog": // they may change something, but what they read is known
	case "stash", "worktree":
		use.readsOnly = len(args) == 1 && args[0].text == "list"
	default:
		return usage{}
	}
	return use
}

// gitOperands returns the operands as paths from dir. They name working files, which unlike history are under Read rules.
func gitOperands(dir token, args []token) []token {
	operands := flagSet{}.parse(args).operands
	for i, operand := range operands {
		if !operand.tilde && !fsx.IsRooted(operand.text) {
			operands[i] = token{text: dir.text + "/" + operand.text, glob: operand.glob, tilde: dir.tilde}
		}
	}
	return operands
}

// mayBeFolder reports whether an operand looks like neither a revision nor a file with an extension.
func mayBeFolder(t token) bool {
	revision := listed("main master", t.text) || strings.HasPrefix(t.text, "HEAD") || strings.HasPrefix(t.text, "origin/") ||
		(len(t.text) >= 7 && consistsOf(t.text, digits+"abcdef~^"))
	return !revision && len(path.Ext(strings.TrimLeft(path.Base(t.text), "."))) < 2
}

// verifiesSignature recognises the formats for which git runs the configured gpg program.
func verifiesSignature(arg string) bool {
	return (strings.Contains(arg, "signature") && strings.ContainsAny(arg, "%=")) || hasDirective(arg, "+- ", "G")
}

// gitFlagsSafe reports whether args have none of gitUnsafeFlags and none of the short flags in unsafeLetters.
func gitFlagsSafe(args []token, unsafeLetters string) bool {
	return all(args, func(arg token) bool {
		if !arg.isFlag() || arg.text == "--" {
			return true
		}
		if name, isLong := strings.CutPrefix(arg.text, "--"); isLong {
			name, _, _ = strings.Cut(name, "=")
			return all(strings.Fields(gitUnsafeFlags), func(unsafe string) bool { return !strings.HasPrefix(unsafe, name) })
		}
		restIsValue := unsafeLetters == "O" && strings.ContainsAny(arg.text[1:2], "SGL") // as in -SOpen
		return restIsValue || !strings.ContainsAny(arg.text, unsafeLetters)
	})
}
