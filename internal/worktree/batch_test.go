//go:build unix

package worktree

import (
	"errors"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/internal/worktree/disk"
)

// batch registers the batch "all".
func (w *world) batch(plan Plan) {
	w.Helper()
	plan.ID = "all"
	plan.Workspace = w.work
	w.check(w.Register(w.Context(), plan))
}

// member starts or wakes a member of the batch "all", runs its script, shelves it and returns the script's output.
func (w *world) member(id, script string) string {
	w.Helper()
	w.check(w.AddMember(w.Context(), "all", id))
	output := w.sh(w.ensure(id).Dir, script)
	w.shelve(id)
	return output
}

func (w *world) shelve(id string) {
	w.Helper()
	w.check(w.Shelve(w.Context(), id, func() bool { return true }))
}

func (w *world) collect(ids ...string) {
	w.Helper()
	w.check(w.Collect(w.Context(), "all", func() ([]string, error) { return ids, nil }))
}

func TestMembersStartFromTheSameFiles(t *testing.T) {
	w := newWorld(t)
	w.worker("first", "echo theirs > earlier")
	w.batch(Plan{After: []string{"first"}})
	const look = "cat earlier; ls"
	seen := w.member("a", look)
	w.has(seen, "theirs")
	w.sh(w.work, "touch later")
	w.again("first", "echo newer > earlier")
	w.equal(w.member("b", look), seen)
	w.equal(w.member("a", look), seen)
}

func TestAMemberThatChangedNothingIsWokenOnTheSameFiles(t *testing.T) {
	w := newWorld(t)
	w.batch(Plan{Base: w.base(w.work, "")})
	w.member("a", "true")
	w.sh(w.work, "touch later")
	w.equal(w.member("a", "ls"), "code\n")
}

func TestAShelvedMemberLosesNothing(t *testing.T) {
	const install = "echo 1 > package.json; mkdir node_modules/new; echo 1 > node_modules/new/index; touch -t 198510260815 node_modules/new/index"
	for name, test := range map[string]struct{ work, later, want string }{
		"its changes": {"echo new > added; rm code", "cat added; test ! -e code", "new\n"},
		"a stash":     {"echo aside > code; git stash -q", "git stash pop -q; cat code; git stash -q", "aside\n"},
		"a branch": {
			"git checkout -qb mine; echo aside > code; git commit -qam x; git checkout -q main; touch other", "git show mine:code", "aside\n",
		},
		"what it installed": {install, "cat node_modules/new/index node_modules/old/index", "1\nold\n"},
	} {
		for how, interrupt := range map[string]func(*worktree) error{
			"in one go": func(*worktree) error { return nil },
			"after a kill": func(t *worktree) error {
				t.Shelving = true
				t.Present = false
				return t.save()
			},
		} {
			t.Run(name+", "+how, func(t *testing.T) {
				w := newWorld(t, "echo node_modules > .gitignore; mkdir -p node_modules/old; echo old > node_modules/old/index")
				w.batch(Plan{Copy: []string{"node_modules"}})
				w.check(w.AddMember(w.Context(), "all", "a"))
				w.sh(w.ensure("a").Dir, "sleep 0.02; "+test.work) // A file's time comes from a coarser clock than CopiedAt.
				tree, err := w.current(w.Context(), "a")
				w.check(err)
				w.check(interrupt(tree))
				for range 3 {
					w.equal(w.member("a", test.later), test.want)
					w.list(disk.List(w.Checkouts()), "")
					w.sh(tree.path(), "test ! -e "+shelvedPackages+"/node_modules/old")
				}
			})
		}
	}
}

func TestWhatAMemberWroteOrInstalledAmongIgnoredFilesReachesTheMerge(t *testing.T) {
	w := newWorld(t, "printf 'node_modules\nlocal\n' > .gitignore")
	w.batch(Plan{Copy: []string{"node_modules"}})
	w.member("a", "sleep 0.02; touch package.json; mkdir node_modules; echo 1 > node_modules/new")
	w.member("b", "true")
	w.ensure("b")
	w.write("b", "local", "echo mine > local")
	w.shelve("b")
	w.equal(w.member("b", "cat local"), "mine\n")
	w.collect("a", "b")
	w.equal(w.sh(w.start(Plan{ID: "review", After: []string{"all"}, Copy: []string{"node_modules"}}).Dir, "cat local node_modules/new"), "mine\n1\n")
	w.check(w.runChecks(w.pending("test -f local -a -f node_modules/new", "a", "b")))
}

