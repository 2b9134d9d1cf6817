package team

import (
	"strings"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
)

func TestWrittenFiles(t *testing.T) {
	wrote := func(name string) journal.Entry {
		return journal.Entry{Result: &journal.Result{Changed: []string{name}, Files: map[string]string{name: "version"}}}
	}
	checkGitRules(t, []rule{
		{"are those of file tools, by every agent in the worktree", func(f *fixture) {
			parent := f.startCoder("parent", "own.txt")
			helper := f.startChild(parent, "helper")
			coder := f.delegate(parent, "coder", "other.txt")
			f.step(parent, wrote("parent.local"), journal.Entry{Result: &journal.Result{Changed: []string{"command.local"}}})
			f.step(helper, wrote("helper.local"))
			f.step(coder, wrote("coder.local"))
			files, err := WrittenFiles(f.DB)(f.Context(), parent)
			f.must(err)
			f.equal("the files", strings.Join(files, " "), "parent.local helper.local")
		}},
	})
}
