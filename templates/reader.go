package templates

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/document"
	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

const maxWarnings = 20

// A reader builds a Template from a file's keys. Its methods return no errors: they call fail, which keeps the first.
type reader struct {
	path       string
	inPlugin   bool
	root       *document.Node
	formats    []*format      // those that detectFormats found; none for a file of our own
	allFormats []*format      // the variable formats, which a readFunc cannot name without an initialization cycle
	lines      map[string]int // where each folded key was last seen

	t           Template
	statedModes []policy.Mode // the modes that other tools' keys state
	deferred    []func()      // steps that run when all keys have been read
	warnings    []string
	err         error
}

func (r *reader) fail(n *document.Node, format string, args ...any) {
	if r.err == nil {
		r.err = document.Errorf(n.Line, "%s: %s", printable(n.Key), fmt.Sprintf(format, args...))
	}
}

// check calls fail with err, unless it is nil.
func (r *reader) check(n *document.Node, err error) {
	if err != nil {
		r.fail(n, "%v", err)
	}
}

func (r *reader) warn(n *document.Node, format string, args ...any) {
	if len(r.warnings) < maxWarnings {
		r.warnings = append(r.warnings, fmt.Sprintf("line %d: ", n.Line)+fmt.Sprintf(format, args...))
	}
}

func printable(s string) string { return text.Plain(text.Line(s, 60)) }

// read fills in r.t from the file's keys and its Markdown body, and validates it.
func (r *reader) read(body string) error {
	if r.root.Kind != document.Map && r.root.Kind != document.Null {
		return document.Errorf(r.root.Line, "expected keys with their values, such as name and description")
	}
	if strings.EqualFold(filepath.Base(r.path), "SKILL.md") {
		r.t = Template{Type: r.typeName(true), Description: flatText(r.root.Get("description")), Prompt: body}
		return nil
	}
	r.everyField(r.root, func(n *document.Node) bool {
		name := n.Name()
		read := r.keyReader(name)
		switch {
		case isRemoved(name):
			r.fail(n, "this key was removed, because a template owns both: move persona's text to prompt, "+
				"toolFilter's allow list to tools and its deny list to disallowed_tools")
		case n.Kind == document.Null:
		case r.inPlugin && (name == "hooks" || name == "mcpservers"):
			r.warn(n, "%s is ignored in a plugin's agent; to use it, copy the file to ~/.claude/agents", printable(n.Key))
		case read != nil:
			read(r, n)
		}
		return read != nil
	})
	if r.t.Prompt != "" && body != "" {
		r.t.Prompt += "\n\n"
	}
	r.t.Prompt += body
	r.t.Type = r.typeName(false)
	for _, finish := range r.deferred {
		finish()
	}
	for _, f := range r.formats {
		if f.finish != nil {
			f.finish(r)
		}
	}
	r.t.DisallowedTools = dedupeTools(r.t.DisallowedTools)
	r.applyStatedModes()
	if wrong, ok := errors.AsType[*fieldError](r.t.Validate()); ok && r.err == nil {
		return document.Errorf(r.lineOf(wrong.field), "%s", wrong)
	}
	return r.err
}

// A fieldTable holds the functions that read a nested map's entries, by folded key. Spaces separate a key's synonyms.
type fieldTable map[string]func(*document.Node)

// fields reads the entries of a nested map. It passes over the ignored keys, and those that have no value.
func (r *reader) fields(parent *document.Node, table fieldTable, ignored ...string) {
	r.everyField(parent, func(n *document.Node) bool {
		name := n.Name()
		if n.Kind == document.Null || slices.Contains(ignored, name) {
			return true
		}
		for synonyms, read := range table {
			if slices.Contains(strings.Fields(synonyms), name) {
				read(n)
				return true
			}
		}
		return false
	})
}

// everyField calls read for each entry of a map. It warns if read reports an unknown key, and fails on a key that is
// given twice with different values.
func (r *reader) everyField(parent *document.Node, read func(*document.Node) bool) {
	seen := map[string]*document.Node{}
	for _, n := range r.entries(parent) {
		name := n.Name()
		first := seen[name]
		seen[name] = n
		r.lines[name] = n.Line
		switch {
		case r.err != nil:
			return
		case !read(n):
			r.stray(parent, n)
		case first != nil && (first.Text != n.Text || len(first.Items)+len(n.Items) > 0):
			r.fail(n, "given twice, first on line %d; keep one", first.Line)
		}
	}
}

func isRemoved(key string) bool { return key == "persona" || key == "toolfilter" }

// lineOf finds a field such as react_config.max_iters, or else its nearest parent.
func (r *reader) lineOf(field string) int {
	for _, name := range slices.Backward(strings.Split(field, ".")) {
		if line := r.lines[document.Fold(name)]; line > 0 {
			return line
		}
	}
	return r.root.Line
}

// typeName returns the template's type: the key type or name if that is a valid one, else the file's name. In Markdown
// name comes first, because collections use type for a category.
func (r *reader) typeName(isSkill bool) string {
	name, typ := r.word(r.root.Get("name")), strings.TrimSpace(r.root.Get("type").Text)
	stated := cmp.Or(typ, name)
	if strings.EqualFold(filepath.Ext(r.path), ".md") {
		stated = cmp.Or(name, typ)
		if len(r.formats) > 0 && (typ == "subagent" || typ == "agent") {
			stated = name
		}
	}
	if isType(stated) {
		return stated
	}
	file := strings.TrimSuffix(filepath.Base(r.path), filepath.Ext(r.path))
	if isSkill {
		file = filepath.Base(filepath.Dir(r.path))
	}
	if second := filepath.Ext(file); strings.EqualFold(second, ".agent") || strings.EqualFold(second, ".chatmode") {
		file = strings.TrimSuffix(file, second)
	}
	return text.Head(strings.Join(strings.FieldsFunc(file, func(c rune) bool { return !isIdentifierRune(c) }), "-"), maxTypeSize)
}

// applyStatedModes makes the strictest mode that another tool's keys state override the leader's.
func (r *reader) applyStatedModes() {
	if len(r.statedModes) == 0 {
		return
	}
	r.statedModes = append(r.statedModes, policy.Mode(r.t.PermissionContext.Mode))
	for _, mode := range []policy.Mode{policy.Explore, policy.Default, policy.DontAsk, policy.AcceptEdits, policy.Bypass} {
		if slices.Contains(r.statedModes, mode) {
			r.t.PermissionContext.Mode = string(mode)
			r.t.OverrideLeaderMode = true
			return
		}
	}
}
