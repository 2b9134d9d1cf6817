//go:build unix

package files

import (
	"fmt"
	"math/rand/v2"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"
)

// BenchmarkGrepBesideRipgrep reports the CPU time of a search through 100,000 files of about 2 kB, under deny rules and an
// ignore file, and its ratio to that of ripgrep.
func BenchmarkGrepBesideRipgrep(b *testing.B) {
	if _, err := exec.LookPath("rg"); err != nil {
		b.Skip(err)
	}
	w := newWorker(b)
	w.call.Guard.Chain[0].Deny = w.rules("Read(**/*.private)", "Read(secrets/**)")
	w.put(".git/HEAD", "")
	w.put(".gitignore", "node_modules/\n/dist\n/build\n*.log\n*.o\n*.py[cod]\n.DS_Store\ncoverage/\n**/generated/*.ts\n.env*\n")
	w.putSources(100_000)
	for _, search := range []struct{ name, pattern string }{
		{"literal", "NeedleFactory"},
		{"any case", "(?i)needlefactory"},
		{"expression", `func \w+Factory\(.*\) error`},
		{"choices", `Needle|Haystack|Thimble`},
		{"no literal", `[A-Z][a-z]+[A-Z]\w+[0-9]{4}`},
	} {
		b.Run(search.name, func(b *testing.B) {
			var ours, theirs time.Duration
			for b.Loop() {
				before := cpuTime()
				got := w.do("Grep", with{"pattern": search.pattern}).Text
				ours += cpuTime() - before
				rg := exec.CommandContext(b.Context(), "rg", "--no-config", "--line-number", search.pattern, ".")
				rg.Dir = w.dir
				want, err := rg.Output()
				if err != nil || strings.Count(got, "\n") != strings.Count(string(want), "\n") {
					b.Fatalf("got\n%s\nand ripgrep (%v)\n%s", got, err, want)
				}
				theirs += rg.ProcessState.UserTime() + rg.ProcessState.SystemTime()
			}
			b.ReportMetric(ours.Seconds()/float64(b.N), "cpu-s")
			b.ReportMetric(theirs.Seconds()/float64(b.N), "rg-cpu-s")
			b.ReportMetric(ours.Seconds()/theirs.Seconds(), "ratio")
		})
	}
}

// putSources writes files that look like code, 25 to a folder. One in 10,000 has a function named NeedleFactory.
func (w *worker) putSources(count int) {
	words := strings.Fields("server Start context options request Value index buffer Close result name config handle Factory count")
	random := rand.New(rand.NewPCG(1, 2))
	word := func() string { return words[random.IntN(len(words))] }
	for n := range count {
		var code strings.Builder
		for range 5 + random.IntN(20) {
			fmt.Fprintf(&code, "// %s returns the %s of a %s.\nfunc %s(%s int) bool {\n\tif err := %s.%s(%d); err != nil {\n\t\treturn false\n\t}\n}\n",
				word(), word(), word(), word(), word(), word(), word(), random.IntN(100))
		}
		if n%10_000 == 0 {
			code.WriteString("func NeedleFactory(ctx Context, id UserID2048) error\n")
		}
		w.put(fmt.Sprintf("pkg%d/part%d/file%d.go", n/1000, n/25, n), code.String())
	}
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // its arguments are valid
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
