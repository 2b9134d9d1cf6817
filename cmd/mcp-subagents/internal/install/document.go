package install

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

// A syntax reads and extends one file format.
type syntax interface {
	// parse outlines source. It may leave out the blocks that neither lead to entryPath nor lie under it.
	parse(source string, entryPath []string) (outline, error)
	// add writes a key that d lacks, with a value that is already text.
	add(d *document, path []string, value string)
}

// An object is a JSON object or TOML table of the user's, which may hold anything.
type object = map[string]any

// An outline says what a file holds, and where.
type outline struct {
	values object
	blocks []block
}

// A block is a group of members: a JSON object, or a TOML table under a header or in braces.
type block struct {
	path    []string
	span    // the whole block if it has braces, and else its header
	braces  bool
	members []member
}

// A member is a key with its value.
type member struct {
	path  []string
	start int // of the key
	value span
	items []span // the strings in the value, if that is a list
}

type span struct{ start, end int }

// A document is a configuration file that is edited in place: an edit changes its own bytes and no others.
// Edits return no error. The first one that fails sets err, and the later ones do nothing.
type document struct {
	outline
	syntax    syntax
	entryPath []string // the entry that all edits are in
	source    string
	newline   string
	err       error
}

// A lineError is something in a file that keeps it from being edited.
type lineError struct {
	line  int
	cause string
}

func (e lineError) Error() string { return fmt.Sprintf("line %d: %s", e.line, e.cause) }

func parseDocument(format syntax, source string, entryPath []string) *document {
	d := &document{syntax: format, entryPath: entryPath, newline: "\n"}
	if strings.Contains(source, "\r\n") {
		d.newline = "\r\n"
	}
	d.load(source)
	return d
}

// load takes a new source. Since every edit ends here, none can leave a file that does not parse.
func (d *document) load(source string) {
	if d.err == nil {
		d.source = source
		d.outline, d.err = d.syntax.parse(source, d.entryPath)
	}
}

func (d *document) insert(at int, s string) { d.load(splice(d.source, span{at, at}, s)) }

func splice(source string, at span, with string) string {
	return source[:at.start] + with + source[at.end:]
}

// at returns the path of a key of the entry.
func (d *document) at(keys ...string) []string { return child(d.entryPath, keys...) }

// get returns the value at path, or nil.
func (d *document) get(path []string) any {
	var value any = d.values
	for _, key := range path {
		table, _ := value.(object)
		value = table[key]
	}
	return value
}

// stringsAt returns the strings of the list at path.
func (d *document) stringsAt(path []string) (words []string) {
	list, _ := d.get(path).([]any)
	for _, item := range list {
		if word, ok := item.(string); ok {
			words = append(words, word)
		}
	}
	return words
}

// find returns the member at path. Of two with one name, clients take the last.
func (d *document) find(path []string) (member, bool) {
	for _, b := range d.blocks {
		for _, m := range slices.Backward(b.members) {
			if slices.Equal(m.path, path) {
				return m, true
			}
		}
	}
	return member{}, false
}

// innermost returns the deepest block that path lies in.
func (d *document) innermost(path []string) (found block) {
	for _, b := range d.blocks {
		if len(b.path) < len(path) && under(path, b.path) && len(b.path) >= len(found.path) {
			found = b
		}
	}
	return found
}

// setString gives a key a string value. If it has that value already, the file keeps its own spelling.
func (d *document) setString(path []string, value string) {
	if d.get(path) != value {
		d.write(path, literal(value))
	}
}

// setDefault sets a key that has no value. value is already JSON or TOML text.
func (d *document) setDefault(path []string, value string) {
	if d.get(path) == nil {
		d.write(path, value)
	}
}

// setStrings changes the strings of a list, and may add more. Whatever else stands in the list stays.
func (d *document) setStrings(path, words []string) {
	d.setDefault(path, "["+literals(words)+"]")
	list, isList := d.get(path).([]any)
	m, written := d.find(path)
	if !isList || !written {
		d.wrongType(path, "a list")
		return
	}
	source := d.source
	old := d.stringsAt(path)
	if more := literals(words[len(old):]); more != "" {
		at := m.value.start + 1
		if len(old) > 0 {
			at = m.items[len(old)-1].end
			more = ", " + more
		} else if len(list) > 0 {
			more += ", "
		}
		source = splice(source, span{at, at}, more)
	}
	for i, at := range slices.Backward(m.items) {
		if words[i] != old[i] {
			source = splice(source, at, literal(words[i]))
		}
	}
	d.load(source)
}