func TestABatchHoldsTheWorkOfTheChosenMembers(t *testing.T) {
	w := newWorld(t)
	w.batch(Plan{})
	w.member("a", "echo one > a")
	w.member("b", "echo two > b")
	w.collect("b")
	w.has(w.diff("all"), "+two", "!one")
	w.collect("a", "b")
	w.member("a", "echo three > a")
	w.collect("a", "b")
	w.has(w.diff("all"), "+two", "+three", "!one")
	w.collect("a")
	w.list(w.changed("all"), "a")
	w.has(w.diff("all"), "!two")
	w.collect("a", "b")
	w.merge("a")
	w.has(w.diff("all"), "+two", "!three")
	w.merge("a", "b")
	w.changes("all", ChangesMerged)
	w.list(w.CheckedOut(), "")
}

func TestAMemberResolvesItsConflict(t *testing.T) {
	for name, test := range map[string]struct{ other, user string }{
		"with another member": {"change code 'line 9' other", "true"},
		"with the workspace":  {"touch other", "change code 'line 9' other"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.batch(Plan{})
			w.member("a", test.other)
			w.member("b", "change code 'line 9' mine")
			w.member("c", "echo last > c")
			w.sh(w.work, test.user)
			if conflict, ok := errors.AsType[*ConflictError](w.refused("a", "b", "c")); !ok || conflict.ID != "b" {
				t.Fatalf("got %v, want a conflict of b", conflict)
			}
			w.list(w.CheckedOut(), "")
			w.collect("a", "b", "c")
			w.changes("all", ChangesConflict)
			w.list(w.ensure("b").Conflicts, "code")
			w.member("b", "grep -q '<<<<<<<' code; seq -f 'line %g' 20 > code; change code 'line 9' both")
			w.collect("a", "b", "c")
			w.changes("b", ChangesUnmerged)
			w.changes("all", ChangesUnmerged)
			w.has(w.diff("all"), "+both", "+last", "!<<<")
			w.merge("a", "b", "c")
			w.equal(w.read(w.work, "code"), code(map[int]string{9: "both"}))
			w.unmerged("all", false)
		})
	}
}

func TestABatchOnABranch(t *testing.T) {
	for name, test := range map[string]struct{ first, user, conflicted string }{
		"is one commit":                          {"touch a", "true", ""},
		"names the member that another opposes":  {"change code 'line 9' other", "true", "b"},
		"names the member that the user opposes": {"touch a", "change code 'line 9' other; " + commit, "b"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "git config user.name u; git config user.email u@example.com")
			w.batch(Plan{})
			w.member("a", test.first)
			w.member("b", "change code 'line 9' mine")
			w.member("c", "touch c")
			w.sh(w.work, test.user)
			w.Manager = w.ForBatches(map[string]string{"a": "all", "b": "all", "c": "all"})
			if test.conflicted != "" {
				conflict, ok := errors.AsType[*ConflictError](w.commitRefused("new", "a", "b", "c"))
				if !ok || conflict.ID != test.conflicted {
					t.Fatalf("got %v, want a conflict of %s", conflict, test.conflicted)
				}
				w.member("b", "seq -f 'line %g' 20 > code; change code 'line 9' mine")
			}
			w.commitOn("new", "a", "b", "c")
			w.equal(w.sh(w.work, "git show new:code new:c"), code(map[int]string{9: "mine"}))
			w.equal(w.commitOn("new", "a", "b", "c").Hash, "")
		})
	}
}

func TestABatchIsUndoneAsOne(t *testing.T) {
	w := newWorld(t)
	w.batch(Plan{})
	for _, id := range []string{"a", "b", "c"} {
		w.member(id, "echo work of "+id+" > "+id)
	}
	w.merge("a")
	w.Manager = w.ForBatches(map[string]string{"a": "all", "b": "all", "c": "all"})
	w.list(w.merge("a", "b", "c"), "b,c")
	w.member("b", "true") // It starts from the workspace again.
	w.collect("a", "b", "c")
	w.undoRefused(UndoError{ID: "c", Via: "all"}, "c")
	w.list(w.undo("all"), "b,c")
	w.undoRefused(UndoError{ID: "all"}, "all")
	w.collect("a", "b", "c")
	w.has(w.diff("all"), "+work of b", "+work of c", "!work of a")
	w.list(w.merge("a", "b", "c"), "b,c")
}

func TestABatchHoldsTheWorkOfAnImportedMember(t *testing.T) {
	w := newWorld(t)
	w.worker("a", "echo one > a")
	w.batch(Plan{})
	w.collect("a")
	w.has(w.diff("all"), "+one")
}
