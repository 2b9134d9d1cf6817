package integration

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/mcpsubagents/mcp-subagents/integration/internal/leader"
	"github.com/mcpsubagents/mcp-subagents/integration/internal/scripted"
)

// BenchmarkCoders has a batch of 100 coders each add a file to a repository of 10,000, and merges it. It fails if there are
// ever more checkouts on disk than slots, counting those that are being written or deleted.
//
//	go test ./integration -run '^$' -bench Coders -benchtime 1x -timeout 30m
func BenchmarkCoders(b *testing.B) {
	const members, files, slots = 100, 10_000, 8
	must := func(_ any, err error) {
		if b.Helper(); err != nil {
			b.Fatal(err)
		}
	}
	model := scripted.Start()
	defer model.Close()
	job := model.Script(scripted.Func(func(r *request) reply {
		_, item, _ := strings.Cut(r.Heard(), "write:")
		return write("new/"+strings.Fields(item)[0], "new\n")
	}), say("Written."))
	var items []string
	for n := range members {
		items = append(items, fmt.Sprint("f", n))
	}
	for b.Loop() {
		home, work := b.TempDir(), largeRepository(b, files)
		cmd := exec.Command(*binary)
		cmd.Dir = work
		cmd.Env = withSettings(append(model.Environ(), "PATH="+os.Getenv("PATH"), "HOME="+home),
			[]string{"MODEL=openai/scripted", "MODE=bypass", "SANDBOX=off", "DETACH=false", fmt.Sprint("MAX_RUNNING=", slots)})
		process, err := leader.Start(cmd)
		must(nil, err)
		b.Cleanup(process.Kill)
		client, err := leader.Connect(b.Context(), process.Stdio(), leader.Options{})
		must(nil, err)

		most, began := watchCheckouts(b, home), time.Now()
		must(client.Report(b.Context(), "AgentCreate",
			args{"name": "all", "prompt": job.String() + " write:{item}", "items": items, "subagent_type": "coder"}))
		for all := (agent{Status: "running"}); all.Status == "running" || all.Status == "queued"; {
			r, err := client.Report(b.Context(), "AgentWait", args{"agents": []string{"all"}})
			must(nil, err)
			all, _ = r.Agent("all")
		}
		b.ReportMetric(time.Since(began).Seconds(), "run-s")
		began = time.Now()
		must(client.Report(b.Context(), "AgentMerge", args{"agents": []string{"all"}}))
		b.ReportMetric(time.Since(began).Seconds(), "merge-s")
		b.ReportMetric(float64(most()), "checkouts")
		if merged, _ := os.ReadDir(work + "/new"); len(merged) != members || most() == 0 || most() > slots {
			b.Fatalf("%d files were merged, and there were up to %d checkouts", len(merged), most())
		}
	}
	b.ReportMetric(0, "ns/op")
}

// bulk is the folder that holds all the files of a largeRepository.
const bulk = "bulk"

// largeRepository returns a repository with one commit of this many files.
func largeRepository(b *testing.B, files int) string {
	work := b.TempDir()
	for n := range files {
		dir := filepath.Join(work, bulk, fmt.Sprint(n/100))
		if err := os.MkdirAll(dir, 0o755); err != nil {
			b.Fatal(err)
		}
		if err := os.WriteFile(filepath.Join(dir, fmt.Sprint(n)), fmt.Appendf(nil, "%01023d\n", n), 0o644); err != nil {
			b.Fatal(err)
		}
	}
	git := exec.Command("sh", "-c", "git init -q && git add -A && git -c gc.auto=0 -c user.name=T -c user.email=t@example.com commit -qm Start")
	git.Dir, git.Env = work, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + work}
	if out, err := git.CombinedOutput(); err != nil {
		b.Fatalf("%v: %s", err, out)
	}
	return work
}

// watchCheckouts counts the copies of a largeRepository below root ten times a second. The function that it returns ends that,
// and gives the highest count.
func watchCheckouts(b *testing.B, root string) func() int {
	stop, result := make(chan struct{}), make(chan int)
	go func() {
		for most := 0; ; {
			select {
			case <-stop:
				result <- most
				return
			case <-time.After(100 * time.Millisecond):
				most = max(most, countCheckouts(root))
			}
		}
	}()
	most := sync.OnceValue(func() int { close(stop); return <-result })
	b.Cleanup(func() { most() })
	return most
}

// countCheckouts looks twice, so that one which was moved to the trash during the walk is not counted in both places.
func countCheckouts(root string) (n int) {
	var found []string
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Name() == bulk {
			found = append(found, path)
			return filepath.SkipDir
		}
		return nil // Folders go while they are walked.
	})
	for _, path := range found {
		if _, err := os.Stat(path); err == nil {
			n++
		}
	}
	return n
}
