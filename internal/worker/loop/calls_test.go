package loop

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/llm"
	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/tool"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
)

func TestTheOrderOfCalls(t *testing.T) {
	for _, test := range []struct {
		name   string
		tools  []string
		starts []int // the second at which each starts
	}{
		{"neighbouring reads run together", []string{"Read", "Read", "Read"}, []int{0, 0, 0}},
		{"commands run one after another", []string{"Bash", "Bash"}, []int{0, 1}},
		{"so do repeatable calls", []string{"Send", "Send", "Read"}, []int{0, 1, 2}},
		{"no read passes a command", []string{"Read", "Read", "Bash", "Read", "Read"}, []int{0, 0, 1, 2, 2}},
		{"at most 16 reads run at once", slices.Repeat([]string{"Read"}, 17), append(make([]int, 16), 1)},
	} {
		rule(t, test.name, func(f *fixture) {
			var lines, results []string
			starts := map[string][]int{}
			for i, name := range test.tools {
				lines = append(lines, fmt.Sprint(name, " ", i))
				results = append(results, fmt.Sprint("did ", i))
				starts[fmt.Sprint(i)] = []int{test.starts[i]}
			}
			f.script(calls(lines...), say("ok"))
			f.completes("ok")
			f.equal("starts", f.ran, starts)
			f.equal("results", f.heard(1)[2:], results)
		})
	}
}

func TestResults(t *testing.T) {
	rule(t, "a call that fails is a result for the model, and the next still runs", func(f *fixture) {
		f.script(calls("Teleport away", "Bash next"), say("coped"))
		f.completes("coped")
		failed := f.request(1).Messages[2]
		f.equal("it is marked as failed", failed.Failed, true)
		f.contains(failed.Text, "no tool named")
		f.equal("the next result", f.lastHeard(1), "did next")
	})
	for _, test := range []struct {
		name                 string
		limit, window, bytes int
	}{
		{"a result may take tool_result_limit", 500, 8000, 2000},
		{"or a quarter of the window, if that is less", 5000, 8000, 8000},
		{"where the window is known", 5000, 0, 20_000},
	} {
		rule(t, test.name, func(f *fixture) {
			f.worker.Template.ContextConfig.ToolResultLimit = test.limit
			f.model.window = test.window
			f.toolResult = func(string, tool.Call) tool.Result { return tool.Result{Text: strings.Repeat("#", 30_000)} }
			f.script(calls("Read long"), say("ok"))
			f.completes("ok")
			f.equal("bytes kept", strings.Count(f.lastHeard(1), "#"), test.bytes)
		})
	}
	rule(t, "a call gets a key that is stored with approvals, and the files that earlier calls saw", func(f *fixture) {
		seen := map[string]map[string]string{}
		f.toolResult = func(argument string, call tool.Call) tool.Result {
			seen[call.Key] = maps.Clone(call.Files)
			return tool.Result{Files: map[string]string{argument: "v1"}}
		}
		f.script(calls("Send a", "Send b"), calls("Send c"), say("ok"))
		f.completes("ok")
		f.equal("files by key", seen, map[string]map[string]string{
			"sub-1:4:0": nil, "sub-1:4:1": {"a": "v1"}, "sub-1:7:0": {"a": "v1", "b": "v1"},
		})
	})
	rule(t, "the evidence has each changed file and refused call once", func(f *fixture) {
		f.permit(policy.Context{Mode: policy.Bypass, Deny: []policy.Rule{{Tool: "Bash", Content: "rm:*"}}})
		f.toolResult = func(string, tool.Call) tool.Result {
			return tool.Result{Changed: []string{f.worker.Gate.Guard.File(policy.Write, "src/a").Target}}
		}
		f.script(calls("Bash edit", "Bash rm x", "Bash edit", "Bash rm x"), say("I changed b."))
		want := journal.Evidence{FilesChanged: []string{"src/a"}, Refused: []string{"Bash: rm x"}}
		f.equal("evidence", f.completes("I changed b.").Evidence, want)
	})
	rule(t, "a worktree's own list of changed files replaces that", func(f *fixture) {
		f.worker.Files = ownList{}
		f.script(say("ok"))
		f.equal("files", f.completes("ok").Evidence.FilesChanged, []string{"by a command"})
	})
}

// ownList is the Files of a worktree in which a command has changed one file.
type ownList struct{ PlainFiles }

func (ownList) Changed(context.Context, []string) ([]string, error) {
	return []string{"by a command"}, nil
}

