package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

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
