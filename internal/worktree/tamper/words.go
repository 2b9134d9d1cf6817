package tamper

import (
	"path"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// commandLines returns each list of arguments that words may expand to.
func (s *scanner) commandLines(words []*syntax.Word, at place) [][]string {
	lines := [][]string{nil}
	for _, word := range words {
		var longer [][]string
		for _, value := range s.expand(word.Parts, at) {
			fields := []string{value}
			if splitsIntoFields(word.Parts[0]) {
				fields = strings.Fields(value)
			}
			for _, line := range lines {
				longer = append(longer, slices.Concat(line, fields))
			}
		}
		lines = longer[:min(len(longer), maxValues)]
	}
	return lines
}

// splitsIntoFields reports whether a part of a word is an unquoted variable, or "$@".
func splitsIntoFields(part syntax.WordPart) bool {
	if quoted, ok := part.(*syntax.DblQuoted); ok && len(quoted.Parts) == 1 {
		p, ok := quoted.Parts[0].(*syntax.ParamExp)
		return ok && p.Param != nil && p.Param.Value == "@"
	}
	_, unquoted := part.(*syntax.ParamExp)
	return unquoted
}

// variable returns the values that a variable or positional parameter may have.
func (s *scanner) variable(name string, at place) []string {
	if (name == "@" || name == "*") && len(at.args) > 0 {
		return []string{strings.Join(at.args, " ")}
	}
	if n, _ := strconv.Atoi(name); n > 0 && n <= len(at.args) {
		return at.args[n-1 : n]
	}
	return s.variables[name]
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
		case *syntax.CmdSubst:
			if len(p.Stmts) == 1 {
				options = s.printed(p.Stmts[0], at)
			}
		case *syntax.ParamExp:
			if p.Param != nil {
				options = s.variable(p.Param.Value, at)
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
