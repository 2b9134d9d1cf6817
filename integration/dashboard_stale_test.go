package integration

import (
	"fmt"
	"testing"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
)

// reaction is how long a person takes to call off a click. Events carry their time, so a slow machine does not make them late.
const reaction = 300 * time.Millisecond

type point struct{ X, Y float64 }

func (b *browser) centreOf(selector string) point {
	b.t.Helper()
	b.until(selected(selector))
	return inBrowser(b, chromedp.Evaluate[point](
		"(box => ({X: box.x + box.width / 2, Y: box.y + box.height / 2}))("+selected(selector)+".getBoundingClientRect())"))
}

// pointAt moves the mouse to an element, once that is armed.
func (b *browser) pointAt(selector string) point {
	b.t.Helper()
	b.until(selected(selector) + "?.ariaDisabled === null")
	at := b.centreOf(selector)
	b.do(chromedp.MouseEvent(input.DispatchMouseEventTypeMouseMoved, at.X, at.Y))
	return at
}

func epoch(t time.Time) input.TimeSinceEpoch { return input.TimeSinceEpoch(t.UnixMicro()) / 1e6 }

func (b *browser) clickAt(at point, when time.Time, count int64) {
	b.t.Helper()
	for _, kind := range []input.DispatchMouseEventType{input.DispatchMouseEventTypeMousePressed, input.DispatchMouseEventTypeMouseReleased} {
		devtools(b, input.DispatchMouseEvent, input.DispatchMouseEventParams{
			Type: kind, X: at.X, Y: at.Y, Button: input.MouseButtonLeft, ClickCount: count, Timestamp: epoch(when),
		})
	}
}

func (b *browser) enterAt(when time.Time) {
	b.t.Helper()
	devtools(b, input.DispatchKeyEvent, input.DispatchKeyEventParams{
		Type: input.DispatchKeyEventTypeKeyDown, Key: "Enter", Text: "\r", WindowsVirtualKeyCode: '\r', Timestamp: epoch(when),
	})
}

// justAfter causes a change, and returns a person's reaction after the page first met a condition.
func (b *browser) justAfter(condition string, cause func()) time.Time {
	b.t.Helper()
	b.eval(fmt.Sprintf(`window.changed = 0, new MutationObserver((_, observer) => { if (%s) { changed = Date.now(); observer.disconnect() } })
		.observe(document.body, {subtree: true, childList: true, attributes: true})`, condition))
	cause()
	b.until("changed")
	when := time.UnixMilli(inBrowser(b, chromedp.Evaluate[int64]("changed"))).Add(reaction)
	time.Sleep(time.Until(when))
	return when
}

func (b *browser) wasRefused() {
	b.t.Helper()
	b.shows("#notice", "Nothing was done")
	b.eval(selected("#notice a") + ".click()")
}

func TestAClickAllowsNothingThatWasNotRead(t *testing.T) {
	w := newWorld(t)
	w.write("precious", "")
	w.commit()
	ide := w.stdio()
	b, _ := w.dashboard()
	b.do(chromedp.EmulateViewport(1280, 2000))
	b.shows("#connection", "Live")
	ask := func(name string) { is(t, ide.run(name, w.script(bash("rm precious "+name), say("ok"))), asking) }
	allowOf := func(name string) string { return "#" + ide.approval(name).ID + " [value=allow]" }

	// A card appears under the pointer.
	when := b.justAfter(selected("[value=allow]"), func() { ask("a") })
	b.clickAt(b.centreOf("[value=allow]"), when, 1)
	b.wasRefused()

	// The card that was read is answered elsewhere, and the next one moves up under the pointer, but gets no focus.
	ask("b")
	ask("c")
	b.pointAt(allowOf("c"))
	names := []string{"a", "b", "c"}
	if b.centreOf(allowOf("a")).Y > b.centreOf(allowOf("c")).Y {
		names = []string{"c", "b", "a"}
	}
	deny := func(name string) time.Time {
		id := ide.approval(name).ID
		return b.justAfter("!"+selected("#"+id), func() { w.cli("approve", "--deny", id) })
	}
	second, third := allowOf(names[1]), allowOf(names[2])
	b.pointAt(second)
	at := b.pointAt(allowOf(names[0]))
	b.eval(selected(allowOf(names[0])) + ".focus()")
	when = deny(names[0])
	equal(t, "the next card's button is under the pointer", b.centreOf(second), at)
	equal(t, "a button has the focus", b.eval("document.activeElement.matches('button')"), "false")
	b.clickAt(at, when, 1)
	b.wasRefused()

	// A button moves while it has the focus.
	b.pointAt(third)
	b.eval(selected(third) + ".focus()")
	b.enterAt(deny(names[1]))
	b.wasRefused()
	equal(t, "what was removed", w.git("status", "--short"), "")

	// Once it could have been read, the same click acts.
	b.clickAt(b.pointAt(third), time.Now(), 1)
	b.shows("#notice", "Allowed")
	is(t, ide.wait(names[2]), done)
	equal(t, "what was removed in the end", w.git("status", "--short"), " D precious\n")
}

