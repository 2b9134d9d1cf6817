package workspace

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/spec"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace/config"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace/instructions"
)

const (
	userFile  = "home/.config/mcp-subagents/config.yaml"
	localFile = "work/.mcp-subagents/config.yaml"
)

// A world is a home directory and a workspace under one root.
type world struct {
	testing.TB
	root    string
	environ []string
}

func newWorld(tb testing.TB, environ ...string) world {
	w := world{TB: tb, root: fsx.RealPath(tb.TempDir()), environ: environ}
	w.environ = append(w.environ, "HOME="+w.path("home"), "USERPROFILE="+w.path("home"), "XDG_CONFIG_HOME="+w.path("home/.config"))
	w.write("work/.keep", "")
	return w
}

func (w world) path(name string) string { return filepath.Join(w.root, name) }

func (w world) link(name, target string) {
	w.must(os.MkdirAll(filepath.Dir(w.path(name)), 0o755))
	_ = os.Remove(w.path(name))
	if err := os.Symlink(w.path(target), w.path(name)); err != nil {
		w.Skip("no links here:", err)
	}
}

func (w world) config() *config.Config {
	c, err := config.Load(config.Sources{Dir: w.path("work"), Environ: w.environ})
	w.must(err)
	return c
}

func (w world) open(options Options) (*Workspace, error) {
	options.Config = w.config()
	return NewRegistry(options).Get(options.Config.Workspace)
}

// read returns the workspace as a new process would see it.
func (w world) read() *Workspace {
	ws, err := w.open(Options{})
	w.must(err)
	return ws
}

func (w world) trust() {
	c := w.config()
	_, grant, err := c.Grants.Review(c.Workspace, c.TrustRequest)
	w.must(err)
	w.must(c.Grants.Save(grant))
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func (w world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w world) write(name, content string) {
	path := filepath.Join(w.root, name)
	w.must(os.MkdirAll(filepath.Dir(path), 0o755))
	w.must(os.WriteFile(path, []byte(content), 0o644))
}

// current returns the latest version of a workspace that is open.
func (w world) current(opened *Workspace) *Workspace {
	ws, err := opened.registry.Get(opened.Dir)
	w.must(err)
	return ws
}

func (w world) holds(s any, parts ...string) {
	w.Helper()
	for _, part := range parts {
		if !strings.Contains(fmt.Sprint(s), part) {
			w.Errorf("%q is missing from %q", part, s)
		}
	}
}

func instructionsOf(ws *Workspace) string {
	guard := ws.Guard(spec.Spec{Permissions: []policy.Context{ws.Config.Permissions}}, "")
	return instructions.NewReader(guard, ws.Config.Trust.ForInstructions()).Prompt()
}
