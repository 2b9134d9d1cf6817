package policy

import (
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

const (
	// The operands of these programs are files that they read or write, so the rules for paths apply to them.
	copiers = "cp mv tar zip gzip zcat rsync scp less more awk base64 strings xxd hexdump source ."
	writers = "tee touch rm rmdir mkdir mv truncate"

	unknownRepository = "?"
)

// command is one program with its arguments, as the rules see it. The examples are for "CI=1 nice /bin/git -C . push".
type command struct {
	program   string   // "git"
	unwrapped string   // "git -C . push", for allow rules; empty if a variable may change what the program does
	written   string   // the whole text, for an allow rule that spells out the variables and wrappers
	variants  []string // every form that a deny or ask rule may match, down to "git push"
	// indirect marks a command that a launcher such as sudo runs. Deny and ask rules match it, but it needs no allow rule.
	indirect  bool
	readsOnly bool
	reads     []*call
	// repository is where a read-only git runs, if there is no sandbox. It is unknownRepository if the directory is not
	// certain, or if the shell tool cannot override that git's configuration.
	repository string
	git        []GitCall // of a read-only git: one for each directory that it may run in, still without its Offset
}

func allReadOnly(commands []*command) bool {
	return all(commands, func(c *command) bool { return c.readsOnly })
}

// invocation is a simple command while it is being parsed. Each wrapper that is removed shortens its tokens.
type invocation struct {
	tokens   []token
	written  string
	variants []string // those of the wrappers that were removed
	cwd      cwdSet
	stdin    stdin
}

// isSafeVariable reports whether setting a variable cannot change which code runs. A name in lower case is taken for
// the line's own, unless it is exported.
func isSafeVariable(name string, exported bool) bool {
	const known = "CI DEBUG NO_COLOR FORCE_COLOR TERM COLUMNS LANG LC_ALL LC_COLLATE CGO_ENABLED GOOS GOARCH GOMAXPROCS " +
		"NODE_ENV RUST_BACKTRACE RUST_LOG PYTHONUNBUFFERED PYTHONDONTWRITEBYTECODE"
	local := !exported && name == strings.ToLower(name) && !strings.HasSuffix(name, "_proxy") && !strings.HasPrefix(name, "npm_")
	return local || listed(known, name)
}

// assignment returns NAME=VALUE as one token.
func (p parser) assignment(node *syntax.Assign) (t token) {
	if node.Value != nil && len(node.Value.Parts) > 0 {
		t = p.token(node.Value)
	}
	if node.Name != nil {
		t.text = node.Name.Value + "=" + t.text
	}
	return t
}

// declaration parses export, declare, local and their like. Only an export of safe variables counts as read-only.
func (p parser) declaration(node *syntax.DeclClause) {
	tokens := []token{{text: node.Variant.Value}}
	safe := node.Variant.Value == "export" && len(node.Args) > 0
	for _, assign := range node.Args {
		tokens = append(tokens, p.assignment(assign))
		safe = safe && assign.Name != nil && isSafeVariable(assign.Name.Value, true)
	}
	p.addCommand(invocation{tokens: tokens, written: join(tokens, innerSpace)}).readsOnly = safe
}

// simpleCommand parses "NAME=VALUE… PROGRAM ARGUMENT…", of which either half may be missing.
func (p parser) simpleCommand(node *syntax.CallExpr, cwd cwdSet, in stdin) cwdAfter {
	var assignments []token
	for _, assign := range node.Assigns {
		assignments = append(assignments, p.assignment(assign))
		p.unsafeEnv = p.unsafeEnv || !isSafeVariable(assign.Name.Value, len(node.Args) > 0)
	}
	tokens := p.tokens(node.Args)
	written := slices.Concat(assignments, tokens)
	inv := invocation{tokens: tokens, written: join(written, innerSpace), cwd: cwd, stdin: in}
	if len(assignments) > 0 {
		inv.variants = []string{join(written, " ")}
	}
	if len(tokens) == 0 {
		c := &command{written: inv.written, variants: inv.variants, indirect: p.indirect, readsOnly: !p.unsafeEnv}
		p.commands = append(p.commands, c)
		return cwdAfter{cwd, cwd}
	}
	first := len(p.commands)
	after := p.invoke(inv)
	p.recordGitRead(p.commands[first:], node.Args[0])
	return after
}

// recordGitRead adds a simple command of the line itself to gitCalls, if it runs git and all its commands only read.
// Git in any other place, such as in sh -c 'git status; make', cannot be given variables of its own.
func (p parser) recordGitRead(commands []*command, start *syntax.Word) {
	if p.source != p.line || !slices.ContainsFunc(commands, func(c *command) bool { return c.program == "git" }) {
		return
	}
	if allReadOnly(commands) {
		for _, c := range commands {
			for _, call := range c.git {
				call.Offset = int(start.Pos().Offset())
				p.gitCalls = append(p.gitCalls, call)
			}
			c.git = nil
		}
		return
	}
	for _, c := range commands {
		if c.repository != "" {
			c.repository = unknownRepository
		}
	}
}

// addCommand records a command, which at first is not known to only read.
func (p parser) addCommand(inv invocation) *command {
	c := &command{program: inv.tokens[0].program(), written: inv.written, variants: inv.allVariants(), indirect: p.indirect}
	if !p.unsafeEnv {
		c.unwrapped = join(slices.Concat([]token{{text: inv.tokens[0].trustedName()}}, inv.tokens[1:]), innerSpace)
	}
	p.commands = append(p.commands, c)
	return c
}

// allVariants returns the wrappers' variants, and then the command as written, by its program's bare name, and without
// each run of leading flags, so that a rule for "git push" also finds "/usr/bin/git -C . push".
func (inv invocation) allVariants() []string {
	const maxFlags = 32
	program, args := inv.tokens[0].program(), inv.tokens[1:]
	variant := func(args []token) string { return strings.TrimSpace(program + " " + join(args, " ")) }
	variants := append(slices.Clip(inv.variants), join(inv.tokens, " "))
	if program != inv.tokens[0].text {
		variants = append(variants, variant(args))
	}
	for i := range min(len(args)-1, maxFlags) {
		mayBeFlagValue := i > 0 && args[i-1].isFlag() && !strings.Contains(args[i-1].text, "=")
		if !args[i].isFlag() && !mayBeFlagValue {
			break
		}
		variants = append(variants, variant(args[i+1:]))
	}
	return variants
}

// invoke removes a command's wrappers, records it, and parses whatever it runs in turn.
func (p parser) invoke(inv invocation) cwdAfter {
	unchanged := cwdAfter{inv.cwd, inv.cwd}
	p, ok := p.descend()
	if !ok {
		return unchanged
	}
	name := inv.tokens[0].trustedName()
	if inner, unsafeEnv, ok := p.unwrap(name, inv); ok {
		p.unsafeEnv = p.unsafeEnv || unsafeEnv
		after := p.invoke(inner).either().merge(inv.cwd) // only some wrappers let cd reach the shell
		return cwdAfter{after, after}
	}
	c := p.addCommand(inv)
	if source, ok := inlineScript(name, inv.tokens[1:]); ok && !p.unsafeEnv {
		c.indirect, c.readsOnly = true, true // only the commands of the script need a rule
		p.parseSource(source, inv.cwd)
		return unchanged
	}
	p.parseLaunched(c.program, inv)
	switch name {
	case "cd":
		return cwdAfter{success: p.changeDir(c, inv), failure: inv.cwd}
	case "pushd", "popd", "eval":
		after := inv.cwd.merge(cwdSet{unknownDir})
		return cwdAfter{after, after}
	}
	p.classify(c, name, inv)
	return unchanged
}

// changeDir records cd as a read of its directory, and returns where it leads if it succeeds.
func (p parser) changeDir(c *command, inv invocation) (after cwdSet) {
	args := inv.tokens[1:]
	if len(args) != 1 || !args[0].literal() || strings.HasPrefix(args[0].text, "-") || p.unsafeEnv {
		return cwdSet{unknownDir}
	}
	c.reads, c.readsOnly = p.filesOf(Read, args[0], inv.cwd)
	p.files = append(p.files, c.reads...)
	for _, dir := range c.reads {
		// The shell applies ".." to the path before links, and failing that to the real path. If they differ, both count.
		if slices.Contains(strings.Split(filepath.ToSlash(args[0].text), "/"), "..") && p.guard.resolve(dir.GivenPath) != dir.Target {
			after = append(after, dir.Target)
			c.readsOnly = false
		}
		after = append(after, dir.GivenPath)
		p.cdTargets = append(p.cdTargets, dir.Target)
	}
	if !c.readsOnly || len(after) == 0 {
		after = append(after, unknownDir)
	}
	return union(after, nil)
}

// classify works out whether a command only reads, and records the files that it names.
func (p parser) classify(c *command, name string, inv invocation) {
	use := p.usageOf(name, inv)
	c.readsOnly = use.readsOnly && !p.unsafeEnv && inv.tokens[0].literal() && (p.sandboxed || !use.needsSandbox)
	for _, operand := range use.files {
		files, known := p.filesOf(Read, operand, inv.cwd)
		c.reads = append(c.reads, files...)
		c.readsOnly = c.readsOnly && known && (p.sandboxed || !operand.glob)
	}
	if name == "git" && len(use.files) > 0 {
		p.classifyGit(c, use, inv.cwd)
	}
	p.files = append(p.files, c.reads...)
	if c.readsOnly && name == "git" && !p.sandboxed {
		c.repository = c.reads[0].Target
		if len(inv.cwd) > 1 {
			c.repository = unknownRepository
		}
	}
	if use.known {
		return
	}
	for _, arg := range inv.tokens[1:] {
		switch {
		case arg.isFlag():
		case listed(writers, c.program):
			files, _ := p.filesOf(Write, arg, inv.cwd)
			p.files = append(p.files, files...)
		case listed(copiers, c.program):
			files, _ := p.filesOf(Read, arg, inv.cwd)
			p.files = append(p.files, files...)
		default:
			files, _ := p.filesOf(Read, arg, inv.cwd)
			p.possibleFiles = append(p.possibleFiles, files...)
		}
	}
}
