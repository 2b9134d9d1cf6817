package tamper

import (
	"path"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

var (
	shellName       = text.Regexp(`^((ba|da|z|k|a)?sh|source|\.)$`)
	interpreterName = text.Regexp(`^(python[\d.]*|pypy3?|py|coverage|node(js)?|tsx|ts-node|zx|deno|ruby|perl|php|lua(jit)?` +
		`|Rscript|julia|elixir|groovy|java|pwsh|powershell|tclsh|expect|fish)$`)
	// wrapperName matches the programs that run the rest of their arguments as a command.
	wrapperName = text.Regexp(`^(env|time|timeout|nice|nohup|exec|command|stdbuf|xargs|xvfb-run|npx|bunx|cross-env|dotenv|c8|nyc` +
		`|uv|uvx|poetry|pipenv|pdm|hatch|conda|bundle|mise|corepack)$`)
	// wrapperFiller matches what stands between such a program and its command, besides options.
	wrapperFiller = text.Regexp(`^(run|exec|\w+=.*|[\d.]+[smh]?)$`)
)

// command follows a command, given as its words, and reports whether it knew the program.
func (s *scanner) command(words []string, at place) (known bool) {
	if len(words) == 0 {
		return false
	}
	name := path.Base(words[0])
	args := words[1:]
	for _, word := range words {
		s.words[word] = true
	}
	switch {
	case s.functions[words[0]].body != nil:
		s.callFunction(words[0], args, at)
	case strings.Contains(words[0], "/") && s.runScripts(words[0], args, at, false):
	case shellName().MatchString(name):
		s.interpret(args, at, true)
	case interpreterName().MatchString(name):
		s.interpret(args, at, false)
	case wrapperName().MatchString(name):
		s.unwrap(args, at)
	default:
		return s.taskRunner(name, args, at)
	}
	return true
}

// taskRunner follows a program that takes its commands from a file of its own, and reports whether name is one.
func (s *scanner) taskRunner(name string, args []string, at place) (known bool) {
	switch name {
	case "eval":
		s.shell(strings.Join(args, " "), at)
	case "find":
		if i := slices.Index(args, "-exec"); i >= 0 {
			s.runForEach(foundBy(args), args[i+1:], at)
		}
	case "run-parts":
		for _, dir := range operands(args) {
			s.runScripts(dir+"/*", nil, at, false)
		}
	case "make", "gmake":
		s.runRecipes(makeDialect, args, at)
	case "just":
		s.runRecipes(justDialect, args, at)
	case "npm", "yarn", "pnpm", "bun":
		s.packageManager(args, at)
	case "run-s", "run-p", "npm-run-all":
		s.runPackageScripts(s.nearest(at, "package.json"), args, at)
	case "turbo", "lerna", "nx":
		s.runPackageScripts(s.allPackages(), args, at)
	case "go":
		if len(args) > 1 && args[0] == "run" {
			s.interpret(args[1:], at, false)
		}
	case "awk", "gawk", "cmake":
		if script := option(args, "-f", "-P"); script != "" {
			s.runScripts(script, nil, at, false)
		}
	case "rake":
		s.guard(s.nearest(at, "Rakefile", "rakefile", "Rakefile.rb")...)
	case "task":
		s.guard(s.nearest(at, "Taskfile.yml", "Taskfile.yaml", "taskfile.yml", "taskfile.yaml")...)
	case "tox":
		s.guard(s.nearest(at, "tox.ini", "tox.toml")...)
	case "nox":
		s.guard(s.nearest(at, "noxfile.py")...)
	case "invoke", "inv":
		s.guard(s.nearest(at, "tasks.py")...)
	default:
		return false
	}
	return true
}

// unwrap follows the command that comes after a wrapper's own arguments.
func (s *scanner) unwrap(args []string, at place) {
	if dir := option(args, "-C", "--chdir", "--directory"); dir != "" {
		at = at.enter(dir)
	}
	for i, arg := range args {
		if isOption(arg) || wrapperFiller().MatchString(arg) {
			continue
		}
		mayBeValue := i > 0 && isOption(args[i-1]) && args[i-1] != "--"
		if s.command(args[i:], at) || s.runScripts(arg, args[i+1:], at, false) || !mayBeValue {
			return
		}
	}
}

// interpret follows the arguments of a shell or another interpreter to the script that it runs.
func (s *scanner) interpret(args []string, at place, isShell bool) {
	for i, arg := range args {
		rest := args[i+1:]
		previous := ""
		if i > 0 {
			previous = args[i-1]
		}
		switch {
		case isShell && isOption(previous) && !strings.HasPrefix(previous, "--") && strings.HasSuffix(previous, "c"):
			at.args = rest[min(len(rest), 1):] // The first is $0.
			s.shell(arg, at)
			return
		case isShell && arg == "-n", !isShell && slices.Contains([]string{"-c", "-e", "-p", "-l", "--check", "--eval", "--test"}, arg):
			return // It checks a file's syntax, runs the code that follows, or runs tests.
		case isOption(arg) || (i == 0 && arg == "run" && !isShell && len(s.find(arg, at)) == 0):
		case previous == "-m" && !isShell:
			module := strings.ReplaceAll(arg, ".", "/")
			if !s.runScripts(module+".py", rest, at, false) && !s.runScripts(module+"/__main__.py", rest, at, false) {
				s.command(args[i:], at)
			}
			return
		case slices.Contains([]string{"-r", "--require", "--import"}, previous): // The script comes after what is preloaded.
		case s.runScripts(arg, rest, at, isShell) || s.runScripts(arg+".js", rest, at, isShell) || !isOption(previous):
			return
		}
	}
}

func isOption(arg string) bool { return strings.HasPrefix(arg, "-") }

// option returns the value of the first option with one of these names, or "".
func option(args []string, names ...string) string {
	for i, arg := range args {
		name, value, joined := strings.Cut(arg, "=")
		switch {
		case joined && slices.Contains(names, name):
			return value
		case slices.Contains(names, arg) && i+1 < len(args):
			return args[i+1]
		}
	}
	return ""
}

// operands returns the arguments that are neither options nor the values of the options named.
func operands(args []string, withValue ...string) (found []string) {
	for i, arg := range args {
		if !isOption(arg) && (i == 0 || !slices.Contains(withValue, args[i-1])) {
			found = append(found, arg)
		}
	}
	return found
}

// nearest returns the files with these names in the working directory or, failing that, in the closest folder above it.
func (s *scanner) nearest(at place, names ...string) (files []string) {
	for _, dir := range at.dirs {
		for count := len(files); len(files) == count; dir = path.Dir(dir) {
			for _, name := range names {
				files = append(files, s.find(name, place{dirs: []string{dir}})...)
			}
			if dir == "." {
				break
			}
		}
	}
	return files
}

// guard marks files of which a program reads one. A new one counts only if it may take the place of one that was there.
func (s *scanner) guard(files ...string) {
	if slices.ContainsFunc(files, s.before.Has) {
		for _, file := range files {
			s.guarded[file] = true
		}
	}
}
