package integration

import (
	"net/http"
	"regexp"
	"strings"
	"testing"
)

func TestTheDashboardShowsABatchAsOneRow(t *testing.T) {
	w := newWorld(t)
	ide := w.stdio()
	batch := is(t, ide.run("all", w.script(say("<b>seen</b>")), args{"items": []string{"a", "b", "c"}}), done)
	v := w.visitUI()
	teamPage := v.get("/?team="+regexp.MustCompile(`team-[0-9a-f]+`).FindString(v.get("/", http.StatusOK)), http.StatusOK)
	contains(t, teamPage, "3 of 3 done")
	equal(t, "rows", strings.Count(teamPage, `<tr id="sub-`), 1)
	contains(t, v.get(pageOf(batch, ""), http.StatusOK), "3 of 3 done", "&lt;b&gt;seen", "?agent="+ide.wait("all.3").ID)
	contains(t, v.get(pageOf(batch, "transcript"), http.StatusOK), "is a batch")
}
