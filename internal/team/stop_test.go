package team

import (
	"testing"
	"testing/synctest"
	"time"
)

// On synctest's clock git takes no time, so it is always within evidenceTimeout.
func TestTheAnswerToAStopHasTheChangedFiles(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		f := newGitFixture(t)
		id := f.startCoder("coder", "new.txt")
		f.equal("files", f.stop(f.leader, id).Agents[0].Evidence.FilesChanged, []string{"new.txt"})
	})
}

func TestStop(t *testing.T) {
	checkRules(t, []rule{
		{"it stops the named agents and their descendants, and reports the named ones", func(f *fixture) {
			parent := f.start("parent")
			child := f.startChild(parent, "child")
			bystander := f.start("bystander")
			f.equal("reported", names(f.stop(f.leader, "parent")), "parent")
			f.is(parent, "stopped")
			f.is(child, "stopped")
			f.is(bystander, "queued")
		}},
		{"it reaches an agent that is at work below a finished member", func(f *fixture) {
			member := memberID(f.numberedBatch("all", 2), 1)
			helper := f.finish(f.startChild(member, "helper"), "ok")
			f.finish(member, "ok")
			f.say(f.leader, "helper", "more")
			f.stop(f.leader, "all")
			f.is(helper, "stopped")
		}},
		{"it ends a wait", func(f *fixture) {
			id := f.start("a")
			time.AfterFunc(time.Millisecond, func() { f.stop(f.person, id) })
			f.contains(f.ends(id).Text(), "stopped")
		}},
		{"a finished agent stays as it is", func(f *fixture) {
			id := f.finish(f.start("a"), "kept")
			f.contains(f.stop(f.leader, id).Text(), "kept")
			f.is(id, "done")
		}},
		{"an agent that is stopped with its dependency does not fail", func(f *fixture) {
			f.start("first")
			second := f.create(f.leader, CreateRequest{Name: "second", DependsOn: []string{"first"}})
			f.stop(f.leader, "first", "second")
			f.is(second, "stopped")
		}},
		{"it needs agents, and stops none if one is unknown", func(f *fixture) {
			id := f.start("a")
			f.contains(errOf(f.Stop(f.Context(), f.leader, StopRequest{})), `"agents" must name at least one`)
			f.contains(errOf(f.Stop(f.Context(), f.leader, StopRequest{Agents: []string{"a", "ghost"}, Delete: true})), "ghost")
			f.is(id, "queued")
		}},
		{"a worker stops only its descendants", func(f *fixture) {
			f.configure("", "MCP_SUBAGENTS_MAX_DEPTH=3")
			parent := f.start("parent")
			child := f.startChild(parent, "child")
			grandchild := f.startChild(child, "grandchild")
			f.start("peer")
			for _, other := range []string{"peer", "parent", "child"} {
				request := StopRequest{Agents: []string{other}, Delete: true}
				f.contains(errOf(f.Stop(f.Context(), f.as(child), request)), "only the agents that you created")
			}
			f.stop(f.as(parent), "grandchild")
			f.is(grandchild, "stopped")
		}},
		{"delete removes the descendants too, and fails what depended on them", func(f *fixture) {
			f.startChild(f.start("parent"), "child")
			dependant := f.create(f.leader, CreateRequest{Name: "dependant", DependsOn: []string{"parent"}})
			f.equal("notes", f.remove("parent").Notes, []string{"Deleted 2 with their data."})
			f.equal("members", names(f.list(f.leader, "")), "dependant")
			f.is(dependant, "failed (dependency_failed)")
		}},
	})
}
