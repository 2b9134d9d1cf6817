package integration

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

const mebibyte = 1 << 20

// capped starts a server that the kernel kills if it takes over a minute of CPU, and checks its peak memory at the end.
// A limit on address space would not do, as Go reserves far more than it uses.
func (w *world) capped(mebibytes int) *ide {
	c := w.stdio()
	must(w.t, unix.Prlimit(c.process.Pid, unix.RLIMIT_CPU, &unix.Rlimit{Cur: 60, Max: 60}, nil))
	limit := mebibytes
	if buildFlags() != nil {
		limit *= 5 // the race detector's shadow memory
	}
	w.t.Cleanup(func() {
		status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", c.process.Pid))
		must(w.t, err)
		_, rest, _ := strings.Cut(string(status), "VmHWM:")
		var kibibytes int
		if _, err := fmt.Sscan(rest, &kibibytes); err != nil || kibibytes>>10 > limit {
			w.t.Errorf("the server's peak was %d MiB (%v), want at most %d", kibibytes>>10, err, limit)
		}
	})
	return c
}

func padded(text string, size int) string { return text + strings.Repeat(" ", size-len(text)) }

func TestAPromptAndAMessageJustUnderAndOverTheirLimit(t *testing.T) {
	w := newWorld(t)
	c := w.capped(200)
	job := w.script(say("one"), say("two"))
	contains(t, c.refused("AgentCreate", args{"name": "a", "prompt": padded(job.String(), mebibyte+1)}), "prompt", "1 MiB")
	is(t, c.entry(c.call("AgentCreate", args{"name": "a", "prompt": padded(job.String(), mebibyte), "wait_seconds": longWait}), "a"), done)
	contains(t, c.refused("TeamSay", args{"to": "a", "content": padded("x", mebibyte+1)}), "content", "1 MiB")
	equal(t, "the response", c.ask("a", padded("x", mebibyte)).Response, "two")
}

func TestATemplateFileJustUnderAndOverItsLimit(t *testing.T) {
	w := newWorld(t)
	const header = "---\ndescription: Large.\n---\nx"
	w.write("../templates/under.md", padded(header, mebibyte))
	w.write("../templates/over.md", padded(header, mebibyte+1))
	c := w.capped(200)
	is(t, c.run("a", w.script(say("ok")), args{"subagent_type": "under"}), done)
	contains(t, c.refused("AgentCreate", args{"name": "b", "prompt": "x", "subagent_type": "over"}), "subagent_type")
	eventually(t, "the log names the file", func() bool { return strings.Contains(w.log.String(), "over.md") })
	contains(t, w.log.String(), "1 MiB")
}

func TestNestingJustUnderAndOverItsLimit(t *testing.T) {
	w := newWorld(t)
	schema := func(levels int) string {
		return `{"default":` + strings.Repeat("[", levels-1) + strings.Repeat("]", levels-1) + "}"
	}
	c := w.capped(200)
	contains(t, c.refused("AgentCreate", args{"name": "a", "prompt": "x", "output_schema": schema(65)}), "64 levels")
	is(t, c.run("a", w.script(say("1")), args{"output_schema": schema(64)}), done)
}

func TestAnMCPMessageJustUnderAndOverItsLimit(t *testing.T) {
	w := newWorld(t)
	c := w.capped(200)
	// Each call is written past the client, which takes no notice of an answer that it did not ask for.
	for name, size := range map[string]int{"under": 8 * mebibyte, "over": 8*mebibyte + 1} {
		call := fmt.Sprintf(`{"jsonrpc":"2.0","id":%q,"method":"tools/call","params":{"name":"TeamCreate","arguments":{"name":%[1]q}}`, name)
		_, err := fmt.Fprint(c.process.In, padded(call, size-1)+"}\n")
		must(t, err)
	}
	eventually(t, "the message at the limit is carried out", func() bool { return strings.Contains(notes(c.call("AgentList", nil)), "under") })
	omits(t, notes(c.call("AgentList", nil)), "over")
}

func TestABatchJustUnderAndOverItsLimits(t *testing.T) {
	// A row of the file is an item, as a JSON string and a line break.
	rows := func(count, size int) string { return strings.Repeat(`"`+strings.Repeat("x", size-3)+"\"\n", count) }
	for name, c := range map[string]struct{ under, over, limit string }{
		"items":     {rows(10_000, 4), rows(10_001, 4), "10000"},
		"one item":  {rows(1, 256<<10), rows(1, 257<<10), "256 KiB"},
		"all items": {rows(128, 128<<10), rows(129, 128<<10), "16 MiB"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "MAX_RUNNING=1")
			w.write("under.jsonl", c.under)
			w.write("over.jsonl", c.over)
			ide, first := w.capped(200), w.hold(say("ok"))
			job := w.script(first)
			contains(t, ide.refused("AgentCreate", args{"name": "a", "prompt": job, "items_from": "rows:over.jsonl"}), c.limit)
			ide.start("a", job, args{"items_from": "rows:under.jsonl"})
			first.reached()
			contains(t, string(ide.list().Structured), fmt.Sprintf(`"total":%d,`, strings.Count(c.under, "\n")))
		})
	}
}

func TestAReplyJustUnderAndOverItsLimit(t *testing.T) {
	w := newWorld(t)
	w.configure("retry_seconds: 0.01")
	c := w.capped(320) // a reply is copied as it is read, stored, and kept for the next request
	is(t, c.run("under", w.script(say(strings.Repeat("x", 15*mebibyte)))), done)
	contains(t, is(t, c.run("over", w.script(say(strings.Repeat("x", 17*mebibyte)))), "paused/unreachable").Error, "16 MiB")
}
