package tamper

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// readInto gives names to the variable of a loop such as `while read name`, if the statement is one.
func (s *scanner) readInto(statement *syntax.Stmt, names []string) {
	loop, ok := statement.Cmd.(*syntax.WhileClause)
	if ok && len(loop.Cond) > 0 && programOf(loop.Cond[0]) == "read" {
		args := loop.Cond[0].Cmd.(*syntax.CallExpr).Args
		s.variables[args[len(args)-1].Lit()] = names
	}
}

// pipe follows "from | to".
func (s *scanner) pipe(from, to *syntax.Stmt, at place) {
	s.walkApart(at, !slices.Contains([]string{"tee", "tail", "head", "cat"}, programOf(to)), from)
	s.readInto(to, s.printed(from, at))
	s.walkApart(at, false, to)
	switch {
	case programOf(to) == "xargs":
		for _, words := range s.commandLines(to.Cmd.(*syntax.CallExpr).Args, at) {
			if i := slices.Index(words, "-I"); i >= 0 && i+1 < len(words) {
				words = slices.Delete(words, i, i+2)
			}
			s.runForEach(s.printed(from, at), words, at)
		}
	case programOf(from) == "cat" && shellName().MatchString(programOf(to)):
		args := from.Cmd.(*syntax.CallExpr).Args
		s.runScripts(args[len(args)-1].Lit(), nil, at, true)
	}
}

// printed returns the names, as patterns, that a statement prints if it lists files. The later commands of a pipe are
// taken for filters.
func (s *scanner) printed(statement *syntax.Stmt, at place) (names []string) {
	switch cmd := statement.Cmd.(type) {
	case *syntax.BinaryCmd:
		if cmd.Op == syntax.Pipe {
			return s.printed(cmd.X, at)
		}
	case *syntax.CallExpr:
		for _, words := range s.commandLines(cmd.Args, at) {
			if len(words) > 0 {
				names = append(names, s.listed(words[0], words[1:], at)...)
			}
		}
	}
	return names
}

// listed returns the names, as patterns, that a program prints with these arguments.
func (s *scanner) listed(program string, args []string, at place) (names []string) {
	switch program {
	case "echo", "printf":
		return operands(args)
	case "find":
		return foundBy(args)
	case "cat":
		return s.wordsIn(operands(args), at)
	case "ls":
		for _, operand := range operands(args) {
			names = append(names, operand)
			for _, file := range s.find(operand+"/*", at) {
				names = append(names, path.Base(file))
			}
		}
	case "git":
		if len(args) > 0 && args[0] == "ls-files" {
			for _, operand := range operands(args[1:]) {
				names = append(names, "**/"+operand, operand+"/**")
			}
		}
	}
	return names
}

// wordsIn returns the words in files.
func (s *scanner) wordsIn(patterns []string, at place) (words []string) {
	for _, pattern := range patterns {
		for _, file := range s.find(pattern, at) {
			words = append(words, strings.Fields(s.read(file))...)
		}
	}
	return words
}

// foundBy returns patterns for the files that find finds with these arguments.
func foundBy(args []string) (patterns []string) {
	name := cmp.Or(option(args, "-name", "-iname"), "*")
	for _, root := range args {
		if isOption(root) {
			break
		}
		patterns = append(patterns, root+"/**/"+name)
	}
	return patterns
}

// runForEach follows a command, as find and xargs run it, with each of names in the place of {} or else at its end.
func (s *scanner) runForEach(names, words []string, at place) {
	if !slices.ContainsFunc(words, func(word string) bool { return strings.Contains(word, "{}") }) {
		words = append(slices.Clip(words), "{}")
	}
	for _, name := range names[:min(len(names), maxValues)] {
		filled := slices.Clone(words)
		for i, word := range filled {
			filled[i] = strings.ReplaceAll(word, "{}", name)
		}
		s.command(filled, at)
	}
}
