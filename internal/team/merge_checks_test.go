package team

import (
	"context"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree"
)

// startChecked creates a coder with a check, and writes a file in its worktree that is named after it.
func (f *fixture) startChecked(name, check string) string {
	f.Helper()
	id := f.create(f.leader, CreateRequest{Name: name, Type: "coder", Check: check})
	f.writeFile(filepath.Join(f.checkout(id), name), name+"\n")
	return id
}

// checksGive has every check of a merge end with the code that exit returns. It returns whose checks have run.
func (f *fixture) checksGive(exit func() int) *[]string {
	var ran []string
	var jobs sync.WaitGroup
	f.Cleanup(jobs.Wait)
	f.Background = func(job func(context.Context)) { jobs.Go(func() { job(f.Context()) }) }
	f.RunCheck = func(_ context.Context, a *db.Agent, _ worktree.Scratch) (journal.Check, error) {
		ran = append(ran, a.Name)
		return journal.Check{ExitCode: exit(), Output: "the output"}, nil
	}
	return &ran
}

func TestMergeChecks(t *testing.T) {
	passing := func() int { return 0 }
	failing := func() int { return 1 }
	checkGitRules(t, []rule{
		{"each distinct command runs once, a dependency's too", func(f *fixture) {
			ran := f.checksGive(passing)
			f.finish(f.startChecked("a", "one"), "ok")
			f.finish(f.startChecked("b", "two"), "ok")
			f.finish(f.startChecked("c", "two"), "ok")
			reviewer := f.create(f.leader, CreateRequest{Name: "reviewer", DependsOn: []string{"a"}})
			f.checkout(reviewer)
			f.must(f.merge(false, f.finish(reviewer, "ok"), "b", "c"))
			f.equal("checks", *ran, []string{"a", "c"})
		}},
		{"force skips them for done work only once it has failed them, and has not changed since", func(f *fixture) {
			ran := f.checksGive(failing)
			id := f.finish(f.startChecked("a", "one"), "ok")
			f.contains(f.merge(true, id), "the check of a, `one`, fails", "the output", "worktree of a has moved", "pass force")
			f.writeFile(filepath.Join(f.checkout(id), "more"), "more\n")
			f.contains(f.merge(true, id), "fails")
			f.equal("the workspace's file", fileIn(f.leader.Workspace, "a"), "")
			f.must(f.merge(true, id))
			f.equal("checks", *ran, []string{"a", "a"})
		}},
		{"a deleted dependency's runs as the worker that holds its work", func(f *fixture) {
			ran := f.checksGive(passing)
			id := f.startChecked("a", "one")
			audit := worktree.Audit{Command: "one", Check: func() (bool, error) { return true, nil }}
			f.must(errOf(f.Worktrees.Audit(f.Context(), id, audit)))
			f.finish(id, "ok")
			last := f.create(f.leader, CreateRequest{Name: "last", Type: "coder", DependsOn: []string{"a"}})
			f.writeFile(filepath.Join(f.checkout(last), "more"), "more\n")
			f.finish(last, "ok")
			f.must(errOf(f.Stop(f.Context(), f.leader, StopRequest{Agents: []string{"a"}, Delete: true, Force: true})))
			f.must(f.merge(false, last))
			f.equal("checks", *ran, []string{"last"})
		}},
		{"force skips them for work that is not done", func(f *fixture) {
			ran := f.checksGive(passing)
			f.must(f.merge(true, f.finish(f.startChecked("a", "one"), "ok"), f.fail(f.startChecked("b", "two"))))
			f.equal("checks", *ran, []string{"a"})
		}},
		{"a changed manifest is noted", func(f *fixture) {
			f.finish(f.startCoder("a", "web/package-lock.json"), "ok")
			answer, err := f.Merge(f.Context(), f.leader, MergeRequest{Agents: []string{"a"}})
			f.must(err)
			f.contains(answer.Notes[1], "need installing", "web/package-lock.json")
		}},
	})
}

func TestSlowChecksAreJoined(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		git := exec.CommandContext(t.Context(), "git", "init", "-q", f.leader.Workspace)
		git.Env = f.Workspaces.Config.Environ()
		f.must(git.Run())
		code := make(chan int)
		ran := f.checksGive(func() int { return <-code })
		request := MergeRequest{Agents: []string{f.finish(f.startChecked("a", "slow"), "ok")}}

		ctx, cancel := context.WithCancel(t.Context())
		answer, err := f.Merge(ctx, f.leader, request)
		cancel()
		f.must(err)
		f.contains(answer.Notes, "checks are running", "AgentMerge again")

		request.OnChecks = func([]string) { close(code) }
		f.must(errOf(f.Merge(t.Context(), f.leader, request)))
		f.equal("checks and the workspace's file", []any{*ran, fileIn(f.leader.Workspace, "a")}, []any{[]string{"a"}, "a\n"})
	})
}
