package team

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
)

// checkGitRules runs each rule in a workspace that is a git repository with one commit, and with the real clock.
func checkGitRules(t *testing.T, rules []rule) {
	t.Parallel()
	for _, r := range rules {
		t.Run(r.name, func(t *testing.T) {
			t.Parallel()
			r.test(newGitFixture(t))
		})
	}
}

func newGitFixture(t *testing.T) *fixture {
	f := newFixture(t)
	for _, args := range [][]string{{"init", "-q"}, {"add", "."}, {"-c", "user.name=a", "-c", "user.email=a@b", "commit", "-qm", "Start"}} {
		git := exec.CommandContext(t.Context(), "git", args...)
		git.Dir = f.leader.Workspace
		git.Env = f.Workspaces.Config.Environ()
		if output, err := git.CombinedOutput(); err != nil {
			t.Fatalf("git %v: %v\n%s", args, err, output)
		}
	}
	return f
}

// startCoder creates a worker with a worktree, and writes a file there that holds the worker's name.
func (f *fixture) startCoder(name, file string) string {
	f.Helper()
	id := f.create(f.leader, CreateRequest{Name: name, Type: "coder"})
	f.writeFile(filepath.Join(f.checkout(id), file), name+"\n")
	return id
}

func (f *fixture) checkout(id string) string {
	f.Helper()
	checkout, err := f.Worktrees.ForWorkspace(f.leader.Workspace).Ensure(f.Context(), id)
	f.must(err)
	return checkout.Dir
}

// fileIn returns a file's content, or "" if there is no such file.
func fileIn(dir, name string) string {
	content, _ := os.ReadFile(filepath.Join(dir, name))
	return string(content)
}

func (f *fixture) merge(force bool, agents ...string) error {
	return errOf(f.Merge(f.Context(), f.leader, MergeRequest{Agents: agents, Force: force}))
}

func TestWorktrees(t *testing.T) {
	isolated := func(f *fixture, request CreateRequest) bool {
		return hasOwnWorktree(f.get(f.create(f.leader, request)))
	}
	checkGitRules(t, []rule{
		{"the request decides, and otherwise the template", func(f *fixture) {
			f.equal("by default", isolated(f, CreateRequest{Name: "a"}), false)
			f.equal("when asked", isolated(f, CreateRequest{Name: "b", Isolation: "worktree"}), true)
			f.equal("a coder", isolated(f, CreateRequest{Name: "c", Type: "coder"}), true)
			f.equal("a coder that is asked not to", isolated(f, CreateRequest{Name: "d", Type: "coder", Isolation: "none"}), false)
			f.equal("a fork of that one", isolated(f, CreateRequest{Name: "e", ForkFrom: "d"}), false)
			f.equal("with a ref", isolated(f, CreateRequest{Name: "f", Ref: "HEAD"}), true)
			f.contains(errOf(f.Create(f.Context(), f.leader, CreateRequest{Name: "g", Prompt: "Work.", Ref: "nowhere"})), `"ref"`)
		}},
		{"a ref, a fork and unmerged dependencies need one, which holds their changes", func(f *fixture) {
			f.finish(f.startCoder("coder", "new.txt"), "ok")
			for reason, request := range map[string]CreateRequest{
				"ref":             {Name: "a", Ref: "HEAD"},
				"a fork of coder": {Name: "b", ForkFrom: "coder"},
				"depending on the unmerged work of coder": {Name: "c", DependsOn: []string{"coder"}},
			} {
				request.Prompt = "Work."
				request.Isolation = "none"
				f.contains(errOf(f.Create(f.Context(), f.leader, request)), "cannot be none, as "+reason+" needs a worktree")
				request.Isolation = ""
				f.equal("it has the change with "+reason, fileIn(f.checkout(f.create(f.leader, request)), "new.txt") != "", reason != "ref")
			}
		}},
		{"depending on merged work needs none", func(f *fixture) {
			f.must(f.merge(false, f.finish(f.startCoder("coder", "new.txt"), "ok")))
			f.equal("it has a worktree", isolated(f, CreateRequest{Name: "a", DependsOn: []string{"coder"}}), false)
		}},
		{"a child works in its parent's, or starts its own from that", func(f *fixture) {
			parent := f.startCoder("parent", "new.txt")
			f.equal("the child's worktree", f.get(f.startChild(parent, "child")).Worktree, parent)
			own := f.create(f.as(parent), CreateRequest{Name: "own", Isolation: "worktree"})
			f.equal("the parent's file", fileIn(f.checkout(own), "new.txt"), "parent\n")
		}},
		{"without a repository the error suggests isolation none", func(f *fixture) {
			plain := Caller{User: LocalUser, Workspace: filepath.Join(f.root, "plain")}
			f.contains(errOf(f.Create(f.Context(), plain, CreateRequest{Name: "a", Prompt: "Work.", Type: "coder"})), "isolation: none")
		}},
		{"a stopped agent's evidence has the files that changed there", func(f *fixture) {
			id := f.startCoder("coder", "new.txt")
			f.transact(func(tx *db.Tx) error { return f.Lifecycle.Stop(tx, id) })
			f.must(f.RecordChangedFiles(f.Context(), f.get(id)))
			f.equal("files", f.stop(f.leader, id).Agents[0].Evidence.FilesChanged, []string{"new.txt"})
		}},
		{"prune keeps and names an agent with unmerged changes", func(f *fixture) {
			id := f.finish(f.startCoder("coder", "new.txt"), "ok")
			f.age(id, retention+time.Hour)
			removed, kept := f.prune()
			f.equal("removed and kept", []any{removed, kept}, []any{0, []string{"coder (" + id + ")"}})
		}},
	})
}

