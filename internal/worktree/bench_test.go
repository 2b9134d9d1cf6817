//go:build unix

package worktree

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/secret"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree/disk"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree/patch"
)

// largeWorld has 10,000 packed files of 2 KiB.
func largeWorld(b *testing.B) *world {
	w := emptyWorld(b)
	for n := range 10_000 {
		var content strings.Builder
		for line := 0; content.Len() < 2048; line++ {
			fmt.Fprintf(&content, "value%d := compute(%d)\n", line, n*line+n)
		}
		path := filepath.Join(w.top, fmt.Sprint("d", n/100), fmt.Sprint("f", n%100))
		w.check(disk.WriteFile(path, []byte(content.String())))
		w.check(os.Chtimes(path, time.Time{}, time.Now().Add(-time.Hour)))
	}
	w.sh(w.top, "git init -q; git config gc.auto 0; "+commit+"; git gc -q; echo dirty >> d0/f99; touch untracked")
	return w
}

// cost is time on the clock, time on the processors for this process and its children, and the MiB that this process allocates.
type cost struct{ wall, cpu, allocated float64 }

func (c *cost) add(f func()) {
	cpu := func() (seconds float64) {
		for _, who := range []int{syscall.RUSAGE_SELF, syscall.RUSAGE_CHILDREN} {
			var usage syscall.Rusage
			_ = syscall.Getrusage(who, &usage) // it fails only for a wrong argument
			seconds += time.Duration(usage.Utime.Nano() + usage.Stime.Nano()).Seconds()
		}
		return seconds
	}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	start := time.Now()
	used := cpu()
	f()
	c.wall += time.Since(start).Seconds()
	c.cpu += cpu() - used
	runtime.ReadMemStats(&after)
	c.allocated += float64(after.TotalAlloc-before.TotalAlloc) / (1 << 20)
}

