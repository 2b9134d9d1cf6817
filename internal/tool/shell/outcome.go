package shell

import (
	"fmt"
	"slices"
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
	if hint := box.hint(strings.ToLower(sample), code); hint != "" {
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

// hint explains an error in the output that the sandbox may have caused, since programs blame the disk or the network.
func (box *sandbox) hint(output string, code int) string {
	if box == nil {
		return ""
	}
	shows := func(signs ...string) bool {
		return slices.ContainsFunc(signs, func(sign string) bool { return strings.Contains(output, sign) })
	}
	var refused []string
	if shows("read-only file system", "erofs", "operation not permitted", "resource busy") {
		refused = append(refused, "writes outside your working directories and to protected paths such as .git")
	}
	if !box.Network && shows("network is unreachable", "enetunreach", "connection refused", "econnrefused", "eai_again",
		"enotfound", "could not resolve", "name resolution", "failed to connect", "cannot connect", "no such host",
		"name or service not known", "bad address") {
		refused = append(refused, "connections to anything that this command did not start")
	}
	if len(refused) == 0 || (box.readOnly && code == 0) { // a successful grep may well print such words
		return ""
	}
	return "The sandbox refuses " + strings.Join(refused, ", and ") + ". " + box.remedy
}
