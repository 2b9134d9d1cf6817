package shell

import (
	"context"
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/proc"
	"github.com/mcpsubagents/mcp-subagents/internal/proc/toolchain"
)

// toolchainsMaxAge is how long a change to a tool's settings may go unnoticed. A new program on PATH is noticed at once.
const toolchainsMaxAge = time.Minute

// toolchains remembers the views of the user's tools, since finding one reads every folder on PATH.
type toolchains struct {
	mu    sync.Mutex
	views map[string]toolchain.View // by all that a view depends on
	since time.Time
}

// toolchainView returns the view of the user's tools, which must not be modified.
func (s *shell) toolchainView(ctx context.Context, g *policy.Guard, untrusted toolchain.Untrusted) (toolchain.View, error) {
	user := s.user(g)
	key := fmt.Sprint(user.Stamp(), user.Home, untrusted)
	t := &s.toolchains
	t.mu.Lock()
	defer t.mu.Unlock()
	if time.Since(t.since) > toolchainsMaxAge {
		t.views = map[string]toolchain.View{}
		t.since = time.Now()
	}
	view, known := t.views[key]
	if !known {
		view = toolchain.Find(user, untrusted)
		view.AddGit(ctx, s.Host, user, untrusted, g.Workspace)
		if err := ctx.Err(); err != nil {
			return view, err
		}
		t.views[key] = view
	}
	return view, nil
}

// showToolchains makes the user's tools visible in box, for the projects in folders. It returns the tools' folders that may
// hold secret files.
func (s *shell) showToolchains(
	ctx context.Context, g *policy.Guard, untrusted toolchain.Untrusted, folders []string, box *proc.Sandbox,
) ([]string, error) {
	view, err := s.toolchainView(ctx, g, untrusted)
	if err != nil {
		return nil, err
	}
	user := s.user(g)
	for _, view := range []toolchain.View{view, toolchain.BasePythons(user, untrusted, virtualEnvironments(g, user, folders))} {
		box.Readable = append(box.Readable, view.Paths...)
		for path, content := range view.Settings {
			standIn, err := s.secrets.StandIn([]byte(content))
			if err != nil {
				return nil, fmt.Errorf("copy %s for the sandbox: %w", path, err)
			}
			box.Readable = append(box.Readable, path)
			box.Replaced[path] = standIn
			if path == view.GitConfig && runtime.GOOS == "darwin" { // Seatbelt replaces no file, but git can be given another
				box.Readable = append(box.Readable, standIn)
				box.Env = append(box.Env, "GIT_CONFIG_GLOBAL="+standIn)
			}
		}
	}
	// Go clones private modules here, with whatever password their URLs had.
	box.Absent = append(box.Absent, filepath.Join(user.GoModules(), "cache", "vcs"))
	return view.Personal, nil
}

// virtualEnvironments returns where the virtual environments of the projects in folders may be.
func virtualEnvironments(g *policy.Guard, user toolchain.User, folders []string) []string {
	var dirs []string
	for _, dir := range folders {
		for _, name := range []string{".", ".venv", "venv", ".env", "env"} {
			dirs = append(dirs, filepath.Join(dir, name))
		}
	}
	for _, dir := range user.SearchPath() {
		if fsx.Within(g.Workspace, dir) {
			dirs = append(dirs, filepath.Dir(dir))
		}
	}
	return slices.Compact(dirs)
}
