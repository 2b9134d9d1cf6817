package integration

import (
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/mcpsubagents/mcp-subagents/integration/internal/leader"
)

var soak = flag.Duration("soak", 0, "how long the soak test goes on beyond its few rounds")

// resources is what a server holds, and could leak.
type resources struct{ goroutines, files, processes, worktrees, heapMiB float64 }

// TestASoakLeaksNothing repeats a round of every kind of work, and compares what the server holds early and late.
func TestASoakLeaksNothing(t *testing.T) {
	w := newWorld(t, "MODE=bypass", "DAILY_TOKENS=0")
	w.model.Forget = true
	w.configure(canonical(t, args{
		"hooks":     args{"SubagentStop": []args{{"command": "true"}}},
		"providers": args{"mine": scriptedAgent().setUp(w, "")},
	}))
	w.write("notes.txt", strings.Repeat("a line of notes\n", 200))
	w.identify()
	w.commit()
	s := w.serve()

	const warmUp, least = 3, 8
	var early resources
	round := 0
	for began := time.Now(); round < least || time.Since(began) < *soak; round++ {
		soakRound(w, s, round)
		if round == warmUp {
			early = w.resources(s)
		}
	}
	// Idle connections come and go, so the counts have a little slack, which does not grow with the rounds.
	var late resources
	defer func() { t.Logf("after %d rounds: %+v; after %d: %+v", warmUp+1, early, round, late) }()
	eventually(t, "the server holds no more than it did", func() bool {
		late = w.resources(s)
		return late.processes == 0 && late.worktrees == 0 && late.goroutines <= early.goroutines+8 && late.files <= early.files+4 && late.heapMiB <= early.heapMiB+8
	})
}

// soakRound is a new connection whose team reads, runs commands, delegates, talks, runs a batch and an agent CLI, merges
// into the workspace and onto a branch, and is stopped and deleted.
func soakRound(w *world, s *server, round int) {
	transport := leader.HTTP(s.url, token)
	if round%2 == 1 {
		transport = leader.SSE(s.url, token)
	}
	c := w.connect(transport, leader.Options{})
	defer c.client.Close()

	child := w.script(call("Grep", args{"pattern": "notes"}), bash("sleep 60 & echo started"), say("found"))
	parent := w.script(call("Read", args{"file_path": "notes.txt"}), call("AgentCreate", args{"name": "child", "prompt": child, "wait_seconds": longWait}), say("one"), say("two"))
	c.start("parent", parent)
	c.start("sleeper", w.script(bash("sleep 60"), w.hold(say("never"))))
	c.start("coder", w.script(bash(fmt.Sprintf("echo %d > round.txt", round)), say("changed")), args{"isolation": "worktree", "check": "test -f round.txt"})
	c.start("batch", w.script(inBackground("sleep 60"), bash("echo $$ > $(mktemp -p .)"), say("changed")), args{"isolation": "worktree", "items": []string{"a", "b"}})
	c.start("cli", w.script(call("worker__Bash", args{"command": "true"}), say("ran")), args{"model": "mine"})
	is(w.t, c.wait("parent"), done)
	is(w.t, c.ask("parent", "more"), done)
	is(w.t, c.wait("coder"), done)
	c.call("AgentMerge", args{"agents": "coder"})
	is(w.t, c.wait("cli"), done)
	is(w.t, c.wait("batch"), done)
	c.call("AgentMerge", args{"agents": "batch", "branch": label("soak", round)})
	c.stop("sleeper")
	c.call("TeamDelete", args{"name": "default"})
}

func (w *world) resources(s *server) (h resources) {
	request, err := http.NewRequestWithContext(w.patiently(), http.MethodGet, s.url+"/metrics", nil)
	must(w.t, err)
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := http.DefaultClient.Do(request)
	must(w.t, err)
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	must(w.t, err)
	// The collector's target follows the live heap, and does not swing between collections.
	for name, value := range map[string]*float64{"go_goroutines": &h.goroutines, "process_open_fds": &h.files, "go_memstats_next_gc_bytes": &h.heapMiB} {
		_, rest, _ := strings.Cut(string(page), "\nmcp_subagents_"+name+" ")
		_, err := fmt.Sscan(rest, value)
		must(w.t, err)
	}
	h.heapMiB /= 1 << 20
	directories, err := filepath.Glob("/proc/[0-9]*/cwd")
	must(w.t, err)
	for _, link := range directories {
		if dir, _ := os.Readlink(link); strings.HasPrefix(dir, w.root) && link != fmt.Sprintf("/proc/%d/cwd", s.Pid) {
			h.processes++
		}
	}
	_ = filepath.WalkDir(w.home, func(path string, _ os.DirEntry, _ error) error {
		if filepath.Base(path) == "notes.txt" {
			h.worktrees++
		}
		return nil
	})
	return h
}
