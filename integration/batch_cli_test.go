package integration

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/integration/internal/scripted"
)

// A printedRow is a line of the table of a batch whose items are strings.
type printedRow struct{ Item, Agent, Status, Response, Error string }

func printedRows(t *testing.T, table string) (rows []printedRow) {
	t.Helper()
	for line := range strings.Lines(table) {
		var row printedRow
		must(t, json.Unmarshal([]byte(line), &row))
		rows = append(rows, row)
	}
	return rows
}

// withMarkedItem returns a batch's prompt, in which markedItem finds the item.
func withMarkedItem(s *script) string { return s.String() + " «{item}»" }

func markedItem(r *request) string {
	_, rest, _ := strings.Cut(r.Heard(), "«")
	item, _, _ := strings.Cut(rest, "»")
	return item
}

func TestRunPrintsTheWholeTableOfABatch(t *testing.T) {
	w := newWorld(t)
	long := strings.Repeat(" and more", 2000) // the table takes several of AgentRead's pages
	job := w.script(scripted.Func(func(r *request) reply { return say(markedItem(r) + long) }))
	w.write("a.txt", "")
	w.write("b c.txt", "")
	want := []printedRow{{"a.txt", "all.1", "done", "a.txt" + long, ""}, {"b c.txt", "all.2", "done", "b c.txt" + long, ""}}
	equal(t, "the table of files", printedRows(t, w.cli("run", "--name", "all", "--items-from", "files:*.txt", withMarkedItem(job))), want)
	piped := w.piped("a.txt\r\n\r\nb c.txt\r\n", "run", "--name", "all", "--items-from", "-", withMarkedItem(job))
	equal(t, "the table of piped lines", printedRows(t, piped), want)

	w.piped("the guidelines", "run", "--items-from", "files:a.txt", withMarkedItem(job))
	contains(t, w.last(job).Heard(), "the guidelines")
	contains(t, w.cli("logs", "all"), "«{item}»", "logs all.1", "2 of 2 done", "2 steps")
}

func TestRunSaysWhatOfABatchFailedAndSayRunsThatAgain(t *testing.T) {
	w := newRepository(t, "MODE=bypass", "DETACH=true")
	w.write("items.json", `["good", "bad"]`)
	job := w.model.Endless(scripted.Func(func(r *request) reply {
		if told := strings.Contains(r.Last().Text, "once more"); told || (r.Step == 0 && markedItem(r) == "good") {
			return bash("echo new > " + markedItem(r))
		}
		return say("ok")
	}))
	out, errs, code := w.exec("run", "--name", "all", "--items-from", "rows:items.json", "--check", "test -s {item}", "--merge", withMarkedItem(job))
	equal(t, "the exit code", code, 1)
	rows := printedRows(t, out)
	equal(t, "the statuses, and the file that is not merged", []string{rows[0].Status, rows[1].Status, w.read("good")}, []string{"done", "failed", ""})
	contains(t, errs, "items_failed", "1 of 2 done, 1 failed", "say all", "merge --force all")

	w.cli("say", "all", "once more")
	contains(t, w.cli("logs", "-f", "all"), "2 of 2 done")
	equal(t, "new files in the diff", strings.Count(w.cli("diff", "all"), "+new"), 2)
	w.cli("merge", "all")
	equal(t, "the files", w.read("good")+w.read("bad"), "new\nnew\n")
}

func TestRunCommitsTheAttemptThatWins(t *testing.T) {
	w := newRepository(t, "MODE=bypass")
	w.identify()
	job := w.model.Endless(scripted.Func(func(r *request) reply {
		if r.Step == 0 {
			return bash("echo " + r.Model + " > base")
		}
		return say("by " + r.Model)
	}))
	out, errs, code := w.exec("run", "--attempts", "2", "--model", "openai/wrong, openai/right", "--check", "grep -q right base",
		"--branch", "best", job.String())
	equal(t, "the exit code, and how often the winner is named", []int{code, strings.Count(errs, ".2 has won")}, []int{0, 1})
	equal(t, "the answer, the branch and the file", []string{out, w.git("show", "best:base"), w.read("base")}, []string{"by right\n", "right\n", "committed\n"})
}

func TestTheExitCodeOfABatch(t *testing.T) {
	for name, c := range map[string]struct {
		flags []string
		code  int
	}{
		"a call had nobody to approve it": {code: 3},
		"its check passed all the same":   {flags: []string{"--check", "test -f {item}"}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.write("a.txt", "")
			job := w.script(bash("touch refused"), say("ok"))
			out, errs, code := w.exec(append([]string{"run", "--json", "--items-from", "files:*.txt", job.String()}, c.flags...)...)
			equal(t, "the exit code after "+errs, code, c.code)
			equal(t, "the row's status", printedRows(t, w.reportOf(out).Agents[0].Response)[0].Status, "done")
		})
	}
}

// A time-out that runs out before the first member starts leaves no row to report, so on a slow machine it is lengthened.
func TestRunsTimeOutStopsABatch(t *testing.T) {
	w := newWorld(t)
	w.write("a.txt", "")
	for _, limit := range []string{"3s", "9s", "27s"} {
		job := w.script(w.hold(say("late")))
		out, errs, code := w.exec("run", "--json", "--items-from", "files:*.txt", "--timeout", limit, job.String())
		equal(t, "the exit code after "+errs, code, 124)
		if job.Count() > 0 {
			equal(t, "the row's status", printedRows(t, w.reportOf(out).Agents[0].Response)[0].Status, "stopped")
			return
		}
	}
	t.Error("no run started a member")
}

func TestRunRefusesAWrongBatch(t *testing.T) {
	w := newWorld(t)
	for _, c := range []struct{ arguments, want string }{
		{"--items-from= Work", "--items-from is empty"},
		{"--items-from - -", "both the items and the prompt"},
		{"--items-from - Work", "has no items"},
		{"--items-from files:*.nothing Work", "--items-from"},
		{"--attempts 0 Work", "--attempts must be from 2 to 8"},
		{"--attempts 2 Work", "--attempts needs a check"},
		{"--model openai/a,openai/b Work", "--model can be a list only with attempts"},
	} {
		contains(t, w.cliFails(strings.Fields("run "+c.arguments)...), c.want)
	}
	equal(t, "agents", len(w.reportOf(w.cli("agents", "--json")).Agents), 0)
}
