package integration

import (
	"fmt"
	"html"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// confirm opens the question that guards an action within a part of the page, and then takes the action.
func (b *browser) confirm(within, action string) {
	b.t.Helper()
	b.use(fmt.Sprintf("%s .confirm:has([value=%s]) summary", within, action))
	b.use(fmt.Sprintf("%s [value=%s]", within, action))
}

// formFor returns the hidden fields of the form on a page that takes an action on an agent.
func (v *visitor) formFor(path, action string, a agent) url.Values {
	v.t.Helper()
	page := v.get(path, http.StatusOK)
	_, form, found := strings.Cut(page, fmt.Sprintf(`<form id="%s-%s"`, action, a.ID))
	if !found {
		v.t.Fatalf("no form to %s %s in %s", action, a.Name, page)
	}
	form, _, _ = strings.Cut(form, "</form>")
	fields := url.Values{"action": {action}}
	for _, field := range regexp.MustCompile(`type="hidden" name="(\w+)" value="([^"]*)"`).FindAllStringSubmatch(form, -1) {
		fields.Set(field[1], html.UnescapeString(field[2]))
	}
	return fields
}

func TestAPersonSettlesWhatNeedsThemOnTheFrontPage(t *testing.T) {
	w := newWorld(t)
	w.template("brief", "react_config: {max_iters: 1}")
	ide := w.stdio()
	b, origin := w.dashboard()

	b.open(origin + "/?section=new")
	asking := w.script(call("TeamSay", args{"to": "leader", "content": "Shall I drop the table?", "wait_seconds": longWait}), echo())
	b.press("[name=prompt]", asking.String())
	b.press("#start [name=name]", "no/good")
	b.eval(`addEventListener("submit", event => window.busy = event.submitter.ariaBusy)`)
	b.use("[value=start]")
	b.shows("#notice.failed", "The name must be")
	equal(t, "the button is busy, while it sends and after", b.eval("[busy, "+selected("[value=start]")+".ariaBusy]"), "true,")
	b.eval(selected("#start [name=name]") + ".value = 'asker'")
	b.use("[value=start]")
	b.shows("h1", "asker")
	b.shows(".question", "Shall I drop the table?")

	elsewhere := args{"team": "other"}
	is(t, ide.run("slow", w.script(look(0), say("half"), say("all")), as("brief"), elsewhere), "failed/max_iters")
	hopeless := is(t, ide.run("hopeless", w.script(look(0), say("half")), as("brief")), "failed/max_iters")
	b.open(origin)
	b.shows("#heading", "3 things")
	omits(t, b.eval(selected("main")+".textContent"), "max_iters")
	b.use("#halted-" + hopeless.ID + " [value=dismiss]")
	b.shows("#heading", "2 things")
	b.use("[value=retry]")
	b.shows("#heading", "1 thing")
	equal(t, "the answer of the second try", is(t, ide.wait("slow", elsewhere), done).Response, "all")
	b.press(".question textarea", "Keep it.")
	b.use(".question [value=say]")
	b.shows("#needs", "Nothing needs you.")
	ide.watch("asker", done)
	contains(t, w.last(asking).Last().Text, "Keep it.")

	job, held := ide.busy("listener", say("ok"), say("heard"))
	b.open(origin + pageOf(ide.peek("listener"), "messages"))
	for n, content := range []string{"yes", "no", "yes"} {
		b.press("#composer textarea", content)
		b.use("#composer button")
		b.until(fmt.Sprintf("document.querySelectorAll('#log li').length === %d && !%s.value", n+1, selected("#composer textarea")))
	}
	held.Release()
	ide.watch("listener", done)
	heard := w.last(job).Last().Text
	equal(t, "the messages that it read", fmt.Sprint(regexp.MustCompile(`\b(yes|no)\b`).FindAllString(heard, -1)), "[yes no yes]")

	ide.busy("one", say("never"))
	ide.busy("two", say("never"))
	b.open(origin + pageOf(ide.peek("one"), ""))
	b.use(".trail a")
	b.confirm("#heading", "stop-all")
	ide.watch("one", stopped)
	is(t, ide.peek("two"), stopped)
}

func TestAPersonMergesUndoesAndDiscardsInTheDashboard(t *testing.T) {
	w := newWorld(t)
	w.commit()
	w.git("config", "user.name", "Test")
	w.git("config", "user.email", "test@example.com")
	ide := w.stdio()
	coder := func(name, file string) string {
		job := w.script(write(file, name+"\n"), say("written"))
		return "#work-" + is(t, ide.run(name, job, args{"isolation": "worktree"}), done).ID
	}
	first, aside := coder("first", "new.txt"), coder("aside", "other.txt")
	rival := coder("rival", "new.txt")
	b, origin := w.dashboard()
	badges := func(want string) {
		t.Helper()
		b.until(fmt.Sprintf(`[...document.querySelectorAll("#latest .changes")].map(badge => badge.textContent).join() === %q`, want))
	}

	b.shows(first, "new.txt")
	badges("Unmerged,Unmerged,Unmerged")
	b.use(first + " [value=merge]")
	b.until(selected(first) + " === null")
	b.use(rival + " [value=merge]")
	b.shows(rival+".conflict", "new.txt")
	b.open(origin)
	badges("Conflict,Unmerged,Merged")
	b.use(aside + " .confirm:has([value=commit]) summary")
	b.press(aside+" [name=branch]", "topic")
	b.use(aside + " [value=commit]")
	b.shows("#notice", "on the branch topic")
	equal(t, "the branch's file", w.git("show", "topic:other.txt"), "aside\n")
	b.confirm(rival, "discard")
	badges("Discarded,Merged,Merged")
	equal(t, "the merged file", w.read("new.txt"), "first\n")

	b.open(origin + pageOf(ide.peek("first"), ""))
	b.use("[value=undo]")
	b.shows(first+".unmerged", "new.txt")
	equal(t, "the workspace's changes", w.git("status", "--short"), "")
}

func TestAnOldPageActsOnNoWorkThatItDidNotShow(t *testing.T) {
	w := newWorld(t)
	w.commit()
	ide := w.stdio()
	job := w.script(write("shown", "1\n"), say("ok"), write("unseen", "2\n"), say("ok"), write("later", "3\n"), say("ok"))
	a := is(t, ide.run("a", job, args{"isolation": "worktree"}), done)
	v := w.visitUI()
	var old []url.Values
	for _, action := range []string{"merge", "commit", "discard"} {
		form := v.formFor("/", action, a)
		form.Set("branch", "topic")
		old = append(old, form)
	}
	forced := v.formFor("/", "merge", a)
	forced.Set("action", "force")
	old = append(old, forced)
	is(t, ide.ask("a", "more"), done)
	for _, form := range old {
		contains(t, v.post("/", form, http.StatusConflict), "has changed since it was shown")
	}
	equal(t, "the changes and branches", w.git("status", "--short")+w.git("branch", "--list", "topic"), "")

	merge := v.formFor("/", "merge", a)
	contains(t, v.post("/", merge, http.StatusOK), "shown, unseen")
	v.post("/", merge, http.StatusConflict)
	undo := v.formFor(pageOf(a, ""), "undo", a)
	is(t, ide.ask("a", "more"), done)
	ide.call("AgentMerge", args{"agents": []string{"a"}})
	contains(t, v.post("/", undo, http.StatusConflict), "has changed since it was shown")
	equal(t, "the file of the later merge", w.read("later"), "3\n")
}

func TestMergeAnywayIsOfferedOnceMergeWillNotDo(t *testing.T) {
	w := newWorld(t, "MODE=bypass")
	w.commit()
	ide := w.stdio()
	a := is(t, ide.run("a", w.script(write("new", "1\n"), say("ok")), args{"isolation": "worktree", "check": "test ! -e clash"}), done)
	v := w.visitUI()
	omits(t, v.get("/", http.StatusOK), "Merge anyway")
	w.write("clash", "")
	contains(t, v.post("/", v.formFor("/", "merge", a), http.StatusConflict), "choose Merge anyway")
	contains(t, v.get("/", http.StatusOK), "refused because of its check")
	v.post("/", v.formFor("/", "force", a), http.StatusOK)
	equal(t, "the merged file", w.read("new"), "1\n")
}

func TestAWithdrawnGrantEndsAtOnceForARunningWorker(t *testing.T) {
	w := newWorld(t)
	ide := w.stdio()
	long := "touch made # " + strings.Repeat("x", 5000) + " the end of it"
	held := w.hold(write("third", "3"))
	ide.start("a", w.script(write("first", "1"), write("second", "2"), held, bash(long), say("ok")))
	b, _ := w.dashboard()
	b.shows(".approval .confirm", "a may also make its other edits")
	b.confirm(".approval", "always")
	held.reached()
	equal(t, "the edit that the grant covers", w.read("second"), "2")
	b.use("#grants summary")
	b.shows("#grants", "a may also make its other edits")
	b.use("[value=withdraw]")
	b.until(selected("#grants") + " === null")
	held.Release()
	b.shows(".approval", "third")
	b.use("[value=deny]")
	b.shows(".approval", "the end of it")
}

func TestTheDashboardSaysWhyNothingRuns(t *testing.T) {
	w := newWorld(t)
	ide := w.stdio()
	ide.busy("a", say("never"))
	a := ide.peek("a")
	w.env = slices.DeleteFunc(w.env, func(variable string) bool { return strings.HasPrefix(variable, "OPENAI_") })
	b, origin := w.dashboard()
	b.shows("#latest", "Running")
	ide.kill()
	b.shows("#latest", "Not running")
	b.shows(".stall", "OPENAI_API_KEY")
	b.open(origin + pageOf(a, ""))
	b.shows(".stall", "mcp-subagents worker")
	b.shows("h1", "Not running")
}
