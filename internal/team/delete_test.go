package team

import (
	"path/filepath"
	"sync"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
)

func (f *fixture) tryRemove(c Caller, force bool, agents ...string) error {
	return errOf(f.Stop(f.Context(), c, StopRequest{Agents: agents, Delete: true, Force: force}))
}

func TestDeletingSparesUnmergedWork(t *testing.T) {
	checkGitRules(t, []rule{
		{"a running worker with changes is not even stopped, until force", func(f *fixture) {
			id := f.startCoder("coder", "new.txt")
			idle := f.start("idle")
			f.contains(f.tryRemove(f.leader, false, "idle", "coder"), "nothing was stopped or deleted", "work of coder:", "force")
			f.contains(errOf(f.DeleteTeam(f.Context(), f.leader, DefaultTeam, false)), "work of coder:", "force")
			f.equal("finished", []bool{f.get(id).Finished, f.get(idle).Finished}, []bool{false, false})
			f.must(errOf(f.DeleteTeam(f.Context(), f.leader, DefaultTeam, true)))
			f.equal("members", names(f.list(f.leader, "")), "")
		}},
		{"a descendant's work counts, and so does that of an agent whose name has passed on", func(f *fixture) {
			parent := f.start("parent")
			child := f.finishCoder(parent, "child", "new.txt")
			f.start("child")
			f.contains(f.tryRemove(f.leader, false, parent), "child ("+child+")")
		}},
		{"a worker with no changes, a merged one, and a reviewer whose coder stays need no force", func(f *fixture) {
			coder := f.finish(f.startCoder("coder", "new.txt"), "ok")
			f.checkout(f.create(f.leader, CreateRequest{Name: "reviewer", DependsOn: []string{coder}}))
			f.checkout(f.create(f.leader, CreateRequest{Name: "idle", Type: "coder"}))
			f.remove("reviewer", "idle")
			f.must(f.merge(false, coder))
			f.remove(coder)
		}},
		{"the last holder of a deleted agent's work is spared", func(f *fixture) {
			coder := f.finish(f.startCoder("coder", "new.txt"), "ok")
			f.checkout(f.create(f.leader, CreateRequest{Name: "reviewer", DependsOn: []string{coder}}))
			f.must(f.tryRemove(f.leader, true, coder))
			f.contains(f.tryRemove(f.leader, false, "reviewer"), "work of reviewer")
		}},
		{"what a worker writes while it is being stopped is kept", func(f *fixture) {
			id := f.create(f.leader, CreateRequest{Name: "coder", Type: "coder"})
			dir := f.checkout(id)
			release, err := f.Worktrees.Use(f.Context(), id)
			f.must(err)
			changes, unsubscribe := f.DB.Subscribe(db.Anything)
			defer unsubscribe()
			var deleting sync.WaitGroup
			deleting.Go(func() { err = f.tryRemove(f.leader, false, id) })
			for !f.get(id).Finished {
				<-changes
			}
			f.writeFile(filepath.Join(dir, "late.txt"), "late\n")
			release()
			deleting.Wait()
			f.contains(err, "stopped, but not deleted", "work of coder")
			f.contains(f.read(id, DiffView, 0), "+late")
		}},
		{"a worker cannot force, and can delete a child whose work it has taken", func(f *fixture) {
			parent := f.startCoder("parent", "own.txt")
			f.finishCoder(parent, "child", "new.txt")
			f.contains(f.tryRemove(f.as(parent), true, "child"), "is for the leader")
			f.contains(f.tryRemove(f.as(parent), false, "child"), "only the leader can discard")
			f.gather(parent)
			f.must(f.tryRemove(f.as(parent), false, "child"))
			f.must(f.merge(false, f.finish(parent, "ok")))
			f.equal("the child's file", fileIn(f.leader.Workspace, "new.txt"), "child\n")
		}},
	})
}
