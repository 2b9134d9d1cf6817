package integration

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/mcpsubagents/mcp-subagents/integration/internal/scripted"
)

const scriptedPrices = "models: {openai/scripted: {context_window: 200000, input_usd_per_mtok: 15, output_usd_per_mtok: 75}}\n"

func TestAPersonFollowsFiltersAndDownloadsABatch(t *testing.T) {
	w := newWorld(t)
	w.configure(scriptedPrices)
	ide := w.stdio()
	last := w.hold(say(`{"risk":"low","why":"=1+1"}`))
	job := w.script(scripted.Func(func(r *request) reply {
		switch prompt := r.Last().Text; {
		case strings.Contains(prompt, "file-0002"):
			return scripted.Fail(400, "invalid_request_error", "The request was not understood.")
		case strings.Contains(prompt, "file-0004"):
			return look(4)
		}
		return say(`{"risk":"high","why":"It never checks who the caller is."}`)
	}), last)
	var items []string
	for n := range 52 {
		items = append(items, fmt.Sprintf(`{"path":"api/%s.go","owner":"payments"}`, label("file", n+1)))
	}
	batch := ide.start("audit", job, args{"items": items, "description": "Check each handler", "output_schema": args{"type": "object"}})
	b, origin := w.dashboard()
	b.open(origin + pageOf(batch, ""))
	b.shows("#progress", "50 of 52 done, 1 failed")
	b.shows("#item-4", "Glob nothing-0004")
	b.inEveryLook("batch")
	last.Release()
	b.shows("#item-4", "=1+1")

	const shown = `[...document.querySelectorAll("#items td.number")].map(cell => cell.textContent).join()`
	b.use("#page-Next")
	b.until(shown + ` === "51,52"`)
	b.use("#only-failed")
	b.until(shown + ` === "2"`)
	b.use("#only-done")
	b.shows("#filters [aria-current]", "Done")
	b.press("#find [name=search]", "low\r")
	b.until(shown + ` === "4"`)
	b.eval(`fetch(download.href).then(response => response.text()).then(text => window.file = text)`)
	b.until("window.file")
	equal(t, "the lines of the file", strings.Count(b.eval("file"), "\n"), 2)
	contains(t, b.eval("file"), "item.path,item.owner,answer.risk,answer.why,", "4,audit.4,done,api/file-0004.go,payments,low,'=1+1,")

	today := time.Now().UTC()
	for ago := 1; ago < 25; ago++ {
		for i, model := range []string{"anthropic/large", "openai/small", "ollama/local"} {
			w.sql("INSERT INTO daily_spend (user_id, day, model, stripe, tokens, usd, unpriced) VALUES ('local', ?, ?, 0, ?, ?, ?)",
				today.AddDate(0, 0, -ago).Format(time.DateOnly), model, ago%7*900_000, ago*(i+5)%11*(2-i)*3, i == 2)
		}
	}
	b.open(origin + "/?section=spend")
	b.shows("#stats", "At least $")
	b.shows("#spend", "openai/scripted")
	b.inEveryLook("spend")
	b.open(origin + "/?section=teams")
	b.shows("#all-teams", "default")
	b.inEveryLook("teams")
}

func TestAPersonChoosesAmongAttempts(t *testing.T) {
	w := newWorld(t, "MODE=bypass")
	w.configure(scriptedPrices)
	w.commitFiles(map[string]string{"kept": ""})
	job := w.model.Endless(scripted.Func(func(r *request) reply { return write("fix.txt", r.Model) }),
		scripted.Func(func(r *request) reply { return say("I took the lock in `Get`, as **" + r.Model + "** would.") }))
	ide := w.stdio()
	best := is(t, ide.run("race", job, args{"attempts": 2, "model": "openai/scripted,openai/other", "check": "echo racy; false"}), "failed/check_failed")
	second := "#" + ide.wait("race.2").ID
	b, origin := w.dashboard()
	b.open(origin + pageOf(best, ""))
	b.shows("#stats", "At least $")
	for _, part := range []string{"as other would", "exit code 1", "fix.txt", "Unmerged"} {
		b.shows(second, part)
	}
	equal(t, "the attempts' tops", b.eval(`new Set([...document.querySelectorAll(".attempt > :last-child")].map(part => part.offsetTop)).size`), "1")
	b.inEveryLook("attempts")
	b.use(second + " .confirm summary")
	b.use(second + " [value=force]")
	b.shows(second+" header", "Merged")
	equal(t, "the merged file", w.read("fix.txt"), "other")
}

func TestTheNightAfterAKillIsNoTimeAtWork(t *testing.T) {
	w := newWorld(t)
	ide := w.stdio()
	ide.busy("a", say("never"))
	path := pageOf(ide.peek("a"), "")
	ide.kill()
	const night = 10 * time.Hour
	w.sql("UPDATE agents SET claimed_at = ?1, stepped_at = ?1 + 61000, created_at = ?1", time.Now().Add(-night).UnixMilli())
	v := w.visitUI()
	contains(t, v.get(path, http.StatusOK), "<b>1m 01s</b>")
	w.cli("stop", "a")
	contains(t, v.get(path, http.StatusOK), "Stopped", "<b>1m 01s</b>")
	contains(t, w.cli("export"), `"worked_ms":61000`)
}
