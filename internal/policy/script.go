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

// script is all that a command line shows of what it would do.
type script struct {
	line      string
	sandboxed bool
	// err says why the line could not be read. Nothing else is then complete.
	err error
	// opaque names a construct that could run or change something unseen.
	opaque string
	// blind says that the file of some redirection is not known.
	blind      bool
	commands   []*command
	redirected []*call  // the files of redirections
	files      []*call  // those, and the files that known programs read or write
	mentioned  []*call  // other programs' arguments, taken for paths
	entered    []string // where cd leads
	gitReads   []int    // where in line each simple command starts that runs git only to read
}

func (s *script) readsOnly() bool {
	return s.err == nil && s.opaque == "" && !s.blind &&
		allRead(s.commands) &&
		!slices.ContainsFunc(s.redirected, func(file *call) bool { return file.Kind == Write })
}

func allRead(commands []*command) bool {
	return !slices.ContainsFunc(commands, func(c *command) bool { return !c.readsOnly })
}

// dirs are the directories that the shell may be in at some point. "" is one that is not known.
type dirs []string

func (d dirs) or(other dirs) dirs {
	if slices.Equal(d, other) {
		return d
	}
	if both := union(d, other); len(both) <= maxDirs {
		return both
	}
	return dirs{d[0], ""}
}

// outcome is where the shell may be after a statement has succeeded, and after it has failed.
type outcome struct{ ok, failed dirs }

func (o outcome) either() dirs { return o.ok.or(o.failed) }

// scanner walks one piece of shell source and adds what it finds to a script.
type scanner struct {
	*script
	guard    *Guard
	source   string
	depth    int
	indirect bool // what it finds is run by another program, in that one's way
	altered  bool // a setting may change what the programs that it finds do
}

func (g *Guard) parse(line string, sandboxed bool) *script {
	s := scanner{script: &script{line: line, sandboxed: sandboxed}, guard: g}
	s.scan(line, dirs{g.Dir()})
	return s.script
}

func (s scanner) scan(source string, at dirs) {
	if s.source = source; nesting(source) > maxBrackets {
		s.err = errors.New("it is nested too deeply")
		return
	}
	file, err := syntax.NewParser().Parse(strings.NewReader(source), "")
	if err != nil {
		s.err = cmp.Or(s.err, err)
		return
	}
	// Shells and the parser disagree on these, so one could see a comment or text where the other sees a command.
	if strings.ContainsAny(source, "\r\x00") {
		s.unclear("a control character")
	} else if strings.Contains(source, "\\\n") && (strings.Contains(source, "#") || strings.Contains(source, "<<")) {
		s.unclear("a continued line beside a comment or here-document")
	}
	s.statements(file.Stmts, at)
}

// nesting returns how deeply brackets nest, since the parser's stack has no limit of its own.
func nesting(source string) (deepest int) {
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

func (s scanner) unclear(what string) { s.opaque = cmp.Or(s.opaque, what) }

// deeper returns the scanner for a nested part, and whether that may be scanned.
func (s scanner) deeper() (scanner, bool) {
	if s.depth++; s.depth > maxDepth || len(s.commands) > maxCommands {
		s.err = cmp.Or(s.err, errors.New("it is too long or nested too deeply"))
	}
	return s, s.err == nil
}

func (s scanner) statements(list []*syntax.Stmt, at dirs) outcome {
	result := outcome{at, at}
	for _, stmt := range list {
		result = s.statement(stmt, result.either(), nil)
	}
	return result
}

// statement scans one statement. Its standard input is the output of feed, if that is a simple command.
func (s scanner) statement(stmt *syntax.Stmt, at dirs, feed []word) outcome {
	result := outcome{at, at}
	if list, ok := stmt.Cmd.(*syntax.BinaryCmd); ok && len(stmt.Redirs) == 0 {
		result = s.list(list, at) // a long list is not deep nesting
	} else if s, ok := s.deeper(); ok {
		in := input{feed: feed}
		for _, redirect := range stmt.Redirs {
			in = s.redirection(redirect, stmt, at, in)
		}
		result = s.compound(stmt.Cmd, at, in)
	}
	switch {
	case stmt.Background:
		return outcome{at, at}
	case stmt.Negated:
		return outcome{result.failed, result.ok}
	}
	return result
}

func (s scanner) list(list *syntax.BinaryCmd, at dirs) outcome {
	x := s.statement(list.X, at, nil)
	switch list.Op {
	case syntax.AndStmt:
		y := s.statement(list.Y, x.ok, nil)
		return outcome{y.ok, x.failed.or(y.failed)}
	case syntax.OrStmt:
		y := s.statement(list.Y, x.failed, nil)
		return outcome{x.ok.or(y.ok), y.failed}
	default:
		var feed []word
		withErrors := list.Op != syntax.Pipe || slices.ContainsFunc(list.X.Redirs, func(r *syntax.Redirect) bool { return r.Word.Lit() != "/dev/null" })
		if first, ok := list.X.Cmd.(*syntax.CallExpr); ok && !withErrors {
			feed = s.words(first.Args)
		}
		s.statement(list.Y, at, feed)
		return outcome{at, at}
	}
}

func (s scanner) compound(node syntax.Command, at dirs, in input) outcome {
	switch node := node.(type) {
	case nil:
	case *syntax.CallExpr:
		s.nested(node, at)
		return s.simple(node, at, in)
	case *syntax.DeclClause:
		s.nested(node, at)
		s.declaration(node)
	case *syntax.Block:
		return s.statements(node.Stmts, at)
	case *syntax.Subshell:
		s.statements(node.Stmts, at)
	case *syntax.IfClause, *syntax.CaseClause, *syntax.TimeClause, *syntax.BinaryCmd:
		at = s.nested(node, at)
	case *syntax.ForClause, *syntax.WhileClause:
		if after := s.nested(node, at); !slices.Equal(after, at) {
			s.unclear("cd in a loop")
			at = after.or(dirs{""})
		}
	default:
		s.unclear("a function, arithmetic or [[ ]]")
		at = s.nested(node, at)
	}
	return outcome{at, at}
}

// nested scans every statement and expansion within a node, and returns where the shell may be after them.
func (s scanner) nested(root syntax.Node, at dirs) dirs {
	syntax.Walk(root, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.Stmt:
			at = at.or(s.statement(node, at, nil).either())
			return false
		case *syntax.CmdSubst:
			if node.Backquotes && strings.ContainsAny(sourceOf(s.source, node), `\#`) {
				s.unclear("escapes within backquotes")
			}
			s.statements(node.Stmts, at)
			return false
		case *syntax.ProcSubst:
			s.statements(node.Stmts, at)
			return false
		}
		if what := hiddenEffect(node); what != "" {
			s.unclear(what)
		}
		return true
	})
	return at
}

