package integration

import (
	"flag"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/mcpsubagents/mcp-subagents/integration/internal/scripted"
)

var screenshots = flag.String("screenshots", "", "an absolute `folder` in which to keep pictures of the dashboard's pages")

const retrySource = `package payments

import "time"

// Charge asks the gateway for the order's total.
func Charge(g Gateway, order Order) error {
	var err error
	for range 3 {
		if err = g.Post("/charges", order.Total); err == nil {
			return nil
		}
		time.Sleep(time.Second)
	}
	return err
}
`

// showcase sets a team to work on a small shop, and leaves its agents in most of the states that there are.
func showcase(w *world) (coder, failed agent) {
	w.write("payments/charge.go", retrySource)
	w.commit()
	w.configure("models: {openai/scripted: {context_window: 200000, input_usd_per_mtok: 15, output_usd_per_mtok: 75}}\n" +
		`permissions: {allow: ["Bash(git diff:*)"]}`)
	ide := w.stdio()
	// In a picture, the model takes its time.
	paced := func(steps ...step) *script {
		for i := 0; i < len(steps) && *screenshots != ""; i++ {
			steps[i] = scripted.Slow{Delay: 2 * time.Second, Step: steps[i]}
		}
		return w.script(steps...)
	}
	hire := func(name, template, description string, job *script) args {
		return args{"team": "double-charge", "name": name, "subagent_type": template, "description": description, "prompt": description + ". " + job.String()}
	}
	nested := func(name, description string, job *script) args {
		return args{"name": name, "subagent_type": "explorer", "description": description, "prompt": job}
	}
	create := func(arguments ...args) agent {
		return ide.call("AgentCreate", with(arguments[0], arguments[1:]...)).Agents[0]
	}
	grep := func(pattern string) reply { return call("Grep", args{"pattern": pattern}) }
	readSource, wait := call("Read", args{"file_path": "payments/charge.go"}), args{"wait_seconds": longWait}

	failed = create(hire("changelog", "coder", "Collect this week's changes", w.script(
		call("Write", args{"file_path": "CHANGES.md", "content": "# Changes\n"}), scripted.Fail(400, "invalid_request_error", "The request was not understood."),
	)), args{"team": "release-notes"}, wait)
	ide.call("TeamCreate", args{"name": "double-charge", "description": "Customers are charged twice when the payment gateway times out."})
	create(hire("scout", "explorer", "Find where a charge is retried", paced(grep("Charge"), readSource, say("Charge retries with no idempotency key."))))
	create(hire("gateway-docs", "researcher", "Read how the gateway treats repeats", paced(say("It honours an Idempotency-Key header."))))
	coder = create(hire("idempotency", "coder", "Send an idempotency key with every charge", paced(
		reply{Text: "I will read the retry loop first, then give every attempt the same key."}.
			And("TaskCreate", args{"subject": "Send one key with every attempt", "state": "completed", "description": "Derive it from the order, so that it survives a restart."}).
			And("TaskCreate", args{"subject": "Do the same for refunds", "blocked_by": []string{"1"}}).And("Read", args{"file_path": "payments/charge.go"}),
		call("Edit", args{"file_path": "payments/charge.go", "old_string": "\tfor range 3 {\n\t\tif err = g.Post(\"/charges\", order.Total)",
			"new_string": "\tkey := IdempotencyKey(order)\n\tfor range 3 {\n\t\tif err = g.Post(\"/charges\", order.Total, key)"}),
		call("Write", args{"file_path": "payments/key.go", "content": "package payments\n\n// IdempotencyKey is the same for every attempt at one order.\n" +
			"func IdempotencyKey(order Order) string {\n\treturn \"charge-\" + order.ID\n}\n"}),
		call("TeamSay", args{"to": "leader", "content": "Refunds retry in the same way. I have left them for a second change."}),
		say("Every attempt at a charge now carries the same idempotency key, so the gateway drops repeats.\n\nThe key is derived from the order's id, and survives a restart."),
	)), args{"depends_on": "scout", "check": "git diff --check"})
	is(w.t, ide.wait("idempotency", args{"team": "double-charge"}), done)
	tracing := w.hold(say("Nothing else retries."))
	create(hire("audit", "default", "Look for other calls that are retried", paced(
		call("AgentCreate", nested("refunds", "Check the refund path", paced(grep("Refund"), say("It has the same fault.")))).
			And("AgentCreate", nested("webhooks", "Check the webhook handlers", paced(readSource, grep(`Post\(.*retry`), tracing))),
		call("AgentWait", args{"wait_seconds": longWait}))))
	create(hire("load-test", "default", "Replay last night's time-outs", paced(readSource, grep("Timeout"), bash("docker compose up -d gateway-mock"))))
	tracing.reached()
	create(hire("review", "reviewer", "Review the change with the audit's findings", w.script()), args{"depends_on": []string{"idempotency", "audit"}})
	ide.wait("load-test", args{"team": "double-charge"})
	ide.call("TeamSay", args{"team": "double-charge", "to": "webhooks", "content": "Include the handlers for disputes."})
	return coder, failed
}

