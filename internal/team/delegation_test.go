package team

import (
	"path/filepath"
	"strings"
	"testing"
)

// delegate has a worker create a coder, which writes a file that holds its name.
func (f *fixture) delegate(parent, name, file string) string {
	f.Helper()
	id := f.create(f.as(parent), CreateRequest{Name: name, Type: "coder"})
	f.writeFile(filepath.Join(f.checkout(id), file), name+"\n")
	f.must(errOf(f.Worktrees.Changed(f.Context(), id))) // as its last step does
	return id
}

func (f *fixture) finishCoder(parent, name, file string) string {
	f.Helper()
	return f.finish(f.delegate(parent, name, file), "ok")
}

// gather returns what a worker is told of its children's work, and the note for the leader.
func (f *fixture) gather(id string) (notices, note string) {
	f.Helper()
	gathered, err := f.Gather(f.Context(), f.Worktrees, f.get(id))
	f.must(err)
	return strings.Join(gathered.Notices, "\n"), gathered.Note
}

func TestGather(t *testing.T) {
	checkGitRules(t, []rule{
		{"only a done child's work is taken, and the rest is named to the parent and the leader", func(f *fixture) {
			parent := f.startCoder("parent", "own.txt")
			f.finishCoder(parent, "good", "good.txt")
			f.fail(f.delegate(parent, "bad", "bad.txt"))
			f.delegate(parent, "busy", "busy.txt")
			notices, note := f.gather(parent)
			f.contains(notices, "good are in your files, and count as your work: good.txt", "bad are not in your files, because it ended as failed")
			f.contains(note, "changes of bad (failed), which")
			answer, err := f.Merge(f.Context(), f.leader, MergeRequest{Agents: []string{f.finish(parent, "ok")}})
			f.must(err)
			f.contains(answer.Notes, "(2): good.txt, own.txt", "still unmerged, to bad (failed), busy (stopped)")
			f.must(f.merge(true, "bad"))
			f.equal("the failed child's file", fileIn(f.leader.Workspace, "bad.txt"), "bad\n")
		}},
		{"a reviewer of a failed child brings none of its work", func(f *fixture) {
			parent := f.startCoder("parent", "own.txt")
			child := f.finishCoder(parent, "child", "new.txt")
			reviewer := f.create(f.as(parent), CreateRequest{Name: "reviewer", DependsOn: []string{child}})
			f.equal("the reviewer's file", fileIn(f.checkout(reviewer), "new.txt"), "child\n")
			f.finish(reviewer, "ok")
			f.say(f.leader, child, "go on")
			f.fail(child)
			f.gather(parent)
			f.equal("the parent's file", fileIn(f.checkout(parent), "new.txt"), "")
		}},
		{"a conflict is told", func(f *fixture) {
			parent := f.startCoder("parent", "own.txt")
			f.finishCoder(parent, "first", "README")
			f.finishCoder(parent, "second", "README")
			notices, _ := f.gather(parent)
			f.contains(notices, "resolve the markers in: README")
		}},
		{"a parent without a worktree leaves the workspace alone", func(f *fixture) {
			parent := f.start("parent")
			f.finishCoder(parent, "child", "new.txt")
			notices, note := f.gather(parent)
			f.contains(notices, "Only the leader can merge")
			f.contains(note, "child (done)")
			f.equal("the workspace's file", fileIn(f.leader.Workspace, "new.txt"), "")
		}},
	})
}
