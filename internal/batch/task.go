package batch

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/text"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
)

// wholeItem is the name in the placeholder for the item itself.
const wholeItem = "item"

// maxFilled bounds the bytes that one item adds to its prompt and check.
const maxFilled = 1 << 20

var (
	// braces matches what may be a placeholder. It is one if it holds wholeItem or the name of a field.
	braces = text.Regexp(`\{[^{}\n]+\}`)
	// likelyName matches the braces that were probably meant as a placeholder.
	likelyName = text.Regexp(`^\pL[\pL\d _-]*$`)
)

func nameIn(placeholder string) string { return placeholder[1 : len(placeholder)-1] }

// Prompt returns a member's prompt. One with no placeholder gets the item at its end.
func (i Item) Prompt(pattern string) string {
	values := i.values()
	filled := false
	prompt := braces().ReplaceAllStringFunc(pattern, func(placeholder string) string {
		value, ok := values[nameIn(placeholder)]
		if !ok {
			return placeholder
		}
		filled = true
		return value
	})
	if !filled {
		prompt += "\n\n" + values[wholeItem]
	}
	return journal.EscapeTags(prompt) // of the whole, since a tag could be put together from several values
}

// Task is the prompt and the check of a batch, with their placeholders.
type Task struct{ Prompt, Check string }

// names counts what stands in braces in the task.
func (t Task) names() map[string]int {
	names := map[string]int{}
	for _, placeholder := range braces().FindAllString(t.Prompt+"\n"+t.Check, -1) {
		names[nameIn(placeholder)]++
	}
	return names
}

// Fit returns items as the batch stores them, or the reason why one of them cannot be filled in. An item that lacks a field
// which others have and the task uses gets it as null, which is filled in as an empty cell is. The notes tell of likely mistakes.
// With no items, Fit finds what is wrong with the task whatever they will be.
func (t Task) Fit(items []Item) (fitted []Item, notes []string, err error) {
	names := t.names()
	known := map[string]string{wholeItem: ""}
	for _, item := range items {
		for name := range item.values() {
			known[name] = ""
		}
	}
	check, err := parseCheck(t.Check, known)
	if err != nil {
		return nil, nil, err
	}
	var used, unknown []string
	for _, name := range slices.Sorted(maps.Keys(names)) {
		if _, ok := known[name]; ok {
			used = append(used, name)
		} else if len(known) > 1 && likelyName().MatchString(name) && !strings.Contains(t.Check, "${"+name+"}") {
			unknown = append(unknown, "{"+name+"}")
		}
	}
	var all list
	incomplete := 0
	for n, item := range items {
		complete, err := item.fit(used, names, check)
		if err != nil {
			return nil, nil, fmt.Errorf("item %d, %q, %w", n+1, text.Shorten(item.String(), 80), err)
		}
		if complete != item {
			incomplete++
		}
		if err := all.add(complete); err != nil {
			return nil, nil, err
		}
	}
	if incomplete > 0 {
		notes = append(notes, fmt.Sprintf("A field that a placeholder names is missing from %d of the items, and is empty there.", incomplete))
	}
	if len(unknown) > 0 {
		notes = append(notes, fmt.Sprintf("No item has a field for %s, so that stays as text. The placeholders are {%s}.",
			text.Line(strings.Join(unknown, ", "), 200), text.Line(strings.Join(slices.Sorted(maps.Keys(known)), "}, {"), 400)))
	}
	return all.items, notes, nil
}

// fit returns the item with each of the used fields. counts says how often each is filled in.
func (i Item) fit(used []string, counts map[string]int, check check) (Item, error) {
	values := i.values()
	size := 0
	for _, name := range used {
		value, has := values[name]
		size += counts[name] * len(value)
		if has {
			continue
		}
		object, ok := i.object()
		if !ok {
			return "", fmt.Errorf("has no fields, so {%s} cannot be filled in: make all items objects", name)
		}
		fields := strings.TrimSpace(strings.TrimSuffix(strings.TrimSpace(object.Raw), "}"))
		if fields != "{" {
			fields += ","
		}
		i = Item(fields) + Text(name) + ":null}"
	}
	if size > maxFilled {
		return "", fmt.Errorf("would add more than %d MiB to its prompt and check: use fewer placeholders", maxFilled>>20)
	}
	_, err := check.fill(values)
	return i, err
}
