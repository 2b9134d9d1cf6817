package tamper

import (
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"mvdan.cc/sh/v3/syntax"
)

// These bound a scan, as a script can call itself with ever longer arguments.
const (
	maxValues = 64   // for one word or variable
	maxLength = 4096 // of one value
	maxVisits = 4096
)

// scanner follows a command line to the files that it runs. It reads each file as it was, unless the file is new.
type scanner struct {
	before, after Tree
	variables     map[string][]string // every value that a shell variable may have, as a pattern
	functions     map[string]function
	visited       map[string]bool // what has been followed already, so that a cycle ends

	words          map[string]bool     // the words of all commands
	guarded        map[string]bool     // the scripts that decide whether the check passes
	programs       map[string]bool     // the files that it runs to test them
	packageScripts map[string][]string // the names of the scripts that it runs, for each package.json
}

func newScanner(before, after Tree) *scanner {
	return &scanner{
		before: before, after: after, variables: map[string][]string{}, functions: map[string]function{},
		visited: map[string]bool{}, words: map[string]bool{}, guarded: map[string]bool{}, programs: map[string]bool{},
		packageScripts: map[string][]string{},
	}
}

// function is a shell function, and the script that defines it.
type function struct {
	body   *syntax.Stmt
	script string
}

// place says where and how a command runs.
type place struct {
	dirs   []string // each folder that may be its working directory
	script string   // the file that holds the command, if one does
	args   []string // the positional parameters of that script, or of the function that holds the command
	// observed says that something else examines the command's output, as is done with a program under test.
	observed bool
}

// firstVisit reports whether this is the first time that a thing is followed from a place.
func (s *scanner) firstVisit(at place, thing ...string) bool {
	key := strings.Join(slices.Concat(at.dirs, at.args, thing), "\x00")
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
		} else if strings.ContainsAny(pattern, "*?[{") {
			for _, file := range s.before.Paths() {
				if matches, _ := doublestar.Match(full, file); matches {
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

// walkApart follows statements that run in a shell of their own.
func (s *scanner) walkApart(at place, observed bool, statements ...*syntax.Stmt) {
	at.observed = at.observed || observed
	for _, statement := range statements {
		s.walk(statement, &at)
	}
}

// walk follows the commands under a node in order. A cd or shift among them changes at.
func (s *scanner) walk(root syntax.Node, at *place) {
	syntax.Walk(root, func(node syntax.Node) bool {
		switch n := node.(type) {
		case *syntax.Subshell:
			s.walkApart(*at, false, n.Stmts...)
			return false
		case *syntax.CmdSubst:
			s.walkApart(*at, true, n.Stmts...)
			return false
		case *syntax.ProcSubst:
			s.walkApart(*at, true, n.Stmts...)
			return false
		case *syntax.BinaryCmd:
			if n.Op == syntax.Pipe || n.Op == syntax.PipeAll {
				s.pipe(n.X, n.Y, *at)
				return false
			}
		case *syntax.FuncDecl:
			if n.Name != nil {
				s.functions[n.Name.Value] = function{n.Body, at.script}
			}
			return false
		case *syntax.Assign:
			if n.Name != nil && n.Value != nil {
				s.variables[n.Name.Value] = s.expand(n.Value.Parts, *at)
			} else if n.Name != nil && n.Array != nil {
				s.variables[n.Name.Value] = nil
				for _, element := range n.Array.Elems {
					if element.Value != nil {
						s.variables[n.Name.Value] = append(s.variables[n.Name.Value], s.expand(element.Value.Parts, *at)...)
					}
				}
			}
		case *syntax.WordIter:
			var values []string
			for _, item := range n.Items {
				values = slices.Concat(append(s.commandLines([]*syntax.Word{item}, *at), values)...)
			}
			s.variables[n.Name.Value] = values
		case *syntax.Stmt:
			if call, ok := n.Cmd.(*syntax.CallExpr); ok && len(call.Args) > 0 {
				s.call(call, n.Redirs, at)
			}
			for _, r := range n.Redirs {
				if list, ok := r.Word.Parts[0].(*syntax.ProcSubst); ok && len(list.Stmts) > 0 {
					s.readInto(n, s.printed(list.Stmts[0], *at))
				} else if r.Op == syntax.RdrIn {
					s.readInto(n, s.wordsIn(s.expand(r.Word.Parts, *at), *at))
				}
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
	var dirs []string
	for _, line := range s.commandLines(words, *at) {
		switch {
		case len(line) > 1 && (line[0] == "cd" || line[0] == "pushd") && line[len(line)-1] != "-":
			dirs = append(dirs, line[len(line)-1])
		case len(line) > 0 && (line[0] == "cd" || line[0] == "popd"):
			dirs = append(dirs, "/", "/"+path.Dir(at.script))
		case len(line) > 0 && line[0] == "shift":
			count, _ := strconv.Atoi(line[len(line)-1])
			at.args = at.args[min(max(count, 1), len(at.args)):]
		default:
			s.command(line, inner)
		}
	}
	if len(dirs) > 0 {
		*at = at.enter(dirs...)
	}
}

// callFunction follows a call of a shell function.
func (s *scanner) callFunction(name string, args []string, at place) {
	f := s.functions[name]
	// A library that gives no verdict, and whose output another script examines, is the program under test.
	if at.observed && f.script != at.script && !judgeName().MatchString(f.script) && !mayJudge().MatchString(s.read(f.script)) {
		delete(s.guarded, f.script)
	}
	at.args = args
	if s.firstVisit(at, "function", name) {
		s.walk(f.body, &at)
	}
}
