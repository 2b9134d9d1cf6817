package console

import (
	"bytes"
	"encoding/json"
	"fmt"
	"unicode"

	"github.com/mcpsubagents/mcp-subagents/internal/team"
)

// Report writes a report as JSON. The control characters that JSON may hold bare are escaped too, which changes no value.
func (c *Console) Report(report team.Report) error {
	var indented, out bytes.Buffer
	if err := json.Indent(&indented, team.JSON(report), "", "  "); err != nil {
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
