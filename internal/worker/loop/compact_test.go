package loop

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/internal/llm"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/fault"
	"github.com/mcpsubagents/mcp-subagents/internal/tool"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
)

const compressionPrompt = "Sum it up."

// A longJob reads some parts, one a step, and then answers "read them all".
type longJob struct {
	parts, partTokens int
	overflowAt        int       // if not 0, the provider refuses a request of more tokens
	countFactor       int64     // the provider's count of a request is this many times the estimate
	raw               string    // each reply's
	summary           llm.Reply // the answer to compressionPrompt
}

// start scripts the job, and returns the numbers of the requests for a summary that were answered.
func (job longJob) start(f *fixture) (summaries *[]int) {
	f.worker.Template.ContextConfig.CompressionPrompt = compressionPrompt
	f.toolResult = func(string, tool.Call) tool.Result { return tool.Result{Text: strings.Repeat("word", job.partTokens)} }
	summaries = new([]int)
	f.script(func(request llm.Request) (llm.Reply, error) {
		size := llm.Estimate(request)
		switch {
		case job.overflowAt > 0 && size > job.overflowAt:
			return fails(fault.Overflow)(request)
		case f.lastHeard(-1) == compressionPrompt:
			f.equal("a summary is asked for once", request.Last, true)
			*summaries = append(*summaries, len(f.model.requests)-1)
			return job.summary, nil
		case len(f.ran) == job.parts:
			return llm.Reply{Text: "read them all"}, nil
		}
		next, err := calls(fmt.Sprint("Read part-", len(f.ran)))(request)
		next.Usage.InputTokens = job.countFactor * int64(size)
		if job.raw != "" {
			next.Raw = []byte(job.raw)
		}
		return next, err
	})
	return summaries
}

func startsWith(messages, prefix []llm.Message) bool {
	return len(messages) >= len(prefix) && reflect.DeepEqual(messages[:len(prefix)], prefix)
}

func TestCompaction(t *testing.T) {
	gist := llm.Reply{Text: "the gist"}
	rule(t, "at trigger_ratio the older steps are summarised, and the task and reserve_ratio are kept", func(f *fixture) {
		f.model.window = 10_000
		f.worker.Template.ContextConfig.TriggerRatio = 0.6
		f.worker.Template.ContextConfig.ReserveRatio = 0.25
		summaries := longJob{parts: 12, partTokens: 1000, summary: gist}.start(f)
		f.completes("read them all")
		f.equal("the requests for a summary", *summaries, []int{6, 11})

		asked := f.request(6).Messages
		f.equal("the summary is asked of the first four steps, unchanged", asked[:len(asked)-1], f.request(5).Messages[:9])
		after := f.request(7).Messages
		f.equal("the task, the summary and two steps", len(after), 6)
		f.equal("the task", after[0].Text, task)
		f.contains(after[1].Text, "the gist")
		f.contains(after[2].Calls[0].Arguments, "part-4")
		f.equal("a kept step has lost its thinking", after[2].HistoryChanged, true)
		for _, n := range []int{1, 2, 3, 4, 5, 8, 9, 10, 13, 14} {
			f.equal(fmt.Sprint("request ", n, " extends the one before"),
				startsWith(f.request(n).Messages, f.request(n-1).Messages), true)
		}
	})
	for _, test := range []struct {
		name   string
		window int
		job    longJob
		want   bool
	}{
		{"there is none below the ratio", 10_000, longJob{parts: 7, partTokens: 1000, countFactor: 1}, false},
		{"the provider's own count brings one sooner", 10_000, longJob{parts: 7, partTokens: 1000, countFactor: 2}, true},
		{"an agent CLI's count does not", 10_000, longJob{parts: 7, partTokens: 1000, countFactor: 2, raw: `{"cli":{}}`}, false},
		{"there is none where no window is known", 0, longJob{parts: 20, partTokens: 10_000}, false},
		{"there is none of a single step", 10_000, longJob{parts: 1, partTokens: 1000, countFactor: 1000}, false},
	} {
		rule(t, test.name, func(f *fixture) {
			f.model.window = test.window
			summaries := test.job.start(f)
			f.completes("read them all")
			f.equal("a summary", len(*summaries) > 0, test.want)
		})
	}
	for name, job := range map[string]longJob{
		"at trigger_ratio":  {parts: 20, partTokens: 1000, summary: gist},
		"after an overflow": {parts: 20, partTokens: 1000, summary: gist, overflowAt: 6000},
	} {
		rule(t, "skills are kept "+name+", the newest first, within a quarter of the window", func(f *fixture) {
			f.model.window = 10_000
			job.start(f)
			f.toolResult = func(part string, _ tool.Call) tool.Result {
				return tool.Result{Text: part + strings.Repeat("word", job.partTokens), Instructions: len(f.ran) <= 4}
			}
			f.completes("read them all")
			heard := strings.Join(f.heard(-1), "\n")
			kept := []bool{strings.Contains(heard, "part-1word"), strings.Contains(heard, "part-2word"), strings.Contains(heard, "part-3word")}
			f.equal("the second, third and fourth skill are there", kept, []bool{false, job.overflowAt == 0, true})
		})
	}
	rule(t, "what is kept leaves room to work in a window that the system prompt nearly half fills", func(f *fixture) {
		f.model.window = 10_000
		f.worker.Setup.System = strings.Repeat("word", 4600)
		summaries := longJob{parts: 40, partTokens: 200, summary: gist}.start(f)
		f.toolResult = func(part string, _ tool.Call) tool.Result {
			return tool.Result{Text: part + strings.Repeat("word", 200), Instructions: len(f.ran) <= 12}
		}
		f.completes("read them all")
		for i := 1; i < len(*summaries); i++ {
			f.equal("there are steps between two summaries", (*summaries)[i]-(*summaries)[i-1] > 3, true)
		}
	})
	rule(t, "a summary is no step toward max_iters", func(f *fixture) {
		f.model.window = 10_000
		f.worker.Template.ReactConfig.MaxIters = 10
		summaries := longJob{parts: 9, partTokens: 1000, summary: gist}.start(f)
		f.completes("read them all")
		f.equal("summaries", len(*summaries), 1)
	})
	for name, summary := range map[string]llm.Reply{"an empty summary": {}, "a filtered summary": {Text: "I can", Stop: llm.Filtered}} {
		rule(t, name+" is replaced by a list of the calls", func(f *fixture) {
			f.model.window = 10_000
			longJob{parts: 9, partTokens: 1000, summary: summary}.start(f)
			f.completes("read them all")
			f.contains(f.heard(-1)[1], "No summary could be written", "Read part-0\nRead part-1")
		})
	}
}

