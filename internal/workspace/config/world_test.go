package config

import (
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/policy"
)

const (
	userFile  = "home/.config/mcp-subagents/config.yaml"
	localFile = "work/.mcp-subagents/config.yaml"
)

// A world is a home directory and a workspace under one root.
type world struct {
	*testing.T
	Sources
	root string
}

func newWorld(t *testing.T) *world {
	w := &world{T: t, root: fsx.RealPath(t.TempDir())}
	w.write("work/.keep", "")
	w.write("home/.keep", "")
	w.Sources = Sources{Dir: w.path("work"), Environ: []string{"HOME=" + w.path("home"), "XDG_CONFIG_HOME=" + w.path("home/.config")}}
	return w
}

func (w *world) path(name string) string { return filepath.Join(w.root, name) }

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) write(name, content string) {
	w.must(os.MkdirAll(filepath.Dir(w.path(name)), 0o755))
	w.must(os.WriteFile(w.path(name), []byte(content), 0o644))
}

func (w *world) set(variables ...string) {
	for _, variable := range variables {
		w.Environ = append(w.Environ, Prefix+variable)
	}
}

func (w *world) load() *Config {
	w.Helper()
	c, err := Load(w.Sources)
	w.must(err)
	return c
}

func (w *world) refusal() string {
	w.Helper()
	_, err := Load(w.Sources)
	if err == nil {
		w.Fatal("the settings were accepted")
	}
	return err.Error()
}

func (w *world) notes(c *Config) string {
	lines := slices.Clone(c.Notes)
	for _, note := range c.Trust.Notes(c.Withheld) {
		lines = append(lines, note.Error())
	}
	return strings.Join(lines, "\n")
}

func (w *world) trust() {
	w.Helper()
	c := w.load()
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

func holds(t *testing.T, s string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(s, part) {
			t.Errorf("%q is missing from %q", part, s)
		}
	}
}

func lacks(t *testing.T, s, part string) {
	t.Helper()
	if strings.Contains(s, part) {
		t.Errorf("%q is in %q", part, s)
	}
}

func spelled(rules []policy.Rule) (list []string) {
	for _, rule := range rules {
		list = append(list, rule.String())
	}
	return list
}
