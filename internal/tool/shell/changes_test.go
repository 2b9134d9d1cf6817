//go:build linux

package shell

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

// turn runs the commands of one worker's turn.
type turn struct {
	*Tracker
	w   *world
	ctx context.Context
}

func (w *world) newTurn() turn {
	if w.tool.Prepare == nil {
		w.tool = Tool(w.options)
	}
	ctx, tracker := Track(w.Context(), w.guard.State, "a")
	w.Cleanup(func() { w.check(tracker.Close(ctx)) })
	return turn{Tracker: tracker, w: w, ctx: ctx}
}

func (t turn) runAs(key, line string) turn {
	t.w.Helper()
	_, run, err := t.w.tool.Prepare(t.ctx, t.w.callOf(key, input{Command: line}))
	t.w.check(err)
	result, err := run(t.ctx)
	t.w.check(err)
	if result.Failed {
		t.w.Fatal(result.Text)
	}
	return t
}

func (t turn) run(line string) turn { return t.runAs("a:1:0", line) }

func (t turn) wantChanged(want ...string) {
	t.w.Helper()
	if got := t.Changed(t.ctx); !slices.Equal(got, want) {
		t.w.Errorf("changed %q, want %q", got, want)
	}
}

func TestChangedFiles(t *testing.T) {
	const project = `printf '*.log\nnode_modules\nbuild/\n' > .gitignore; mkdir -p dir node_modules/own; git init -q nested
		echo '*.o' > nested/.gitignore; git -C nested add -A; git -C nested -c user.name=a -c user.email=a@example.com commit -qm a
		for f in clean modified gone dir/a tracked.log node_modules/own/a; do echo old > $f; done
		git init -q; git add -f tracked.log node_modules; ` + commitAll + `; echo mine >> modified; echo mine > untracked; rm gone`
	for name, c := range map[string]struct {
		command string
		want    []string
	}{
		"nothing":                   {"sh -c 'cat clean'", nil},
		"changed, made, deleted":    {"echo x >> clean; echo x > made; rm dir/a", []string{"clean", "dir/a", "made"}},
		"the user's files again":    {"echo x >> modified; rm untracked; touch gone", []string{"gone", "modified", "untracked"}},
		"the time set back":         {"cp -p clean t; echo new > clean; touch -r t clean; rm t", []string{"clean"}},
		"a renamed folder":          {"mv dir other", []string{"dir/a", "other/a"}},
		"a folder becomes a link":   {"rm -r dir; ln -s nested dir; touch z.log", []string{"dir", "dir/a"}},
		"ignored files":             {"mkdir build; touch a.log build/a node_modules/b; echo x > tracked.log", []string{"tracked.log"}},
		"tracked dependencies":      {"echo x > node_modules/own/a", []string{"node_modules/own/a"}},
		"a nested repository":       {"touch nested/a.o nested/a.log", []string{"nested/a.log"}},
		"odd names":                 {`touch ':(top)a' $'b\nc' $'d\xff' ':e.log'`, []string{":(top)a", "b\nc", "d\xff"}},
		"the same content":          {"touch clean nested/.gitignore; for f in modified untracked; do cp $f t; mv t $f; done", nil},
		"the user's edit undone":    {"echo old > modified", []string{"modified"}},
		"another mode":              {"chmod +x clean", []string{"clean"}},
		"a file that came and went": {"touch a; rm a", nil},
	} {
		for mode, newWorld := range map[string]func(testing.TB, ...string) *world{"sandboxed": newSandbox, "plain": newWorld} {
			t.Run(name+"/"+mode, func(t *testing.T) {
				w := newWorld(t)
				w.asUser(project)
				w.newTurn().run(c.command).wantChanged(c.want...)
			})
		}
	}
}

func TestChangedFilesInASubfolderWorkspace(t *testing.T) {
	for _, confined := range []bool{false, true} {
		t.Run(fmt.Sprint("confined=", confined), func(t *testing.T) {
			w := newSandbox(t)
			w.guard.Confined = confined
			w.asUser("echo '*.log' > ../.gitignore; git init -q ..")
			want := []string{"a"}
			if confined { // the repository lies outside the workspace, and so is not read
				want = nil
			}
			w.newTurn().run("touch a a.log").wantChanged(want...)
		})
	}
}

func TestListingChangesLeavesGitAlone(t *testing.T) {
	w := newWorld(t)
	w.write("#!/bin/sh\ntouch "+w.root+"/ran", "../monitor")
	w.asUser("echo '*.log' > .gitignore; echo '* filter=f' > .gitattributes; mkdir node_modules; touch a; " + commitAll +
		"; git config core.fsmonitor " + w.root + "/monitor; git config filter.f.clean " + w.root + "/monitor")
	index := filepath.Join(w.work, ".git", "index")
	before, err := os.Stat(index)
	w.check(err)
	w.newTurn().run("echo x > a; touch a.log").wantChanged("a")
	if after, err := os.Stat(index); err != nil || !os.SameFile(before, after) || w.exists("../ran") {
		t.Errorf("git wrote its index or ran a program: %v", err)
	}
}

func TestChangesThatAreNotListed(t *testing.T) {
	w := newWorld(t)
	w.newTurn().run("touch outside-a-repository").wantChanged()
	w.asUser("git init -q; echo __pycache__ > .gitignore")
	w.newTurn().run("touch both").runAs("a:check", "touch by-the-check; echo x > both").wantChanged("both")

	turn := w.newTurn()
	command := w.startIn(turn.ctx, "a", "touch own", "")
	w.writeAsWorker("by-another-worker", "text")
	command.end()
	turn.wantChanged("own")
}

func TestTheUsersChangesBetweenCommandsAreNotListed(t *testing.T) {
	w := newSandbox(t)
	w.asUser("mkdir dir last; touch edited deleted dir/a last/a later own; " + commitAll)
	turn := w.newTurn().run("touch first; rm own")
	w.asUser("echo x > edited; touch made; rm deleted; mv dir renamed")
	turn.run("touch second")
	w.asUser("rm later; mv last moved")
	turn.wantChanged("first", "own", "second")

	w.asUser("echo x > first")
	turn.run("touch third").wantChanged("first", "own", "second", "third")
}

func TestAFileThatIsNoLongerIgnoredIsNotListed(t *testing.T) {
	w := newWorld(t)
	w.asUser("echo old > .gitignore; touch old; git init -q")
	w.newTurn().run(": > .gitignore").wantChanged(".gitignore")
}
