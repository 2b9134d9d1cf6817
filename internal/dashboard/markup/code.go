package markup

import (
	"strings"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"
)

// maxColoured is how many bytes at the start of a text are coloured.
const maxColoured = 128 << 10

// Code shows a block of code in colour, with a button that copies it.
func Code(language, code string) g.Node {
	return h.Div(h.Class("codeblock"),
		h.Button(h.Type("button"), h.Class("button copy"), plain("Copy")),
		h.Pre(h.Code(Colour(language, strings.TrimRight(code, "\n")))),
	)
}

// Colour marks the comments, strings, numbers and keywords of code, or the lines of a diff. The language is a name such as
// "python", or a file's path. Code in a language that it does not know stays plain.
func Colour(language, code string) g.Node {
	next := scannerFor(language)
	if next == nil {
		return plain(code)
	}
	var nodes g.Group
	shown := 0
	for at := 0; at < min(len(code), maxColoured); {
		class, size := next(code, at)
		if class != "" {
			nodes = append(nodes, plain(code[shown:at]), h.Span(h.Class("tok-"+class), plain(code[at:at+size])))
			shown = at + size
		}
		at += size
	}
	return append(nodes, plain(code[shown:]))
}

// A scanner returns the class of the token at a place in code, or "" if it is plain, and its size, which is at least 1.
type scanner func(code string, at int) (class string, size int)

func scanDiff(code string, at int) (string, int) {
	line := firstLine(code[at:])
	switch {
	case line == "":
		return "", 1
	case strings.HasPrefix(line, "@@"):
		return "comment", len(line)
	case line[0] == '+':
		return "added", len(line)
	case line[0] == '-':
		return "removed", len(line)
	}
	return "", len(line)
}

func (s *syntax) scan(code string, at int) (string, int) {
	rest := code[at:]
	afterSpace := at == 0 || code[at-1] <= ' '
	switch first := rest[0]; {
	case s.comment != "" && strings.HasPrefix(rest, s.comment) && (afterSpace || s.comment != "#"): // not $# or a#b
		return "comment", len(firstLine(rest))
	case s.open != "" && strings.HasPrefix(rest, s.open):
		return "comment", through(rest, len(s.open), s.close)
	case strings.IndexByte(s.quotes, first) >= 0:
		return "string", quoted(rest)
	case !inWord(first):
		return "", 1
	}
	size := 1
	for size < len(rest) && inWord(rest[size]) {
		size++
	}
	word := rest[:size]
	if s.anyCase {
		word = strings.ToLower(word)
	}
	switch {
	case word[0] <= '9':
		return "number", size
	case listed(s.keywords, word):
		return "keyword", size
	}
	return "", size
}

func inWord(c byte) bool {
	return c == '_' || c >= 0x80 || '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'z'
}

// firstLine returns a text up to its first line break.
func firstLine(s string) string {
	line, _, _ := strings.Cut(s, "\n")
	return strings.TrimSuffix(line, "\r")
}

// through returns where the first end at or after from is over, or else the length of s.
func through(s string, from int, end string) int {
	if i := strings.Index(s[from:], end); i >= 0 {
		return from + i + len(end)
	}
	return len(s)
}

// quoted returns the size of the string literal that starts s. Only one in backquotes or three quotes goes past its line.
func quoted(s string) int {
	if s[0] == '`' {
		return through(s, 1, "`")
	}
	if len(s) >= 3 && s[1] == s[0] && s[2] == s[0] {
		return through(s, 3, s[:3])
	}
	for i := 1; i < len(s); i++ {
		switch s[i] {
		case '\\':
			if i+1 < len(s) && s[i+1] >= ' ' {
				i++
			}
		case '\r', '\n':
			return i
		case s[0]:
			return i + 1
		}
	}
	return len(s)
}

// listed reports whether a word is among words, which have spaces between them.
func listed(words, word string) bool {
	for listed := range strings.SplitSeq(words, " ") {
		if listed == word {
			return word != ""
		}
	}
	return false
}