// write sets or adds the key at path. value is already JSON or TOML text.
func (d *document) write(path []string, value string) {
	for i := 1; i < len(path); i++ {
		if _, isTable := d.get(path[:i]).(object); !isTable && d.get(path[:i]) != nil {
			d.wrongType(path[:i], "a set of keys")
		}
	}
	if m, found := d.find(path); found {
		d.load(splice(d.source, m.value, value))
	} else if d.err == nil {
		d.syntax.add(d, path, value)
	}
}

// wrongType fails the edit, because the value at path is not of this kind.
func (d *document) wrongType(path []string, kind string) {
	at := 0
	if m, found := d.find(path); found {
		at = m.start
	} else if i := slices.IndexFunc(d.blocks, func(b block) bool { return under(b.path, path) }); i >= 0 {
		at = d.blocks[i].start
	}
	d.err = cmp.Or[error](d.err, lineError{lineAt(d.source, at), strings.Join(path, ".") + " must be " + kind})
}

// remove deletes path and all under it, a member or a header at a time.
func (d *document) remove(path []string) {
	for cuts := d.firstUnder(path); cuts != nil && d.err == nil; cuts = d.firstUnder(path) {
		source := d.source
		for _, cut := range slices.Backward(cuts) {
			source = splice(source, withOwnLine(source, cut), "")
		}
		d.load(source)
	}
}

// firstUnder returns the bytes of the first member or header that is at path or below it, or nil if there is none.
func (d *document) firstUnder(path []string) []span {
	for _, b := range d.blocks {
		if i := slices.IndexFunc(b.members, func(m member) bool { return under(m.path, path) }); i >= 0 {
			return d.extent(b, i)
		}
		if under(b.path, path) {
			return []span{b.span}
		}
	}
	return nil
}

// extent returns the bytes of a block's member i and of the comma that goes with it, in order.
func (d *document) extent(b block, i int) []span {
	own := span{b.members[i].start, b.members[i].value.end}
	if !b.braces {
		return []span{own}
	}
	if comma, found := commaAfter(d.source, own.end); found {
		return []span{own, comma}
	}
	if i > 0 {
		comma, _ := commaAfter(d.source, b.members[i-1].value.end)
		return []span{comma, own}
	}
	return []span{own}
}

// commaAfter finds the comma that follows a value, past space and the comments of either format.
func commaAfter(source string, at int) (span, bool) {
	for rest := source[at:]; ; {
		switch rest = strings.TrimLeft(rest, space); {
		case strings.HasPrefix(rest, "/*"):
			_, rest, _ = strings.Cut(rest[2:], "*/")
		case strings.HasPrefix(rest, "//"), strings.HasPrefix(rest, "#"):
			_, rest, _ = strings.Cut(rest, "\n")
		default:
			at = len(source) - len(rest)
			return span{at, at + 1}, strings.HasPrefix(rest, ",")
		}
	}
}

const space = " \t\r\n"

// withOwnLine widens cut to its whole line if nothing else stands there.
func withOwnLine(source string, cut span) span {
	start, end := lineStart(source, cut.start), lineEnd(source, cut.end)
	if strings.Trim(source[start:cut.start]+source[cut.end:end], space) != "" {
		return cut
	}
	return span{start, end + strings.IndexByte(source[end:], '\n') + 1}
}

func lineStart(source string, at int) int { return strings.LastIndexByte(source[:at], '\n') + 1 }

// lineEnd returns where the line's text ends, before its LF or CRLF.
func lineEnd(source string, at int) int {
	line, _, _ := strings.Cut(source[at:], "\n")
	return at + len(strings.TrimSuffix(line, "\r"))
}

func lineAt(source string, at int) int { return strings.Count(source[:at], "\n") + 1 }

func indentAt(source string, at int) string {
	line := source[lineStart(source, at):at]
	return line[:len(line)-len(strings.TrimLeft(line, " \t"))]
}

// under reports whether path is parent, or lies below it.
func under(path, parent []string) bool {
	return len(path) >= len(parent) && slices.Equal(path[:len(parent)], parent)
}

func child(path []string, keys ...string) []string { return slices.Concat(path, keys) }

// literal writes a string or a number so that JSON and TOML both read it.
func literal[T string | int64](value T) string {
	encoded, _ := text.JSON(value) // Neither type can fail.
	return strings.ReplaceAll(string(encoded), "\x7f", `\u007f`)
}

func literals(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = literal(word)
	}
	return strings.Join(quoted, ", ")
}
