package batch

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"mvdan.cc/sh/v3/syntax"

	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

// While a check is parsed, a character of Unicode's private use stands in for each placeholder. To the shell it is plain text.
const (
	firstMark = '\U00100000'
	maxMarks  = 1000
	// maxCheck keeps the parser's recursion small, and a filled-in check within what a process can be given.
	maxCheck = 100 << 10
)

var (
	wholeNumber = text.Regexp(`^-?(0|[1-9]\d*)$`)
	plainWord   = text.Regexp(`^[\pL\d_./][\pL\d_./:+@-]*$`)
	escape      = text.Regexp(`(?s)\\.`)
	// openVariable matches a short variable right before a placeholder, whose name a bare value would go on with.
	openVariable = text.Regexp(`\$\w+[\x{100000}-\x{10FFFD}]`)
)

// A quoting writes a value so that, in one place of a command, it is that text and nothing else. It fails if no form is.
type quoting func(value string) (string, error)

// check is a command with placeholders.
type check struct {
	texts    []string // what stands before each placeholder, and then the rest
	names    []string
	quotings []quoting
}

// Check returns a member's check, in which each value is one word or a part of one.
func (i Item) Check(pattern string) (string, error) {
	values := i.values()
	check, err := parseCheck(pattern, values)
	if err != nil {
		return "", err
	}
	return check.fill(values)
}

func (c check) fill(values map[string]string) (string, error) {
	var command strings.Builder
	for i, name := range c.names {
		quoted, err := c.quotings[i](values[name])
		if err != nil {
			return "", fmt.Errorf("cannot be put in the check, where {%s} %w", name, err)
		}
		command.WriteString(c.texts[i] + quoted)
		if command.Len() > maxCheck {
			return "", fmt.Errorf("would make its check longer than %d KiB: let the check read it from a file", maxCheck>>10)
		}
	}
	return command.String() + c.texts[len(c.names)], nil
}

// parseCheck finds the placeholders for the keys of values, and the quoting that each needs where it stands.
func parseCheck(pattern string, values map[string]string) (c check, err error) {
	var marked strings.Builder
	end := 0
	for _, at := range braces().FindAllStringIndex(pattern, -1) {
		name := nameIn(pattern[at[0]:at[1]])
		if _, ok := values[name]; !ok {
			continue
		}
		before := pattern[end:at[0]]
		if strings.HasSuffix(before, "$") && !strings.HasSuffix(before, `\$`) {
			if name == strings.ToUpper(name) || strings.Contains(pattern, name+"=") || strings.Contains(pattern, "for "+name+" ") {
				continue // the shell's variable
			}
			// As an unset variable it would be empty, and a check such as "test -f" would always pass.
			return c, fmt.Errorf("in the check, ${%s} could be the shell's variable or a placeholder: write $%[1]s or {%[1]s}", name)
		}
		marked.WriteString(before + string(firstMark+rune(len(c.names))))
		c.texts = append(c.texts, before)
		c.names = append(c.names, name)
		end = at[1]
	}
	c.texts = append(c.texts, pattern[end:])
	if len(c.names) == 0 {
		return c, nil
	}
	if len(c.names) > maxMarks || len(pattern) > maxCheck || strings.ContainsFunc(pattern, isMark) {
		return c, errors.New("the check is too long or too odd for placeholders: put it in a script, and pass that the values")
	}
	c.quotings = make([]quoting, len(c.names))
	if err := (place{quotings: c.quotings, outer: asItIs}).script(marked.String() + pattern[end:]); err != nil {
		return c, fmt.Errorf("the check cannot be parsed (%w), so no value can be put in safely: correct it", err)
	}
	if i := slices.IndexFunc(c.quotings, func(q quoting) bool { return q == nil }); i >= 0 {
		return c, fmt.Errorf("in the check, {%s} stands where no value can be quoted (after a backslash, in backquotes, "+
			"in ${…} or as a name): make it an argument of a command, or use $(…)", c.names[i])
	}
	return c, nil
}

func isMark(r rune) bool { return r >= firstMark }

// place is a part of a check's syntax tree. Walking it sets the quotings of the placeholders in it, and leaves nil those that
// stand where none is known to be safe.
type place struct {
	quotings []quoting
	outer    quoting // what the surroundings ask of a value, after it is quoted for its own place
}

// script walks a whole command line.
func (p place) script(source string) error {
	file, err := syntax.NewParser(syntax.KeepComments(true)).Parse(strings.NewReader(source), "")
	if err != nil {
		return err
	}
	p.walk(file)
	p.guardCode(file)
	return nil
}

func (p place) walk(root syntax.Node) {
	syntax.Walk(root, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.Comment:
			p.set(node.Text, func(string) (string, error) { return "", nil })
		case *syntax.Word:
			p.parts(node.Parts, singleQuoted)
			return false
		case *syntax.Redirect:
			if node.Op == syntax.Hdoc || node.Op == syntax.DashHdoc {
				p.hereDocument(node)
				return false
			}
		case *syntax.ArithmCmd, *syntax.LetClause, *syntax.CStyleLoop:
			p.arithmetic(node)
			return false
		case *syntax.BinaryTest:
			if listed("-eq -ne -lt -le -gt -ge", node.Op.String()) {
				p.arithmetic(node)
				return false
			}
		}
		return true
	})
}