func TestEveryPageOfTheDashboardFitsItsWindow(t *testing.T) {
	w := newWorld(t)
	w.work = w.home + "/code/storefront"
	must(t, os.MkdirAll(w.work, 0o755))
	b, origin := w.dashboard()
	coder, failed := showcase(w)
	b.open(origin + pageOf(coder, ""))
	team := "/" + b.eval(selected(".trail a")+".search")
	b.open(origin + team)
	equal(t, "the tree", b.eval(`[...document.querySelectorAll("#roster tbody tr")].map(row => row.querySelector("a").text + " " + row.className)`),
		"review level-0,load-test level-0,audit level-0,refunds level-1,webhooks level-1 last,idempotency level-0,gateway-docs level-0,scout level-0")
	omits(t, b.eval("document.documentElement.outerHTML"), w.root)
	for _, p := range []struct{ name, path, says string }{
		{"needs", "/", "has changes to merge"}, {"new", "/?section=new", "Make it a batch"}, {"search", "/?section=search&search=retry", "retry loop"},
		{"search", "/?section=search&search=idempotency", "scout"}, {"spend", "/?section=spend", "scripted"},
		{"team", team, "docker compose up"}, {"found", team + "&search=WEBHOOK", "audit"}, {"talk", team + "&view=messages", "disputes"},
		{"overview", pageOf(coder, ""), "2 files changed"}, {"transcript", pageOf(coder, "transcript"), "retry loop"},
		{"diff", pageOf(coder, "diff"), "IdempotencyKey"}, {"tasks", pageOf(coder, "tasks"), "1 of 2 completed"},
		{"messages", pageOf(coder, "messages"), "second change"}, {"missing", "/?agent=nobody", "no such team or agent"},
	} {
		b.open(origin + p.path)
		b.shows("main", p.says)
		b.inEveryLook(p.name)
	}
	b.open(origin + pageOf(failed, ""))
	b.shows(".halted", "not understood")
	w.write("CHANGES.md", "# The person's\n")
	b.confirm(".work", "force")
	b.shows("#notice", "conflict in CHANGES.md")
	b.inEveryLook("failed")

	w.set("STATE_DIR=" + w.root + "/unused")
	link, _ := signInLink(t, w.spawn(w.command("ui")).Out)
	b.open(link)
	b.inEveryLook("empty")
}

func (b *browser) inEveryLook(name string) {
	b.t.Helper()
	b.shows("#connection", "Live")
	for _, look := range []struct {
		name, scheme, background string
		width                    int64
	}{{"light", "light", "rgb(247, 248, 250)", 1280}, {"dark", "dark", "rgb(14, 17, 22)", 1280}, {"narrow", "light", "rgb(247, 248, 250)", 360}} {
		b.prefer(look.scheme)
		b.do(chromedp.EmulateViewport(look.width, 720))
		if got := b.eval("[document.documentElement.scrollWidth <= innerWidth, getComputedStyle(document.body).backgroundColor]"); got != "true,"+look.background {
			b.t.Errorf("the %s page, %s: whether it fits, and its background: %s", name, look.name, got)
		}
		if *screenshots == "" {
			continue
		}
		b.do(chromedp.EmulateViewport(look.width, inBrowser(b, chromedp.Evaluate[int64]("document.documentElement.scrollHeight"))))
		if err := os.WriteFile(filepath.Join(*screenshots, name+"-"+look.name+".png"), inBrowser(b, chromedp.CaptureScreenshot()), 0o644); err != nil {
			b.t.Fatal(err)
		}
	}
}