// The process dies at each commit in turn, and another goes on from what was stored.
func TestACrashAtEachCommit(t *testing.T) {
	for lost, test := range []struct {
		entry             string
		reads, sends      int // how often each runs
		modelCalls        int
		commandHasOutcome bool
	}{
		{"the assignment", 1, 1, 2, true},
		{"the reply with the calls", 1, 1, 3, true},
		{"the read's result", 2, 1, 2, true},
		{"the repeatable call's result", 1, 2, 2, true},
		{"the command's start", 1, 1, 2, true},
		{"the command's result", 1, 1, 2, false},
		{"the answer", 1, 1, 3, true},
	} {
		rule(t, "losing "+test.entry, func(f *fixture) {
			f.script(func(request llm.Request) (llm.Reply, error) {
				if len(request.Messages) == 1 {
					return calls("Read r", "Send s", "Bash b")(request)
				}
				return llm.Reply{Text: "ok"}, nil
			})
			f.log.crash = func() bool { return len(f.log.progress) == lost }
			_, err := f.tryTurn(f.Context())
			f.equal("error", err, errCrash)

			f.log.crash = nil
			f.completes("ok")
			f.modelCalls(test.modelCalls)
			f.equal("runs of each call", []int{len(f.ran["r"]), len(f.ran["s"]), len(f.ran["b"])}, []int{test.reads, test.sends, 1})
			want := []string{task, "", "did r", "did s", journal.OutcomeUnknown}
			if test.commandHasOutcome {
				want[4] = "did b"
			}
			f.equal("conversation", f.heard(-1), want)
		})
	}
	rule(t, "a turn that is cancelled keeps the result that it has, and starts no more", func(f *fixture) {
		ctx, cancel := context.WithCancel(f.Context())
		time.AfterFunc(time.Second/2, cancel)
		f.script(calls("Bash first", "Bash second"), say("ok"))
		_, err := f.tryTurn(ctx)
		f.equal("error and calls", []any{err, len(f.ran)}, []any{context.Canceled, 1})
		f.completes("ok")
		f.equal("results", f.heard(1)[2:], []string{"did first", "did second"})
	})
}

func TestApprovals(t *testing.T) {
	rule(t, "calls of one reply ask one at a time, in order, with no model call between", func(f *fixture) {
		f.permit(policy.Context{})
		f.script(calls("Read first", "Read second", "Bash touch third"), say("ok"))
		f.answer("first", false)
		f.answer("second", true)
		f.answer("third", true)
		f.equal("refused calls", len(f.completes("ok").Evidence.Refused), 1)
		f.modelCalls(2)
		f.equal("results", f.heard(1)[2:],
			[]string{"Refused: the approval for this call was denied: a comment", "did second", "did touch third"})
	})
	rule(t, "with stop_on_reject, a denial ends the run before its next call, and a rule's refusal does not", func(f *fixture) {
		f.worker.Template.ReactConfig.StopOnReject = true
		f.permit(policy.Context{Deny: []policy.Rule{{Tool: "Bash", Content: "rm:*"}}})
		f.script(calls("Bash rm x"), calls("Bash touch x", "Send later"), say("ok"))
		f.answer("touch x", false)
		f.contains(f.ends(journal.Rejected).Problem.Cause, "a comment", "stop_on_reject")

		f.send(journal.Instruction, "go on")
		f.completes("ok")
		f.equal("calls that ran", len(f.ran), 0)
		f.contains(f.heard(-1)[5], "Not run")
	})
}

func TestWaiting(t *testing.T) {
	rule(t, "a call that waits parks the worker, and keeps its first deadline", func(f *fixture) {
		deadline := time.Now().Add(time.Minute)
		var given []int64
		f.toolResult = func(_ string, call tool.Call) tool.Result {
			given = append(given, max(call.Deadline.UnixMilli(), 0))
			if len(given) < 3 {
				return tool.Result{WaitUntil: deadline}
			}
			return tool.Result{Text: "it came", Waited: true}
		}
		f.script(calls("Send wait"), say("ok"))
		f.equal("the first turn", f.turn().Park, &Park{Until: deadline.UnixMilli()})
		entries := len(f.log.entries)
		f.turn()
		f.equal("entries after waking for nothing", len(f.log.entries), entries)
		f.completes("ok")
		f.equal("deadlines", given, []int64{0, deadline.UnixMilli(), deadline.UnixMilli()})
	})
	rule(t, "it parks with its count of signals from before it looked", func(f *fixture) {
		f.log.outside.Signals = 7
		f.toolResult = func(string, tool.Call) tool.Result {
			f.log.outside.Signals++
			return tool.Result{WaitUntil: time.Now()}
		}
		f.script(calls("Send wait"))
		f.equal("signals", f.turn().Park.Signals, int64(7))
	})
}
