package catalog

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf16"

	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

const (
	// menuBudget is what the enum and its description may take of tools/list, in bytes of JSON.
	menuBudget = 9_800
	// minRoom is what the description gets when the enum is over the budget by itself. The enum stays whole, because
	// a client that checks it would otherwise refuse a real template.
	minRoom = 1_500

	menuHead = "The template, which sets the worker's role and tools."
	menuTail = "\n%d more are not described here: TemplateList searches them all."
)

// Menu returns subagent_type's enum, and its description: a line for each template, as many as fit.
func (c *Catalog) Menu() (types []string, description string) {
	types = typesOf(c.entries)
	room := menuBudget - jsonSize(menuHead+menuTail)
	for _, typ := range types {
		room -= jsonSize(typ) + len(`"",`)
	}
	if room < 0 {
		room = minRoom
	}
	var lines []string
	var missing int
	for _, width := range []int{300, 160, 90} {
		if lines, missing = c.menuLines(width, room); missing == 0 {
			return types, menuHead + strings.Join(lines, "")
		}
	}
	return types, menuHead + strings.Join(lines, "") + fmt.Sprintf(menuTail, missing)
}

// menuLines returns a line for each entry, empty where it does not fit. The built-in templates are served first and
// never shortened: they are the ones that suit any task.
func (c *Catalog) menuLines(width, room int) (lines []string, missing int) {
	lines = make([]string, len(c.entries))
	missing = len(c.entries)
	for _, builtIn := range []bool{true, false} {
		for i, entry := range c.entries {
			if (entry.Source == BuiltIn) != builtIn {
				continue
			}
			summary := entry.Summary()
			if !builtIn {
				summary = text.Shorten(summary, width)
			}
			line := "\n- " + strings.TrimSuffix(entry.Template.Type+": "+summary, ": ")
			if room -= jsonSize(line); room < 0 {
				return lines, missing
			}
			lines[i] = line
			missing--
		}
	}
	return lines, missing
}

// Summary returns the description on one line, without the examples that many files end it with.
func (e Entry) Summary() string {
	whole := text.Line(strings.ReplaceAll(e.Template.Description, `\n`, " "), 1000)
	end := len(whole)
	for _, marker := range []string{"<example", "<Example", "Examples:", "Example:", "examples:", "EXAMPLES:"} {
		if i := strings.Index(whole[:end], marker); i >= 0 {
			end = i
		}
	}
	if end == len(whole) {
		return whole
	}
	// What announces the examples ("Specifically:", "Here are some") goes with them.
	summary := strings.TrimSpace(whole[:end])
	if stop := strings.LastIndex(summary, ". "); stop >= 0 && !strings.HasSuffix(summary, ".") && len(summary)-stop < 30 {
		summary = summary[:stop+1]
	}
	return cmp.Or(summary, whole)
}

// jsonSize returns the most bytes that s can take in any client's JSON encoding.
func jsonSize(s string) (size int) {
	for _, r := range s {
		switch {
		case slices.Contains([]rune{'"', '\\', '\n'}, r):
			size += 2
		case r < ' ' || r > '~' || r == '<' || r == '>' || r == '&':
			size += len(`\u0000`) * max(utf16.RuneLen(r), 1)
		default:
			size++
		}
	}
	return size
}
