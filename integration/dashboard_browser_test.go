package integration

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
)

// A browser is one tab of a real headless Chromium. Its methods end the test on anything that they do not expect.
type browser struct {
	t   testing.TB
	ctx context.Context
}

// newBrowser starts a Chromium that can reach only loopback. A script error or a breach of the page's policy fails the test.
func newBrowser(t testing.TB) *browser {
	t.Helper()
	program, err := exec.LookPath("chromium")
	if err != nil && os.Getenv("CI") == "true" {
		t.Fatal("CI needs chromium on PATH")
	} else if err != nil {
		t.Skip("the dashboard's browser tests need chromium on PATH")
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(program), chromedp.DisableGPU, chromedp.WSURLReadTimeout(patience),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("hide-scrollbars", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	allocator, release := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, quit := chromedp.NewContext(allocator)
	messages, heard := chromedp.Console(ctx), make(chan struct{})
	go func() {
		defer close(heard)
		for message, err := range messages {
			if err == nil && (message.IsException() || message.Source == "security") {
				t.Errorf("the browser's console says: %s", message)
			}
		}
	}()
	t.Cleanup(func() {
		quit()
		release()
		<-heard
	})
	b := &browser{t, ctx}
	b.do(chromedp.EmulateViewport(1280, 800))
	return b
}

func inBrowser[T any](b *browser, action chromedp.Action[T]) T {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	value, err := chromedp.Run(ctx, action)
	if err != nil {
		b.t.Fatal(err)
	}
	return value
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	inBrowser(b, chromedp.Steps(steps...))
}

// devtools sends the tab a command of Chromium's own protocol.
func devtools[P, R any](b *browser, command cdp.Command[P, R], params P) R {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	result, err := chromedp.Call(ctx, command, params)
	if err != nil {
		b.t.Fatal(err)
	}
	return result
}

func (b *browser) open(url string) {
	b.t.Helper()
	b.do(chromedp.Navigate(url))
}

// eval returns the value of an expression as a string.
func (b *browser) eval(expression string) string {
	b.t.Helper()
	return inBrowser(b, chromedp.Evaluate[string]("String("+expression+")"))
}

// until waits until an expression holds, also across a navigation.
func (b *browser) until(expression string) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	for ; ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
		if holds, _ := chromedp.Run(ctx, chromedp.Evaluate[bool]("Boolean("+expression+")")); holds {
			return
		}
	}
	b.t.Fatalf("gave up waiting until %s, on a page that says:\n%.3000s", expression, b.eval("document.body.innerText"))
}

func selected(selector string) string { return fmt.Sprintf("document.querySelector(%q)", selector) }

// inSight is the condition that an element is in the window, with nothing over its centre.
func inSight(selector string) string {
	return `(node => { const box = node?.getBoundingClientRect()
		return node?.contains(document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2)) })(` + selected(selector) + ")"
}

func (b *browser) shows(selector, text string) {
	b.t.Helper()
	b.until(fmt.Sprintf("%s?.textContent.includes(%q)", selected(selector), text))
}

// press gives an element the focus, and presses keys there. If the last key sends a form, it does as a person would: it
// waits until the form's button is armed, and presses again if that moved just then.
func (b *browser) press(selector, keys string, modifiers ...chromedp.Modifier) {
	b.t.Helper()
	_, size := utf8.DecodeLastRuneInString(keys)
	typed, last := keys[:len(keys)-size], keys[len(keys)-size:]
	focused := fmt.Sprintf("document.readyState === 'complete' && (%s?.focus(), document.activeElement === %[1]s)", selected(selector))
	b.until(focused)
	b.do(chromedp.KeyEvent(typed, chromedp.KeyModifiers(modifiers...)))
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	for ctx.Err() == nil {
		b.until(focused + ` && !document.activeElement.form?.querySelector("[aria-disabled]")`)
		b.eval(`window.refused = false, addEventListener("refused", () => refused = true, {once: true})`)
		b.do(chromedp.KeyEvent(last, chromedp.KeyModifiers(modifiers...)))
		// The question fails if the page is being left.
		if refused, _ := chromedp.Run(ctx, chromedp.Evaluate[bool]("window.refused === true")); !refused {
			return
		}
	}
	b.t.Fatalf("%s refuses every press", selector)
}

// use follows a link or presses a button, by keyboard.
func (b *browser) use(selector string) {
	b.t.Helper()
	b.press(selector, "\r")
}

func (b *browser) withoutScripts() {
	b.t.Helper()
	devtools(b, emulation.SetScriptExecutionDisabled, emulation.SetScriptExecutionDisabledParams{Value: true})
}

func (b *browser) prefer(scheme string) {
	b.t.Helper()
	features := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}
	devtools(b, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: features})
}

// signInLink reads the link that `ui` prints, and returns it with its origin.
func signInLink(t testing.TB, output io.Reader) (link, origin string) {
	t.Helper()
	line, err := bufio.NewReader(output).ReadString('\n')
	if link = regexp.MustCompile(`http://127\.0\.0\.1:\d+/\?token=\w+`).FindString(line); link == "" {
		t.Fatalf("ui printed no link: %q, %v", line, err)
	}
	origin, _, _ = strings.Cut(link, "/?")
	return link, origin
}

// dashboard starts `ui`, and signs a browser in to it.
func (w *world) dashboard() (b *browser, origin string) {
	w.t.Helper()
	b = newBrowser(w.t)
	link, origin := signInLink(w.t, w.spawn(w.command("ui")).Out)
	b.open(link)
	return b, origin
}
