package team

import (
	"errors"
	"path/filepath"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
)

// standing returns where an agent's work stands once its files have been recorded, as its last step does.
func (f *fixture) standing(id string) Standing {
	f.Helper()
	f.must(errOf(f.Worktrees.Changed(f.Context(), id)))
	return f.Standing(f.get(id))
}

// awaitingMerge expects UnmergedWork to list exactly these names.
func (f *fixture) awaitingMerge(want ...string) {
	f.Helper()
	agents, total, err := f.UnmergedWork(f.Context(), f.person, db.Scope{}, 10)
	f.must(err)
	f.equal("the agents with unmerged work, and their number", []any{addressesOf(agents), total}, []any{want, len(want)})
}

func (f *fixture) refusedAsChanged(_ *Answer, err error) {
	f.Helper()
	if !errors.Is(err, ErrChanged) {
		f.Fatalf("got %v, want ErrChanged", err)
	}
}

func TestStanding(t *testing.T) {
	checkGitRules(t, []rule{
		{"the list follows merges, conflicts and undos, and leaves out those who only hold others' work", func(f *fixture) {
			first, second := f.finish(f.startCoder("first", "README"), "ok"), f.finish(f.startCoder("second", "README"), "ok")
			f.equal("changes", []Changes{f.standing(first).Changes, f.standing(second).Changes}, []Changes{ChangesUnmerged, ChangesUnmerged})
			reviewer := f.create(f.leader, CreateRequest{Name: "reviewer", DependsOn: []string{"first"}})
			f.checkout(reviewer)
			f.finish(reviewer, "ok")
			f.awaitingMerge("second", "first")
			f.must(f.merge(false, reviewer))
			f.contains(f.merge(false, second), "conflict")
			f.equal("conflicts", f.standing(second).Conflicts, []string{"README"})
			f.equal("who can be undone", []bool{f.standing(reviewer).CanUndo, f.standing(first).CanUndo}, []bool{true, false})
			f.awaitingMerge("second")
			f.must(errOf(f.Merge(f.Context(), f.person, MergeRequest{Agents: []string{reviewer}, Undo: true})))
			f.awaitingMerge("second", "first")
		}},
		{"work that is not as it was shown is neither merged, discarded nor undone", func(f *fixture) {
			id := f.finish(f.startCoder("coder", "new.txt"), "ok")
			stale := f.standing(id).Version
			merge := func(version string, undo bool) (*Answer, error) {
				return f.Merge(f.Context(), f.person, MergeRequest{Agents: []string{id}, Version: version, Undo: undo})
			}
			f.writeFile(filepath.Join(f.checkout(id), "unseen.txt"), "x")
			f.refusedAsChanged(merge(stale, false))
			stale = f.standing(id).Version
			f.writeFile(filepath.Join(f.checkout(id), "unseen.txt"), "y")
			f.refusedAsChanged(nil, f.Discard(f.Context(), f.person, id, stale))
			f.equal("the workspace's file", fileIn(f.leader.Workspace, "new.txt"), "")
			f.must(errOf(merge(f.standing(id).Version, false)))
			stale = f.standing(id).Version
			f.writeFile(filepath.Join(f.checkout(id), "later.txt"), "x")
			f.must(f.merge(false, id))
			f.refusedAsChanged(merge(stale, true))
			f.must(errOf(merge(f.standing(id).Version, true)))
			f.equal("the files", []string{fileIn(f.leader.Workspace, "unseen.txt"), fileIn(f.leader.Workspace, "later.txt")}, []string{"y", ""})
		}},
		{"a batch's discard takes the work of all its members", func(f *fixture) {
			id := f.beginBatch(f.leader, CreateRequest{Name: "all", Type: "coder"})
			for position, name := range []string{"one", "two"} {
				f.writeFile(filepath.Join(f.checkout(memberID(id, position+1)), name), "x")
			}
			f.finishBatch(id)
			f.awaitingMerge("all")
			f.must(f.Discard(f.Context(), f.person, id, f.standing(id).Version))
			f.equal("the diff", f.read(id, DiffView, 0), "")
			f.contains(f.mailText(memberID(id, 2)), "discarded the unmerged changes")
			f.equal("changes", []Changes{f.standing(id).Changes, f.standing(memberID(id, 2)).Changes}, []Changes{ChangesDiscarded, ChangesDiscarded})
			f.awaitingMerge()
			f.must(f.merge(false, id))
			f.equal("the workspace's file", fileIn(f.leader.Workspace, "one"), "")
		}},
		{"a fork is told of a discard that its original has yet to read of", func(f *fixture) {
			id := f.finish(f.startCoder("coder", "new.txt"), "ok")
			f.must(f.Discard(f.Context(), f.person, id, ""))
			f.contains(f.mailText(f.create(f.leader, CreateRequest{Name: "fork", ForkFrom: id})), discardNotice)
			f.contains(f.mailText(memberID(f.beginBatch(f.leader, CreateRequest{Name: "all", ForkFrom: id}), 2)), discardNotice)
			f.say(f.leader, id, "again")
			f.takeMail(id)
			f.omits(f.mailText(f.create(f.leader, CreateRequest{Name: "later", ForkFrom: id})), discardNotice)
		}},
		{"a discard keeps the agent, which can start again", func(f *fixture) {
			id := f.startCoder("coder", "new.txt")
			f.contains(f.Discard(f.Context(), f.person, id, ""), "still being worked in")
			f.finish(id, "ok")
			f.must(f.Discard(f.Context(), f.person, id, f.standing(id).Version))
			f.equal("changes and diff", []any{f.standing(id).Changes, f.read(id, DiffView, 0)}, []any{ChangesDiscarded, ""})
			f.awaitingMerge()
			f.equal("it is still finished", f.get(id).Finished, true)
			f.say(f.leader, id, "again")
			f.contains(f.mailText(id), "discarded the unmerged changes", "again")
			f.writeFile(filepath.Join(f.checkout(id), "other.txt"), "x")
			f.equal("changes", f.standing(f.finish(id, "ok")).Changes, ChangesUnmerged)
			f.awaitingMerge("coder")
			f.must(f.merge(false, id))
			f.equal("the files", []string{fileIn(f.leader.Workspace, "new.txt"), fileIn(f.leader.Workspace, "other.txt")}, []string{"", "x"})
		}},
	})
}
