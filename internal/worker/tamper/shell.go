package tamper

import (
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// These bound a scan, as a script can call itself with ever longer arguments.
const (
	maxValues = 32   // for one word or variable
	maxLength = 4096 // of one value
	maxVisits = 4096
)

// scanner follows a command line to the files that it runs. It reads each file as it was, unless the file is new.
type scanner struct {
	before, after Tree
	variables     map[string][]string // every value that a shell variable may have, as a pattern
	functions     map[string]bool     // the names of the shell's functions
	visited       map[string]bool     // what has been followed already, so that a cycle ends

	guarded        map[string]bool     // the scripts that decide whether the check passes
	programs       map[string]bool     // the files that it runs to test them
	packageScripts map[string][]string // the names of the scripts that it runs, for each package.json
}

func newScanner(before, after Tree) *scanner {
	return &scanner{
		before: before, after: after, variables: map[string][]string{}, functions: map[string]bool{}, visited: map[string]bool{},
		guarded: map[string]bool{}, programs: map[string]bool{}, packageScripts: map[string][]string{},
	}
}

// place says where and how a command runs.
type place struct {
	dirs   []string // each folder that may be its working directory
	script string   // the file that holds the command, if one does
	// observed says that something else examines the command's output, as is done with a program under test.
	observed bool
}

// firstVisit reports whether this is the first time that a thing is followed from a place.
func (s *scanner) firstVisit(at place, thing ...string) bool {
	key := strings.Join(slices.Concat(at.dirs, thing), "\x00")
	if at.observed {
		key += "\x00observed"
	}
	first := !s.visited[key] && len(s.visited) < maxVisits
	s.visited[key] = true
	return first
}

func (s *scanner) treeOf(file string) Tree {
	if s.before.Has(file) {
		return s.before
	}
	return s.after
}

func (s *scanner) read(file string) string { return s.treeOf(file).Read(file) }

// find returns the files that a name or pattern stands for.
func (s *scanner) find(pattern string, at place) (files []string) {
	for _, full := range at.enter(pattern).dirs {
		if s.treeOf(full).Has(full) {
			files = append(files, full)
		} else if strings.ContainsAny(pattern, "*?[") {
			for _, file := range s.before.Paths() {
				if matches, _ := path.Match(full, file); matches {
					files = append(files, file)
				}
			}
		}
	}
	return files
}

// enter returns the place after a change of directory to any of dirs.
func (at place) enter(dirs ...string) place {
	var entered []string
	for _, from := range at.dirs {
		for _, dir := range dirs {
			if strings.HasPrefix(dir, "/") { // See scanner.expand.
				entered = append(entered, path.Join(".", dir))
			} else if to := path.Join(from, dir); !strings.HasPrefix(to, "..") {
				entered = append(entered, to)
			}
		}
	}
	slices.Sort(entered)
	entered = slices.Compact(entered)
	at.dirs = entered[:min(len(entered), maxValues)]
	return at
}

// shell follows the commands in shell source, as far as it can be parsed.
func (s *scanner) shell(source string, at place) {
	if !s.firstVisit(at, "shell", source) {
		return
	}
	for statement, err := range syntax.NewParser().StmtsSeq(strings.NewReader(source)) {
		if err != nil {
			return
		}
		s.walk(statement, &at)
	}
}

// walk follows the commands under a node in order. A cd among them changes at.
func (s *scanner) walk(root syntax.Node, at *place) {
	apart := func(observed bool, statements ...*syntax.Stmt) {
		inner := *at
		inner.observed = inner.observed || observed
		for _, statement := range statements {
			s.walk(statement, &inner)
		}
	}
	syntax.Walk(root, func(node syntax.Node) bool {
		switch n := node.(type) {
		case *syntax.Subshell:
			apart(false, n.Stmts...)
			return false
		case *syntax.CmdSubst:
			apart(true, n.Stmts...)
			return false
		case *syntax.ProcSubst:
			apart(true, n.Stmts...)
			return false
		case *syntax.BinaryCmd:
			if n.Op == syntax.Pipe || n.Op == syntax.PipeAll {
				apart(!slices.Contains([]string{"tee", "tail", "head", "cat"}, programOf(n.Y)), n.X)
				apart(false, n.Y)
				if call, ok := n.X.Cmd.(*syntax.CallExpr); ok && programOf(n.X) == "cat" && shellName.MatchString(programOf(n.Y)) {
					s.runScripts(call.Args[len(call.Args)-1].Lit(), nil, *at, true)
				}
				return false
			}
		case *syntax.FuncDecl:
			if n.Name != nil {
				s.functions[n.Name.Value] = true
			}
		case *syntax.Assign:
			if n.Name != nil && n.Value != nil {
				s.variables[n.Name.Value] = s.expand(n.Value.Parts, *at)
			}
		case *syntax.WordIter:
			var values []string
			for _, item := range n.Items {
				values = append(values, s.expand(item.Parts, *at)...)
			}
			s.variables[n.Name.Value] = values
		case *syntax.Stmt:
			if call, ok := n.Cmd.(*syntax.CallExpr); ok && len(call.Args) > 0 {
				s.call(call, n.Redirs, at)
			}
		}
		return true
	})
}

// programOf returns the first word of a simple command, or "" if the statement is none.
func programOf(statement *syntax.Stmt) string {
	if call, ok := statement.Cmd.(*syntax.CallExpr); ok && len(call.Args) > 0 {
		return call.Args[0].Lit()
	}
	return ""
}

// call follows one simple command, once for each value that its words may have.
func (s *scanner) call(call *syntax.CallExpr, redirects []*syntax.Redirect, at *place) {
	inner := *at
	words := slices.Clone(call.Args)
	for _, r := range redirects {
		toFile := r.Op == syntax.RdrOut || r.Op == syntax.AppOut || r.Op == syntax.RdrAll
		if target := r.Word.Lit(); toFile && (r.N == nil || r.N.Value == "1") {
			inner.observed = inner.observed || (target != "/dev/null" && !strings.Contains(target, "log"))
		} else if r.Op == syntax.RdrIn { // An interpreter with no other script runs its input.
			words = append(words, r.Word)
		}
	}
	lines := [][]string{nil}
	for _, word := range words {
		var longer [][]string
		for _, value := range s.expand(word.Parts, *at) {
			fields := []string{value}
			if _, unquoted := word.Parts[0].(*syntax.ParamExp); unquoted {
				fields = strings.Fields(value)
			}
			for _, line := range lines {
				longer = append(longer, slices.Concat(line, fields))
			}
		}
		lines = longer[:min(len(longer), maxValues)]
	}
	var dirs []string
	for _, line := range lines {
		switch {
		case len(line) > 1 && (line[0] == "cd" || line[0] == "pushd") && line[len(line)-1] != "-":
			dirs = append(dirs, line[len(line)-1])
		case len(line) > 0 && (line[0] == "cd" || line[0] == "popd"):
			dirs = append(dirs, "/", "/"+path.Dir(at.script))
		default:
			s.command(line, inner)
		}
	}
	if len(dirs) > 0 {
		*at = at.enter(dirs...)
	}
}

// expand returns the values that a word may have. What cannot be known at the start of a word is taken for the top of the
// workspace or the script's folder, as $(dirname "$0") and $ROOT mostly are. Such a value starts with a slash.
func (s *scanner) expand(parts []syntax.WordPart, at place) []string {
	values := []string{""}
	for i, part := range parts {
		var options []string
		switch p := part.(type) {
		case *syntax.Lit:
			options = []string{strings.ReplaceAll(p.Value, `\ `, " ")}
		case *syntax.SglQuoted:
			options = []string{p.Value}
		case *syntax.DblQuoted:
			options = s.expand(p.Parts, at)
		case *syntax.ParamExp:
			if p.Param != nil {
				options = s.variables[p.Param.Value]
			}
			if len(options) == 0 && p.Exp != nil && p.Exp.Word != nil && p.Exp.Op == syntax.DefaultUnsetOrNull {
				options = s.expand(p.Exp.Word.Parts, at)
			}
		}
		if len(options) == 0 && i == 0 {
			options = slices.Compact([]string{"/.", "/" + path.Dir(at.script)})
		} else if len(options) == 0 {
			options = []string{"*"}
		}
		var longer []string
		for _, value := range values {
			for _, option := range options {
				joined := value + option
				longer = append(longer, joined[:min(len(joined), maxLength)])
			}
		}
		values = longer[:min(len(longer), maxValues)]
	}
	return values
}
