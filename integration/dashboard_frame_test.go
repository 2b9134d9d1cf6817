package integration

import (
	"fmt"
	"strings"
	"testing"

	chromium "github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
)

// tabTo presses Tab until an element has the focus. Each stop on the way must show that it has.
func (b *browser) tabTo(selector string) {
	b.t.Helper()
	b.until("document.readyState === 'complete' && " + selected(selector))
	for range 100 {
		if b.eval(fmt.Sprintf("document.activeElement.matches(%q)", selector)) == "true" {
			return
		}
		b.do(chromedp.KeyEvent("\t"))
		unseen := b.eval(`(e => e === document.body || getComputedStyle(e).outlineStyle !== "none" && e.checkVisibility() ? "" : e.outerHTML)(document.activeElement)`)
		if unseen != "" {
			b.t.Errorf("the focus does not show on %.200s", unseen)
		}
	}
	b.t.Fatalf("the Tab key never reaches %s", selector)
}

func (b *browser) allow(permission string) {
	b.t.Helper()
	_, err := chromedp.CallBrowser(b.ctx, chromium.SetPermission, chromium.SetPermissionParams{
		Permission: &chromium.PermissionDescriptor{Name: permission}, Setting: chromium.PermissionSettingGranted,
	})
	if err != nil {
		b.t.Fatal(err)
	}
}

func TestTheDashboardWorksByKeyboardAloneInANarrowWindow(t *testing.T) {
	w := newWorld(t)
	job := w.script(bash("echo 'a Needle' | tee made"), say("first answer"), echo())
	ide := w.stdio()
	is(t, ide.run("asker", job), asking)
	b, _ := w.dashboard()
	b.do(chromedp.EmulateViewport(480, 720))
	b.allow("clipboard-read")
	b.allow("clipboard-write")
	devtools(b, emulation.SetFocusEmulationEnabled, emulation.SetFocusEmulationEnabledParams{Enabled: true})
	keys := func(selector, keys string) {
		b.tabTo(selector)
		b.press(":focus", keys)
	}
	equal(t, "the header is one row", b.eval(selected("aside")+".offsetHeight <= 48"), "true")

	keys("[value=allow]", "\r")
	is(t, ide.watch("asker", done), done)
	keys("#sections [href*=search]", "\r")
	keys("#query input", "NEEDLE\r")
	b.shows("#hits mark", "Needle")
	keys("#hits a", "\r")
	b.shows(":target [open]", "tee made")
	keys("#composer textarea", "once more")
	keys("#composer button", "\r")
	b.shows("#log", "once more")
	keys("#tabs a", "\r")
	b.shows("#response", "once more")
	keys("#response .copy", "\r")
	b.shows("#notice", "Copied.")
	b.eval("navigator.clipboard.readText().then(text => window.copied = text)")
	b.until("window.copied?.includes('once more')")

	keys(".menu", "\r")
	keys("#teams a", "\r")
	b.shows("#roster", "asker")
	keys(".menu", "\r")
	keys("#sign-out button", "\r")
	b.shows("h1", "Sign in")
}

func TestADraftLastsUntilItIsSent(t *testing.T) {
	w := newWorld(t)
	ide := w.stdio()
	a, other := ide.run("a", w.script(say("ok"), echo())), ide.run("other", w.script(say("ok")))
	b, origin := w.dashboard()
	draftAt := func(tab *browser, path string) string {
		tab.open(origin + path)
		tab.shows("#connection", "Live")
		return tab.eval(selected("textarea") + ".value")
	}
	draftAt(b, pageOf(a, ""))
	b.press("textarea", "half a thought")
	equal(t, "another agent's draft", draftAt(b, pageOf(other, "")), "")
	equal(t, "the draft in another view", draftAt(b, pageOf(a, "transcript")), "half a thought")

	ctx, closeTab := chromedp.NewContext(b.ctx)
	defer closeTab()
	second := &browser{t, ctx}
	_, err := chromedp.Run(ctx, chromedp.EmulateViewport(480, 720)) // a tab lives on the context of its first action
	must(t, err)
	devtools(second, emulation.SetFocusEmulationEnabled, emulation.SetFocusEmulationEnabledParams{Enabled: true})
	equal(t, "the draft in another tab", draftAt(second, pageOf(a, "")), "half a thought")
	second.use("#composer button")
	second.shows("#notice", "Message sent.")
	b.until(selected("textarea") + ".value === ''")
	equal(t, "the draft once it is sent", draftAt(second, pageOf(a, "")), "")

	second.press("textarea", "private")
	second.use(".menu")
	second.use("#sign-out button")
	second.shows("h1", "Sign in")
	omits(t, second.eval("JSON.stringify(localStorage)"), "private")
}

func TestWhatWasBeingTypedShowsWhenItsFormIsGone(t *testing.T) {
	w := newWorld(t)
	ide := w.stdio()
	is(t, ide.run("a", w.script(bash("touch x"))), asking)
	b, _ := w.dashboard()
	b.press("[name=reason]", "a long reason")
	ide.stop("a")
	b.shows("#notice.failed", "not sent: a long reason")
}

func TestASearchGoesOnByItselfUntilItHasSomethingToShow(t *testing.T) {
	w := newWorld(t)
	ide := w.stdio()
	ide.run("old", w.script(say("a needle")))
	w.sql("UPDATE products SET response = replace(hex(zeroblob(5000000)), '0', 'x') WHERE agent_id = ?", ide.run("long", w.script(say("hay"))).ID)
	b, origin := w.dashboard()
	b.open(origin + "/?section=search&search=needle")
	b.shows("#hits", "a needle")
	equal(t, "the further requests", b.eval(`performance.getEntriesByType("resource").filter(r => r.name.includes("from=")).length`), "1")
}

func TestWhatNewlyNeedsAPersonIsAnnouncedIfTheyAsk(t *testing.T) {
	w := newWorld(t)
	ide := w.stdio()
	b, _ := w.dashboard()
	b.allow("notifications")
	b.shows("#connection", "Live")
	// A headless browser has no desktop, and its one window never loses the focus.
	b.eval(`window.raised = [], document.hasFocus = () => false,
		Notification = new Proxy(Notification, {construct: (real, given) => (raised.push(given[1].body), new real(...given))})`)
	ask := func(name string, count int) {
		ide.run(name, w.script(bash("touch x"), say("ok")))
		b.until(fmt.Sprintf(`document.querySelectorAll(".approval").length === %d`, count))
		b.shows("#sections .count", fmt.Sprint(count))
	}
	ask("before", 1)
	b.press("#notify input", " ")
	b.until(`Object.values(localStorage).includes("true")`)
	ask("after", 2)
	ask("later", 3)
	// On a slow machine, a worker that is late to start is announced too.
	raised := strings.Split(b.eval(`raised.filter(body => body.includes("asks")).join("\n")`), "\n")
	equal(t, "notifications", len(raised), 2)
	contains(t, raised[0], "after")
}
