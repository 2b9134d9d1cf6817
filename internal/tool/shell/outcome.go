package shell

import (
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/mcpsubagents/mcp-subagents/internal/proc"
)

// binarySample is how much is shown of output that is not text.
const binarySample = 600

// describe returns the output and then how the command ended, in at most limit bytes if those can hold the notes.
// timeout is set if the command ran out of time, and box is nil outside the sandbox.
func describe(output *proc.Output, limit, code int, timeout time.Duration, box *sandbox) string {
	var notes []string
	sample := output.Text(limit)
	if isBinary(sample) {
		notes = append(notes, fmt.Sprintf("The output is %d bytes of binary data: look at it with file, od or strings.", output.Len()))
		limit = min(limit, binarySample)
	}
	if hint := box.hint(sample, code); hint != "" {
		notes = append(notes, hint)
	}
	if timeout > 0 {
		notes = append(notes, fmt.Sprintf("The command timed out after %v and was killed. timeout can be up to %d ms.",
			timeout, maxTimeout.Milliseconds()))
	}
	footer := strings.Join(append(notes, fmt.Sprintf("Exit code %d", code)), "\n")
	if output.Len() == 0 {
		return "(no output)\n" + footer
	}
	return strings.TrimSuffix(output.Text(limit-len(footer)-1), "\n") + "\n" + footer
}

// isBinary reports whether s is long, and so much of it was not text that showing it would only fill the context.
func isBinary(s string) bool {
	return len(s) > binarySample && strings.Count(s, string(utf8.RuneError))*4 > utf8.RuneCountInString(s)
}
