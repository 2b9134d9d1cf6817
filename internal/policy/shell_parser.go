package policy

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
)

// These bound the work that one line can cause.
const (
	maxDepth    = 64
	maxBrackets = 1000
	maxCommands = 2000
	maxDirs     = 8
)

// script is a parsed command line: every command in it, however nested, and the files that they are seen to touch.
type script struct {
	line            string
	sandboxed       bool
	err             error  // why the line could not be parsed; the fields below are then incomplete
	unsupported     string // the first construct that could run or change something that the parser cannot see
	unknownRedirect bool   // the file of some redirection is not known
	commands        []*command
	redirects       []*call   // the files of redirections
	files           []*call   // those, and the files that known programs read or write
	possibleFiles   []*call   // the arguments of other programs, in case they are paths
	cdTargets       []string  // the real paths that cd enters
	gitCalls        []GitCall // the commands that run git only to read
}

// understood reports whether commands and redirects list everything that the line does.
func (s *script) understood() bool { return s.err == nil && s.unsupported == "" && !s.unknownRedirect }

func (s *script) readsOnly() bool {
	return s.understood() && allReadOnly(s.commands) && all(s.redirects, func(file *call) bool { return file.Kind != Write })
}

// cwdSet lists the directories that the shell may be in at one point of a line. Relative paths are judged in each.
type cwdSet []string

// unknownDir is the member of a cwdSet for a directory that cannot be told from the line.
const unknownDir = ""

func (c cwdSet) merge(other cwdSet) cwdSet {
	if slices.Equal(c, other) {
		return c
	}
	if both := union(c, other); len(both) <= maxDirs {
		return both
	}
	return cwdSet{c[0], unknownDir}
}

// cwdAfter is where the shell may be after a statement. "cd a && x" runs x only in a, and "cd a; x" in either place.
type cwdAfter struct{ success, failure cwdSet }

func (a cwdAfter) either() cwdSet { return a.success.merge(a.failure) }

// parser walks the syntax tree of one piece of shell source, and adds what it finds to a script. It is passed by value,
// so a change to its other fields holds only for the part of the tree below.
type parser struct {
	*script
	guard     *Guard
	source    string // the line, or a script within it such as the argument of "sh -c"
	depth     int
	indirect  bool // the commands found are command.indirect
	unsafeEnv bool // a variable is set that may change what the commands found do
}

func (g *Guard) parse(line string, sandboxed bool) *script {
	p := parser{script: &script{line: line, sandboxed: sandboxed}, guard: g}
	start := g.CommandDir()
	if start != g.Dir() { // it is judged as a cd into it would be
		p.cdTargets = append(p.cdTargets, start)
		p.files = append(p.files, g.newCall(Action{Kind: Read, Target: start}))
	}
	p.parseSource(line, cwdSet{start})
	return p.script
}

func (p parser) parseSource(source string, cwd cwdSet) {
	if bracketDepth(source) > maxBrackets {
		p.err = errors.New("it is nested too deeply")
		return
	}
	file, err := syntax.NewParser().Parse(strings.NewReader(source), "")
	if err != nil {
		p.err = cmp.Or(p.err, err)
		return
	}
	// Shells and package syntax disagree on these, so one could see a comment or text where the other sees a command.
	if strings.ContainsAny(source, "\r\x00") {
		p.markUnsupported("a control character")
	} else if strings.Contains(source, "\\\n") && (strings.Contains(source, "#") || strings.Contains(source, "<<")) {
		p.markUnsupported("a continued line beside a comment or here-document")
	}
	p.source = source
	p.statements(file.Stmts, cwd)
}

// bracketDepth returns how deeply brackets nest, since package syntax sets no limit on its own recursion.
func bracketDepth(source string) (deepest int) {
	depth := 0
	for i := range len(source) {
		switch source[i] {
		case '(', '{':
			depth++
			deepest = max(deepest, depth)
		case ')', '}':
			depth = max(depth-1, 0)
		}
	}
	return deepest
}

func (p parser) markUnsupported(construct string) { p.unsupported = cmp.Or(p.unsupported, construct) }

