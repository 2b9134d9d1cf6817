package integration

import "testing"

func TestWorkEndsOnABranchAndAMergeIsUndone(t *testing.T) {
	w := newRepository(t)
	w.git("config", "user.name", "Owner")
	w.git("config", "user.email", "owner@example.com")
	writing := func(file string) string {
		return w.script(call("Write", args{"file_path": file, "content": "new\n"}), say("written")).String()
	}
	contains(t, w.cliFails("run", "--branch", "a..b", "Never starts."), "--branch", "a..b")
	w.cli("run", "--branch", "topic", "Add the first file\n"+writing("first"))
	report := w.reportOf(w.cli("run", "--json", "--ref", "topic", "--branch", "topic", "--message", "Add more", writing("second")))
	equal(t, "the changes", report.Agents[0].Changes, "merged")
	equal(t, "the commits", w.git("log", "--format=%s|%an", "HEAD..topic"), "Add more|Owner\nAdd the first file|Owner\n")
	equal(t, "the user's files", w.git("status", "--porcelain"), "")

	w.cli("run", "--merge", "--name", "third", writing("third"))
	contains(t, w.cliFails("merge", "--undo", "--branch", "topic", "third"), "--undo")
	contains(t, w.cliFails("merge", "--undo", "--force", "third"), "--force")
	contains(t, w.cliFails("merge", "--message", "No branch", "third"), "--message")
	w.cli("merge", "--undo", "third")
	equal(t, "the user's files", w.git("status", "--porcelain"), "")
	contains(t, w.cli("diff", "third"), "+new")
	contains(t, w.cliFails("merge", "--undo", "third"), "nothing to undo")
}
