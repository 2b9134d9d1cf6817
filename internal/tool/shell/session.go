package shell

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/mcpsubagents/mcp-subagents/internal/ledger"
	"github.com/mcpsubagents/mcp-subagents/internal/proc"
	"github.com/mcpsubagents/mcp-subagents/internal/tool"
	"github.com/mcpsubagents/mcp-subagents/internal/tool/shell/protect"
)

const (
	// maxRunning and maxKept bound a session's background commands: those that run, and those that it still knows.
	maxRunning = 32
	maxKept    = 64
)

// A Session is what a worker's commands share in this process: a temporary folder, a loopback, and whatever they have left
// running. It is never needed for correctness: a worker that goes on in another is told what it has lost.
type Session struct {
	server, id string
	processes  *proc.Session

	mu           sync.Mutex
	used         bool
	commands     []*command     // those with an id, the oldest first
	untold       ledger.Outcome // what those did to the locked paths, as far as no result has said so
	notes        []string       // for the next result
	placeholders protect.Placeholders
	calls        int // under way
}

// NewSession returns a session, which must be closed. server is the same for all sessions of this process, and for no other.
func NewSession(host *proc.Host, server string) *Session {
	return &Session{server: server, id: server + "." + rand.Text()[:8], processes: host.NewSession()}
}

type sessionKey struct{}

// Attach returns a context whose commands run in the session.
func (s *Session) Attach(ctx context.Context) context.Context {
	return context.WithValue(ctx, sessionKey{}, s)
}

func sessionOf(ctx context.Context) (s *Session, ok bool) {
	s, ok = ctx.Value(sessionKey{}).(*Session)
	return s, ok
}

// A sessionCall is the work of one tool call. It may change state, which the worker's next call is given.
type sessionCall func(session *Session, call tool.Call, state *tool.ShellState) (tool.Result, error)

// serve makes a call, and does around it what the commands in the background need. Its result starts with what the worker
// must know of them.
func (s *Session) serve(ctx context.Context, call tool.Call, fn sessionCall) (tool.Result, error) {
	s.begin()
	defer s.end()
	state := call.Shell
	state.UsesTemporary = state.UsesTemporary && state.Session == s.id
	state.Session = s.id
	for _, c := range s.running() {
		s.tell(ledger.Outcome{}, c.endIfExposed(ctx))
	}
	news := s.lossNote(call.Shell)
	call.Limit = max(call.Limit-len(news), call.Limit/2)
	result, err := fn(s, call, &state)
	var ids []string
	for _, c := range s.running() {
		note := c.endIfExposed(ctx) // first, since the sweep may move that file aside
		s.tell(c.watch.interim(ctx), note)
		ids = append(ids, c.id)
	}
	state.Running = strings.Join(ids, ", ")
	outcome, notes := s.takeNews()
	others := resultOf(call.Guard, outcome)
	for _, note := range notes {
		if !strings.Contains(result.Text, note) {
			news += note + "\n\n"
		}
	}
	result.Text = news + others.Text + result.Text
	result.MovedAside = append(result.MovedAside, others.MovedAside...)
	result.Changed = append(result.Changed, others.Changed...)
	if state != call.Shell {
		result.Shell = &state
	}
	if err != nil { // the model is shown the error in place of the text
		return result, fmt.Errorf("%s%w", news+others.Text, err)
	}
	return result, nil
}

// lossNote tells a worker whose last command ran in another session what it has lost.
func (s *Session) lossNote(last tool.ShellState) string {
	if last.Session == "" || last.Session == s.id {
		return ""
	}
	var losses []string
	if last.Running != "" {
		losses = append(losses, "your background commands ("+last.Running+") have ended")
	}
	if last.UsesTemporary {
		losses = append(losses, "$TMPDIR is empty")
	}
	consequence := ", so " + strings.Join(losses, ", and ") + ". Start or make again what you still need.\n\n"
	restarted := !strings.HasPrefix(last.Session, s.server+".")
	switch {
	case restarted && len(losses) > 0:
		return "The server was restarted" + consequence
	case restarted:
		return "The server was restarted since your last command.\n\n"
	case len(losses) > 0:
		return "You were paused or had finished" + consequence
	}
	return ""
}

