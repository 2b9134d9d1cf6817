package shell

import (
	"cmp"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

// binarySample is how much is shown of output that is not text.
const binarySample = 600

// describe takes what the command has printed since the last time. It returns that, then what the sandbox has had to do with
// it, and then the lines of ending, in at most limit bytes if those can hold the notes. code is 0 while the command runs.
func (c *command) describe(limit, code int, ending []string) string {
	output := c.output.take()
	var notes []string
	sample := output.Text(limit)
	if isBinary(sample) {
		notes = append(notes, fmt.Sprintf("The output is %d bytes of binary data: look at it with file, od or strings.", output.Len()))
		limit = min(limit, binarySample)
	}
	hint := cmp.Or(c.connection.hint(sample, code), gitHint(c.call.Guard, c.box != nil, c.line, code))
	for _, note := range []string{c.boundNote(sample), hint} {
		if note != "" {
			notes = append(notes, note)
		}
	}
	footer := strings.Join(append(notes, ending...), "\n")
	if output.Len() == 0 {
		return "(no output)\n" + footer
	}
	return strings.TrimSuffix(c.redactAcross(output.Text(limit-len(footer)-1)), "\n") + "\n" + footer
}

// redactAcross returns the next part of the output without the rest of a secret that began in the part before it.
func (c *command) redactAcross(part string) string {
	const longestSecret = 4096
	redact := c.shell.Host.Redact
	before := c.shown
	c.shown = strings.Clone(text.Tail(before+part, longestSecret))
	if before == "" {
		return part
	}
	alone, joined := redact(before), redact(before+part)
	common := 0
	for common < min(len(alone), len(joined)) && alone[common] == joined[common] {
		common++
	}
	return joined[common:]
}

// boundNote says which bound of the sandbox the command has hit, if any.
func (c *command) boundNote(output string) string {
	exit := c.job.Exit()
	switch {
	case exit.OverMemory > 0:
		return fmt.Sprintf("The sandbox killed the command for using over %d MiB of memory. Do less at once; "+
			"the user can raise the limit with sandbox_memory_mb.", exit.OverMemory>>20)
	case exit.OverFiles > 0:
		return fmt.Sprintf("The sandbox killed your running commands, because one added to $TMPDIR or /dev/shm, which are memory, while all "+
			"such files on the machine take over %d MiB. Delete what you no longer need there, or keep large files in your working directory.",
			exit.OverFiles>>20)
	case exit.OverProcesses > 0:
		return fmt.Sprintf("The sandbox killed the command for having over %d processes, which is the limit.", exit.OverProcesses)
	case c.box != nil && c.temporaryLimit > 0 && strings.Contains(strings.ToLower(output), "no space left on device"):
		return fmt.Sprintf("In the sandbox, $TMPDIR and /dev/shm have a limit of %d MiB together.", c.temporaryLimit>>20)
	}
	return ""
}

// isBinary reports whether s is long, and so much of it was not text that showing it would only fill the context.
func isBinary(s string) bool {
	return len(s) > binarySample && strings.Count(s, string(utf8.RuneError))*4 > utf8.RuneCountInString(s)
}
