// Package shell is the Bash tool, with BashOutput and KillShell (background.go). Package proc starts the command and builds
// the sandbox itself. command.go follows one command from its start until all that it started has ended, session.go holds what
// a worker's commands leave running, and directory.go carries cd over. network.go lets a command reach hosts.
//
// options.go has the settings. sandbox.go decides what a sandboxed command may see and write, with sandbox_toolchains.go for the
// user's tools, which sandbox_diagnose.go tries out. environment.go lists the variables that commands get, and
// environment_worktree.go makes PATH and Python follow a worktree. exposure.go ends a background command that can read a newer
// secret file. status.go reads git's status for the first message.
//
// watch.go keeps a sandboxed command in the ledger until its locked paths are restored. changes.go learns which files a turn's
// commands changed, and announce.go tells both what the other tools write. outcome.go words the result, and git_hint.go and the
// outcome_hint*.go files add what would help when the sandbox has refused something.
//
// The packages below this one know nothing of tools or sessions:
//
//	scan        finds the secret and locked paths
//	project     the folders that make up a worker's project
//	withhold    keeps credentials and uncommitted secrets from commands, above all from git
//	protect     keeps the locked paths as they were
//	snapshot    which files have changed
//	buildcache  the build tools' caches
//	memo        what was worked out from files, until they change
package shell

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/args"
	"github.com/mcpsubagents/mcp-subagents/internal/ledger"
	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/tool"
	"github.com/mcpsubagents/mcp-subagents/internal/tool/shell/buildcache"
	"github.com/mcpsubagents/mcp-subagents/internal/tool/shell/scan"
	"github.com/mcpsubagents/mcp-subagents/internal/tool/shell/snapshot"
	"github.com/mcpsubagents/mcp-subagents/internal/tool/shell/withhold"
)

const (
	defaultTimeout = 2 * time.Minute
	maxTimeout     = 10 * time.Minute
	timedOutCode   = 124 // the exit code that timeout(1) gives
)

const description = `Runs a command line with bash, with no input, and returns its output and exit code. Long output loses its middle. To read, search or change files, prefer the tools made for that.
cd within your working directories carries over to later commands, though not to other tools; variables do not. Your commands share $TMPDIR and localhost.
Start a server or a long job with run_in_background: you get an id for BashOutput and KillShell. What any command leaves running lives until you finish.
In a sandbox, a command sees only your working directories, the system and the toolchains, can write only your working directories and $TMPDIR, and sees secret files as empty. It reaches hosts only through a proxy, and only allowed ones: name those it needs, such as a package registry, in domains. In a worktree git works as usual (stash, restore, commit); elsewhere .git is read-only in a sandbox.`

// readingDescription is the description in mode explore.
const readingDescription = `Runs a command line that only reads, such as git log or ls, with bash and no input, and returns its output and exit code. Any other is refused. Long output loses its middle. To read or search files, prefer the tools made for that. cd within your working directories carries over to later commands, though not to other tools.`

type input struct {
	Command     string   `json:"command" jsonschema:"The command line."`
	Description string   `json:"description,omitempty" jsonschema:"What it does, in a few words."`
	Timeout     float64  `json:"timeout,omitempty" jsonschema:"Milliseconds until it is killed: 120000 by default, at most 600000."`
	Background  bool     `json:"run_in_background,omitempty" jsonschema:"Return at once, and let it run with no timeout."`
	Domains     []string `json:"domains,omitempty" jsonschema:"Hosts that it must reach, as HOST or HOST:PORT, such as registry.example.com. Those not yet allowed need approval."`
	Unsandboxed bool     `json:"unsandboxed,omitempty" alias:"dangerouslyDisableSandbox" jsonschema:"Run outside the sandbox, which needs approval. Only after the sandbox has refused something that the task needs."`
}

func (in input) timeout() time.Duration {
	milliseconds := min(in.Timeout, float64(maxTimeout.Milliseconds()))
	return cmp.Or(time.Duration(milliseconds*float64(time.Millisecond)), defaultTimeout)
}

type shell struct {
	Options
	index      scan.Index
	toolchains toolchains
	cache      buildcache.Cache
	secrets    *withhold.Keeper
	files      snapshot.Lister
	timer      func(time.Duration) <-chan time.Time // times a command out
}

func newShell(options Options) *shell {
	s := &shell{
		Options: options,
		cache:   buildcache.Cache{Dir: filepath.Join(options.CacheDir, "build"), Writable: options.Writable},
		files:   snapshot.Lister{Host: options.Host, Scratch: options.scratch()},
		timer:   time.After,
	}
	s.secrets = withhold.New(options.Host, &s.index, filepath.Join(options.CacheDir, "stand-ins"), options.scratch())
	return s
}

// Tool returns the Bash tool. It caches where the workspace's secret files are, so share one among all its workers.
func Tool(options Options) tool.Tool {
	s := newShell(options)
	bash := tool.New("Bash", description, tool.Once, s.prepare)
	bash.Recover = s.recall
	return bash
}

