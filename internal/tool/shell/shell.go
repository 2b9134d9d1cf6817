// Package shell is the Bash tool. Package proc starts the command and builds the sandbox itself.
//
// Before a command, index.go finds the secret and locked paths. sandbox.go decides what a sandboxed command may see and
// write, with sandbox_repository.go for what git needs, sandbox_monorepo.go for a package's siblings and package toolchain
// for the user's tools. environment.go lists the variables that commands get, cache.go and cache_cargo.go give them build
// caches, and git.go keeps a read-only git from running other programs. protect.go and protect_mounts.go make the locked
// paths read-only.
//
// withhold.go adds what hiding files leaves open. credentials.go shows settings files without their credentials, and the
// git_*.go files keep git from showing what was never committed of a secret file. standin.go and memo.go store and cache
// the files that are shown in their place.
//
// watch.go keeps a sandboxed command in the ledger until sweep.go has restored the locked paths, with aside.go for those
// that are new. placeholder.go keeps the likeliest of them from being made. changes.go learns which files a turn's commands
// changed, from snapshot.go, and announce.go tells both what the other tools write. outcome.go words the result.
package shell

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/proc"
	"github.com/mcpsubagents/mcp-subagents/internal/tool"
)

const (
	defaultTimeout = 2 * time.Minute
	maxTimeout     = 10 * time.Minute
	timedOutCode   = 124 // the exit code that timeout(1) gives
)

const description = `Runs a command line with bash in your working directory, and returns its output and exit code.
Each call is a new shell with no input: cd and variables do not carry over, and whatever it started in the background ends with it. Long output loses its middle.
To read, search or change files, prefer the tools made for that.
In a sandbox, a command sees only your working directories, the system and the toolchains, can write only your working directories and $TMPDIR (emptied after each call), usually has no network, and sees secret files as empty. There .git is read-only: git status, diff and log work, but you cannot commit.`

type input struct {
	Command     string  `json:"command" jsonschema:"The command line."`
	Description string  `json:"description,omitempty" jsonschema:"What it does, in a few words."`
	Timeout     float64 `json:"timeout,omitempty" jsonschema:"Milliseconds until it is killed: 120000 by default, at most 600000."`
	Unsandboxed bool    `json:"unsandboxed,omitempty" jsonschema:"Run outside the sandbox, which needs approval. Only after the sandbox has refused something that the task needs."`
}

func (in input) timeout() time.Duration {
	milliseconds := min(in.Timeout, float64(maxTimeout.Milliseconds()))
	return cmp.Or(time.Duration(milliseconds*float64(time.Millisecond)), defaultTimeout)
}

type shell struct {
	Options
	index      index
	toolchains toolchains
	withheld   withheld
}

// Tool returns the Bash tool. It caches where the workspace's secret files are, so share one among all its workers.
func Tool(options Options) tool.Tool {
	s := &shell{Options: options}
	bash := tool.New("Bash", description, tool.Once, s.prepare)
	bash.Recover = s.recall
	return bash
}

func (s *shell) prepare(call tool.Call, in input) (policy.Action, tool.Run, error) {
	switch {
	case strings.TrimSpace(in.Command) == "":
		return policy.Action{}, nil, errors.New("command is empty: give the command line to run")
	case strings.ContainsRune(in.Command, 0):
		return policy.Action{}, nil, errors.New(`command holds a NUL byte: have printf '\0' write it`)
	case in.Timeout < 0:
		return policy.Action{}, nil, fmt.Errorf("timeout is negative: give up to %d milliseconds", maxTimeout.Milliseconds())
	}
	action := policy.Action{Kind: policy.Command, Target: in.Command, Unsandboxed: in.Unsandboxed}
	return action, func(ctx context.Context) (tool.Result, error) { return s.run(ctx, call, in) }, nil
}

func (s *shell) run(ctx context.Context, call tool.Call, in input) (tool.Result, error) {
	g := call.Guard
	started := time.Now()
	readsOnly := g.ReadsOnly(in.Command)
	output := proc.NewOutput(call.Limit)
	command := s.newCommand(g, output)

	var box *sandbox
	if g.SandboxRequired || (!in.Unsandboxed && g.Sandboxed != nil && g.Sandboxed()) {
		var err error
		if box, err = s.newSandbox(ctx, g, readsOnly || g.RunsReadOnly(in.Command)); err != nil {
			return tool.Result{}, err
		}
		command.Sandbox = &box.Sandbox
		command.Env = append(command.Env, s.cacheVariables(g)...)
	}
	line, variables, err := s.hardenGit(ctx, g, in.Command, command.Sandbox)
	if err != nil {
		return tool.Result{}, err
	}
	command.Argv = s.Host.Shell(line)
	command.Env = append(command.Env, variables...)

	var ended time.Time
	if !readsOnly && (box == nil || !box.readOnly) {
		end, err := s.track(ctx, call, started)
		if err != nil {
			return tool.Result{}, err
		}
		defer func() { end(cmp.Or(ended, time.Now())) }()
	}
	watch, err := s.watch(ctx, call, in.Command, box, started)
	if err != nil {
		return tool.Result{}, err
	}
	code, timeout, runErr := s.execute(ctx, command, in.timeout())
	ended = time.Now()
	outcome, err := watch.finish(ctx)
	result := resultOf(g, outcome)
	if err := cmp.Or(runErr, err); err != nil {
		return result, err
	}
	if call.IsCheck() && watch != nil { // a check that a crash interrupted runs again, under the same key
		result.MovedAside = storedOutcome(call).MovedAside
	}
	result.Text += describe(output, max(call.Limit-len(result.Text), call.Limit/2), code, timeout, box)
	result.ExitCode = code
	result.Failed = code != 0
	return result, nil
}

// execute runs a command for at most limit. timedOut is that limit if the command reached it, and else 0.
func (s *shell) execute(ctx context.Context, command proc.Command, limit time.Duration) (code int, timedOut time.Duration, err error) {
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	code, err = s.Host.Run(limited, command)
	switch {
	case ctx.Err() == nil && errors.Is(err, context.DeadlineExceeded):
		return timedOutCode, limit, nil
	case errors.Is(err, syscall.E2BIG):
		return 0, 0, errors.New("the command is too long for the system: write it to a file, and run that")
	}
	return code, 0, err
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
