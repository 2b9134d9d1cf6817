package shell

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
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

// showToolchains makes the user's tools visible in box. It returns the folders among them that may hold secret files.
func (s *shell) showToolchains(ctx context.Context, g *policy.Guard, untrusted toolchain.Untrusted, box *proc.Sandbox) ([]string, error) {
	view, err := s.toolchainView(ctx, g, untrusted)
	if err != nil {
		return nil, err
	}
	user := s.user(g)
	for _, view := range []toolchain.View{view, toolchain.BasePythons(user, untrusted, virtualEnvironments(g, user))} {
		box.Readable = append(box.Readable, view.Paths...)
		for path, content := range view.Settings {
			standIn, err := writeStandIn(box.Scratch, content)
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

// virtualEnvironments returns where the project's own virtual environments may be.
func virtualEnvironments(g *policy.Guard, user toolchain.User) []string {
	var dirs []string
	for _, dir := range g.Directories() {
		for _, name := range []string{".venv", "venv", ".env", "env"} {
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

// writeStandIn returns a file in dir with that content. It is named by the content, so no command sees it change.
func writeStandIn(dir, content string) (string, error) {
	path := filepath.Join(dir, fmt.Sprintf("settings-%.12x", sha256.Sum256([]byte(content))))
	if _, err := os.Stat(path); err == nil {
		return path, nil
	}
	return path, fsx.WritePrivate(path, []byte(content))
}