func TestOverflow(t *testing.T) {
	for _, test := range []struct {
		name       string
		window     int
		partTokens int
	}{
		{"it brings a summary where no window is known", 0, 700},
		{"or where the window is smaller than the catalogue says", 1_000_000, 700},
		{"a single result that is too large is halved until it can be summarised", 0, 20_000},
	} {
		rule(t, test.name, func(f *fixture) {
			f.model.window = test.window
			longJob{parts: 8, partTokens: test.partTokens, overflowAt: 4000, summary: llm.Reply{Text: "the gist"}}.start(f)
			f.completes("read them all")
			f.equal("the task", f.heard(-1)[0], task)
			f.contains(f.heard(-1)[1], "the gist")
		})
	}
	rule(t, "a request for a summary that overflows is tried with fewer steps", func(f *fixture) {
		f.script(calls("Read a"), calls("Read b"), calls("Read c"), calls("Read d"), calls("Read e"),
			fails(fault.Overflow), fails(fault.Overflow), say("the gist"), say("ok"))
		f.completes("ok")
		f.equal("the second try", f.heard(7)[:len(f.heard(7))-1], []string{task, "", "did a", "", "did b"})
		f.equal("what follows the summary", f.heard(8)[2:], []string{"", "did c", "", "did d", "", "did e"})
	})
	rule(t, "mail after the only step is not summarised", func(f *fixture) {
		f.script(meanwhile(func() { f.send(journal.Chat, "news") }, calls("Read a")), fails(fault.Overflow), say("the gist"), say("ok"))
		f.completes("ok")
		f.equal("it is in the request for a summary", slices.Contains(f.heard(2), "news"), false)
		f.equal("the last message", f.lastHeard(3), "news")
	})
	rule(t, "the run fails if no summary fits", func(f *fixture) {
		f.script(calls("Read a"), fails(fault.Overflow))
		f.contains(f.ends(journal.ProviderError).Problem.Cause, "Nothing is left to summarise")
	})
}
