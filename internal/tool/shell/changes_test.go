//go:build linux

package shell

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/tool"
)

func (w *world) wantChanged(result tool.Result, want ...string) {
	w.Helper()
	var got []string
	for _, path := range result.Changed {
		got = append(got, w.guard.Relative(path))
	}
	if !slices.Equal(got, want) {
		w.Errorf("changed %q, want %q\n%s", got, want, result.Text)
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
		"a file that came and went": {"touch a; rm a", nil},
	} {
		for mode, newWorld := range map[string]func(testing.TB, ...string) *world{"sandboxed": newSandbox, "plain": newWorld} {
			t.Run(name+"/"+mode, func(t *testing.T) {
				w := newWorld(t)
				w.asUser(project)
				w.wantChanged(w.run(c.command, "Exit code 0"), c.want...)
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
			w.wantChanged(w.run("touch a a.log"), want...)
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
	w.wantChanged(w.run("touch a a.log"), "a")
	if after, err := os.Stat(index); err != nil || !os.SameFile(before, after) || w.exists("../ran") {
		t.Errorf("git wrote its index or ran a program: %v", err)
	}
}

func TestChangesThatAreNotListed(t *testing.T) {
	w := newWorld(t)
	w.wantChanged(w.run("touch outside-a-repository"))
	w.asUser("git init -q; echo __pycache__ > .gitignore")

	_, check, err := Tool(w.options).Prepare(t.Context(), w.callOf("a:check", input{Command: "touch by-the-check"}))
	w.check(err)
	result, err := check(t.Context())
	w.check(err)
	w.wantChanged(result)

	command := w.start("a", "touch own", "")
	w.writeAsWorker("by-another-worker", "text")
	w.wantChanged(command.end(), "own")
}

func TestChangedFilesBesideALargeIgnoredFolder(t *testing.T) {
	w := newWorld(t)
	w.asUser("echo out > .gitignore; mkdir -p out/big out/kept; touch out/kept/a; git init -q; git add -f out/kept/a")
	for i := range manyFiles {
		w.check(os.Link(filepath.Join(w.work, ".git", "HEAD"), filepath.Join(w.work, "out", "big", fmt.Sprint(i))))
	}
	w.wantChanged(w.run("touch made out/big/1 out/kept/a; rm out/big/2"), "made", "out/kept/a")
}

// BenchmarkWatch reports what watching a sandboxed command adds before its start and after its end, as medians, in a
// repository of 10,000 files.
func BenchmarkWatch(b *testing.B) {
	w := newSandbox(b)
	w.followGitConfig()
	for i := range 10_000 {
		w.write("", fmt.Sprintf("p%d/q%d/f%d.go", i/300, i/10, i))
	}
	w.asUser("git init -q")
	time.Sleep(timestampResolution)
	s := &shell{Options: w.options}
	var before, after []time.Duration
	for b.Loop() {
		box, err := s.newSandbox(b.Context(), w.guard, false)
		w.check(err)
		start := time.Now()
		watch, err := s.watch(b.Context(), w.callOf("a:1:0", nil), "touch out", box)
		w.check(err)
		before = append(before, time.Since(start))
		w.write("", "out")
		start = time.Now()
		_, err = watch.finish(b.Context())
		w.check(err)
		after = append(after, time.Since(start))
	}
	for unit, times := range map[string][]time.Duration{"before-ms": before, "after-ms": after} {
		slices.Sort(times)
		b.ReportMetric(times[b.N/2].Seconds()*1000, unit)
	}
}
