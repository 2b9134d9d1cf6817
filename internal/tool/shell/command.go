package shell

import (
	"context"
	"errors"
	"net"
	"sync"
	"syscall"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/ledger"
	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/proc"
	"github.com/mcpsubagents/mcp-subagents/internal/tool"
)

// A command is one Bash call's command line, from its start until all that it started has ended and is cleared up after.
type command struct {
	shell          *shell
	call           tool.Call
	line           string
	job            *proc.Job
	output         *unread
	shown          string      // the end of the output that results have had
	box            *sandbox    // nil outside the sandbox
	connection     *connection // likewise
	temporaryLimit int64
	watch          *watch                // nil unless it is sandboxed and may write
	endTracking    func(ended time.Time) // nil unless it may write

	// These are set once a session keeps it.
	id     string
	killed bool          // by KillShell; only tool calls touch it, and they run in order
	ended  chan struct{} // closed once it is cleared up after
}

// start starts a command. The caller must finish it, or have the session keep it.
func (s *shell) start(ctx context.Context, session *Session, call tool.Call, in input, action policy.Action) (_ *command, err error) {
	started := time.Now()
	g := call.Guard.In(action.Dir)
	readsOnly := g.ReadsOnly(in.Command)
	c := &command{shell: s, call: call, line: in.Command, output: newUnread(call.Limit)}
	c.call.Files, c.call.Tasks = nil, nil // the command may outlive the turn that they belong to
	defer func() {
		if err != nil {
			_, _ = c.finish(ctx) // nothing has run
		}
	}()
	process := s.newCommand(g, nil)
	process.Dir = g.CommandDir()
	process.Stdout = c.output
	if g.SandboxRequired || (!in.Unsandboxed && g.Sandboxed != nil && g.Sandboxed()) {
		if c.box, err = s.newSandbox(ctx, g, readsOnly || g.RunsReadOnly(in.Command)); err != nil {
			return nil, err
		}
		process.Sandbox = &c.box.Sandbox
		process.Connect = func(listen func() (net.Listener, error)) (env []string, err error) {
			c.connection, err = s.connect(ctx, listen, call, action, c.box)
			return c.connection.variables(), err
		}
	} else if in.Unsandboxed && g.Sandboxed != nil && g.Sandboxed() {
		process.Env = append(process.Env, s.unsandboxedPath(g)...)
	}
	line, variables, err := s.secrets.HardenGit(ctx, g, in.Command, process.Sandbox)
	if err != nil {
		return nil, err
	}
	process.Env = append(process.Env, variables...)
	if !readsOnly && (c.box == nil || !c.box.readOnly) {
		if c.endTracking, err = s.track(ctx, call, started); err != nil {
			return nil, err
		}
	}
	if c.watch, err = s.watch(ctx, call, in.Command, c.box, started); err != nil {
		return nil, err
	}
	if in.Background {
		if err := c.outlastTurn(ctx); err != nil {
			return nil, err
		}
	}
	c.job, err = session.processes.Shell(ctx, process, line)
	if errors.Is(err, syscall.E2BIG) {
		return nil, errors.New("the command is too long for the system: write it to a file, and run that")
	}
	c.temporaryLimit = session.processes.TemporaryLimit()
	return c, err
}

// await waits until the shell exits, for at most limit. It returns that limit if the command reached it, and else 0.
func (c *command) await(ctx context.Context, limit time.Duration) (timedOut time.Duration) {
	select {
	case <-c.job.Exited():
		return 0
	case <-ctx.Done():
	case <-c.shell.timer(limit):
		timedOut = limit
	}
	c.job.Kill()
	<-c.job.Exited()
	return timedOut
}

// outlastTurn makes the command's records independent of the turn.
func (c *command) outlastTurn(ctx context.Context) error {
	c.output.slowDown()
	if c.endTracking != nil {
		end, err := c.shell.trackLasting(ctx, c.call)
		if end != nil {
			c.endTracking(time.Now())
			c.endTracking = end
		}
		if err != nil {
			return err
		}
	}
	if c.watch == nil {
		return nil
	}
	return c.watch.entry.MarkLasting()
}

// finish kills what is left of the command, and clears up after it. It returns what it did to the locked paths.
func (c *command) finish(ctx context.Context) (ledger.Outcome, error) {
	if c.job != nil {
		c.job.Kill()
		<-c.job.Gone()
	}
	c.connection.close()
	if c.endTracking != nil {
		defer c.endTracking(time.Now())
	}
	return c.watch.finish(ctx)
}

const (
	// A background command that has printed floodSize bytes since they were last taken waits for floodPause at each write, so
	// that one which prints for ever takes little of the server's time.
	floodSize  = 16 << 20
	floodPause = 5 * time.Millisecond
)

// unread is the output of a command that no result has shown yet. It keeps the start and the end of that.
type unread struct {
	limit int

	mu        sync.Mutex
	output    *proc.Output
	lastWrite time.Time
	slow      bool
	withheld  string // why its output is dropped, if it is
}

func newUnread(limit int) *unread { return &unread{limit: limit, output: proc.NewOutput(limit)} }

func (u *unread) Write(p []byte) (int, error) {
	u.mu.Lock()
	if u.withheld == "" {
		_, _ = u.output.Write(p) // it never fails
		u.lastWrite = time.Now()
	}
	flooding := u.slow && u.output.Len() > floodSize
	u.mu.Unlock()
	if flooding {
		time.Sleep(floodPause)
	}
	return len(p), nil
}

func (u *unread) slowDown() {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.slow = true
}

func (u *unread) take() *proc.Output {
	u.mu.Lock()
	defer u.mu.Unlock()
	taken := u.output
	u.output = proc.NewOutput(u.limit)
	return taken
}

// quietFor reports whether there is output, and none has been added for d.
func (u *unread) quietFor(d time.Duration) bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.output.Len() > 0 && time.Since(u.lastWrite) >= d
}

// withhold drops the unread output and all that follows, for a reason. It reports whether that is news.
func (u *unread) withhold(why string) bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.withheld != "" {
		return false
	}
	u.withheld = why
	u.output = proc.NewOutput(u.limit)
	return true
}

func (u *unread) whyWithheld() string {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.withheld
}
