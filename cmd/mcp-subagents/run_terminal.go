package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"runtime"
	"strings"
	"sync"
	"time"

	"github.com/mcpsubagents/mcp-subagents/cmd/mcp-subagents/internal/console"
	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/team"
	"github.com/mcpsubagents/mcp-subagents/internal/team/direct"
)

// A terminalRun shows a run on a terminal, and puts its questions to the person there.
type terminalRun struct {
	*teamClient
	began   time.Time
	ticking sync.WaitGroup

	screen   sync.Mutex // held for as long as a question is open
	progress console.Progress
	worker   string
	cursors  map[string]*team.Cursor
	keyboard *bufio.Reader // nil if nobody can answer
	typed    chan string   // the read under way, closed at the end of input
}

// attend returns who stands in for the leader of a run, and a function to call when that is over.
func (tc *teamClient) attend(ctx context.Context, stdinTaken bool) (_ direct.Callbacks, leave func()) {
	showNotes := func(wait team.Wait) {
		for _, note := range wait.AllNotes(console.Explain) {
			tc.err.Note(note)
		}
	}
	if !tc.err.IsTerminal() {
		return direct.Callbacks{Started: showNotes}, func() {}
	}
	w := &terminalRun{teamClient: tc, began: time.Now(), progress: console.Progress{Console: tc.err}, cursors: map[string]*team.Cursor{}}
	if keyboard := tc.cli.keyboard(stdinTaken); keyboard != nil {
		w.keyboard = bufio.NewReader(keyboard)
	}
	ctx = context.WithoutCancel(ctx)
	over := make(chan struct{})
	started := func(wait team.Wait) {
		showNotes(wait)
		id := wait.Agents[0]
		if a, err := tc.agent(ctx, id); err == nil {
			w.progress.Started(a)
		}
		w.worker = id
		w.ticking.Go(func() { w.tick(ctx, over) })
	}
	return direct.Callbacks{Started: started, Approve: w.approve, Message: w.hear}, func() {
		close(over)
		w.ticking.Wait()
	}
}

// keyboard returns where answers are typed, if anywhere. When the prompt was piped in, that is the terminal itself,
// which stays open until the process ends.
func (c *cli) keyboard(stdinTaken bool) io.Reader {
	if _, ok := terminal(c.stdin); ok {
		return c.stdin
	}
	device := "/dev/tty"
	if runtime.GOOS == "windows" {
		device = "CONIN$"
	}
	if stdinTaken {
		if file, err := os.Open(device); err == nil {
			return file
		}
	}
	return nil
}

// tick refreshes the screen until over is closed, and then once more.
func (w *terminalRun) tick(ctx context.Context, over <-chan struct{}) {
	ticks := time.Tick(refreshInterval)
	for last := false; !last; {
		select {
		case <-over:
			last = true
		case <-ticks:
		}
		w.screen.Lock()
		w.refresh(ctx)
		if last {
			w.progress.Clear()
		}
		w.screen.Unlock()
	}
}

// refresh brings the screen up to date. It ignores an error of the store, which the run itself reports.
func (w *terminalRun) refresh(ctx context.Context) {
	family, err := w.Team.Subtree(ctx, w.caller, w.worker)
	if err != nil {
		return
	}
	for _, a := range family {
		if w.cursors[a.ID] == nil {
			w.cursors[a.ID] = &team.Cursor{}
		}
		_, lines, _ := w.Team.Follow(ctx, w.caller, "", a.ID, w.cursors[a.ID])
		w.progress.Steps(a, lines)
	}
	w.progress.Status(family, time.Since(w.began))
}

func (w *terminalRun) approve(ctx context.Context, approval team.Approval) (db.Decision, string) {
	w.screen.Lock()
	defer w.screen.Unlock()
	if w.keyboard == nil {
		return db.Undecided, ""
	}
	w.refresh(ctx)
	w.progress.Request(approval)
	for {
		line, answered := w.ask(ctx, "  Allow it? [y]es, [a]lways, [n]o, or no and a reason: ")
		word, reason, _ := strings.Cut(line, " ")
		// "A better way is…" must not allow anything, so only a denial may have more words.
		word = strings.ToLower(strings.TrimRight(word, ",.:"))
		switch {
		case !answered:
			return db.Undecided, ""
		case word == "n" || word == "no":
			return db.Deny, strings.TrimSpace(reason)
		case reason == "" && (word == "y" || word == "yes"):
			return db.Allow, ""
		case reason == "" && (word == "a" || word == "always"):
			return db.Always, ""
		}
	}
}

func (w *terminalRun) hear(ctx context.Context, message team.Message) (reply string) {
	w.screen.Lock()
	defer w.screen.Unlock()
	w.refresh(context.WithoutCancel(ctx))
	w.progress.Message(message)
	if message.Asker != "" && w.keyboard != nil {
		reply, _ = w.ask(ctx, "  Your answer, or Enter to let it decide: ")
	}
	return reply
}

// ask prints a question and reads one line. A read cannot be cancelled, so if an earlier question left one under way,
// that read is used.
func (w *terminalRun) ask(ctx context.Context, question string) (line string, answered bool) {
	if w.typed == nil || len(w.typed) > 0 { // a line typed too late for its question is dropped
		typed := make(chan string, 1)
		keyboard := w.keyboard
		w.typed = typed
		go func() {
			defer close(typed)
			if line, err := keyboard.ReadString('\n'); err == nil {
				typed <- line
			}
		}()
	}
	fmt.Fprint(w.err.Out, question)
	select {
	case line, answered = <-w.typed:
		w.typed = nil
		if answered {
			return strings.TrimSpace(line), true
		}
		w.keyboard = nil
		w.err.Printf("\n  The input has ended, so you will not be asked again.")
	case <-ctx.Done():
		w.err.Printf("\n  It no longer waits for your answer.")
	}
	return "", false
}
