//go:build unix

package worktree

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/internal/worktree/disk"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree/git"
)

const (
	everyKind = `seq 100 > moved; printf '\0a' > binary; mkdir -p emptied/deep folder; touch emptied/deep/x folder/x file script retyped; ln -s code link`
	everyEdit = `mv moved renamed; printf '\0b' > binary; rm -r emptied folder file link retyped; touch folder; mkdir file; touch file/x
		chmod +x script; ln -s binary link; ln -s code retyped; touch -- -dash '*' 'two
lines'`
)

func TestEveryKindOfChangeCarriesOver(t *testing.T) {
	w := newWorld(t, everyKind)
	dir := w.worker("a", everyEdit)
	w.has(w.diff("a"), "rename to renamed", "new mode 100755", "Binary files")
	w.sh(w.work, "chmod 600 script")
	w.merge("a")
	w.sameFiles(w.files(w.work, ".git"), w.files(dir, ".git"))
	w.has(w.sh(w.work, "ls -l script"), "-rwx------")
	w.equal(w.sh(w.work, "git diff --cached"), "")
}

func TestANameThatIsNotUTF8(t *testing.T) {
	w := newWorld(t)
	if err := os.WriteFile(filepath.Join(w.worker("a", "true"), "caf\xe9"), nil, 0o644); err != nil {
		t.Skip(err)
	}
	w.list(w.changed("a"), "caf\xe9")
	w.list(w.merge("a"), "caf\xe9")
}

func TestMergeIsThreeWayAndHappensOnce(t *testing.T) {
	w := newWorld(t)
	dir := w.worker("a", "change code 'line 2' top")
	w.worker("b", "change code 'line 19' bottom")
	w.sh(w.work, "change code 'line 10' user; mv code renamed")
	w.list(w.merge("a", "b", "a"), "renamed")
	w.equal(w.read(w.work, "renamed"), code(map[int]string{2: "top", 10: "user", 19: "bottom"}))
	w.sh(w.work, "change renamed bottom undone")
	w.list(w.merge("b", "a"), "")
	w.sh(dir, "change code top again")
	w.merge("a")
	w.equal(w.read(w.work, "renamed"), code(map[int]string{2: "again", 10: "user", 19: "undone"}))
}

func TestAMergeFromAnEmptyWorkspace(t *testing.T) {
	w := emptyWorld(t)
	w.sh(w.work, "git init -q")
	w.worker("a", "touch first")
	w.worker("b", "touch second")
	w.list(w.merge("a", "b"), "first,second")
}

func TestAConflictIsMarkedInTheWorktree(t *testing.T) {
	w := newWorld(t, `printf '<<<<<<< current\n=======\n>>>>>>> incoming\n' > manual`)
	w.worker("top", "change code 'line 2' top")
	dir := w.worker("rival", `change code 'line 2' rival; printf 'Heading\n=======\n' >> code; touch extra; echo more >> manual`)
	w.merge("top")
	w.conflict("code", "rival")
	w.has(w.read(dir, "code"), "<<<<<<< current\ntop\n=======\nrival\n>>>>>>> incoming\n")
	w.list(w.ensure("rival").Conflicts, "code")
	w.has(w.sh(dir, "git diff"), "+rival", "!+top")
	w.conflict("code", "rival")

	w.sh(dir, "cp code ../marked; grep -v -e '^<<<' -e '^>>>' ../marked > code")
	w.conflict("code", "rival")
	w.sh(dir, "cp ../marked code; cp code copy; "+resolveTo("both"))
	w.conflict("copy", "rival")
	w.sh(dir, "rm copy")
	w.list(w.merge("rival"), "code,extra,manual")
	w.equal(w.read(w.work, "code"), code(map[int]string{2: "both"})+"Heading\n=======\n")
	w.list(w.changed("rival"), "code,extra,manual")
}

func TestWhatACrashLeftOfGitsOwnFilesStopsNoMerge(t *testing.T) {
	w := newWorld(t)
	w.worker("a", "change code 'line 2' top")
	w.sh(w.work, "change code 'line 19' user")
	w.sh(w.root, "touch agents/a/index.lock; cd stores/*; touch index.lock refs/heads/current.lock refs/heads/incoming")
	w.merge("a")
	w.equal(w.read(w.work, "code"), code(map[int]string{2: "top", 19: "user"}))
}

