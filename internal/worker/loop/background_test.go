package loop

import (
	"context"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/internal/tool"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
)

// backgroundFunc is a Background that is always running, and that the function ends.
type backgroundFunc func() []string

func (backgroundFunc) Running() bool                  { return true }
func (b backgroundFunc) End(context.Context) []string { return b() }

func TestWhatCommandsLeaveBehind(t *testing.T) {
	rule(t, "background commands last until the answer is final, and count in its evidence", func(f *fixture) {
		var endedAfter []int
		f.worker.Background = backgroundFunc(func() []string {
			endedAfter = append(endedAfter, len(f.model.requests))
			return []string{"moved"}
		})
		f.script(meanwhile(func() { f.send(journal.Instruction, "More.") }, say("one")), say("two"))
		work := f.ends(journal.Completed).Work
		f.equal("model calls before each end", endedAfter, []int{2})
		f.equal("moved aside", work.Evidence.MovedAside, []string{"moved"})
	})
	rule(t, "the shell's state reaches a later run", func(f *fixture) {
		var seen []string
		f.toolResult = func(command string, call tool.Call) tool.Result {
			seen = append(seen, call.Shell.Dir)
			return tool.Result{Text: "ok", Shell: &tool.ShellState{Dir: command}}
		}
		f.script(calls("Bash there"), say("one"), calls("Bash here"), say("two"))
		f.completes("one")
		f.send(journal.Instruction, "More.")
		f.completes("two")
		f.equal("directories", seen, []string{"", "there"})
	})
}
