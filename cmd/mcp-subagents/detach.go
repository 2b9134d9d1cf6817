package main

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/mcpsubagents/mcp-subagents/cmd/mcp-subagents/internal/console"
	"github.com/mcpsubagents/mcp-subagents/internal/app"
	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/team"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace/config"
)

// detachIfNeeded starts a detached worker if the workspace has agents that can go on, and that nobody runs.
func (c *cli) detachIfNeeded(cmd *cobra.Command, a *app.App, workspace string) {
	if !a.Config.Detach {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(cmd.Context()), 200*time.Millisecond)
	defer cancel()
	if found, err := a.Runner.HasWork(ctx, workspace); err == nil && !found {
		return
	}
	if err := c.detach(cmd, a.Config, workspace); err != nil {
		a.Log.Error("could not start a detached worker; the agents go on at the next start", "error", err)
	}
}

// ensureRunner starts a detached worker in an agent's workspace if no process would run the agent, or says why it cannot.
// a is the agent's record from before the message or approval that woke it.
func (tc *teamClient) ensureRunner(ctx context.Context, a *db.Agent) error {
	if unserved, err := tc.Runner.Unserved(ctx, tc.Config.StateDir, a); err != nil || !unserved {
		return err
	}
	obstacle := tc.Runner.CannotRun(a)
	if !tc.Config.Detach {
		obstacle = errors.New("DETACH is off")
	}
	if obstacle == nil {
		obstacle = tc.cli.detach(tc.cmd, tc.Config, a.Workspace)
	}
	if obstacle != nil {
		tc.err.Note(a.Name + " waits for a process to run it: open its workspace in your IDE, or run `mcp-subagents worker`. " +
			"None was started: " + console.Explain(obstacle))
	} else {
		tc.out.Printf("No process was running it, so it goes on in the background.")
	}
	return nil
}

// detach starts this program as a worker that outlives this process. It gets the flags as variables, which other
// users of the machine cannot read.
func (c *cli) detach(cmd *cobra.Command, cfg *config.Config, workspace string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	log, err := openWorkerLog(cfg.StateDir)
	if err != nil {
		return err
	}
	defer log.Close()
	environ := slices.Clone(c.environ)
	for key, value := range c.sources(cmd).Flags {
		environ = append(environ, config.Prefix+strings.ToUpper(key)+"="+value)
	}
	if workspace != cfg.WorkspaceOf(team.LocalUser) && !strings.Contains(cfg.Workspace, "{user}") {
		environ = append(environ, config.Prefix+"WORKSPACE="+workspace)
	}
	worker := exec.Command(self, "worker", "--until-idle")
	worker.Dir = c.dir
	worker.Env = environ
	worker.Stderr = log
	worker.SysProcAttr = detached()
	if err := worker.Start(); err != nil {
		return err
	}
	return worker.Process.Release()
}

// openWorkerLog opens the log that detached workers share, afresh if it has grown large.
func openWorkerLog(stateDir string) (*os.File, error) {
	const maxSize = 1 << 20
	if err := os.MkdirAll(stateDir, 0o700); err != nil {
		return nil, err
	}
	path := filepath.Join(stateDir, "worker.log")
	flags := os.O_WRONLY | os.O_CREATE | os.O_APPEND
	if info, err := os.Stat(path); err == nil && info.Size() > maxSize {
		flags |= os.O_TRUNC
	}
	return os.OpenFile(path, flags, 0o600)
}