func TestAConflictWithinOneMergeMergesNothing(t *testing.T) {
	for _, again := range [][]string{{"a", "b"}, {"b"}, {"b", "a"}} {
		t.Run(strings.Join(again, " "), func(t *testing.T) {
			w := newWorld(t)
			w.worker("a", "change code 'line 2' a; touch of-a")
			dir := w.worker("b", "change code 'line 2' b")
			w.conflict("code", "a", "b")
			w.unmerged("a", true)
			w.sh(dir, resolveTo("both"))
			w.list(w.merge(again...), "code,of-a")
			w.equal(w.read(w.work, "code"), code(map[int]string{2: "both"}))
			w.unmerged("a", false)
			w.list(w.changed("b"), "code")
		})
	}
}

func TestConflictsThatAFileCannotShow(t *testing.T) {
	for name, test := range map[string]struct{ user, worker, files, resolve, result string }{
		"binary":             {`printf '\0user' > x`, `printf '\0worker' > x`, "x,x.conflict,x.current", "grep -q user x.current; rm x.*", "grep -q worker x"},
		"user deleted":       {"rm x", "echo more >> x", "x,x.conflict", "rm x.conflict", "grep -q more x"},
		"worker deleted":     {"echo more >> x", "rm x", "x,x.conflict", "rm x x.conflict", "test ! -e x"},
		"link":               {"ln -s a y", "ln -s b y", "y,y.conflict,y.current", "rm y.*", "test $(readlink y) = b"},
		"ignored file":       {"echo y > .git/info/exclude; echo user > y", "echo worker > y", "y", "echo both > y", "grep -q both y"},
		"folder for a file ": {"mkdir y; touch y/z", "touch y", "y~incoming,y~incoming.conflict", "rm y~*", "test -f y/z"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "echo old > x")
			dir := w.worker("a", test.worker)
			w.sh(w.work, test.user)
			w.conflict(test.files, "a")
			w.conflict(test.files, "a")
			w.sh(dir, test.resolve)
			w.merge("a")
			w.sh(w.work, test.result)
			w.has(fmt.Sprint(disk.List(w.work), w.changed("a")), "!.conflict", "!.current")
		})
	}
}

func TestDependencies(t *testing.T) {
	for _, order := range []string{"last", "a last", "b last", "b,a last", "middle last", "last a", "a,last,b"} {
		t.Run(order, func(t *testing.T) {
			w := newWorld(t)
			w.worker("a", "change code 'line 2' top")
			w.worker("b", "change code 'line 19' bottom")
			w.worker("middle", "change code top fixed", "a")
			w.worker("last", "change code bottom mended; touch own", "middle", "none", "b", "a")
			w.list(w.IncludedAgents("last"), "a,middle,b")
			w.list(w.changed("last"), "code,own")
			w.has(w.diff("last"), "+fixed", "+mended")
			for ids := range strings.FieldsSeq(order) {
				w.merge(strings.Split(ids, ",")...)
			}
			w.equal(w.read(w.work, "code"), code(map[int]string{2: "fixed", 19: "mended"}))
			for _, id := range []string{"a", "b", "middle", "last"} {
				w.unmerged(id, false)
			}
		})
	}
}

func TestDependenciesThatConflict(t *testing.T) {
	w := newWorld(t)
	w.worker("a", "change code 'line 2' a")
	w.worker("b", "change code 'line 2' b")
	checkout := w.start(Plan{ID: "last", After: []string{"a", "b"}})
	w.list(checkout.Conflicts, "code")
	w.conflict("code", "last")
	w.sh(checkout.Dir, resolveTo("both"))
	w.list(w.start(Plan{ID: "reviewer", After: []string{"last", "a", "b"}}).Conflicts, "")
	w.merge("a")
	w.merge("reviewer")
	w.equal(w.read(w.work, "code"), code(map[int]string{2: "both"}))
}

func TestADependencyThatIsMergedMeanwhile(t *testing.T) {
	w := newWorld(t)
	w.worker("a", "change code 'line 2' top")
	w.check(w.Register(t.Context(), Plan{ID: "early", Workspace: w.work, Base: w.base(w.work, ""), After: []string{"a"}}))
	w.check(w.Register(t.Context(), Plan{ID: "late", Workspace: w.work, After: []string{"a"}}))
	w.merge("a")
	w.removeIfMerged("a")
	w.sh(w.work, "change code top user")
	for id, line := range map[string]string{"early": "top", "late": "user"} {
		w.equal(w.read(w.ensure(id).Dir, "code"), code(map[int]string{2: line}))
		w.unmerged(id, false)
	}
}