func TestMerge(t *testing.T) {
	checkGitRules(t, []rule{
		{"it applies what the diff shows, removes the checkout, and can be repeated", func(f *fixture) {
			id := f.finish(f.startCoder("coder", "new.txt"), "ok")
			dir := f.checkout(id)
			f.contains(f.read(id, DiffView, 0), "+coder")
			for _, note := range []string{"Merged into the workspace, uncommitted (1): new.txt", "Nothing was left to merge."} {
				answer, err := f.Merge(f.Context(), f.leader, MergeRequest{Agents: []string{"coder"}})
				f.must(err)
				f.equal("notes", answer.Notes, []string{note})
			}
			f.equal("the workspace's file and the checkout's", []string{fileIn(f.leader.Workspace, "new.txt"), fileIn(dir, "new.txt")},
				[]string{"coder\n", ""})
		}},
		{"it takes done workers, other finished ones with force, and never unfinished ones", func(f *fixture) {
			id := f.startCoder("coder", "new.txt")
			f.contains(f.merge(true, id), "only a finished worker")
			f.contains(f.merge(false, f.fail(id)), "coder is failed (max_iters), not done", "pass force")
			f.must(f.merge(true, id))
		}},
		{"it takes only a worktree's owner, from its workspace, while nobody works there", func(f *fixture) {
			f.contains(f.merge(true), "at least one")
			f.contains(f.merge(true, f.finish(f.start("plain"), "ok")), "plain has no worktree")
			parent := f.startCoder("parent", "new.txt")
			child := f.startChild(parent, "child")
			f.finish(parent, "ok")
			f.contains(f.merge(true, child), "works in the worktree of "+parent)
			away := Caller{User: LocalUser, Workspace: filepath.Join(f.root, "away")}
			f.contains(errOf(f.Merge(f.Context(), away, MergeRequest{Agents: []string{parent}})), "merge it from there")
			f.say(f.leader, child, "go on")
			f.contains(f.merge(true, parent), "still at work")
		}},
		{"a conflict names the worker and the files, and nothing is merged", func(f *fixture) {
			f.finish(f.startCoder("first", "README"), "ok")
			f.finish(f.startCoder("second", "README"), "ok")
			f.contains(f.merge(false, "first", "second"), "the changes of second conflict in README", "TeamSay")
			f.equal("the workspace's file", fileIn(f.leader.Workspace, "README"), "A project.\n")
		}},
		{"a denied path is refused, also by way of a dependant", func(f *fixture) {
			f.configure(`permissions: {deny: ["Edit(vendor/**)"]}`)
			f.finish(f.startCoder("coder", "vendor/lib.go"), "ok")
			reviewer := f.create(f.leader, CreateRequest{Name: "reviewer", DependsOn: []string{"coder"}})
			f.checkout(reviewer)
			f.contains(f.merge(true, f.finish(reviewer, "ok")), "coder changed "+filepath.Join("vendor", "lib.go")+", which is refused")
		}},
		{"a protected path needs an approved edit", func(f *fixture) {
			const path = ".claude/settings.json"
			id := f.finish(f.startCoder("coder", path), "ok")
			f.contains(f.merge(true, id), "protected path", "without approval")
			f.say(f.leader, id, "ask for it")
			approval := f.askFor(id, db.Approval{Tool: "Write", Path: path})
			f.must(errOf(f.Approve(f.Context(), f.person, ApproveRequest{ID: approval, Decision: db.Allow})))
			f.must(f.merge(false, f.finish(id, "ok")))
		}},
	})
}