// namesTemporaryFolder reports whether a command line may keep something in $TMPDIR on purpose. The folder's content does not
// tell, since tools such as npm leave their own files there.
func namesTemporaryFolder(line string) bool {
	line = strings.ToLower(line)
	return strings.Contains(line, "tmp") || strings.Contains(line, "mktemp") || strings.Contains(line, "$temp")
}

func (s *Session) begin() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.used = true
	s.calls++
}

func (s *Session) end() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.calls--
}

// restUnlessBusy calls Rest if no call is under way. The end of a turn does so otherwise.
func (s *Session) restUnlessBusy() {
	s.mu.Lock()
	idle := s.calls == 0
	s.mu.Unlock()
	if idle {
		s.Rest()
	}
}

// tell keeps what a background command has done, and a note that may be empty, for the next result.
func (s *Session) tell(outcome ledger.Outcome, note string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.untold.MovedAside = append(s.untold.MovedAside, outcome.MovedAside...)
	s.untold.Changed = append(s.untold.Changed, outcome.Changed...)
	if note != "" {
		s.notes = append(s.notes, note)
	}
}

func (s *Session) takeNews() (outcome ledger.Outcome, notes []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	outcome, notes = s.untold, s.notes
	s.untold, s.notes = ledger.Outcome{}, nil
	return outcome, notes
}

// keep gives a command an id, and clears up after it when it ends.
func (s *Session) keep(ctx context.Context, c *command, id string) {
	ctx = context.WithoutCancel(ctx)
	c.id = id
	c.ended = make(chan struct{})
	s.mu.Lock()
	defer s.mu.Unlock()
	if oldest := slices.IndexFunc(s.commands, (*command).hasEnded); len(s.commands) >= maxKept && oldest >= 0 {
		s.commands = slices.Delete(s.commands, oldest, oldest+1)
	}
	s.commands = append(s.commands, c)
	go func() {
		defer close(c.ended)
		s.guardSecrets(ctx, c)
		note := c.endIfExposed(ctx)
		outcome, err := c.finish(ctx)
		if err != nil {
			note = c.id + ": " + err.Error()
		}
		s.tell(outcome, note)
		s.restUnlessBusy()
	}()
}

func (c *command) hasEnded() bool {
	select {
	case <-c.ended:
		return true
	default:
		return false
	}
}

// kept returns the commands that have an id.
func (s *Session) kept() []*command {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.commands)
}

func (s *Session) running() []*command { return slices.DeleteFunc(s.kept(), (*command).hasEnded) }

func (s *Session) hasRoom() bool { return len(s.running()) < maxRunning }

// Used reports whether the session has served a call, and so may hold something.
func (s *Session) Used() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.used
}

// Running reports whether a command has left something running.
func (s *Session) Running() bool { return len(s.running()) > 0 }

// Rest gives up what only makes the next command start sooner. The session then has no process but for its commands' sake.
// Call it when the worker's turn ends.
func (s *Session) Rest() {
	s.processes.Rest()
	s.dropPlaceholders()
}

// End kills all that is running, and clears up after it. It returns a line for each protected path that was moved aside and
// that no result has named. The session can still be used.
func (s *Session) End(context.Context) (movedAside []string) {
	running := s.running()
	for _, c := range running {
		c.job.Kill()
	}
	for _, c := range running {
		<-c.ended
	}
	s.Rest()
	outcome, _ := s.takeNews()
	return outcome.MovedAside
}

// Close ends the session's processes, clears up after them, and deletes its temporary files.
func (s *Session) Close() {
	s.processes.Close()
	s.End(context.Background())
}

// keepPlaceholders has the session share a command's placeholders until it rests. With new ones, the next command would
// need a new sandbox.
func (s *Session) keepPlaceholders(used protect.Placeholders) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.placeholders = s.placeholders.Sharing(used)
}

func (s *Session) dropPlaceholders() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.placeholders.Remove()
	s.placeholders = nil
}
