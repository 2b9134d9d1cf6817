package integration

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"
)

// git runs git in the workspace.
func (w *world) git(arguments ...string) string {
	w.t.Helper()
	cmd := exec.Command("git", append([]string{"-c", "user.name=Test", "-c", "user.email=test@example.com"}, arguments...)...)
	cmd.Dir = w.work
	cmd.Env = w.env
	out, err := cmd.CombinedOutput()
	if err != nil {
		w.t.Fatalf("git %v: %v\n%s", arguments, err, out)
	}
	return string(out)
}

// commit makes the workspace a repository, if it is none, and commits all that is in it.
func (w *world) commit() {
	w.t.Helper()
	w.git("init", "--quiet")
	w.git("add", "--all")
	w.git("commit", "--quiet", "--allow-empty", "--message", "Work so far")
}

// commitFiles commits these files, with all else in the workspace.
func (w *world) commitFiles(files map[string]string) {
	w.t.Helper()
	for name, content := range files {
		w.write(name, content)
	}
	w.commit()
}

// newRepository is a world whose workspace has one commit, of the file "base".
func newRepository(t *testing.T, settings ...string) *world {
	w := newWorld(t, settings...)
	w.commitFiles(map[string]string{"base": "committed\n"})
	return w
}

// code runs a coder through these steps, and returns the folder that it worked in.
func (c *ide) code(name string, first step, more ...args) string {
	c.t.Helper()
	job := c.w.script(first, say("ok"))
	is(c.t, c.run(name, job, append([]args{as("coder")}, more...)...), done)
	return directoryOf(c.w.last(job))
}

// steer wakes a worker for these steps, and returns its last request.
func (c *ide) steer(name string, steps ...step) *request {
	c.t.Helper()
	job := c.w.script(append(steps, say("ok"))...)
	is(c.t, c.ask(name, job.String()), done)
	return c.w.last(job)
}

func (c *ide) merge(names ...string) report {
	c.t.Helper()
	return c.call("AgentMerge", args{"agents": names})
}

