package install

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tailscale/hujson"

	"github.com/mcpsubagents/mcp-subagents/internal/args"
)

// jsonSyntax is JSON that may have comments and trailing commas.
type jsonSyntax struct{}

func (jsonSyntax) parse(source string, entryPath []string) (o outline, err error) {
	if args.TooDeep([]byte(source)) {
		return o, lineError{1, fmt.Sprintf("it nests more than %d levels", args.MaxDepth)}
	}
	root, err := hujson.Parse([]byte(source + "\n")) // The parser needs a last comment's line to end.
	if err != nil {
		if _, err := hujson.Parse([]byte(source + "\n{}")); err == nil {
			return o, nil // It is empty, or all comments.
		}
		return o, jsonError(source, err)
	}
	if root.Value.Kind() != '{' {
		return o, lineError{lineAt(source, root.StartOffset), "the file must hold one object, in { }"}
	}
	o.blocks = jsonBlocks(root, nil, entryPath)
	root.Standardize()
	decoder := json.NewDecoder(bytes.NewReader(root.Pack()))
	decoder.UseNumber()
	return o, decoder.Decode(&o.values)
}

// jsonError keeps the parser's line and cause, but not the text that it quotes, which may be a key.
func jsonError(source string, err error) lineError {
	var line int
	_, _ = fmt.Sscanf(err.Error(), "hujson: line %d", &line) // The parser has no type for its errors.
	cause, _, _ := strings.Cut(cmp.Or(errors.Unwrap(err), err).Error(), "literal: ")
	if cause == "invalid " {
		cause = "a name or value is not valid JSON (is a quote missing, or a \\ not doubled?)"
	}
	return lineError{min(line, lineAt(source, len(strings.TrimRight(source, space)))), cause}
}

func jsonBlocks(value hujson.Value, path, entryPath []string) []block {
	object, ok := value.Value.(*hujson.Object)
	if !ok || (!under(entryPath, path) && !under(path, entryPath)) {
		return nil
	}
	own := block{path: path, span: span{value.StartOffset, value.EndOffset}, braces: true}
	var inner []block
	for _, pair := range object.Members {
		name := pair.Name.Value.(hujson.Literal).String()
		m := member{path: child(path, name), start: pair.Name.StartOffset, value: span{pair.Value.StartOffset, pair.Value.EndOffset}}
		if list, ok := pair.Value.Value.(*hujson.Array); ok {
			for _, item := range list.Elements {
				if item.Value.Kind() == '"' {
					m.items = append(m.items, span{item.StartOffset, item.EndOffset})
				}
			}
		}
		own.members = append(own.members, m)
		inner = slices.DeleteFunc(inner, func(b block) bool { return under(b.path, m.path) }) // A repeated name hides the first.
		inner = append(inner, jsonBlocks(pair.Value, m.path, entryPath)...)
	}
	return append([]block{own}, inner...)
}

// add makes the outermost object that is missing on the way to path and starts again, until only the key is missing.
func (jsonSyntax) add(d *document, path []string, value string) {
	switch b := d.innermost(path); {
	case len(d.blocks) == 0:
		d.load(endLine(d.source, d.newline) + "{}" + d.newline)
	case len(b.path) < len(path)-1:
		d.write(path[:len(b.path)+1], "{}")
	default:
		addMember(d, b, literal(path[len(path)-1])+": "+value)
		return
	}
	d.write(path, value)
}

// addMember adds text as the last member of b, on a line of its own, after any comments on the member before it.
func addMember(d *document, b block, text string) {
	source := d.source
	outer := indentAt(source, b.start)
	indent := outer + "  "
	if top := d.blocks[0].members; len(top) > 0 {
		indent = outer + cmp.Or(indentAt(source, top[0].start), "  ")
	}
	needsComma := -1
	if len(b.members) > 0 {
		last := b.members[len(b.members)-1]
		if lineStart(source, last.start) > b.start {
			indent = indentAt(source, last.start)
		}
		if _, trailing := commaAfter(source, last.value.end); trailing {
			text += ","
		} else {
			needsComma = last.value.end
		}
	}
	at := lineEnd(source, len(strings.TrimRight(source[:b.end-1], space)))
	if at >= b.end { // The closing brace is on that line.
		at = b.end - 1
		text += d.newline + outer
	}
	source = source[:at] + d.newline + indent + text + source[at:]
	if needsComma >= 0 {
		source = source[:needsComma] + "," + source[needsComma:]
	}
	d.load(source)
}

// endLine returns source with its last line ended.
func endLine(source, newline string) string {
	if source == "" || strings.HasSuffix(source, "\n") {
		return source
	}
	return source + newline
}