func TestAClickBesideAQuestionOnlyClosesIt(t *testing.T) {
	w := newWorld(t)
	w.commit()
	ide := w.stdio()
	for _, name := range []string{"a", "b", "c"} {
		is(t, ide.run(name, w.script(bash("touch "+name), say("ok"))), asking)
	}
	b, _ := w.dashboard()
	b.shows("#connection", "Live")

	// The first card's question covers the second's command, and leaves its buttons free.
	b.use(".approval summary")
	b.until(selected(".confirm[open]"))
	deny := b.pointAt(".approval:nth-child(2) [value=deny]")
	when := b.justAfter("!"+selected(".confirm[open]"), func() { b.clickAt(deny, time.Now(), 1) })
	b.clickAt(deny, when, 2)
	b.wasRefused()
	is(t, ide.wait("b"), asking)

	// One that would open below the window is brought into it.
	b.do(chromedp.EmulateViewport(1280, int64(b.centreOf(".approval:nth-child(3) summary").Y)+150))
	b.use(".approval:nth-child(3) summary")
	b.until(inSight(".confirm[open] button"))
}

func TestAClickOnStopNeverMerges(t *testing.T) {
	w := newWorld(t)
	w.commit()
	ide := w.stdio()
	b, origin := w.dashboard()
	coder := func(name string) (last hold, stop point) {
		last = w.hold(say("written"))
		a := ide.start(name, w.script(write(name+".txt", "x"), last), args{"isolation": "worktree"})
		last.reached()
		b.open(origin + pageOf(a, ""))
		b.shows("#connection", "Live")
		return last, b.pointAt("#stop button")
	}
	const merge, force = "[value=merge]", "[value=force]"

	// Wherever the layout puts Merge, a click that reaches it early does nothing.
	last, stop := coder("finishes")
	when := b.justAfter(selected(merge), last.Release)
	b.clickAt(b.centreOf(merge), when, 1)
	b.wasRefused()
	b.clickAt(stop, when, 1)

	_, stop = coder("clicked-twice")
	when = b.justAfter(selected(force), func() { b.clickAt(stop, time.Now(), 1) })
	b.clickAt(stop, when, 2)
	b.shows("h1", "Stopped")

	// The answer to a question that has only just opened does nothing either.
	b.do(chromedp.KeyEvent("\x1b"))
	question := ".confirm:has(" + force + ")"
	b.pointAt(force)
	when = b.justAfter(selected(question+"[open]"), func() { b.use(question + " summary") })
	b.clickAt(b.centreOf(force), when, 1)
	b.wasRefused()
	equal(t, "what was merged", w.git("status", "--short"), "")

	b.use(question + " summary") // the click on the notice closed it
	b.use(force)
	eventually(t, "it is merged when that is meant", func() bool { return w.git("status", "--short") == "?? clicked-twice.txt\n" })
}
