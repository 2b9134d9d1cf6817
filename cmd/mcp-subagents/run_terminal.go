package main

import (
	"bufio"
	"context"
	"fmt"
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
	worker   string
	cursors  map[string]*team.Cursor
	keyboard *bufio.Reader // nil if nobody can answer
	typed    chan string   // the read under way, closed at the end of input
}

// callbacks returns how a run shows its progress and asks its questions, and a function to call when the run is over.
func (tc *teamClient) callbacks(ctx context.Context, stdinTaken bool) (_ direct.Callbacks, done func()) {
	showNotes := func(wait team.Wait) {
		for _, note := range wait.AllNotes(console.Explain) {
			tc.err.Note(note)
		}
	}
	if !tc.err.IsTerminal() {
		return direct.Callbacks{Started: showNotes, Progress: tc.quietProgress()}, func() {}
	}
	tc.progress.Console = tc.err
	r := &terminalRun{
		teamClient: tc, began: time.Now(), keyboard: tc.cli.keyboard(stdinTaken),
		cursors: map[string]*team.Cursor{},
	}
	ctx = context.WithoutCancel(ctx)
	over := make(chan struct{})
	started := func(wait team.Wait) {
		showNotes(wait)
		id := wait.Agents[0]
		if a, err := tc.agent(ctx, id); err == nil {
			r.progress.Started(a)
		}
		r.worker = id
		r.ticking.Go(func() { r.tick(ctx, over) })
	}
	return direct.Callbacks{Started: started, Approve: r.approve, Message: r.showMessage}, func() {
		close(over)
		r.ticking.Wait()
	}
}

// keyboard returns where answers are typed, if anywhere. When the prompt was piped in, that is the terminal itself,
// which stays open until the process ends.
func (c *cli) keyboard(stdinTaken bool) *bufio.Reader {
	if _, ok := terminal(c.stdin); ok {
		return bufio.NewReader(c.stdin)
	}
	device := "/dev/tty"
	if runtime.GOOS == "windows" {
		device = "CONIN$"
	}
	if stdinTaken {
		if file, err := os.Open(device); err == nil {
			return bufio.NewReader(file)
		}
	}
	return nil
}

// tick refreshes the screen until over is closed, and then once more.
func (r *terminalRun) tick(ctx context.Context, over <-chan struct{}) {
	ticks := time.Tick(refreshInterval)
	for last := false; !last; {
		select {
		case <-over:
			last = true
		case <-ticks:
		}
		r.screen.Lock()
		r.refresh(ctx)
		if last {
			r.progress.Clear()
		}
		r.screen.Unlock()
	}
}

// refresh brings the screen up to date. It ignores an error of the store, which the run itself reports.
func (r *terminalRun) refresh(ctx context.Context) {
	family, err := r.Team.Overview(ctx, r.caller, r.worker)
	if err != nil {
		return
	}
	counted := map[string]bool{} // The steps of all the members of a batch over items would flood the screen.
	for i, a := range family {
		counted[a.ID] = a.Batch.Kind == db.OverItems || counted[a.Parent]
		if counted[a.ID] || a.IsBatch() {
			continue
		}
		if r.cursors[a.ID] == nil {
			r.cursors[a.ID] = &team.Cursor{Drafts: a.ID == r.worker} // several drafts at once would run into each other
		}
		current, err := r.Team.Follow(ctx, r.caller, "", a.ID, r.cursors[a.ID], func(lines []team.Line) error {
			r.progress.Steps(a, lines)
			return nil
		})
		if err == nil { // An older record would put "Writing: …" below the finished reply.
			family[i] = current
		}
	}
	r.progress.Status(family, time.Since(r.began))
}

func (r *terminalRun) approve(ctx context.Context, approval team.Approval) (db.Decision, string) {
	r.screen.Lock()
	defer r.screen.Unlock()
	if r.keyboard == nil {
		return db.Undecided, ""
	}
	r.refresh(ctx)
	if stored, err := r.Team.Approval(ctx, r.caller, approval.ID); err == nil { // a report holds less of a preview
		approval = team.WholeApproval(stored)
	}
	r.progress.Request(approval)
	for {
		line, answered := r.ask(ctx, "  Allow it? [y]es, [a]lways, [n]o, or no and a reason: ")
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

// showMessage shows what a worker says to its leader, and asks for a reply if the worker waits for one.
func (r *terminalRun) showMessage(ctx context.Context, message team.Message) (reply string) {
	r.screen.Lock()
	defer r.screen.Unlock()
	r.refresh(context.WithoutCancel(ctx))
	r.progress.Message(message)
	if message.Asker != "" && r.keyboard != nil {
		reply, _ = r.ask(ctx, "  Your answer, or Enter to let it decide: ")
	}
	return reply
}

// ask prints a question and reads one line. A read cannot be cancelled, so if an earlier question left one under way,
// that read is used.
func (r *terminalRun) ask(ctx context.Context, question string) (line string, answered bool) {
	if r.typed == nil || len(r.typed) > 0 { // a line typed too late for its question is dropped
		typed := make(chan string, 1)
		keyboard := r.keyboard
		r.typed = typed
		go func() {
			defer close(typed)
			if line, err := keyboard.ReadString('\n'); err == nil {
				typed <- line
			}
		}()
	}
	fmt.Fprint(r.err.Out, question)
	select {
	case line, answered = <-r.typed:
		r.typed = nil
		if answered {
			return strings.TrimSpace(line), true
		}
		r.keyboard = nil
		r.err.Printf("\n  The input has ended, so you will not be asked again.")
	case <-ctx.Done():
		r.err.Printf("\n  It no longer waits for your answer.")
	}
	return "", false
}
