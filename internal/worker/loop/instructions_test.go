package loop

import (
	"slices"
	"strings"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/internal/llm"
	"github.com/mcpsubagents/mcp-subagents/internal/tool"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
)

// folderRule is an Instructions with one source, which applies to the file part-1.
type folderRule string

func (r folderRule) For(used, given []string, _ int) (string, []string) {
	if !slices.Contains(used, "part-1") || slices.Contains(given, "source") {
		return "", nil
	}
	return string(r), []string{"source"}
}

func TestInstructionsOfASubfolder(t *testing.T) {
	const knots = "Use a bowline."
	readsFiles := func(f *fixture, size int) {
		f.worker.Instructions = folderRule(knots + providerKey)
		f.toolResult = func(part string, _ tool.Call) tool.Result {
			return tool.Result{Text: strings.Repeat("word", size), Files: map[string]string{part: "1"}}
		}
	}
	count := func(f *fixture, request int, s string) int {
		return strings.Count(strings.Join(f.heard(request), "\n"), s)
	}

	rule(t, "come after the read, without secrets, and not again in a later turn", func(f *fixture) {
		readsFiles(f, 1)
		f.script(calls("Read part-0"), calls("Read part-1"), say("done"), calls("Read part-1"), say("again"))
		f.completes("done")
		f.send(journal.Instruction, "Once more.")
		f.completes("again")
		f.equal("times heard", []int{count(f, 1, knots), count(f, 2, knots), count(f, -1, knots)}, []int{0, 1, 1})
		f.equal("times the key was sent", count(f, -1, providerKey), 0)
	})
	rule(t, "outlive summaries", func(f *fixture) {
		f.model.window = 10_000
		summaries := longJob{parts: 20, summary: llm.Reply{Text: "the gist"}}.start(f)
		readsFiles(f, 1000)
		f.completes("read them all")
		f.equal("several summaries", len(*summaries) > 1, true)
		f.equal("times heard", count(f, -1, knots), 1)
	})
}
