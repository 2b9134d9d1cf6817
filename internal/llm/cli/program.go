package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/fault"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

// Program is one provider's CLI.
type Program struct {
	// Provider is its name under providers.
	Provider string
	Driver   Driver
	// Command is a program on PATH, or a path. Args come before the Driver's own, and Env is added to its environment.
	Command string
	Args    []string
	Env     []string
	// Timeout is the longest that it may be silent.
	Timeout time.Duration
}

// Unexpected returns the error for output that is not in the program's protocol.
func (p Program) Unexpected(protocol, output string) *fault.Error {
	const maxQuote = 200
	return fault.New(fault.Rejected, "%s printed something other than %s: %q. Check command and args under providers.%s",
		p.Command, protocol, text.Line(output, maxQuote), p.Provider)
}

// CheckVersion returns an error, which ends with the remedy, unless version begins with one such as 1.0.81 that is at least oldest.
func (p Program) CheckVersion(version, oldest, remedy string) error {
	numbers := func(version string) []int {
		n := make([]int, 3)
		_, _ = fmt.Sscanf(version, "%d.%d.%d", &n[0], &n[1], &n[2]) // One that cannot be read counts as old.
		return n
	}
	if slices.Compare(numbers(version), numbers(oldest)) >= 0 {
		return nil
	}
	return fault.New(fault.Rejected, "%s is too old: its version is %q, and workers need %s or later. %s", p.Command, version, oldest, remedy)
}

// ExplainExit adds the oldest version and the remedy to the error of a program that has exited at an option which it lacks.
// With Args, that option may be the user's.
func (p Program) ExplainExit(err error, oldest, remedy string) error {
	if len(p.Args) == 0 && strings.Contains(err.Error(), "unknown option") {
		return fault.New(fault.Rejected, "%v. Workers need version %s or later. %s", err, oldest, remedy)
	}
	return err
}

// shimTarget finds the program in the last line of a batch file that npm, pnpm or Yarn has written.
var shimTarget = text.Regexp(`"%(?:dp0%|~dp0)\\([^"%]+)"\s+%\*`)

// commandLine returns the arguments that start the program at path. Windows hands a batch file's to cmd.exe, which takes
// some text for commands, so the program that a package manager's batch file stands for is started directly.
func commandLine(path string, args []string) ([]string, error) {
	if extension := strings.ToLower(filepath.Ext(path)); extension != ".cmd" && extension != ".bat" {
		return slices.Concat([]string{path}, args), nil
	}
	script, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if match := shimTarget().FindSubmatch(script); match != nil {
		target := filepath.Join(filepath.Dir(path), strings.ReplaceAll(string(match[1]), `\`, "/"))
		if strings.EqualFold(filepath.Ext(target), ".exe") {
			return slices.Concat([]string{target}, args), nil
		}
		if strings.Contains(string(script), "node.exe") {
			return slices.Concat([]string{"node", target}, args), nil
		}
	}
	if strings.ContainsAny(strings.Join(args, ""), "\"%!^&|<>()\r\n") {
		return nil, fmt.Errorf("%s is a batch file, which would take its arguments for commands: "+
			"give the program that it starts as the provider's command", path)
	}
	return slices.Concat([]string{path}, args), nil
}
