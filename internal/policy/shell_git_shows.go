package policy

import (
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/secret"
)

// GitCall is a git command of a line that is known to only read. That holds only if the caller inserts variables at Offset
// that keep git from running a program named in its configuration, and from showing what Read may not read.
type GitCall struct {
	Offset int      // where the simple command starts that runs it
	Dir    string   // the real path of a directory that it may run in
	Args   []string // the subcommand and what follows
	// ShowsContent says that it may print or search the content of files, and not only their names.
	ShowsContent bool
	// NamesSecret says that one of its operands is a file that Read may not read.
	NamesSecret bool
	// ShowsRemotes says that it prints the remotes' URLs with no sandbox, and that the configuration files in their usual
	// places hold no credential, so nobody was asked. The environment can name other files.
	ShowsRemotes bool
}

// GitCalls returns the read-only git commands of a line, in order. One whose directory is not certain comes once for each.
func (g *Guard) GitCalls(line string, sandboxed bool) []GitCall {
	s := g.parse(line, sandboxed)
	if s.err != nil || s.unsupported != "" { // no command of such a line is allowed for only reading
		return nil
	}
	slices.SortStableFunc(s.gitCalls, func(a, b GitCall) int { return a.Offset - b.Offset })
	return s.gitCalls
}

// gitArgs are git's subcommand and what follows it.
type gitArgs []token

// classifyGit records where a git command runs. Without a sandbox it also counts as reading each of git's own files from
// which it would show a credential.
func (p parser) classifyGit(c *command, use usage, cwd cwdSet) {
	git := GitCall{ShowsContent: use.git.showsContent()}
	for _, arg := range use.git {
		git.Args = append(git.Args, arg.text)
	}
	git.NamesSecret = slices.ContainsFunc(c.reads, func(file *call) bool { return file.path.credentials || p.guard.Hides(file.Target) })
	dirs, _ := p.filesOf(Read, use.files[0], cwd)
	for _, dir := range dirs {
		git.Dir = dir.Target
		if !p.sandboxed {
			c.readsOnly = c.readsOnly && !use.git.comparesFolders(dir.Target, c.reads[len(dirs):])
			shown := filter(use.git.shownFiles(dir.Target, p.guard.Home), secret.File.HasCredentials)
			for _, file := range shown {
				read := p.guard.newCall(Action{Kind: Read, Target: file.Path})
				read.path.credentials = true
				c.reads = append(c.reads, read)
			}
			git.ShowsRemotes = use.git.showsConfig() && len(shown) == 0
		}
		c.git = append(c.git, git)
	}
}

// comparesFolders reports whether the command is a diff that walks two folders, as it does unless all its operands lie in
// the repository of dir.
func (args gitArgs) comparesFolders(dir string, operands []*call) bool {
	folders := filter(operands, func(file *call) bool {
		status, err := fsx.Lstat(file.Target)
		return err == nil && status.IsDir
	})
	if args[0].text != "diff" || len(folders) < 2 {
		return false
	}
	repository, _ := secret.FindRepository(dir)
	return !all(folders, func(folder *call) bool { return fsx.Within(repository.Top, folder.Target) })
}

// shownFiles returns git's own files from which the command may print URLs or settings.
func (args gitArgs) shownFiles(dir, home string) []secret.File {
	showsLogs := args[0].text == "reflog" || args.hasFlag("g", "walk-reflogs")
	if !args.showsConfig() && !showsLogs {
		return nil
	}
	var gitDirs []string
	if repository, ok := secret.FindRepository(dir); ok {
		gitDirs = union([]string{repository.Dir}, []string{repository.Common})
	}
	if showsLogs {
		return secret.GitLogs(gitDirs...)
	}
	return append(secret.GitConfigs(home, gitDirs...), secret.UserGitConfigs(home)...)
}

// showsConfig reports whether the command may print settings, such as a remote's URL.
func (args gitArgs) showsConfig() bool {
	subcommand := args[0].text
	return listed("config var ls-remote", subcommand) || (subcommand == "remote" && len(args) > 1) || args.mentions("remotename")
}

// showsContent is GitCall.ShowsContent.
func (args gitArgs) showsContent() bool {
	patches := args.hasFlag("pucUSGLIW", "patch patch-with-stat patch-with-raw unified cc dd word-diff word-diff-regex color-words "+
		"binary check function-context ignore-matching-lines")
	switch args[0].text {
	case "diff":
		return patches || !args.hasExactFlag("--name-only --name-status --stat --numstat --shortstat --quiet")
	case "status":
		return args.hasFlag("v", "verbose")
	case "log", "shortlog", "rev-list":
		return patches
	}
	return listed("show cat-file blame grep", args[0].text)
}

// options returns the arguments before "--".
func (args gitArgs) options() []token {
	if end := slices.IndexFunc(args, func(t token) bool { return t.text == "--" }); end >= 0 {
		return args[:end]
	}
	return args
}

// hasFlag reports whether one of the short flags in letters may be set, or one of the long ones, even by an abbreviation.
func (args gitArgs) hasFlag(letters, long string) bool {
	return slices.ContainsFunc(args.options(), func(arg token) bool {
		name, isLong := strings.CutPrefix(arg.text, "--")
		if !isLong {
			return arg.isFlag() && strings.ContainsAny(arg.text, letters)
		}
		name, _, _ = strings.Cut(name, "=")
		return name != "color" && slices.ContainsFunc(strings.Fields(long), func(flag string) bool { return strings.HasPrefix(flag, name) })
	})
}

// hasExactFlag reports whether one of flags is surely set, which it is not where it could be another flag's value.
func (args gitArgs) hasExactFlag(flags string) bool {
	options := args.options()
	for i := 1; i < len(options); i++ {
		mayBeValue := options[i-1].isFlag() && !listed("--cached --staged", options[i-1].text)
		if listed(flags, options[i].text) && !mayBeValue {
			return true
		}
	}
	return false
}

func (args gitArgs) mentions(text string) bool {
	return slices.ContainsFunc(args, func(arg token) bool { return strings.Contains(arg.text, text) })
}
