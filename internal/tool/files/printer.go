package files

import (
	"strconv"
	"unicode/utf8"

	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

// excerptSize is the most that is shown of a line, in bytes.
const excerptSize = 400

// printer lists matching lines and their context as ripgrep does: path:line:text for a match, path-line-text for context, and
// -- between groups.
type printer struct {
	list          *listing
	before, after int // lines of context
	numbered      bool
	printedAny    bool

	// These are of the current file.
	name      func() string
	held      []heldLine // the latest lines that were not printed, up to before of them
	afterLeft int        // how many more lines are context of the last match
	last      int        // the number of the last line that was printed, or 0
}

type heldLine struct {
	number int
	shown  string
}

func (p *printer) startFile(name func() string) {
	p.name = name
	p.held = nil
	p.afterLeft = 0
	p.last = 0
}

// match prints a matching line, or a part of one, after its context.
func (p *printer) match(number int, shown string) error {
	first := number - len(p.held)
	if p.before+p.after > 0 && p.printedAny && (p.last == 0 || first > p.last+1) {
		if err := p.list.add("--"); err != nil {
			return err
		}
	}
	for _, line := range p.held {
		if err := p.print(line.number, "-", line.shown); err != nil {
			return err
		}
	}
	p.held = nil
	p.afterLeft = p.after
	return p.print(number, ":", shown)
}

// pass takes a line that does not match, which may be context.
func (p *printer) pass(number int, line []byte) error {
	if p.afterLeft > 0 {
		p.afterLeft--
		return p.print(number, "-", excerptAt(line, 0))
	}
	if p.before > 0 {
		p.held = append(p.held[max(len(p.held)+1-p.before, 0):], heldLine{number, excerptAt(line, 0)})
	}
	return nil
}

func (p *printer) print(number int, separator, shown string) error {
	p.printedAny = true
	p.last = number
	if p.numbered {
		shown = strconv.Itoa(number) + separator + shown
	}
	return p.list.add(p.name() + separator + shown)
}

// excerptAt returns a line as valid UTF-8, or of a long one the part around an offset.
func excerptAt(line []byte, offset int) string {
	if len(line) <= excerptSize {
		return string(toValidUTF8(line))
	}
	start := max(offset-excerptSize/4, 0)
	for start > 0 && !utf8.RuneStart(line[start]) {
		start--
	}
	part := text.Shorten(string(toValidUTF8(line[start:min(start+2*excerptSize, len(line))])), excerptSize)
	if start > 0 {
		return "…" + part
	}
	return part
}
