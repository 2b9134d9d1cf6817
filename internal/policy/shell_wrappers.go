package policy

import (
	"slices"
	"strings"
)

const (
	shells = "sh bash dash zsh ksh ash fish su"
	// A wrapper adds nothing to what the command behind it may do, so that command is judged in its place.
	wrappers = "env nohup builtin command exec time nice stdbuf timeout xargs"
	// A launcher runs a command among its arguments with other rights or in another way, so it needs a rule of its own.
	launchers = "sudo doas setsid ionice chrt taskset flock chroot unshare nsenter strace ltrace busybox chronic unbuffer " +
		"caffeinate parallel watch npx bunx uvx"
)

// inlineScript returns the script of a plain "sh -c SCRIPT".
func inlineScript(name string, args []token) (string, bool) {
	if !listed("sh bash dash", name) || len(args) != 2 || args[0].text != "-c" || !args[1].literal() {
		return "", false
	}
	return args[1].text, !strings.HasPrefix(args[1].text, "-") && !strings.HasPrefix(args[1].text, "+")
}

// unwrap returns the command behind a wrapper, and whether the wrapper sets an unsafe variable for it. ok is false if
// name is no wrapper, or if it is not certain where the command starts.
func (p parser) unwrap(name string, inv invocation) (inner invocation, unsafeEnv, ok bool) {
	if !listed(wrappers, name) {
		return inner, false, false
	}
	rest := map[string]flagSet{
		"time":    {short: "p"},
		"nice":    {short: "n:"},
		"stdbuf":  {short: "i:o:e:"},
		"timeout": {short: "k:s:v", long: "kill-after: signal: foreground preserve-status"},
		"xargs":   {short: "0rtn:P:L:", long: "null no-run-if-empty"},
	}[name].skip(inv.tokens[1:])
	if name == "timeout" && len(rest) > 0 && rest[0].literal() {
		rest = rest[1:] // the duration
	}
	for ; name == "env" && len(rest) > 0 && rest[0].literal() && strings.Contains(rest[0].text, "="); rest = rest[1:] {
		variable, _, _ := strings.Cut(rest[0].text, "=")
		unsafeEnv = unsafeEnv || !isSafeVariable(variable, true)
	}
	if len(rest) == 0 || !rest[0].literal() || rest[0].isFlag() {
		return inner, false, false
	}
	if name == "xargs" {
		// It adds arguments. Names from find or git ls-files lie where those were allowed to look, as a glob's do.
		areFiles := p.sandboxed && printsOnlyFileNames(inv.stdin.pipedFrom)
		rest = append(slices.Clone(rest), token{text: "*", glob: areFiles, dynamic: !areFiles})
	}
	inv.variants = inv.allVariants()
	inv.tokens = rest
	return inv, unsafeEnv, true
}

func printsOnlyFileNames(cmd []token) bool {
	printsMore := func(t token) bool { return listed("-printf -exec -ls", t.text) || strings.HasPrefix(t.text, "--f") }
	lists := (len(cmd) > 0 && cmd[0].text == "find") || (len(cmd) > 1 && cmd[0].text == "git" && cmd[1].text == "ls-files")
	return lists && !slices.ContainsFunc(cmd, printsMore)
}

// parseLaunched records the commands that a program may run from its arguments or its input. Behind a wrapper that
// unwrap could not remove, they need allow rules of their own. Behind any other program they are command.indirect.
func (p parser) parseLaunched(program string, inv invocation) {
	p.indirect = p.indirect || !listed(wrappers, program)
	args := inv.tokens[1:]
	switch {
	case listed(shells, program):
		p.parseShellInput(args, inv)
	case program == "eval":
		p.parseSource(join(args, " "), inv.cwd)
	case program == "trap" && len(args) > 0:
		p.parseSource(args[0].text, inv.cwd)
	case program == "command" && len(args) > 0 && listed("-v -V", args[0].text):
	case listed("uv poetry pipenv bundle npm pnpm yarn", program) && len(args) > 1 && listed("exec dlx", args[0].text),
		listed("uv poetry pipenv", program) && len(args) > 1 && args[0].text == "run":
		p.guessCommands(args[1:], inv)
	case listed(launchers, program), listed(wrappers, program):
		p.guessCommands(args, inv)
	}
}

// parseShellInput parses the script that a shell gets after -c, or else from echo or a here-document.
func (p parser) parseShellInput(args []token, inv invocation) {
	for i, arg := range args {
		if arg.isFlag() && (arg.text == "--command" || (arg.text[1] != '-' && strings.Contains(arg.text, "c"))) {
			if at := slices.IndexFunc(args[i:], func(t token) bool { return !t.isFlag() && t.text != "pipefail" }); at > 0 {
				p.parseSource(args[i+at].text, inv.cwd)
			}
			return
		}
	}
	if producer := inv.stdin.pipedFrom; len(producer) > 1 && producer[0].text == "echo" {
		p.parseSource(join(producer[1:], " "), inv.cwd)
	}
	if all(args, token.isFlag) {
		p.parseSource(inv.stdin.hereDoc, inv.cwd)
	}
}

// guessCommands records a command at each of a launcher's arguments where one may start, since its flags are not known.
func (p parser) guessCommands(args []token, inv invocation) {
	for i, arg := range args {
		hasEquals, hasSpace := strings.Contains(arg.text, "="), strings.Contains(arg.text, " ")
		if arg.isFlag() || arg.text == "" || consistsOf(arg.text[:1], digits) || (hasEquals && !hasSpace) {
			continue
		}
		if hasSpace && !hasEquals { // watch 'a b', env -S 'a b'
			p.parseSource(arg.text, inv.cwd)
		}
		p.invoke(invocation{tokens: args[i:], cwd: inv.cwd, stdin: inv.stdin})
		mayBeValue := hasEquals || (i > 0 && args[i-1].isFlag()) || (i == 0 && listed("flock chroot", inv.tokens[0].program()))
		if !mayBeValue {
			return
		}
	}
}
