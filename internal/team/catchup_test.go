package team

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree"
)

// catchUp starts an agent's turn, and returns its mail and the note for the leader.
func (f *fixture) catchUp(id string) (mail, note string) {
	f.Helper()
	a := f.claim(id)
	if hasOwnWorktree(a) {
		f.checkout(id)
	}
	note, err := f.CatchUp(f.Context(), f.Worktrees.ForWorkspace(a.Workspace), a)
	f.must(err)
	return strings.Join(f.takeMail(id), "\n"), note
}

// finishDependant runs a worker of this type that depends on another.
func (f *fixture) finishDependant(name, templateType, dependency string) string {
	f.Helper()
	id := f.create(f.leader, CreateRequest{Name: name, Type: templateType, DependsOn: []string{dependency}})
	f.catchUp(id)
	return f.finish(id, "looked")
}

// mend wakes a coder, which writes a file and stays at work.
func (f *fixture) mend(coder string) {
	f.Helper()
	f.say(f.leader, coder, "Mend it.")
	f.writeFile(filepath.Join(f.checkout(coder), "code"), "mended\n")
}

func TestAWokenDependantCatchesUp(t *testing.T) {
	wake := func(f *fixture, id string) (mail, note string) {
		f.say(f.leader, id, "Look again.")
		return f.catchUp(id)
	}
	checkGitRules(t, []rule{
		{"it gets the new answer, check and files, once", func(f *fixture) {
			coder := f.finish(f.startCoder("coder", "code"), "first")
			review := f.finishDependant("review", "reviewer", coder)
			mail, _ := wake(f, review)
			f.equal("mail without news", mail, "Look again.")

			f.mend(coder)
			f.end(coder, journal.Completed, journal.Work{Response: "second", Evidence: journal.Evidence{Check: &journal.Check{Command: "make"}}})
			mail, _ = wake(f, review)
			f.contains(mail, "second", `"make", passed`, `read them again: "code"`, "\n    -coder\n    +mended")
			f.equal("its file", fileIn(f.checkout(review), "code"), "mended\n")
			mail, _ = wake(f, review)
			f.equal("mail the next time", mail, "Look again.")
		}},
		{"its files never change without a message", func(f *fixture) {
			coder := f.finish(f.startCoder("coder", "code"), "first")
			review := f.create(f.leader, CreateRequest{Name: "review", Type: "reviewer", DependsOn: []string{coder}})
			f.catchUp(review)
			f.mend(coder)
			f.catchUp(review)
			f.equal("its file", fileIn(f.checkout(review), "code"), "coder\n")
		}},
		{"it gets what there is of one that is at work or has failed, also through another", func(f *fixture) {
			coder := f.finish(f.startCoder("coder", "code"), "first")
			review := f.finishDependant("review", "reviewer", f.finishDependant("middle", "reviewer", coder))
			f.mend(coder)
			mail, _ := wake(f, review)
			f.contains(mail, "coder has not finished", "+mended")
			f.omits(mail, "middle")
			f.fail(coder)
			mail, _ = wake(f, review)
			f.contains(mail, `from="coder" status="failed`)
		}},
		{"without a worktree, it and the leader are told what it cannot see", func(f *fixture) {
			coder := f.finish(f.startCoder("coder", "code"), "first")
			f.must(f.merge(false, coder))
			review := f.finishDependant("review", "reviewer", coder)
			f.mend(coder)
			f.must(errOf(f.Worktrees.Changed(f.Context(), coder)))
			f.finish(coder, "second")
			mail, note := wake(f, review)
			f.contains(mail, "second", "changes of coder are unmerged or only on a branch, and not in your files")
			f.contains(note, "not in its files")
		}},
		{"without a worktree, it is told of changes that are only on a branch, until HEAD has them", func(f *fixture) {
			coder := f.finish(f.startCoder("coder", "code"), "first")
			git := func(args ...string) {
				f.must(exec.CommandContext(f.Context(), "git", append([]string{"-C", f.leader.Workspace}, args...)...).Run())
			}
			commit := func() {
				f.must(errOf(f.Merge(f.Context(), f.leader, MergeRequest{Agents: []string{coder}, Branch: "work"})))
			}
			git("config", "user.name", "a")
			git("config", "user.email", "a@example.com")
			commit()
			git("merge", "--ff-only", "work")
			review := f.finishDependant("review", "reviewer", coder)
			f.mend(coder)
			f.finish(coder, "second")
			commit()
			mail, note := wake(f, review)
			f.contains(mail, "second", "only on a branch, and not in your files")
			f.contains(note, "not in its files")

			f.finish(review, "looked")
			git("merge", "--ff-only", "work")
			mail, _ = wake(f, review)
			f.equal("mail once it has them", mail, "Look again.")
		}},
		{"a checkout that a child is at work in is not rewritten", func(f *fixture) {
			coder := f.finish(f.startCoder("coder", "code"), "first")
			parent := f.create(f.leader, CreateRequest{Name: "parent", DependsOn: []string{coder}})
			f.catchUp(parent)
			f.startChild(parent, "child")
			f.mend(coder)
			f.must(errOf(f.Worktrees.Changed(f.Context(), coder)))
			mail, _ := wake(f, parent)
			f.contains(mail, "not in your files")
			f.equal("its file", fileIn(f.checkout(parent), "code"), "coder\n")
		}},
		{"one that cannot read files is shown none", func(f *fixture) {
			coder := f.finish(f.startCoder("coder", "code"), "first")
			web := f.finishDependant("web", "researcher", coder)
			f.mend(coder)
			mail, _ := wake(f, web)
			f.contains(mail, `"code"`)
			f.omits(mail, "mended")
		}},
		{"a check's output, or the answer of one that has heard of files since, ends WebOnly", func(f *fixture) {
			for name, news := range map[string]func(source string){
				"checked": func(source string) {
					f.end(source, journal.Completed, journal.Work{Evidence: journal.Evidence{Check: &journal.Check{Output: "a file"}}})
				},
				"told": func(source string) {
					f.say(f.as(f.start("explorer")), source, "a file")
					f.finish(source, "a file")
				},
			} {
				source := f.finish(f.create(f.leader, CreateRequest{Name: name, Type: "researcher"}), "first")
				web := f.finishDependant("web "+name, "researcher", source)
				f.equal("WebOnly at first", f.get(web).WebOnly, true)
				f.say(f.leader, source, "Go on.")
				news(source)
				wake(f, web)
				f.equal("WebOnly after "+name, f.get(web).WebOnly, false)
			}
		}},
	})
}

