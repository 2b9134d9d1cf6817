package batch

import (
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

const (
	shells = "sh bash dash zsh ksh ash"
	// rereaders read their arguments again, as a command line or as the name of a variable, which may hold a subscript.
	rereaders = "ssh watch parallel su fish csh tcsh cmd powershell pwsh trap alias read unset mapfile readarray"
	// launchers run a command that is among their arguments.
	launchers = "command builtin exec env time timeout nice nohup sudo xargs"
)

var (
	shellVariable = text.Regexp(`^"?\$\{?(SHELL|BASH|0)\b`)
	flagWithValue = text.Regexp(`^([-+][a-zA-Z]*[oO][a-zA-Z]*|--rcfile|--init-file)$`)
	scriptFlag    = text.Regexp(`^-[a-zA-Z]*c[a-zA-Z]*$`)
	// codeFlag matches a program, and the flag after which it takes code or a variable's name.
	codeFlag = text.Regexp(`^((python|pypy)[\d.]* -[a-zA-Z]*c|(node|bun|deno) (-e|-p|--eval|--print|eval)|(perl|ruby|lua|Rscript) -[a-zA-Z]*[eE]|` +
		`php -r|(flock|script|npx) -c|env -S|(printf|test|\[) -v)$`)
)

func listed(list, name string) bool { return slices.Contains(strings.Fields(list), name) }

// guardCode finds the words that are read a second time, for which one quoting is not enough.
func (p place) guardCode(file *syntax.File) {
	syntax.Walk(file, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.CallExpr:
			p.guardCall(file, node.Args)
		case *syntax.UnaryTest:
			if node.Op == syntax.TsVarSet || node.Op == syntax.TsRefVar {
				p.require(node, onlyPlain)
			}
		case *syntax.Assign:
			p.guardIndex(node.Index)
		case *syntax.ArrayElem:
			p.guardIndex(node.Index)
		case *syntax.DeclClause: // a flag such as -i has values evaluated, and a word that is no assignment becomes one
			if slices.ContainsFunc(node.Args, func(arg *syntax.Assign) bool { return arg.Naked }) {
				p.require(node, onlyPlain)
			}
		case *syntax.Redirect:
			if node.Op == syntax.DplOut || node.Op == syntax.DplIn { // bash expands that word twice
				p.require(node.Word, onlyPlain)
			}
		}
		return true
	})
}

func (p place) guardIndex(index syntax.ArithmExpr) {
	if index != nil {
		p.arithmetic(index)
	}
}

// guardCall looks for a shell or an interpreter in every argument, since any program may be one that runs another.
func (p place) guardCall(file *syntax.File, args []*syntax.Word) {
	isCommand := true // the word may be what is run
	for i, arg := range args {
		program, rest := path.Base(unquoted(arg)), args[i+1:]
		isShell := listed(shells, program) || shellVariable().MatchString(sourceOf(arg))
		flags, operands := splitShellArguments(rest)
		switch {
		case isShell && len(operands) > 0 && slices.ContainsFunc(flags, scriptFlag().MatchString):
			p.nested(operands[:1])
			return
		case isCommand && program == "eval":
			p.nested(rest)
			return
		case isCommand && (isShell || (listed("source .", program) && len(operands) > 0)) && readsInput(flags, operands):
			p.require(file, onlyPlain) // any part of the line may be what feeds it
		case isCommand && listed(rereaders, program):
			for _, word := range rest {
				p.require(word, onlyPlain)
			}
		}
		for j := 1; j < len(rest); j++ {
			if codeFlag().MatchString(program + " " + unquoted(rest[j-1])) {
				p.require(rest[j], onlyPlain)
			}
		}
		isCommand = isCommand && listed(launchers, path.Base(unquoted(args[0])))
	}
}

// splitShellArguments returns a shell's own flags, and the words from its script on.
func splitShellArguments(args []*syntax.Word) (flags []string, operands []*syntax.Word) {
	for i := 0; i < len(args); i++ {
		arg := unquoted(args[i])
		if !strings.HasPrefix(arg, "-") && !strings.HasPrefix(arg, "+") {
			return flags, args[i:]
		}
		flags = append(flags, arg)
		if flagWithValue().MatchString(arg) {
			i++
		}
	}
	return flags, nil
}

// readsInput reports whether a shell with these arguments takes its script from a pipe.
func readsInput(flags []string, operands []*syntax.Word) bool {
	if len(operands) == 0 || slices.Contains(flags, "-s") {
		return true
	}
	script := sourceOf(operands[0])
	return strings.HasPrefix(script, "<(") || strings.HasPrefix(script, "/dev/")
}

// nested is for the words that make up the script of another shell. A value is quoted for its place in that script, and then
// for its place in the word.
func (p place) nested(words []*syntax.Word) {
	var script []string
	known := true
	for _, word := range words {
		script = append(script, unquoted(word))
		known = known && !slices.ContainsFunc(word.Parts, hasEscapes)
	}
	inner := place{quotings: make([]quoting, len(p.quotings)), outer: asItIs}
	if source := strings.Join(script, " "); known && strings.ContainsFunc(source, isMark) {
		_ = inner.script(source) // the values in a script that cannot be parsed must be plain
	}
	for _, word := range words {
		p.precede(word, func(mark int) quoting {
			if inner.quotings[mark] == nil {
				return onlyPlain
			}
			return inner.quotings[mark]
		})
	}
}

// hasEscapes reports whether a part is in $'…', whose escapes could stand for any syntax.
func hasEscapes(part syntax.WordPart) bool {
	quoted, ok := part.(*syntax.SglQuoted)
	return ok && quoted.Dollar
}

// require has the values in a node pass a test before they are quoted.
func (p place) require(node syntax.Node, test quoting) {
	p.precede(node, func(int) quoting { return test })
}

// precede puts another quoting before that of each placeholder in a node.
func (p place) precede(node syntax.Node, first func(mark int) quoting) {
	for _, r := range sourceOf(node) {
		if mark := int(r - firstMark); isMark(r) && p.quotings[mark] != nil {
			p.quotings[mark] = then(first(mark), p.quotings[mark])
		}
	}
}
