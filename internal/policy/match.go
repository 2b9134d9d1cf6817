package policy

import (
	"slices"
	"strings"
)

// ToolPattern spells a tool's name, or a pattern for names, as MCP tools are spelled for a model: with "_" for each
// character that providers refuse, "*" aside.
func ToolPattern(name string) string {
	return strings.Map(func(r rune) rune {
		if r == '*' || r == '-' || ('0' <= r && r <= '9') || ('A' <= r && r <= 'Z') || ('a' <= r && r <= 'z') {
			return r
		}
		return '_'
	}, name)
}

// MatchesTool reports whether a pattern, in which "*" stands for any text, names a tool in any letter case.
func MatchesTool(pattern, name string) bool {
	return wildcard(strings.ToLower(ToolPattern(pattern)), strings.ToLower(ToolPattern(name)))
}

// wildcard reports whether text matches pattern, in which "*" stands for any text.
func wildcard(pattern, text string) bool {
	if pattern != "" && text != "" && pattern[0] != '*' && pattern[0] != text[0] {
		return false // a shortcut for the most common case: a rule for another tool or program
	}
	literal, pattern, hasStar := strings.Cut(pattern, "*")
	text, ok := strings.CutPrefix(text, literal)
	if !ok || !hasStar {
		return ok && text == ""
	}
	for {
		if literal, pattern, hasStar = strings.Cut(pattern, "*"); !hasStar {
			return strings.HasSuffix(text, literal)
		}
		if _, text, ok = strings.Cut(text, literal); !ok {
			return false
		}
	}
}

// listed reports whether name is one of the space-separated words of list.
func listed(list, name string) bool {
	if !strings.Contains(list, name) { // a shortcut for the most common case
		return false
	}
	for item := range strings.SplitSeq(list, " ") {
		if item == name {
			return name != ""
		}
	}
	return false
}

// find returns the first item that passes test, or nil.
func find[T any](items []*T, test func(*T) bool) *T {
	if i := slices.IndexFunc(items, test); i >= 0 {
		return items[i]
	}
	return nil
}

// filter returns a new list of the items that pass test.
func filter[T any](items []T, test func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !test(item) })
}

// all reports whether every item passes test.
func all[T any](items []T, test func(T) bool) bool {
	return !slices.ContainsFunc(items, func(item T) bool { return !test(item) })
}