func TestEveryReportSaysWhereChangesStand(t *testing.T) {
	checkGitRules(t, []rule{{"from the first change on", func(f *fixture) {
		coder := f.startCoder("coder", "code")
		f.must(errOf(f.Worktrees.Changed(f.Context(), coder)))
		f.finish(coder, "ok")
		f.create(f.leader, CreateRequest{Name: "idle", Type: "coder"})
		list := f.list(f.leader, "")
		f.equal("listed", []worktree.Changes{list.Agents[0].Changes, list.Agents[1].Changes}, []worktree.Changes{"", "unmerged"})
		answer, _ := f.await(f.leader, f.newWait(f.leader, coder)) // on the real clock, it need not be early
		f.contains(answer.Text(), "Changes: unmerged")
		f.must(f.merge(false, coder))
		entry, err := f.FullEntry(f.Context(), f.person, coder)
		f.must(err)
		f.equal("merged", entry.Changes, worktree.ChangesMerged)
	}}, {"before the first run has ended", func(f *fixture) {
		coder := f.startCoder("coder", "code")
		f.edit(coder, func(a *db.Agent) { a.Usage.Steps = 1 })
		f.transact(func(tx *db.Tx) error {
			return tx.SaveWork(coder, journal.Work{Evidence: journal.Evidence{FilesChanged: []string{"code"}}})
		})
		f.pause(coder)
		f.equal("listed", f.list(f.leader, "").Agents[0].Changes, worktree.ChangesUnmerged)
	}}, {"a discard adds no value to changes", func(f *fixture) {
		coder := f.finish(f.startCoder("coder", "code"), "ok")
		f.must(f.Discard(f.Context(), f.person, coder, ""))
		list := f.list(f.leader, "")
		f.contains(list.Text(), "Changes: discarded")
		f.contains(string(JSON(list.Report)), `"discarded":true`)
		f.omits(string(JSON(list.Report)), `"changes"`)
	}}})
}
