package files

import (
	"context"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/tool"
)

type with = map[string]any

// worker calls the tools as the gate would once a call is allowed, in a workspace of its own.
type worker struct {
	testing.TB
	dir   string
	tools []tool.Tool
	call  tool.Call
}

func newWorker(t testing.TB) *worker {
	dir := filepath.Join(fsx.RealPath(t.TempDir()), "work")
	guard := &policy.Guard{Chain: []policy.Context{{Directories: []string{dir}}}, Workspace: dir,
		Home: filepath.Join(dir, "..", "home"), Resolve: fsx.RealPath}
	w := &worker{TB: t, dir: dir, tools: Tools(), call: tool.Call{Guard: guard, Files: map[string]string{}, Limit: 100_000}}
	w.must(os.Mkdir(dir, 0o755))
	return w
}

func (w *worker) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *worker) path(name string) string { return filepath.Join(w.dir, name) }

func (w *worker) put(name, content string) {
	w.Helper()
	w.must(os.MkdirAll(filepath.Dir(w.path(name)), 0o755))
	w.must(os.WriteFile(w.path(name), []byte(content), 0o644))
}

func (w *worker) holds(name, want string) {
	w.Helper()
	if got, err := os.ReadFile(w.path(name)); err != nil || string(got) != want {
		w.Fatalf("%s holds %q (%v), want %q", name, got, err, want)
	}
}

func (w *worker) rules(lines ...string) []policy.Rule {
	rules, err := policy.ParseRules(lines)
	w.must(err)
	return rules
}

func (w *worker) prepare(name string, arguments with) (policy.Action, tool.Run, error) {
	call := w.call
	call.Arguments, _ = json.Marshal(arguments)
	return w.tools[slices.IndexFunc(w.tools, func(t tool.Tool) bool { return t.Name == name })].Prepare(context.Background(), call)
}

func (w *worker) try(name string, arguments with) (tool.Result, error) {
	_, run, err := w.prepare(name, arguments)
	if err != nil {
		return tool.Result{}, err
	}
	result, err := run(w.Context())
	maps.Copy(w.call.Files, result.Files)
	return result, err
}

func (w *worker) do(name string, arguments with) tool.Result {
	w.Helper()
	result, err := w.try(name, arguments)
	if err != nil || result.Text == "" || len(result.Text) > w.call.Limit {
		w.Fatalf("%s %v gave %d bytes, %v", name, arguments, len(result.Text), err)
	}
	return result
}

func (w *worker) gives(name string, arguments with, want string) {
	w.Helper()
	if got := w.do(name, arguments).Text; got != want {
		w.Fatalf("%s %v gave\n%q, want\n%q", name, arguments, got, want)
	}
}

func (w *worker) fails(name string, arguments with, want string) {
	w.Helper()
	if result, err := w.try(name, arguments); err == nil || !strings.Contains(err.Error(), want) {
		w.Fatalf("%s %v gave %q, %v; want an error with %q", name, arguments, result.Text, err, want)
	}
}

func TestBadArgumentsAreNamed(t *testing.T) {
	w := newWorker(t)
	w.fails("Read", with{"file_path": " "}, "file_path")
	w.fails("Read", with{"file_path": "a\x00b"}, "file_path")
	w.fails("Read", with{"file_path": "a", "offset": -1}, "offset")
	w.fails("Read", with{"file_path": "absent.txt"}, "absent.txt: it does not exist")
	w.fails("Read", with{"file_path": "."}, "Glob")
	w.fails("Write", with{"file_path": "new/", "content": ""}, "folder")
	w.fails("Edit", with{"file_path": "a", "old_string": "", "new_string": "x"}, "Write")
	w.fails("Edit", with{"file_path": "a", "old_string": "x", "new_string": "x"}, "same")
	w.fails("Glob", with{"pattern": "[a"}, "pattern")
	w.fails("Glob", with{"pattern": strings.Repeat("{a,b}", 40)}, "short")
	w.fails("Glob", with{"pattern": "*", "path": "absent"}, "absent")
	w.fails("Grep", with{"pattern": "f("}, "escape")
	w.fails("Grep", with{"pattern": "f", "glob": "{"}, "glob")
	w.fails("Grep", with{"pattern": "f", "head_limit": -1}, "head_limit")
	w.fails("Grep", with{"pattern": "f", "output_mode": "all"}, "files_with_matches")
}

func TestACancelledCallDoesNothing(t *testing.T) {
	w := newWorker(t)
	w.put("a", "text\n")
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	for name, arguments := range map[string]with{
		"Read": {"file_path": "a"}, "Write": {"file_path": "b", "content": "x"}, "Glob": {"pattern": "*"}, "Grep": {"pattern": "t"},
	} {
		_, run, err := w.prepare(name, arguments)
		w.must(err)
		if _, err := run(ctx); err == nil || !strings.Contains(err.Error(), "canceled") {
			t.Errorf("%s: %v", name, err)
		}
	}
	w.gives("Glob", with{"pattern": "*"}, "a\n")
}

func TestDefinitionsStaySmall(t *testing.T) {
	size := 0
	for _, found := range Tools() {
		size += len(found.Description) + len(found.Schema)
		if writes := found.Name == "Write" || found.Name == "Edit"; writes != (found.Effect == tool.Once) {
			t.Errorf("%s has effect %d", found.Name, found.Effect)
		}
	}
	if size > 2500 {
		t.Errorf("the definitions take %d bytes of every request", size)
	}
}
