package integration

import (
	"net/http"
	"net/url"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func TestTheLocalDashboardShowsEveryWorkspaceAndHasItsAgentsRun(t *testing.T) {
	w := detachingWorld(t)
	elsewhere := filepath.Dir(w.write("../another/note.txt", "from the other workspace"))
	here, there := w.stdio("DETACH=false"), w.stdio("DETACH=false", "WORKSPACE="+elsewhere)
	here.run("near", w.script(say("ok")))
	job := w.script(say("first"), call("Read", args{"file_path": "note.txt"}), bash("touch made"), say("last"))
	far := is(t, there.run("far", job), done)
	here.kill()
	there.kill()

	v := w.visitUI()
	onceInOrder(t, v.get("/", http.StatusOK), ">work</h2>", ">another</h2>", ">near<")
	v.post(pageOf(far, ""), url.Values{"action": {"say"}, "content": {"go on"}}, http.StatusOK)
	contains(t, w.request(job, 2).Last().Text, "from the other workspace")

	var id string
	eventually(t, "the worker asks, and its process exits", func() bool {
		id = regexp.MustCompile(`apr-[0-9a-f]+`).FindString(v.get(pageOf(far, ""), http.StatusOK))
		return id != "" && len(w.processes()) == 1
	})
	v.post(pageOf(far, ""), url.Values{"action": {"allow"}, "approval": {id}}, http.StatusOK)
	eventually(t, "it is done", func() bool { return strings.Contains(v.get(pageOf(far, ""), http.StatusOK), ">last<") })
}

func TestTheLocalDashboardRunsWhatAKilledServerLeft(t *testing.T) {
	w := detachingWorld(t)
	ide := w.stdio("DETACH=false")
	_, held := ide.busy("a", say("finished after all"))
	a := ide.peek("a")
	ide.kill()
	held.Release()

	v := w.visitUI()
	v.post("/", v.formFor("/", "run", a), http.StatusOK)
	eventually(t, "it is done", func() bool { return strings.Contains(v.get(pageOf(a, ""), http.StatusOK), "finished after all") })
}