// BenchmarkReady times, in turn, `git worktree add`, a workspace's first worktree and a later one.
func BenchmarkReady(b *testing.B) {
	w := largeWorld(b)
	var plain, first, later cost
	timed := func(sum *cost, f func()) {
		w.sh(w.top, "sync")
		sum.add(f)
	}
	ready := func(id string) func() {
		return func() { w.start(Plan{ID: id, Base: w.base(w.work, ""), Copy: []string{"node_modules", ".venv"}}) }
	}
	for n := 0; b.Loop(); n++ {
		w.Manager = New(w.host, filepath.Join(w.home, fmt.Sprint("data", n)))
		timed(&plain, func() { w.sh(w.top, fmt.Sprint("git worktree add -q --detach ~/plain", n)) })
		timed(&first, ready("first"))
		timed(&later, ready("later"))
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(plain.wall/float64(b.N), "git-s")
	b.ReportMetric(plain.cpu/float64(b.N), "git-cpu-s")
	b.ReportMetric(first.wall/plain.wall, "first/git")
	b.ReportMetric(first.cpu/plain.cpu, "first/git-cpu")
	b.ReportMetric(later.wall/plain.wall, "later/git")
	b.ReportMetric(later.cpu/plain.cpu, "later/git-cpu")
}

// BenchmarkMerge times the merge of ten files from a new worktree into a workspace that has changed since. The server
// calls Changed when a worker finishes; without that the merge has more to do.
func BenchmarkMerge(b *testing.B) {
	w := largeWorld(b)
	var seen, unseen cost
	for n := 0; b.Loop(); n++ {
		for i, sum := range []*cost{&seen, &unseen} {
			id := fmt.Sprint("a", n, "-", i)
			w.worker(id, "for f in d1?/f0; do echo more >> $f; done")
			if sum == &seen {
				w.changed(id)
			}
			w.sh(w.work, "echo user >> d0/f0")
			sum.add(func() {
				if files := w.merge(id); len(files) != 10 {
					b.Fatal(files)
				}
			})
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(seen.wall/float64(b.N), "s")
	b.ReportMetric(seen.cpu/float64(b.N), "cpu-s")
	b.ReportMetric(unseen.wall/float64(b.N), "unseen-s")
	b.ReportMetric(unseen.cpu/float64(b.N), "unseen-cpu-s")
}

// BenchmarkOneFile times what AgentMerge does for a change to one file, in a small and a large repository: a merge into a
// workspace that has changed since, its undo, and a merge onto a branch.
func BenchmarkOneFile(b *testing.B) {
	for _, size := range []int{1000, 100_000} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			w := emptyWorld(b)
			for n := range size {
				w.check(disk.WriteFile(filepath.Join(w.top, fmt.Sprint("d", n/100), fmt.Sprint("f", n%100)), fmt.Appendln(nil, n%1000)))
			}
			w.sh(w.top, "git init -q; git config gc.auto 0; git config user.name u; git config user.email u@example.com; "+commit)
			var merge, undo, branch cost
			for n := 0; b.Loop(); n++ {
				id := fmt.Sprint("a", n)
				w.worker(id, "echo more >> d1/f0")
				w.sh(w.work, "echo user >> d0/f0")
				w.changed(id) // as the worker finishes
				w.removeIfMerged(id)
				merge.add(func() {
					steady := *w
					steady.Manager = w.Steady()
					_, noteErr := steady.GitNote(b.Context(), id)
					_, statusErr := steady.CheckStatus(b.Context(), id, "")
					w.check(cmp.Or(noteErr, statusErr))
					w.list(steady.merge(id), "d1/f0")
					w.removeIfMerged(id)
				})
				undo.add(func() {
					_, err := w.Undo(b.Context(), w.work, []string{id})
					w.check(err)
				})
				branch.add(func() {
					_, err := w.tryCommit(id, []string{id})
					w.check(err)
				})
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(merge.cpu/float64(b.N), "merge-cpu-s")
			b.ReportMetric(undo.cpu/float64(b.N), "undo-cpu-s")
			b.ReportMetric(branch.cpu/float64(b.N), "branch-cpu-s")
		})
	}
}

// BenchmarkShapes times each stage of large work of several shapes: recording it, the first page of its diff, a merge onto a
// branch and one into the workspace.
func BenchmarkShapes(b *testing.B) {
	const hugeLog = "seq -f 'request %.0f was answered, and nothing went wrong' 2000000 > log"
	for _, shape := range []struct{ name, work string }{
		{"log", hugeLog},
		{"binary", "head -c 100000000 /dev/urandom > blob"},
		{"edited", "for f in d?/* d[1-4]?/*; do echo more >> $f; done"},
		{"added", "mkdir new; seq 500000 | split -l 100 -a 3 - new/"},
		{"moved", "mkdir new; mv d?/ new; for f in new/*/*; do echo more >> $f; done"},
	} {
		b.Run(shape.name, func(b *testing.B) {
			stages := map[string]*cost{"record": {}, "diff": {}, "branch": {}, "merge": {}}
			for b.Loop() {
				w := largeWorld(b)
				w.sh(w.top, "git config user.name u; git config user.email u@example.com; "+commit)
				w.worker("a", shape.work)
				stages["record"].add(func() { w.changed("a") })
				w.settle("a")
				stages["diff"].add(func() {
					w.check(w.ReadDiff(b.Context(), DiffRequest{ID: "a", Secrets: &secret.Set{}}, func(p *patch.Patch, _ string) error {
						_, err := p.Lines(0, 0)
						return err
					}))
				})
				stages["branch"].add(func() {
					_, err := w.tryCommit("side", []string{"a"})
					w.check(err)
				})
				w.sh(w.top, "git branch -D side")
				stages["merge"].add(func() { w.merge("a") })
			}
			b.ReportMetric(0, "ns/op")
			for name, sum := range stages {
				b.ReportMetric(sum.cpu/float64(b.N), name+"-cpu-s")
				b.ReportMetric(sum.allocated/float64(b.N), name+"-MiB")
			}
		})
	}
}

func BenchmarkEnsureAgain(b *testing.B) {
	w := newWorld(b)
	w.worker("a", "true")
	for b.Loop() {
		w.ensure("a")
	}
}

// BenchmarkBatch takes 100 members through their lives, one after the other, and merges them. late/early compares the cost of
// the last twenty with that of twenty near the start, and so shows whether a member costs more for those before it.
func BenchmarkBatch(b *testing.B) {
	w := largeWorld(b)
	w.sh(w.top, "git config user.name u; git config user.email u@example.com")
	var early, late, collect, commit, merge cost
	for n := 0; b.Loop(); n++ {
		w.Manager = New(w.host, filepath.Join(w.home, fmt.Sprint("data", n)))
		w.batch(Plan{Base: w.base(w.work, "")})
		var ids []string
		for i := range 100 {
			ids = append(ids, fmt.Sprint("m", i))
			sum := map[int]*cost{1: &early, 4: &late}[i/20]
			cmp.Or(sum, &cost{}).add(func() {
				w.member(ids[i], fmt.Sprintf("echo more >> d%d/f0", i))
				w.EmptyTrash()
			})
		}
		batches := map[string]string{}
		for _, id := range ids {
			batches[id] = "all"
		}
		w.Manager = w.ForBatches(batches)
		collect.add(func() { w.collect(ids...) })
		commit.add(func() {
			_, err := w.tryCommit(fmt.Sprint("branch", n), ids)
			w.check(err)
		})
		w.sh(w.top, fmt.Sprint("git branch -D branch", n))
		merge.add(func() { w.merge(ids...) })
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(late.cpu/float64(20*b.N), "member-cpu-s")
	b.ReportMetric(late.cpu/early.cpu, "late/early")
	b.ReportMetric(collect.cpu/float64(b.N), "collect-cpu-s")
	b.ReportMetric(commit.cpu/float64(b.N), "commit-cpu-s")
	b.ReportMetric(merge.cpu/float64(b.N), "merge-cpu-s")
}
