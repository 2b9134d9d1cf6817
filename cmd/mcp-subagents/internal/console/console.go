// Package console shows agents to a person at a terminal. Whatever a model or a user wrote stays text: it can move no
// cursor, and it is indented or kept to one line, so that it cannot pass for a line of ours.
package console

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"time"
	"unicode"

	"golang.org/x/text/width"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/team"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

// Console writes to one stream.
type Console struct {
	Out    io.Writer
	Colour bool
	// Columns returns the terminal's width now. It is nil if Out is no terminal.
	Columns func() int
	// Command returns the command line that a person would type for these words.
	Command func(words ...string) string
}

// A style is the parameter of a terminal's colour sequence.
type style string

const (
	normal style = ""
	bold   style = "1"
	dim    style = "2"
	red    style = "31"
	green  style = "32"
	yellow style = "33"
	cyan   style = "36"
)

// paint returns s as text in a style. All text from outside passes through here.
func (c *Console) paint(as style, s string) string {
	if s = text.Plain(s); !c.Colour || as == normal || s == "" {
		return s
	}
	return "\x1b[" + string(as) + "m" + s + "\x1b[0m"
}

// IsTerminal reports whether a person reads the stream, and not a program.
func (c *Console) IsTerminal() bool { return c.Columns != nil }

// Printf writes a line.
func (c *Console) Printf(format string, a ...any) {
	fmt.Fprintln(c.Out, c.paint(normal, fmt.Sprintf(format, a...)))
}

// Note writes a remark.
func (c *Console) Note(note string) {
	fmt.Fprintln(c.Out, c.paint(yellow, "note:"), c.paint(normal, hangingIndent(note, "  ")))
}

// Result writes a response: as text on a terminal, and for a program as it is. It ends in a newline.
func (c *Console) Result(response string) error {
	if response == "" {
		return nil
	}
	if c.IsTerminal() {
		response = c.paint(normal, response)
	}
	_, err := fmt.Fprintln(c.Out, strings.TrimSuffix(response, "\n"))
	return err
}

// JSON writes a value as indented JSON.
// The control characters that JSON may hold bare are escaped too, which changes no value.
func (c *Console) JSON(value any) error {
	var indented, out bytes.Buffer
	if err := json.Indent(&indented, team.JSON(value), "", "  "); err != nil {
		return err
	}
	out.Grow(indented.Len() + 1)
	for _, r := range indented.String() {
		if r >= unicode.MaxASCII && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) {
			fmt.Fprintf(&out, `\u%04x`, r)
		} else {
			out.WriteRune(r)
		}
	}
	out.WriteByte('\n')
	_, err := out.WriteTo(c.Out)
	return err
}

const blockIndent = "    "

// block returns a text as indented lines.
func (c *Console) block(as style, s string) string {
	if s = strings.Trim(s, "\r\n"); s == "" {
		return ""
	}
	return blockIndent + c.paint(as, hangingIndent(s, blockIndent)) + "\n"
}

// hangingIndent indents every line but the first.
func hangingIndent(s, indent string) string {
	return strings.ReplaceAll(s, "\n", "\n"+indent)
}

// fit returns s as one line for the rest of a terminal row, of which used columns are taken. It leaves the last column
// free, so that the row does not wrap.
func (c *Console) fit(s string, used int) string {
	const minColumns, maxBytes = 12, 300
	s = text.Plain(text.Line(s, maxBytes))
	if !c.IsTerminal() {
		return s
	}
	return clip(s, max(c.Columns()-used-1, minColumns))
}

// clip cuts a line to a number of columns.
func clip(s string, room int) string {
	if columns(s) <= room {
		return s
	}
	for i, r := range s {
		if room -= runeColumns(r); room < 1 {
			return s[:i] + "…"
		}
	}
	return s
}

func columns(s string) (n int) {
	for _, r := range s {
		n += runeColumns(r)
	}
	return n
}

func runeColumns(r rune) int {
	if r <= unicode.MaxASCII {
		return 1
	}
	if unicode.In(r, unicode.Mn, unicode.Me, unicode.Cf) {
		return 0
	}
	if kind := width.LookupRune(r).Kind(); kind == width.EastAsianWide || kind == width.EastAsianFullwidth {
		return 2
	}
	return 1
}

func statusStyle(status db.Status) style {
	styles := map[db.Status]style{db.Done: green, db.Failed: red, db.NeedsApproval: yellow, db.Paused: yellow, db.Running: cyan}
	return cmp.Or(styles[status], dim)
}

// Address returns how to name an agent in a command: by its name, unless that has passed to another agent or looks like
// a flag, and then by its id.
func Address(a *db.Agent) string {
	if !a.Named || strings.HasPrefix(a.Name, "-") {
		return a.ID
	}
	return a.Name
}

// Count returns a number with its noun, such as "1 step" or "2 steps".
func Count[N int | int64](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

func age(d time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case d < time.Minute:
		return fmt.Sprintf("%ds", max(d, 0)/time.Second)
	case d < time.Hour:
		return fmt.Sprintf("%dm", d/time.Minute)
	case d < 2*day:
		return fmt.Sprintf("%dh", d/time.Hour)
	default:
		return fmt.Sprintf("%dd", d/day)
	}
}