// descend returns the parser for a nested part, and false if parsing has failed or has reached its limits.
func (p parser) descend() (parser, bool) {
	if p.depth++; p.depth > maxDepth || len(p.commands) > maxCommands {
		p.err = cmp.Or(p.err, errors.New("it is too long or nested too deeply"))
	}
	return p, p.err == nil
}

func (p parser) statements(list []*syntax.Stmt, cwd cwdSet) cwdAfter {
	after := cwdAfter{cwd, cwd}
	for _, stmt := range list {
		after = p.statement(stmt, after.either(), stdin{})
	}
	return after
}

func (p parser) statement(stmt *syntax.Stmt, cwd cwdSet, in stdin) cwdAfter {
	after := cwdAfter{cwd, cwd}
	if binary, ok := stmt.Cmd.(*syntax.BinaryCmd); ok && len(stmt.Redirs) == 0 {
		after = p.binary(binary, cwd) // a long list does not count as deep nesting
	} else if p, ok := p.descend(); ok {
		for _, redirect := range stmt.Redirs {
			in = p.redirection(redirect, stmt, cwd, in)
		}
		after = p.command(stmt.Cmd, cwd, in)
	}
	switch {
	case stmt.Background:
		return cwdAfter{cwd, cwd}
	case stmt.Negated:
		return cwdAfter{success: after.failure, failure: after.success}
	}
	return after
}

// binary parses "x && y", "x || y" and "x | y".
func (p parser) binary(node *syntax.BinaryCmd, cwd cwdSet) cwdAfter {
	x := p.statement(node.X, cwd, stdin{})
	switch node.Op {
	case syntax.AndStmt:
		y := p.statement(node.Y, x.success, stdin{})
		return cwdAfter{success: y.success, failure: x.failure.merge(y.failure)}
	case syntax.OrStmt:
		y := p.statement(node.Y, x.failure, stdin{})
		return cwdAfter{success: x.success.merge(y.success), failure: y.failure}
	}
	var in stdin
	onlyStdout := node.Op == syntax.Pipe && all(node.X.Redirs, func(r *syntax.Redirect) bool { return r.Word.Lit() == "/dev/null" })
	if producer, ok := node.X.Cmd.(*syntax.CallExpr); ok && onlyStdout {
		in.pipedFrom = p.tokens(producer.Args)
	}
	p.statement(node.Y, cwd, in)
	return cwdAfter{cwd, cwd}
}

func (p parser) command(node syntax.Command, cwd cwdSet, in stdin) cwdAfter {
	switch node := node.(type) {
	case nil:
	case *syntax.CallExpr:
		p.walk(node, cwd)
		return p.simpleCommand(node, cwd, in)
	case *syntax.DeclClause:
		p.walk(node, cwd)
		p.declaration(node)
	case *syntax.Block:
		return p.statements(node.Stmts, cwd)
	case *syntax.Subshell:
		p.statements(node.Stmts, cwd)
	case *syntax.IfClause, *syntax.CaseClause, *syntax.TimeClause, *syntax.BinaryCmd:
		cwd = p.walk(node, cwd)
	case *syntax.ForClause, *syntax.WhileClause:
		if after := p.walk(node, cwd); !slices.Equal(after, cwd) {
			p.markUnsupported("cd in a loop")
			cwd = after.merge(cwdSet{unknownDir})
		}
	default:
		p.markUnsupported("a function, arithmetic or [[ ]]")
		cwd = p.walk(node, cwd)
	}
	return cwdAfter{cwd, cwd}
}

// walk parses every statement and expansion within a node, and returns where the shell may be after them.
func (p parser) walk(root syntax.Node, cwd cwdSet) cwdSet {
	syntax.Walk(root, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.Stmt:
			cwd = cwd.merge(p.statement(node, cwd, stdin{}).either())
		case *syntax.CmdSubst:
			if node.Backquotes && strings.ContainsAny(sourceOf(p.source, node), `\#`) {
				p.markUnsupported("escapes within backquotes")
			}
			p.statements(node.Stmts, cwd)
		case *syntax.ProcSubst:
			p.statements(node.Stmts, cwd)
		default:
			p.markUnsupported(hiddenEffect(node))
			return true
		}
		return false
	})
	return cwd
}