// parts walks the parts of a word, of a string in double quotes or of a here-document. bare is for the text among them.
func (p place) parts(parts []syntax.WordPart, bare quoting) {
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			p.set(withoutEscaped(part.Value), bare)
		case *syntax.SglQuoted:
			if part.Dollar {
				p.set(withoutEscaped(strings.ReplaceAll(part.Value, `\c`, `\`)), between(`'`, `$'`)) // \c takes the next character too
			} else {
				p.set(part.Value, func(value string) (string, error) { return escapeQuotes(value), nil })
			}
		case *syntax.DblQuoted:
			p.parts(part.Parts, between(`"`, `"`))
		case *syntax.CmdSubst:
			if !part.Backquotes {
				p.walk(part)
			}
		case *syntax.ProcSubst:
			p.walk(part)
		case *syntax.ArithmExp:
			p.arithmetic(part)
		}
	}
}

// withoutEscaped drops each backslash with the character after it, since a backslash would undo the start of a quoting.
func withoutEscaped(literal string) string { return escape().ReplaceAllString(literal, "") }

// arithmetic admits only numbers, because the shell evaluates even a quoted value there. A command within it may be given
// any value that runs nothing if the command prints it.
func (p place) arithmetic(root syntax.Node) {
	syntax.Walk(root, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.Lit:
			p.set(node.Value, onlyNumber)
		case *syntax.SglQuoted:
			p.set(node.Value, onlyNumber)
		case *syntax.CmdSubst:
			p.parts([]syntax.WordPart{node}, nil)
			p.require(node, noSubscript)
			return false
		}
		return true
	})
}

// hereDocument admits the values that cannot end it.
func (p place) hereDocument(redirect *syntax.Redirect) {
	if redirect.Hdoc == nil {
		return
	}
	end := unquoted(redirect.Word)
	outer := p.outer
	p.outer = func(value string) (string, error) {
		// Bash takes any line of a document within $(…) that starts with its delimiter for its end.
		mayEndIt := strings.Contains(value, end) || (value != "" && strings.Contains(end, value))
		if mayEndIt || strings.ContainsFunc(value, unicode.IsControl) {
			return "", errors.New("stands in a here-document, which a line break or its delimiter could end: use <<< in its place")
		}
		return outer(value)
	}
	switch {
	case sourceOf(redirect.Word) != end: // with quotes in the delimiter, nothing is expanded
		p.set(redirect.Hdoc.Lit(), asItIs)
	case !openVariable().MatchString(sourceOf(redirect.Hdoc)):
		escaper := strings.NewReplacer(`\`, `\\`, `$`, `\$`, "`", "\\`")
		p.parts(redirect.Hdoc.Parts, func(value string) (string, error) { return escaper.Replace(value), nil })
	}
}

// set gives each placeholder in a text its quoting.
func (p place) set(marked string, q quoting) {
	for _, r := range marked {
		if isMark(r) {
			p.quotings[r-firstMark] = then(q, p.outer)
		}
	}
}

func then(first, second quoting) quoting {
	return func(value string) (string, error) {
		value, err := first(value)
		if err != nil {
			return "", err
		}
		return second(value)
	}
}

func asItIs(value string) (string, error) { return value, nil }

func escapeQuotes(value string) string { return strings.ReplaceAll(value, `'`, `'\''`) }

func singleQuoted(value string) (string, error) { return `'` + escapeQuotes(value) + `'`, nil }

// between is for a value within other quotes, which it closes and opens again around single ones.
func between(closing, opening string) quoting {
	return func(value string) (string, error) { return closing + `'` + escapeQuotes(value) + `'` + opening, nil }
}

func onlyNumber(value string) (string, error) {
	if !wholeNumber().MatchString(value) {
		return "", errors.New("stands in arithmetic, which takes only a whole number: compare it with [ … ] in its place")
	}
	return value, nil
}

func noSubscript(value string) (string, error) {
	if strings.Contains(value, "[") && strings.ContainsAny(value, "$`") {
		return onlyNumber(value)
	}
	return value, nil
}

func onlyPlain(value string) (string, error) {
	if !plainWord().MatchString(value) {
		return "", errors.New("becomes part of a program's code, which takes only a plain name: " +
			"pass it to that code as an argument or a variable")
	}
	return value, nil
}

func sourceOf(node syntax.Node) string {
	var source strings.Builder
	if syntax.NewPrinter().Print(&source, node) == nil {
		return source.String()
	}
	syntax.Walk(node, func(node syntax.Node) bool { // the printer takes only whole commands and words
		if word, ok := node.(*syntax.Word); ok {
			source.WriteString(sourceOf(word) + " ")
			return false
		}
		return true
	})
	return source.String()
}

// unquoted returns a word as its program gets it, with "_" for each expansion.
func unquoted(word *syntax.Word) string { return unquotedParts(word.Parts, "") }

// unquotedParts is unquoted for parts in which a backslash escapes only the given characters, or any if none are given.
func unquotedParts(parts []syntax.WordPart, escapable string) string {
	var out strings.Builder
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			out.WriteString(escape().ReplaceAllStringFunc(part.Value, func(escaped string) string {
				if escapable == "" || strings.ContainsAny(escaped[1:2], escapable) {
					return escaped[1:]
				}
				return escaped
			}))
		case *syntax.SglQuoted:
			out.WriteString(part.Value)
		case *syntax.DblQuoted:
			out.WriteString(unquotedParts(part.Parts, "$`\"\\"))
		default:
			out.WriteString("_")
		}
	}
	return out.String()
}
