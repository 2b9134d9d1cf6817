//go:build linux

package shell

import (
	"fmt"
	"os/exec"
	"slices"
	"testing"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/tool/shell/memo"
)

// BenchmarkSandbox reports the milliseconds that the whole tool adds to a plain bash, for a command that writes a file in
// a repository with ten files in each folder: the median, that of a turn's first command, and that of the turn's end.
func BenchmarkSandbox(b *testing.B) {
	for _, files := range []int{100, 10_000, 100_000} {
		b.Run(fmt.Sprint("files=", files), func(b *testing.B) {
			w := newSandbox(b)
			w.followGitConfig()
			for i := range files {
				w.write("", fmt.Sprintf("p%d/q%d/f%d.go", i/300, i/10, i))
			}
			w.asUser("git init -q; git config gc.auto 0; " + commitAll)
			w.write("", ".env", ".vscode/settings.json", "../state/state.db", "../home/.ssh/id_rsa", "../home/.claude/settings.json")
			const line = ": > out"
			w.run(line) // the server's first command in a workspace reads every folder
			time.Sleep(memo.TimestampResolution)
			w.run(line)

			turn := w.newTurn()
			session := NewSession(w.options.Host, "server")
			defer session.Close()
			turn.ctx = session.Attach(turn.ctx)
			added := func() float64 {
				plain := exec.CommandContext(b.Context(), "bash", "-c", line)
				plain.Dir = w.work
				return milliseconds(func() { turn.run(line) }) - milliseconds(func() { w.check(plain.Run()) })
			}
			first := added()
			var times []float64
			for b.Loop() {
				times = append(times, added())
			}
			slices.Sort(times)
			b.ReportMetric(times[b.N/2], "added-ms")
			b.ReportMetric(first, "first-ms")
			b.ReportMetric(milliseconds(func() { turn.Changed(b.Context()) }), "end-ms")
		})
	}
}

func milliseconds(fn func()) float64 {
	start := time.Now()
	fn()
	return time.Since(start).Seconds() * 1000
}

// BenchmarkHiddenFiles runs a command in a new sandbox, in a repository with a tracked .env file in each of many folders.
func BenchmarkHiddenFiles(b *testing.B) {
	for _, files := range []int{100, 900, 3000, 10_000} {
		b.Run(fmt.Sprint("files=", files), func(b *testing.B) {
			w := newSandbox(b)
			for i := range files {
				w.write("KEY=secret", fmt.Sprintf("p%d/.env", i))
			}
			w.asUser("git init -q; git config gc.auto 0; " + commitAll)
			first := milliseconds(func() { w.run(": > out", "Exit code 0") })
			defer b.ReportMetric(first, "first-ms")
			for b.Loop() {
				w.run(": > out", "Exit code 0")
			}
		})
	}
}