// hiddenEffect names a part of a word or loop that can set a variable, or run a command held in one.
func hiddenEffect(node syntax.Node) string {
	switch node := node.(type) {
	case *syntax.ArithmExp, *syntax.CStyleLoop, *syntax.ArrayExpr, *syntax.ExtGlob:
		return "arithmetic, an array or an extended glob"
	case *syntax.Assign:
		if node.Index != nil {
			return "an array"
		}
	case *syntax.WordIter:
		if !harmlessVariable(node.Name.Value, false) {
			return "setting " + node.Name.Value
		}
	case *syntax.SglQuoted:
		if node.Dollar && strings.Contains(node.Value, "'") {
			return "a quote within $'…'"
		}
	case *syntax.ParamExp:
		plain := node.Exp == nil || listed(":- - :+ + # ## % %%", node.Exp.Op.String()) && (node.Exp.Word == nil || node.Exp.Word.Lit() != "")
		if !plain || node.Excl || node.Index != nil || node.Slice != nil || node.Repl != nil {
			return "a complex ${…}"
		}
	}
	return ""
}

func (s scanner) words(nodes []*syntax.Word) []word {
	words := make([]word, len(nodes))
	for i, node := range nodes {
		words[i] = readWord(s.source, node)
	}
	return words
}

// input is what a command is known to get on its standard input.
type input struct {
	feed []word // the command before it in a pipe
	text string // a here-document or here-string
}

func (s scanner) redirection(r *syntax.Redirect, stmt *syntax.Stmt, at dirs, in input) input {
	s.nested(r, at)
	if r.N != nil && (len(r.N.Value) > 1 || r.N.Value[0] == '{') {
		s.unclear("a named or two-digit file descriptor")
	}
	target, kind := readWord(s.source, r.Word), Write
	switch r.Op {
	case syntax.Hdoc, syntax.DashHdoc:
		if r.Hdoc == nil || len(r.Hdoc.Parts) == 0 {
			return input{}
		}
		return input{text: cmp.Or(r.Hdoc.Lit(), readWord(s.source, r.Hdoc).text)}
	case syntax.WordHdoc:
		return input{text: target.text}
	case syntax.DplIn, syntax.DplOut:
		if target.literal() && strings.Trim(target.text, "0123456789-") == "" && len(target.text) == 1 {
			return input{text: in.text}
		}
	case syntax.RdrIn:
		kind = Read
	case syntax.RdrAll, syntax.AppAll:
		if stmt.Cmd != nil && stmt.Cmd.End().After(r.Pos()) {
			s.unclear("words after &>") // to a plain sh they are a new command
		}
	default:
	}
	files, known := s.paths(kind, target, at)
	s.blind = s.blind || !known || target.glob
	s.redirected, s.files = append(s.redirected, files...), append(s.files, files...)
	return input{text: in.text}
}

// paths returns the files that a word may name, and whether those are all.
func (s scanner) paths(kind Kind, w word, at dirs) (files []*call, known bool) {
	switch {
	case w.dynamic || w.home && s.guard.Home == "":
		return nil, false
	case listed("/dev/null /dev/stdout /dev/stderr", w.text):
		return nil, true
	case w.home:
		w.text = s.guard.Home + w.text[1:]
	}
	if fsx.IsRooted(w.text) {
		at = dirs{s.guard.Dir()}
	}
	known = !w.glob || !w.mayClimb()
	for _, dir := range at {
		if dir == "" {
			known = false
			continue
		}
		files = append(files, s.guard.newCall(s.guard.fileAt(kind, dir, w.text)))
	}
	return files, known
}