// Offer returns Bash and the tools that go with it, as they are offered to a worker with this guard.
func Offer(g *policy.Guard, bash tool.Tool) []tool.Tool {
	if explores(g) {
		bash.Description = readingDescription
		bash.Schema = readingSchema()
		return []tool.Tool{bash}
	}
	return append([]tool.Tool{bash}, backgroundTools()...)
}

// readingSchema returns the schema in mode explore. It is made once, because a worker is built for each turn.
var readingSchema = sync.OnceValue(func() json.RawMessage {
	return args.For[input]().Without("run_in_background", "domains", "unsandboxed").Schema()
})

func (s *shell) prepare(call tool.Call, in input) (policy.Action, tool.Run, error) {
	switch {
	case strings.TrimSpace(in.Command) == "":
		return policy.Action{}, nil, errors.New("command is empty: give the command line to run")
	case strings.ContainsRune(in.Command, 0):
		return policy.Action{}, nil, errors.New(`command holds a NUL byte: have printf '\0' write it`)
	case in.Timeout < 0:
		return policy.Action{}, nil, fmt.Errorf("timeout is negative: give up to %d milliseconds", maxTimeout.Milliseconds())
	case in.Background && explores(call.Guard):
		return policy.Action{}, nil, errors.New("mode explore has no background commands: leave out run_in_background")
	}
	dir, ok := startingDirectory(call)
	if !ok {
		return policy.Action{Kind: policy.Coordinate}, func(context.Context) (tool.Result, error) { return backToTop(call), nil }, nil
	}
	domains, err := s.domains(call.Guard, in.Domains, in.Unsandboxed)
	action := policy.Action{Kind: policy.Command, Target: in.Command, Dir: dir, Domains: domains, Unsandboxed: in.Unsandboxed}
	return action, func(ctx context.Context) (tool.Result, error) {
		return s.inSession(ctx, call, func(session *Session, call tool.Call, state *tool.ShellState) (tool.Result, error) {
			return s.run(ctx, session, call, in, action, state)
		})
	}, err
}

// inSession is Session.serve for the context's session. A command that has none gets one that ends with it.
func (s *shell) inSession(ctx context.Context, call tool.Call, fn sessionCall) (tool.Result, error) {
	session, ok := sessionOf(ctx)
	if !ok {
		session = NewSession(s.Host, "")
		defer session.Close()
	}
	return session.serve(ctx, call, fn)
}

func (s *shell) run(
	ctx context.Context, session *Session, call tool.Call, in input, action policy.Action, state *tool.ShellState,
) (tool.Result, error) {
	_, lasts := sessionOf(ctx)
	if in.Background && !session.hasRoom() {
		return tool.Result{}, fmt.Errorf("%d commands are running already: end one with KillShell", maxRunning)
	}
	c, err := s.start(ctx, session, call, in, action)
	if err != nil {
		return tool.Result{}, err
	}
	state.UsesTemporary = state.UsesTemporary || (!call.IsCheck() && namesTemporaryFolder(in.Command))
	if in.Background {
		state.Background++
		session.keep(ctx, c, fmt.Sprint("bash_", state.Background))
		return tool.Result{Text: fmt.Sprintf("It runs in the background, with the id %s.", c.id)}, nil
	}

	timedOut := c.await(ctx, in.timeout())
	exit := c.job.Exit()
	var outcome ledger.Outcome
	var notes []string
	lingers := exit.Lingers && lasts && !call.IsCheck() // a check's processes would hold their ports against its next run
	if lingers && !explores(call.Guard) && session.hasRoom() && timedOut == 0 && ctx.Err() == nil && c.outlastTurn(ctx) == nil {
		outcome = c.watch.interim(ctx)
		state.Left++
		notes = append(notes, fmt.Sprintf("It has left processes running, with the id left_%d.", state.Left))
		defer session.keep(ctx, c, fmt.Sprint("left_", state.Left)) // once its output so far is taken
	} else {
		outcome, err = c.finish(ctx)
		if lingers {
			notes = append(notes, "The processes that it left running were ended.")
		}
	}
	result := resultOf(call.Guard, outcome)
	if err := cmp.Or(ctx.Err(), err); err != nil {
		return result, err
	}
	if call.IsCheck() && c.watch != nil { // a check that a crash interrupted runs again, under the same key
		result.MovedAside = storedOutcome(call).MovedAside
	}
	result.ExitCode = exit.Code
	if timedOut > 0 {
		result.ExitCode = timedOutCode
		notes = append(notes, fmt.Sprintf("The command timed out after %v and was killed. timeout can be up to %d ms.",
			timedOut, maxTimeout.Milliseconds()))
	} else if note := carryDirectory(call, state, exit.Dir); note != "" {
		notes = append(notes, note)
	}
	notes = append(notes, fmt.Sprint("Exit code ", result.ExitCode))
	result.Text += c.describe(max(call.Limit-len(result.Text), call.Limit/2), result.ExitCode, notes)
	result.Failed = result.ExitCode != 0
	return result, nil
}