// hiddenEffect names a part of a word or loop that can set a variable, or run a command held in one, or returns "".
func hiddenEffect(node syntax.Node) string {
	switch node := node.(type) {
	case *syntax.ArithmExp, *syntax.CStyleLoop, *syntax.ArrayExpr, *syntax.ExtGlob:
		return "arithmetic, an array or an extended glob"
	case *syntax.Assign:
		if node.Index != nil {
			return "an array"
		}
	case *syntax.WordIter:
		if !isSafeVariable(node.Name.Value, false) {
			return "setting " + node.Name.Value
		}
	case *syntax.SglQuoted:
		if node.Dollar && strings.Contains(node.Value, "'") {
			return "a quote within $'…'"
		}
	case *syntax.ParamExp:
		exp := node.Exp
		plain := exp == nil || (listed(":- - :+ + # ## % %%", exp.Op.String()) && (exp.Word == nil || exp.Word.Lit() != ""))
		if !plain || node.Excl || node.Index != nil || node.Slice != nil || node.Repl != nil {
			return "a complex ${…}"
		}
	}
	return ""
}

// stdin is what a command is known to get on its standard input.
type stdin struct {
	pipedFrom []token // the simple command before it in a pipe
	hereDoc   string  // a here-document or here-string
}

// redirection records the file of a redirection, and returns the command's standard input after it.
func (p parser) redirection(r *syntax.Redirect, stmt *syntax.Stmt, cwd cwdSet, in stdin) stdin {
	p.walk(r, cwd)
	if r.N != nil && (len(r.N.Value) > 1 || r.N.Value[0] == '{') {
		p.markUnsupported("a named or two-digit file descriptor")
	}
	target := p.token(r.Word)
	kind := Write
	switch r.Op {
	case syntax.Hdoc, syntax.DashHdoc:
		if r.Hdoc == nil || len(r.Hdoc.Parts) == 0 {
			return stdin{}
		}
		return stdin{hereDoc: cmp.Or(r.Hdoc.Lit(), p.token(r.Hdoc).text)}
	case syntax.WordHdoc:
		return stdin{hereDoc: target.text}
	case syntax.DplIn, syntax.DplOut:
		if target.literal() && len(target.text) == 1 && consistsOf(target.text, digits+"-") { // a descriptor, as in 2>&1
			return stdin{hereDoc: in.hereDoc}
		}
	case syntax.RdrIn:
		kind = Read
	case syntax.RdrAll, syntax.AppAll:
		if stmt.Cmd != nil && stmt.Cmd.End().After(r.Pos()) {
			p.markUnsupported("words after &>") // to a plain sh they are a new command
		}
	}
	files, known := p.filesOf(kind, target, cwd)
	p.unknownRedirect = p.unknownRedirect || !known || target.glob
	p.redirects = append(p.redirects, files...)
	p.files = append(p.files, files...)
	return stdin{hereDoc: in.hereDoc}
}

// filesOf returns a Read or Write call for each file that a token may name, and whether it can name no other.
func (p parser) filesOf(kind Kind, t token, cwd cwdSet) (files []*call, known bool) {
	switch {
	case t.dynamic || (t.tilde && p.guard.Home == ""):
		return nil, false
	case listed("/dev/null /dev/stdout /dev/stderr", t.text):
		return nil, true
	case t.tilde:
		t.text = p.guard.Home + t.text[1:]
	}
	if fsx.IsRooted(t.text) {
		cwd = cwdSet{p.guard.Dir()}
	}
	for _, dir := range cwd {
		if dir != unknownDir {
			files = append(files, p.guard.newCall(p.guard.fileAt(kind, dir, t.text)))
		}
	}
	for _, file := range files {
		file.path.credentials = kind == Read && !p.sandboxed && p.guard.showsCredentials(file.Action)
	}
	return files, !slices.Contains(cwd, unknownDir) && (!t.glob || !t.mayMatchParent())
}