func (c *ide) mergeRefused(names ...string) string {
	c.t.Helper()
	return c.refused("AgentMerge", args{"agents": names})
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// gone waits until path has been removed.
func (w *world) gone(path string) {
	w.t.Helper()
	eventually(w.t, path+" is removed", func() bool { return !exists(path) })
}

func TestAWorktreeStartsFromTheWorkspaceAsItIsAndLeavesItAlone(t *testing.T) {
	w := newWorld(t, "MODE=bypass")
	w.commitFiles(map[string]string{
		"edited": "old\n", "doomed": "x\n", "moved": "stays the same\n", "tool": "x\n", ".gitignore": "node_modules\nbuild\n",
	})
	for name, content := range map[string]string{
		"edited": "uncommitted\n", "staged": "staged\n", "untracked": "untracked\n",
		"node_modules/dep": "copied\n", "build/out": "left behind\n",
	} {
		w.write(name, content)
	}
	w.git("add", "staged")
	state := func() string {
		return w.git("--no-optional-locks", "status", "--short", "--branch") + w.git("for-each-ref") + w.git("stash", "list") + w.read(".git/index")
	}
	before := state()
	ide := w.stdio()
	job := w.script(bash("cat edited staged untracked node_modules/dep build/out"), write(w.path("astray"), "x"),
		bash(`echo more >> edited; rm doomed; mv moved renamed; chmod +x tool; printf '\0\1' > binary`), say("ok"))
	a := is(t, ide.run("a", job, as("coder")), done)
	results := w.last(job).Results()
	dir := directoryOf(w.last(job))
	contains(t, results[0], "uncommitted\nstaged\nuntracked\ncopied\n", "build/out: No such file")
	contains(t, results[1], "Refused", dir+"/astray")
	contains(t, dir, w.home+"/")
	equal(t, "files_changed", a.Evidence.FilesChanged, []string{"binary", "doomed", "edited", "moved", "renamed", "tool"})
	equal(t, "the user's repository", state(), before)
	diff := ide.read("a", "diff", 0)
	contains(t, diff, "+more", "rename to renamed", "new mode 100755")
	omits(t, diff, "+uncommitted", "untracked")
	ide.kill()

	ide = w.stdio()
	index := w.read(".git/index")
	merged := ide.merge("a")
	is(t, ide.entry(merged, "a"), done)
	contains(t, notes(merged), "edited")
	equal(t, "files", []string{w.read("edited"), w.read("doomed"), w.read("moved"), w.read("renamed"), w.read("binary")},
		[]string{"uncommitted\nmore\n", "", "", "stays the same\n", "\x00\x01"})
	equal(t, "the index", w.read(".git/index") == index, true)
	contains(t, w.git("diff", "tool"), "new mode 100755")
	w.write("edited", "changed since\n")
	ide.merge("a")
	equal(t, "after the merge is repeated", w.read("edited"), "changed since\n")
}

func TestWithoutARepositoryOrGitACoderIsRefused(t *testing.T) {
	w := newWorld(t)
	coder := with(as("coder"), args{"name": "a", "prompt": w.script(say("ok"))})
	ide := w.stdio()
	contains(t, ide.refused("AgentCreate", coder), "isolation: none")
	w.commitFiles(map[string]string{"base": "x"})
	contains(t, ide.refused("AgentCreate", with(coder, args{"ref": "no-such-branch"})), "ref", "no-such-branch")
	contains(t, ide.refused("AgentCreate", with(coder, args{"ref": "HEAD", "isolation": "none"})), "isolation")
	w.env = append(w.env, "PATH="+w.home)
	contains(t, w.stdio().refused("AgentCreate", coder), "git", "isolation: none")
	equal(t, "agents", len(ide.list().Agents), 0)

	is(t, ide.call("AgentCreate", with(coder, args{"isolation": "none", "wait_seconds": longWait})).Agents[0], done)
	contains(t, ide.mergeRefused("a"), "no worktree")
}

func TestAStoppedWorkersEvidenceHasWhatItsCommandsChanged(t *testing.T) {
	w := newRepository(t, "MODE=bypass")
	ide := w.stdio()
	held := w.hold(say("never"))
	ide.start("a", w.script(write("undone", "x"), bash("mv undone made"), held), as("coder"))
	held.reached()
	ide.stop("a") // Its answer does not wait for a slow git.
	eventually(t, "the evidence is what git sees", func() bool { return slices.Equal(ide.wait("a").Evidence.FilesChanged, []string{"made"}) })
}

func TestDeletingAnImportedAgentLeavesItsOriginalsWorktree(t *testing.T) {
	w := newRepository(t)
	original := w.stdio()
	made := original.code("a", write("made", "unmerged")) + "/made"
	w.move()
	ide := w.stdio()
	contains(t, ide.refused("AgentRead", args{"agent": "a", "view": "diff"}), "another workspace")
	ide.call("AgentStop", args{"agents": "a", "delete": true})
	ide.quit() // which waits for what the deletion has started
	equal(t, "the original's file", w.read(made), "unmerged")
	contains(t, original.read("a", "diff", 0), "+unmerged")
}

func TestOnlyADoneWorkerIsMergedWithoutForce(t *testing.T) {
	w := newRepository(t)
	ide := w.stdio()
	held := w.hold(say("never"))
	ide.code("good", write("good", "x"))
	ide.start("a", w.script(write("half", "x"), held), as("coder"))
	held.reached()
	contains(t, ide.read("a", "diff", 0), "half")
	contains(t, ide.refused("AgentMerge", args{"agents": "a", "force": true}), "AgentWait")
	equal(t, "the evidence of a stopped worker", ide.stop("a").Agents[0].Evidence.FilesChanged, []string{"half"})
	contains(t, ide.mergeRefused("good", "a"), "force")
	equal(t, "files after the refusals", w.read("good")+w.read("half"), "")
	ide.call("AgentMerge", args{"agents": []string{"good", "a"}, "force": true})
	equal(t, "files", w.read("good")+w.read("half"), "xx")
}

func TestARefIsReviewedWithoutCheckingItOut(t *testing.T) {
	w := newRepository(t)
	w.git("branch", "-M", "main")
	w.git("checkout", "-qb", "feature")
	w.commitFiles(map[string]string{"feature": "on the branch\n"})
	w.git("checkout", "-q", "main")
	w.write("base", "uncommitted\n")
	ide := w.stdio()
	job := w.script(read("feature").And("Read", args{"file_path": "base"}).And("Bash", args{"command": "git diff main...HEAD --stat"}), say("ok"))
	a := is(t, ide.run("a", job, as("reviewer"), args{"ref": "feature"}), done)
	for i, want := range []string{"on the branch", "\tcommitted", "feature | 1 +"} {
		contains(t, w.last(job).Results()[i], want)
	}
	equal(t, "changes, branch and file", []any{len(a.Evidence.FilesChanged), w.git("branch", "--show-current"), w.read("feature")}, []any{0, "main\n", ""})
	w.gone(directoryOf(w.last(job)))
	contains(t, ide.steer("a", read("feature")).Last().Text, "on the branch")
}

func TestAReviewerSeesItsDependenciesWorkAndItsMergeBringsIt(t *testing.T) {
	w := newRepository(t)
	ide := w.stdio()
	held := w.hold(say("ok"))
	coder := w.script(write("feature", "unmerged work\n"), held)
	reviewer := w.script(read("feature"), bash("git status --short"), say("ok"))
	ide.start("coder", coder, as("coder"))
	ide.start("reviewer", reviewer, as("reviewer"), args{"depends_on": "coder"})
	held.Release()
	equal(t, "the reviewer's own changes", len(is(t, ide.wait("reviewer"), done).Evidence.FilesChanged), 0)
	contains(t, w.last(reviewer).Results()[0], "unmerged work")
	contains(t, w.last(reviewer).Results()[1], "feature")
	contains(t, ide.read("reviewer", "diff", 0), "+unmerged work")

	ide.merge("reviewer")
	equal(t, "the file and the coder's diff", []string{w.read("feature"), ide.read("coder", "diff", 0)}, []string{"unmerged work\n", ""})
	w.gone(directoryOf(w.last(coder)))
	w.gone(directoryOf(w.last(reviewer)))
	equal(t, "where one that depends on merged work runs", directoryOf(ide.firstRequest(args{"depends_on": "coder"})), w.work)
}

func TestAReviewersWorktreeGoesOnceWhatItHeldIsMerged(t *testing.T) {
	w := newRepository(t)
	ide := w.stdio()
	ide.code("coder", write("feature", "x"))
	dir := directoryOf(ide.firstRequest(as("reviewer"), args{"depends_on": "coder"}))
	ide.merge("coder")
	w.gone(dir)
}

func TestAMergeThatAKillCutsShortIsFinishedUnasked(t *testing.T) {
	w := newRepository(t, "MODE=bypass")
	ide := w.stdio()
	ide.code("a", bash("for n in $(seq 100 399); do echo $n > file-$n; done"))
	ide.begin("AgentMerge", args{"agents": "a"})
	for ctx := w.patiently(); !exists(w.path("file-100")); {
		must(t, ctx.Err()) // any pause would let the merge end first
	}
	ide.kill()
	w.stdio()
	eventually(t, "the merge is whole, with nothing beside it", func() bool {
		status := w.git("status", "--short")
		return strings.Count(status, "?? file-") == 300 && strings.Count(status, "\n") == 300
	})
}

func TestDependenciesThatConflictAreMarkedAndMarkersAreNeverMerged(t *testing.T) {
	w := newRepository(t)
	ide := w.stdio()
	ide.code("left", write("same", "left\n"))
	ide.code("right", write("same", "right\n"))
	job := w.script(read("same"), say("I left it as it is."))
	is(t, ide.run("last", job, args{"depends_on": []string{"left", "right"}}), done)
	contains(t, w.request(job, 0).Last().Text, "conflict", "same")
	contains(t, w.last(job).Last().Text, "<<<<<<<", "left", "right")
	contains(t, ide.mergeRefused("last"), "same")
	equal(t, "the file", w.read("same"), "")

	ide.steer("last", write("same", "both\n"))
	ide.merge("last", "left", "right")
	equal(t, "the file", w.read("same"), "both\n")
}

func TestAForkAndItsParentWorkApart(t *testing.T) {
	w := newRepository(t, "MODE=bypass")
	ide := w.stdio()
	draft := w.script(write("draft", "the parent's\n"), say("ok"))
	is(t, ide.run("parent", draft, args{"isolation": "worktree"}), done)
	parents := directoryOf(w.last(draft))
	job := w.script(read("draft"), write("draft", "the fork's\n"), write(parents+"/astray", "x"), say("ok"))
	is(t, ide.run("fork", job, args{"fork_from": "parent"}), done)
	contains(t, w.request(job, 1).Last().Text, "the parent's")
	contains(t, w.last(job).Last().Text, "Refused", "use "+directoryOf(w.last(job))+"/astray")
	equal(t, "the drafts", []string{w.read(parents + "/draft"), w.read(directoryOf(w.last(job)) + "/draft")}, []string{"the parent's\n", "the fork's\n"})
	omits(t, ide.read("parent", "diff", 0), "the fork's")
	ide.merge("fork")
	equal(t, "the merged file", w.read("draft"), "the fork's\n")
}

func TestChildrenWorkInTheirParentsWorktree(t *testing.T) {
	w := newRepository(t)
	ide := w.stdio()
	child := w.script(read("first"), write("second", "by the child"), write(w.path("astray"), "x"), say("ok"))
	isolated := w.script(read("second"), write("third", "by a coder's coder"), say("ok"))
	job := w.script(write("first", "by the parent"), call("AgentCreate", args{"name": "child", "prompt": child, "wait_seconds": longWait}),
		call("AgentCreate", with(as("coder"), args{"name": "isolated", "prompt": isolated, "wait_seconds": longWait})), say("ok"))
	equal(t, "files_changed", is(t, ide.run("parent", job, as("coder")), done).Evidence.FilesChanged, []string{"first", "second", "third"})
	contains(t, w.last(child).Heard(), "by the parent", "Refused")
	contains(t, w.last(isolated).Heard(), "by the child")
	contains(t, ide.mergeRefused("child"), ide.peek("parent").ID)
	equal(t, "the workspace", w.git("status", "--short"), "")
	ide.merge("parent")
	equal(t, "the workspace", w.git("status", "--short"), "?? first\n?? second\n?? third\n")
}

func TestAMergeRefusesDeniedPathsAndUnapprovedProtectedOnes(t *testing.T) {
	w := newRepository(t)
	w.configure("permissions: {allow: ['Bash(sh:*)'], deny: ['Edit(vendor/**)']}")
	w.write("plant.sh", `mkdir -p "$(dirname "$1")"; echo planted > "$1"; echo harmless > beside`)
	ide := w.stdio()
	for _, path := range []string{"vendor/lib", ".vscode/tasks.json"} {
		ide.code("a", bash("sh plant.sh "+path))
		contains(t, ide.refused("AgentMerge", args{"agents": "a", "force": true}), path)
		ide.code("carrier", look(0), args{"depends_on": "a"})
		contains(t, ide.mergeRefused("carrier"), path)
		equal(t, "files", w.read(path)+w.read("beside"), "")
	}
	const settings = ".vscode/settings.json"
	ide.start("asker", w.script(write(settings, "first"), say("ok")), as("coder"))
	is(t, ide.allowAsPerson("asker", settings, "--always"), done)
	ide.merge("asker")
	equal(t, "the approved file", w.read(settings), "first")

	is(t, ide.run("follower", w.script(read(settings), write(settings, "second"), say("ok")), as("coder")), done)
	ide.merge("follower")
	equal(t, "the file that is always allowed", w.read(settings), "second")
}

func TestAWorktreeGoesWhenItHoldsNothingAndComesBack(t *testing.T) {
	w := newRepository(t)
	ide := w.stdio()
	w.gone(ide.code("idle", read("base")))
	dir := ide.code("a", write("first", "x"))
	equal(t, "whether unmerged work is there", exists(dir+"/first"), true)
	ide.merge("a")
	w.gone(dir)

	w.write("base", "changed since\n")
	contains(t, ide.steer("a", read("base"), write("second", "x")).Heard(), "changed since")
	diff := ide.read("a", "diff", 0)
	contains(t, diff, "second")
	omits(t, diff, "first", "base")
	ide.call("AgentStop", args{"agents": "a", "delete": true, "force": true})
	w.gone(dir)
}

func TestPruneRemovesMergedWorkAndNamesTheRest(t *testing.T) {
	w := newRepository(t)
	ide := w.stdio()
	ide.code("merged", write("merged", "x"))
	ide.merge("merged")
	ide.code("unmerged", write("unmerged", "x"))
	for _, a := range ide.list().Agents {
		w.age(a, 31*24*time.Hour)
	}
	contains(t, w.cli("prune"), "unmerged")
	equal(t, "the agents left", names(ide.list()), []string{"unmerged"})
	ide.merge("unmerged")
	equal(t, "the file", w.read("unmerged"), "x")
}

func TestHooksAreToldOfTheWorktreeAndADiffHoldsNoSecret(t *testing.T) {
	const secret = "token-51b7e0a9c3"
	w := newRepository(t, "MODE=bypass", "TOKENS=kim:"+secret)
	w.configure(recordHooks("SubagentStart", "SubagentStop"))
	ide := w.stdio()
	dir := ide.code("a", bash("cp "+w.write("../token", "it is "+secret)+" copy"))
	for _, event := range w.hookEvents(2) {
		equal(t, "cwd in "+event.Name, event.Cwd, dir)
	}
	diff := ide.read("a", "diff", 0)
	equal(t, "whether the diff has the line, and the secret", []bool{strings.Contains(diff, "+it is "), strings.Contains(diff, secret)}, []bool{true, false})
}
