package integration

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/integration/internal/scripted"
)

const findings = "# Findings\n\nA charge is retried **without a key**, so a time-out can bill twice. See `Charge` in [charge.go](payments/charge.go).\n\n" +
	"| Path | Risk | Calls a day |\n| --- | --- | ---: |\n| Charges | **high** | 12,400 |\n| Refunds | low | 310 |\n\n" +
	"## What to do\n\n1. Derive a key from the order.\n2. Send it with each attempt:\n   - charges\n   - refunds\n\n" +
	"```go\n// One key for all attempts.\nfor range 3 {\n\terr = g.Post(\"/charges\", key)\n}\n```\n\n> The gateway keeps keys for a day.\n\n- [x] Read the code\n- [ ] Test it\n\n" +
	"<script>document.title = 'ran'</script> [click](javascript:void(document.title='ran')) ![chart](http://127.0.0.1:1/leak.png)"

func TestAnAnswerIsReadAsItIsWrittenAndStays(t *testing.T) {
	w := newWorld(t)
	ide := w.stdio()
	b, origin := w.dashboard()
	b.open(origin + pageOf(ide.start("refused", w.model.Endless(scripted.Fail(http.StatusTooManyRequests, "rate_limit_exceeded", "Please try again in 30s."))), "tasks"))
	b.shows("#retry", "HTTP 429")
	ide.stop("refused")
	b.until("!" + selected("#retry"))

	midway := w.hold(scripted.GoOn)
	long := strings.Repeat("\n\nMore words.", 1100) + " *Signed.*"
	a := ide.start("scout", w.script(say(findings).Midway(midway), say("You are welcome."+long), say("Bye.")))
	b.open(origin + pageOf(a, ""))
	b.shows("#now h3", "Findings")
	midway.Release()
	b.shows("#response td strong", "high")
	b.shows("#response .tok-keyword", "for")
	equal(t, "what the answer could load or run", b.eval(`[document.title.includes("ran"), document.querySelectorAll("#response :is(img, script)").length,
		[...document.querySelectorAll("#response a")].map(a => a.href)]`), "false,0,http://127.0.0.1:1/leak.png")

	b.eval("navigator.clipboard.writeText = async (text) => { window.copied = text }")
	b.use("#response header .copy")
	b.until(fmt.Sprintf("window.copied === %q", findings))
	b.use("#response .codeblock .copy")
	b.until(`window.copied.startsWith("// One key") && window.copied.endsWith("\n}")`)

	ide.wait("scout")
	b.press("#composer textarea", "thanks")
	b.use("#composer button")
	b.shows("#response", "You are welcome.")
	b.shows("#answer-1 td strong", "high")
	ide.wait("scout")
	ide.ask("scout", "bye")
	b.shows("#response", "Bye.")
	b.shows("#answer-2 em", "Signed.")

	b.open(origin + pageOf(a, "transcript"))
	b.shows("#log em", "Signed.")
	equal(t, "what is cut", b.eval(selected(".cut")), "null")
}

func TestAWorkersStepsAndDiffAreRead(t *testing.T) {
	w := newWorld(t)
	w.write("payments/charge.go", retrySource)
	w.commit()
	ide := w.stdio()
	many := call("Edit", args{"file_path": "payments/charge.go", "old_string": "range 3", "new_string": `range len("four") /* tries */`})
	for n := range 55 {
		many = many.And("Write", args{"file_path": label("site/page", n) + ".js", "content": strings.Repeat("let x = 1\n", 1+n/54*700)})
	}
	ask := func(command string) reply {
		return call("Bash", args{"command": command, "dangerouslyDisableSandbox": true})
	}
	job := w.script(call("Read", args{"file_path": "payments/charge.go"}), many, ask("touch yes && rm yes"), ask("touch no"), say(findings))
	a := ide.start("coder", job, args{"isolation": "worktree"})
	b, origin := w.dashboard()
	b.open(origin + pageOf(a, "transcript"))
	for _, c := range []struct{ command, decision, mark string }{{"touch yes", "allow", "Approved"}, {"touch no", "deny", "Denied"}} {
		b.shows(".approval", c.command)
		for _, control := range []string{"[value=allow]", "h1 .badge", "#stop button", "#tabs a"} { // at the end of a long transcript
			b.until("scrollY > innerHeight && " + inSight(control))
		}
		b.use("[value=" + c.decision + "]")
		b.until(fmt.Sprintf(`[...document.querySelectorAll("#log summary")].some(s => s.textContent.includes(%q) && s.textContent.endsWith(%q))`, c.command, c.mark))
	}
	ide.wait("coder")
	b.shows("#log td strong", "high")
	b.inEveryLook("reading-transcript")
	b.open(origin + pageOf(a, ""))
	b.inEveryLook("reading-answer")

	b.open(origin + pageOf(a, "diff"))
	b.shows(".toolbar", "56 files")
	b.shows(".added .tok-string", `"four"`)
	b.inEveryLook("reading-diff")
	b.use("#files li:nth-child(3) a")
	b.shows(":target summary", label("site/page", 1))
	b.use("#pager a")
	b.shows("#files", label("site/page", 54))
	b.use(".file .rest a")
	b.shows(".file tr:last-child", "701")
	b.use(".toolbar a")
	b.shows("#pager", "Page 2 of 2")
	b.open(origin + pageOf(a, "diff") + "&part=56")
	b.shows("#view", "no such page")
}
