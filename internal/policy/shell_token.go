package policy

import (
	"path"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

const (
	digits = "0123456789"
	// innerSpace stands for a space within a token, so that an allow rule never takes 'git status' for two tokens.
	innerSpace = "\x00"
)

// token is a shell word after quote removal.
type token struct {
	text    string
	dynamic bool // only the running shell knows its value; text holds its expansions as they were written
	glob    bool // it has an unquoted *, ? or […]
	tilde   bool // it starts with a "~" that the shell expands to the home directory
}

func (t token) literal() bool { return !t.dynamic && !t.glob }

func (t token) isGlob() bool { return t.glob }

func (t token) isFlag() bool { return len(t.text) > 1 && t.text[0] == '-' }

// mayExpandToFlag reports whether the token is a glob that could match a file with a name such as "-o".
func (t token) mayExpandToFlag() bool { return t.glob && strings.ContainsAny(t.text[:1], "*?[-") }

// mayMatchParent reports whether a glob could lead to a parent folder, as ".*" does in some shells.
func (t token) mayMatchParent() bool {
	expanded := false
	for name := range strings.SplitSeq(t.text, "/") {
		expanded = expanded || strings.ContainsAny(name, "*?[")
		matches, err := path.Match(strings.ReplaceAll(name, "[!", "[^"), "..")
		if expanded && strings.HasPrefix(name, ".") && (matches || err != nil || strings.Contains(name, "[")) {
			return true
		}
	}
	return false
}

// program returns the name of the program that the token may run, wherever that is installed.
func (t token) program() string {
	return strings.TrimSuffix(strings.ToLower(path.Base(strings.ReplaceAll(t.text, `\`, "/"))), ".exe")
}

// trustedName returns the token without its folder, if that is the system's: /bin/ls is ls, and ./ls is not.
func (t token) trustedName() string {
	if dir, name := path.Split(t.text); dir == "/usr/bin/" || dir == "/bin/" {
		return name
	}
	return t.text
}

// join returns the tokens as one text, with space in place of each space within a token.
func join(tokens []token, space string) string {
	texts := make([]string, len(tokens))
	for i, t := range tokens {
		texts[i] = strings.ReplaceAll(t.text, " ", space)
	}
	return strings.Join(texts, " ")
}

func consistsOf(text, characters string) bool { return strings.Trim(text, characters) == "" }

func (p parser) tokens(words []*syntax.Word) []token {
	tokens := make([]token, len(words))
	for i, word := range words {
		tokens[i] = p.token(word)
	}
	return tokens
}

// token removes a word's quotes, and notes which expansions the shell would apply to it.
func (p parser) token(word *syntax.Word) (t token) {
	var text, unquoted strings.Builder // unquoted holds only what no quote or backslash covers
	expansion := func(part syntax.WordPart) {
		t.dynamic = true
		text.WriteString(sourceOf(p.source, part))
	}
	for _, part := range word.Parts {
		switch part := part.(type) {
		case *syntax.Lit:
			unescape(&text, &unquoted, part.Value, "")
		case *syntax.SglQuoted:
			t.dynamic = t.dynamic || part.Dollar
			text.WriteString(part.Value)
		case *syntax.DblQuoted:
			t.dynamic = t.dynamic || part.Dollar
			for _, inner := range part.Parts {
				if lit, ok := inner.(*syntax.Lit); ok {
					unescape(&text, nil, lit.Value, "$`\"\\")
				} else {
					expansion(inner)
				}
			}
		default:
			expansion(part)
		}
	}
	t.text = text.String()
	t.glob = wildcard("*[*]*", unquoted.String()) || strings.ContainsAny(unquoted.String(), "*?")
	t.dynamic = t.dynamic || wildcard("*{*,*}*", unquoted.String()) || wildcard("*{*..*}*", unquoted.String())
	if first, ok := word.Parts[0].(*syntax.Lit); ok && strings.HasPrefix(first.Value, "~") {
		t.tilde = strings.HasPrefix(first.Value, "~/") || (first.Value == "~" && len(word.Parts) == 1)
		t.dynamic = t.dynamic || !t.tilde // as in ~user
	}
	return t
}

// unescape writes value to text without the backslashes that quote one of escapable, or anything if that is empty.
// It also writes the bytes that were not escaped to unquoted, unless that is nil.
func unescape(text, unquoted *strings.Builder, value, escapable string) {
	for i := 0; i < len(value); i++ {
		if value[i] == '\\' && i+1 < len(value) && (escapable == "" || strings.IndexByte(escapable, value[i+1]) >= 0) {
			i++
		} else if unquoted != nil {
			unquoted.WriteByte(value[i])
		}
		text.WriteByte(value[i])
	}
}

func sourceOf(source string, node syntax.Node) string {
	end := min(int(node.End().Offset()), len(source))
	return source[min(int(node.Pos().Offset()), end):end]
}
