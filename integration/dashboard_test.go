package integration

import (
	"fmt"
	"html"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/mcpsubagents/mcp-subagents/integration/internal/leader"
)

// A visitor uses the dashboard over plain HTTP, and keeps its cookie.
type visitor struct {
	t      *testing.T
	origin string
	client *http.Client
}

func visit(t *testing.T, origin, link string) *visitor {
	t.Helper()
	jar, err := cookiejar.New(nil)
	must(t, err)
	v := &visitor{t, origin, &http.Client{Jar: jar, Timeout: patience}}
	v.send(http.MethodGet, strings.TrimPrefix(link, origin), nil, "")
	return v
}

func (w *world) visitUI() *visitor {
	link, origin := signInLink(w.t, w.spawn(w.command("ui")).Out)
	return visit(w.t, origin, link)
}

func (v *visitor) send(method, path string, form url.Values, origin string) (*http.Response, string) {
	v.t.Helper()
	request, err := http.NewRequest(method, v.origin+path, strings.NewReader(form.Encode()))
	must(v.t, err)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	if origin != "" {
		request.Header.Set("Origin", origin)
	}
	response, err := v.client.Do(request)
	must(v.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	must(v.t, err)
	return response, string(body)
}

// get returns a page, which must come with this status.
func (v *visitor) get(path string, status int) string {
	v.t.Helper()
	response, body := v.send(http.MethodGet, path, nil, "")
	equal(v.t, "the status of "+path, response.StatusCode, status)
	return body
}

func (v *visitor) post(path string, form url.Values, status int) string {
	v.t.Helper()
	response, body := v.send(http.MethodPost, path, form, v.origin)
	equal(v.t, fmt.Sprintf("the status of %.80s at %s", form.Encode(), path), response.StatusCode, status)
	return body
}

func pageOf(a agent, view string) string { return "/?agent=" + a.ID + "&view=" + view }

func TestAPersonSteersATeamInTheDashboard(t *testing.T) {
	for _, scripts := range []bool{true, false} {
		t.Run(fmt.Sprint("scripts=", scripts), func(t *testing.T) {
			w := newWorld(t)
			w.write("file.txt", "as it was\n")
			w.commit()
			ide := w.stdio()
			asker := w.script(bash("touch once"), bash("echo x >> always"), bash("echo x >> always"), bash("touch never"), echo(), echo())
			is(t, ide.run("asker", asker), "needs_approval")
			ide.busy("idler", say("never"))
			writes := func(name, content string) agent {
				job := w.script(call("Write", args{"file_path": "new.txt", "content": content}), say("written"))
				return is(t, ide.run(name, job, args{"isolation": "worktree"}), done)
			}
			writer, rival := writes("writer", "one\n"), writes("rival", "other\n")
			b, origin := w.dashboard()
			if !scripts {
				b.withoutScripts()
			}
			next := func(summary string) {
				eventually(t, summary+" waits", func() bool { r := ide.list(); return len(r.Approvals) == 1 && r.Approvals[0].Summary == summary })
				if !scripts {
					b.open(origin)
				}
				b.shows(".approval", summary)
			}

			next("touch once")
			contains(t, b.eval("document.title"), "(3)")
			b.use("[value=allow]")
			next("echo x >> always")
			b.confirm(".approval", "always")
			next("touch never")
			b.press("[name=reason]", "not today\r")
			b.shows("#notice", "Denied.")
			contains(t, is(t, ide.wait("asker"), done).Response, "not today")
			equal(t, "the command that is always allowed ran", w.read("always"), "x\nx\n")
			equal(t, "the files that commands made", w.git("status", "--short"), "?? always\n?? once\n")

			b.use("#latest #" + ide.peek("asker").ID + " a")
			b.press("#composer textarea", "one\rtwo")
			b.use("#composer button")
			b.shows("#notice", "Message sent.")
			contains(t, is(t, ide.wait("asker"), done).Response, "one\ntwo")
			equal(t, "the message box", b.eval(selected("textarea")+".value"), "")

			b.open(origin + pageOf(ide.peek("idler"), ""))
			b.use("#stop button")
			b.shows("h1", "Stopped")
			is(t, ide.peek("idler"), stopped)

			b.open(origin + pageOf(writer, "diff"))
			b.shows(".added", "one")
			b.use("[value=merge]")
			b.shows("#view", "Nothing to merge")
			b.open(origin + pageOf(rival, "diff"))
			b.use("[value=merge]")
			b.shows("#notice.failed", "the changes of rival conflict in new.txt")
			omits(t, b.eval(selected("#notice")+".textContent"), "TeamSay")
			equal(t, "the merged file", w.read("new.txt"), "one\n")
		})
	}
}

func TestTheDashboardsUpdatesLeaveTheReaderAlone(t *testing.T) {
	w := newWorld(t)
	ide := w.stdio()
	b, origin := w.dashboard()
	b.shows("main", "No agents yet")
	var work []step
	for n := range 40 {
		work = append(work, look(n))
	}
	first, second := w.hold(look(40)), w.hold(say("the last word"))
	job := w.script(append(work, first, second, bash("touch asked"), echo())...)
	a := ide.start("reader", job)
	b.shows("#latest", "Glob nothing-0039")

	b.open(origin + pageOf(a, "transcript"))
	b.until("scrollY > 0 && document.documentElement.scrollHeight - innerHeight - scrollY < 2") // it opens at its end
	b.use("#log li:nth-child(9) summary")
	b.press("textarea", "half a thou")
	b.eval(selected("textarea") + ".setSelectionRange(2, 4), scrollTo(0, 300)")
	const state = `[scrollY, document.activeElement.value, document.activeElement.selectionStart, document.activeElement.selectionEnd,
		[...document.querySelectorAll("details[open] .gist")].map(gist => gist.textContent)]`
	first.Release()
	b.shows("#log", "nothing-0040")
	equal(t, "the reader's place", b.eval(state), "300,half a thou,2,4,nothing-0006")

	b.eval("scrollTo(0, 1e6)")
	second.Release()
	b.shows("h1", "Done")
	b.shows("#log", "the last word")
	equal(t, "a reader at the end stays there", b.eval("document.documentElement.scrollHeight - innerHeight - scrollY < 2"), "true")
	equal(t, "looking delivers nothing", ide.entry(ide.call("AgentWait", args{}), "reader").Response, "the last word")
	b.press("textarea", "\r", chromedp.ModifierCtrl)
	b.shows("#log", "half a thou")
	b.shows("#log li:last-child [open]", "touch asked")
}

func TestTheDashboardKeepsADraftWhenItsServerIsGone(t *testing.T) {
	w := newWorld(t)
	b, s := newBrowser(t), w.serve()
	a := w.connect(leader.HTTP(s.url, token), leader.Options{}).run("a", w.script(say("ok")))
	b.open(s.url + "/?token=" + token)
	b.open(s.url + pageOf(a, ""))
	b.shows("#connection", "Live")
	b.press("textarea", "a draft")
	must(t, s.Signal(os.Interrupt))
	equal(t, "the exit code", w.exitCode(s.Process), 0)
	b.shows("#connection", "Offline")
	b.use("#composer button")
	b.shows("#notice.failed", "did not answer")
	equal(t, "the draft", b.eval(selected("textarea")+".value"), "a draft")
}

func TestTextStaysTextInTheDashboard(t *testing.T) {
	const markup = `"'></textarea></title><marquee id=x>` + "\u202e\x1b[31m"
	w := newWorld(t)
	w.commit()
	ide := w.stdio()
	ide.call("TeamCreate", args{"name": "default", "description": markup})
	job := w.script(
		call("TaskCreate", args{"subject": markup, "description": markup, "owner": markup}),
		call("Write", args{"file_path": "<marquee>.txt", "content": markup}),
		call("TeamSay", args{"to": "leader", "content": markup}).And("Glob", args{markup: markup}),
		reply{Text: markup}.And("Bash", args{"command": "touch x # " + markup}), say(markup))
	a := ide.start("a", job, args{"description": markup, "prompt": markup + job.String(), "isolation": "worktree"})
	ide.watch("a", "needs_approval")
	b, origin := w.dashboard()
	b.shows(".approval", "touch x")
	check := func(paths ...string) {
		for _, path := range paths {
			b.open(origin + path)
			b.shows("#connection", "Live")
			text := b.eval(selected("#main") + ".textContent")
			contains(t, text, "<marquee id=x>")
			omits(t, text, "\u202e", "\x1b")
			equal(t, "the elements that text made in "+path, b.eval(`document.querySelectorAll("marquee, #x").length`), "0")
			equal(t, "what was loaded from elsewhere", b.eval(`performance.getEntriesByType("resource").filter(r => !r.name.startsWith(origin)).length`), "0")
		}
	}
	team := "/" + b.eval(selected(".approval a.type")+".search")
	check("/", team+"&view=messages", team+"&"+url.Values{"search": {markup}, "status": {markup}, "did": {markup}}.Encode())
	b.use("[value=deny]")
	ide.watch("a", done)
	check(pageOf(a, ""), pageOf(a, "transcript"), pageOf(a, "diff"), pageOf(a, "tasks"), pageOf(a, "messages"))
}

func TestDashboardActionsNeedTheCookieAndTheOrigin(t *testing.T) {
	w := newWorld(t)
	ide := w.stdio()
	ide.busy("lookout", say("never"))
	path, stop := pageOf(ide.peek("lookout"), ""), url.Values{"action": {"stop"}}
	v := w.visitUI()

	stranger := visit(t, v.origin, "/?token=wrong")
	omits(t, stranger.get("/", http.StatusUnauthorized), "lookout")
	stranger.post(path, stop, http.StatusUnauthorized)
	for _, origin := range []string{"", "null", "http://127.0.0.1:1", "https://example.com"} {
		response, _ := v.send(http.MethodPost, path, stop, origin)
		equal(t, "the status for the origin "+origin, response.StatusCode, http.StatusForbidden)
	}
	response, _ := v.send(http.MethodGet, path+"&action=stop", nil, "")
	contains(t, response.Header.Get("Content-Security-Policy"), "default-src 'none'", "frame-ancestors 'none'")
	omits(t, response.Header.Get("Content-Security-Policy"), "unsafe")
	is(t, ide.peek("lookout"), "running")

	contains(t, v.post(path, url.Values{"action": {"say"}, "content": {" "}}, http.StatusConflict), "A message must not be empty.")
	tooLong := url.Values{"form": {"#composer"}, "action": {"say"}, "content": {strings.Repeat("x", 1<<20) + "my draft"}}
	contains(t, v.post(path, tooLong, http.StatusConflict), "1 MiB", "my draft</textarea>")
	contains(t, v.post(path, url.Values{"action": {"allow"}, "approval": {"apr-0"}}, http.StatusConflict), "no longer waits")
	contains(t, v.post(path, url.Values{"action": {"dance"}}, http.StatusConflict), "no known action")
	v.get("/?page=99999999999999999&view=nonsense", http.StatusOK)
	contains(t, v.post(path, stop, http.StatusOK), "Stopped.")
	team := "/?team=" + regexp.MustCompile(`team-[0-9a-f]+`).FindString(v.get("/", http.StatusOK))
	contains(t, v.post(team, url.Values{"action": {"say"}, "content": {"anyone?"}}, http.StatusConflict), "nothing was sent")

	for _, path := range []string{"/mcp", "/mcp/", "/sse"} {
		contains(t, v.post(path, nil, http.StatusNotFound), "only the dashboard")
	}
	contains(t, w.cliFails("ui", "--addr", "0.0.0.0:0"), "loopback only")
}

func TestUsersNeverSeeEachOtherInTheDashboard(t *testing.T) {
	w := newWorld(t)
	w.write("../users/kim/file", "")
	w.write("../users/lee/file", "")
	s := w.serve("TOKENS=kim:"+token+",lee:a-token-for-lee", "WORKSPACE="+w.root+"/users/{user}")
	ide := w.connect(leader.HTTP(s.url, token), leader.Options{})
	a := is(t, ide.run("kims-worker", w.script(call("Write", args{"file_path": "x", "content": "x"}))), "needs_approval")
	w.connect(leader.HTTP(s.url, "a-token-for-lee"), leader.Options{}).run("lees-worker", w.script(say("ok")))
	kim, lee := visit(t, s.url, "/?token="+token), visit(t, s.url, "/?token=a-token-for-lee")

	front := kim.get("/", http.StatusOK)
	contains(t, front, "kims-worker")
	omits(t, front, "lees-worker")
	omits(t, lee.get("/", http.StatusOK), "kims-worker")
	approve := url.Values{"action": {"allow"}, "approval": {ide.list().Approvals[0].ID}}
	for _, path := range []string{pageOf(a, "transcript"), "/?team=" + regexp.MustCompile(`team-[0-9a-f]+`).FindString(front)} {
		kim.get(path, http.StatusOK)
		omits(t, lee.get(path, http.StatusNotFound), "kims-worker")
		for _, form := range []url.Values{approve, {"action": {"stop"}}, {"action": {"merge"}}, {"action": {"say"}, "content": {"hello"}}} {
			lee.post(path, form, http.StatusNotFound)
		}
	}
	lee.post("/", approve, http.StatusConflict)
	lee.post("/", url.Values{"action": {"stop"}, "agent": {a.ID}}, http.StatusNotFound)
	lee.get("/text?view=transcript&agent="+a.ID, http.StatusNotFound)
	is(t, ide.peek("kims-worker"), "needs_approval")
}

func TestTheDashboardShowsHugeViewsInPagesThatLoseNothing(t *testing.T) {
	const calls, lines = 220, 2500
	w := newWorld(t)
	w.commit()
	var content strings.Builder
	for n := range lines {
		fmt.Fprintln(&content, label("line", n))
	}
	var work []step
	for first := 0; first < calls; first += 22 {
		var many reply
		for n := range 22 {
			many = many.And("Glob", args{"pattern": label("nothing", first+n)})
		}
		work = append(work, many)
	}
	work = append(work, call("Write", args{"file_path": "long.txt", "content": content.String() + strings.Repeat("w", 1<<18)}), say(strings.Repeat("r", 1<<18)+"the end"))
	a := is(t, w.stdio().run("a", w.script(work...), args{"isolation": "worktree"}), done)
	v := w.visitUI()

	pages := func(view string) (all string) {
		for n := 1; ; n++ {
			body := v.get(fmt.Sprint(pageOf(a, view), "&page=", n), http.StatusOK)
			if all += body; len(body) > 200_000 {
				t.Errorf("page %d of the view %q has %d bytes", n, view, len(body))
			}
			if !strings.Contains(body, ">Next<") {
				return all
			}
		}
	}
	labelled := func(format, word string, count int) (parts []string) {
		for n := range count {
			parts = append(parts, fmt.Sprintf(format, label(word, n)))
		}
		return parts
	}
	transcript := pages("transcript")
	contains(t, transcript, "Page 2 of")
	onceInOrder(t, transcript, labelled(`"gist">%s<`, "nothing", calls)...)
	omits(t, transcript, "no result")
	onceInOrder(t, pages("diff&part=0"), labelled("<td>%s</td>", "line", lines)...)
	contains(t, pages(""), "Cut here")
	contains(t, v.get("/text?view=result&agent="+a.ID, http.StatusOK), "the end")
}

func TestTheDashboardWorksUnderAProxysPath(t *testing.T) {
	w := newWorld(t)
	proxy := httptest.NewUnstartedServer(nil)
	public := "http://" + proxy.Listener.Addr().String() + "/agents"
	s := w.serve("PUBLIC_URL=" + public)
	target, err := url.Parse(s.url)
	must(t, err)
	proxy.Config.Handler = http.StripPrefix("/agents", httputil.NewSingleHostReverseProxy(target))
	proxy.Start()
	defer proxy.Close()
	a := w.connect(leader.HTTP(s.url, token), leader.Options{}).run("a", w.script(say("first"), say("second")))

	v := visit(t, public, "/?token="+token)
	page, err := url.Parse(public + pageOf(a, "transcript"))
	must(t, err)
	links := regexp.MustCompile(`(?:href|src|action)="([^"]+)"`).FindAllStringSubmatch(v.get(pageOf(a, "transcript"), http.StatusOK), -1)
	equal(t, "the page has its links", len(links) > 10, true)
	for _, link := range links {
		resolved, err := page.Parse(html.UnescapeString(link[1]))
		must(t, err)
		if path := strings.TrimPrefix(resolved.String(), public); path != "/sign-out" {
			v.get(path, http.StatusOK)
		}
	}
	_, body := v.send(http.MethodPost, pageOf(a, ""), url.Values{"action": {"say"}, "content": {"more"}}, proxy.URL)
	contains(t, body, "Message sent.")
	signedOut, _ := v.send(http.MethodPost, "/sign-out", nil, proxy.URL)
	equal(t, "where signing out leads", signedOut.Request.URL.String(), public+"/")
	v.get("/", http.StatusUnauthorized)
}

func TestTheDashboardShowsAnEditAndWithdrawsItsGrant(t *testing.T) {
	w := newWorld(t)
	ide := w.stdio()
	ide.start("a", w.script(write("page.html", "<script>alert(1)</script>\n"), say("ok")))
	approval := ide.approval("a")
	v := w.visitUI()
	contains(t, v.get("/", http.StatusOK), "+&lt;script&gt;alert(1)")
	page := v.post("/", url.Values{"action": {"always"}, "approval": {approval.ID}}, http.StatusOK)
	grant, _, _ := strings.Cut(w.cli("grants"), " ")
	contains(t, page, grant, "write anything to that file")
	omits(t, v.post("/", url.Values{"action": {"withdraw"}, "grant": {grant}}, http.StatusOK), grant)
	contains(t, w.cli("grants"), "no grants")
}