func TestAllowIsCalledWithEachPathAndItsAuthor(t *testing.T) {
	w := newWorld(t)
	w.worker("a", "touch of-a undone; change code 'line 2' a")
	dir := w.worker("b", "touch of-b; rm undone", "a")
	w.sh(w.work, "change code 'line 2' denied")
	before := w.files(w.work)
	var asked []string
	refusal := errors.New("refused")
	_, err := w.Merge(t.Context(), w.work, []string{"b"}, func(id, path string) error {
		asked = append(asked, id+" "+strings.TrimPrefix(path, w.work))
		if filepath.Base(path) == "code" {
			return refusal
		}
		return nil
	})
	if !errors.Is(err, refusal) {
		t.Fatal(err)
	}
	w.list(asked, "a /of-a,b /of-b,a /code")
	w.sameFiles(w.files(w.work), before)
	w.has(w.read(dir, "code"), "!denied")
}

func TestMergeNeverWritesThroughALinkOrOverIgnoredFiles(t *testing.T) {
	w := newWorld(t)
	w.worker("link", "mkdir out; touch a out/x")
	w.worker("folder", "touch a build")
	w.sh(w.work, `printf 'out\nbuild\n' > .git/info/exclude; ln -s ~ out; mkdir build; touch build/precious`)
	w.has(w.refused("link").Error(), "out is in the way")
	w.has(w.refused("folder").Error(), "build/precious is in the way")
	w.list(disk.List(w.home), "")
}

func TestAFileSavedDuringTheMergeUndoesIt(t *testing.T) {
	w := newWorld(t)
	w.worker("a", "touch added; change code 'line 2' top")
	_, err := w.Merge(t.Context(), w.work, []string{"a"}, func(string, string) error {
		w.sh(w.work, "change code 'line 19' user")
		return nil
	})
	w.has(fmt.Sprint(err), "code changed during the merge")
	w.list(disk.List(w.work), ".git,code")
	w.merge("a")
	w.equal(w.read(w.work, "code"), code(map[int]string{2: "top", 19: "user"}))
}

func TestAFailedWriteUndoesTheMerge(t *testing.T) {
	w := newWorld(t, everyKind, "mkdir zone; touch zone/x")
	w.worker("a", everyEdit+"; echo new > zone/x")
	w.sh(w.work, "mkdir -p zone/.mcp-subagents-merge/taken")
	w.has(w.refused("a").Error(), "write zone/x")
	w.sh(w.work, "rm -r zone/.mcp-subagents-merge")
	w.merge("a")
	w.equal(w.read(w.work, "zone/x"), "new\n")
}

// interrupt leaves the merge of an agent as a kill would after its first steps, and returns how many there are.
func (w *world) interrupt(id string, steps int) int {
	t, err := w.current(w.Context(), id)
	w.check(err)
	edits, err := t.store.git().DiffTrees(w.Context(), t.Stack.Base, t.tip())
	w.check(err)
	w.check(saveState(t.store.planPath(), mergePlan{Repository: t.Repository, Edits: edits, Parts: []string{t.Stack.Parts[0].ID}}))
	slices.SortStableFunc(edits, func(a, b edit) int { return len(a.New.Mode) - len(b.New.Mode) }) // deletions first
	files, err := t.Repository.OpenWriter(t.Repository.Top)
	w.check(err)
	defer files.Close()
	_, err = t.store.writeEdits(w.Context(), files, edits[:steps])
	w.check(err)
	return len(edits)
}

func TestAnInterruptedMergeRollsForward(t *testing.T) {
	const steps = 14
	for done := 0; done <= steps; done += 2 {
		t.Run(fmt.Sprint(done), func(t *testing.T) {
			w := newWorld(t, everyKind)
			dir := w.worker("a", everyEdit)
			if total := w.interrupt("a", done); total != steps {
				t.Fatal(total, "steps")
			}
			w.sh(w.work, "echo half > .mcp-subagents-merge")
			w.check(New(w.host, w.root).recoverOnce(t.Context()))
			w.sameFiles(w.files(w.work, ".git"), w.files(dir, ".git"))
			w.unmerged("a", false)
		})
	}
}

// The old version of a file may be larger than memory. Here the store lacks it, so any attempt to load it fails.
func TestAMergeLoadsNoOldVersion(t *testing.T) {
	w := newWorld(t)
	s, err := w.openStore(t.Context(), w.work)
	w.check(err)
	old := entry{Mode: git.ModeFile, Blob: strings.TrimSpace(w.sh(w.work, "git hash-object code"))}
	files, err := s.repository.OpenWriter(s.repository.Top)
	w.check(err)
	defer files.Close()
	skipped, err := s.writeEdits(t.Context(), files, []edit{{Path: "code", Old: old}})
	w.check(err)
	w.list(skipped, "")
	w.list(disk.List(w.work), ".git")
}
