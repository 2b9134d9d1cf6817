package memory

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/internal/tool"
)

// worker is the memory as one worker uses it.
type worker struct {
	File
	seen map[string]string
}

func newWorker(file File) worker { return worker{file, map[string]string{}} }

func (w worker) try(t *testing.T, action, content string) (string, error) {
	arguments, _ := json.Marshal(memoryArgs{action, content})
	_, run, err := w.Tool().Prepare(context.Background(), tool.Call{Arguments: arguments, Files: w.seen, Limit: 50_000})
	if err != nil {
		return "", err
	}
	result, err := run(t.Context())
	maps.Copy(w.seen, result.Files)
	return result.Text, err
}

func (w worker) do(t *testing.T, action, content string) string {
	t.Helper()
	text, err := w.try(t, action, content)
	if err != nil {
		t.Error(err)
	}
	return text
}

func (w worker) fails(t *testing.T, action, content, want string) {
	t.Helper()
	if _, err := w.try(t, action, content); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("%s gave %v, want %q", action, err, want)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestScopes(t *testing.T) {
	root := t.TempDir()
	work, user := filepath.Join(root, "work"), filepath.Join(root, "user")
	for scope, dir := range map[string]string{"project": "work/.mcp-subagents/agent-memory",
		"local": "work/.mcp-subagents/agent-memory-local", "user": "user/agent-memory"} {
		w := newWorker(Open(scope, "scout", work, user))
		if prompt, err := w.Prompt(); err != nil || !strings.Contains(prompt, "Nothing is saved") ||
			w.do(t, "read", "") != "The memory is empty." {
			t.Errorf("%s: %q, %v", scope, prompt, err)
		}
		w.do(t, "append", "one")
		w.do(t, "append", scope+"\n")
		if got, err := os.ReadFile(filepath.Join(root, dir, "scout", "MEMORY.md")); string(got) != "one\n"+scope+"\n" {
			t.Errorf("%s: %q, %v", scope, got, err)
		}
		if prompt, err := Open(scope, "scout", work, user).Prompt(); !strings.HasSuffix(prompt, "one\n"+scope) {
			t.Errorf("%s: %q, %v", scope, prompt, err)
		}
	}
	var out []byte
	for _, arguments := range [][]string{{"init"}, {"status", "--porcelain", "--untracked-files=all"}} {
		git := exec.CommandContext(t.Context(), "git", arguments...)
		git.Dir, git.Env = work, []string{"GIT_CONFIG_NOSYSTEM=1"}
		out, _ = git.Output()
	}
	if string(out) != "?? .mcp-subagents/agent-memory/scout/MEMORY.md\n" {
		t.Errorf("git sees %q", out)
	}
}

func TestReplaceLosesNoNoteThatCameAfterTheRead(t *testing.T) {
	file := Open("project", "scout", t.TempDir(), "")
	a, b := newWorker(file), newWorker(file)
	a.do(t, "replace", "first")
	a.do(t, "read", "")
	b.do(t, "append", "second")
	a.do(t, "append", "third")
	a.fails(t, "replace", "summary", "read it again")
	a.fails(t, "replace", " ", `"content"`)
	if got := a.do(t, "read", ""); got != "first\nsecond\nthird" {
		t.Errorf("got %q", got)
	}
	a.do(t, "append", "fourth")
	a.do(t, "replace", "summary")
	if got := b.do(t, "read", ""); got != "summary" {
		t.Errorf("got %q", got)
	}
}

func TestSizeIsBounded(t *testing.T) {
	w := newWorker(Open("project", "scout", t.TempDir(), ""))
	w.do(t, "append", "kept")
	w.fails(t, "append", strings.Repeat("x", maxSize), "shorter")
	if got := w.do(t, "read", ""); got != "kept" {
		t.Errorf("got %q", got)
	}
	must(t, os.WriteFile(w.path, []byte("\uFEFFa\r\n"+strings.Repeat("x", 1<<20)), 0o600))
	if prompt, err := w.Prompt(); err != nil || len(prompt) > maxSize+200 || !strings.Contains(prompt, "\na\nxx") ||
		!strings.Contains(prompt, w.path) {
		t.Errorf("%d bytes, %v", len(prompt), err)
	}
}

func TestWorkersAndProcessesAppendAtOnce(t *testing.T) {
	const variable = "MEMORY_TEST_WORKSPACE"
	var group sync.WaitGroup
	if work := os.Getenv(variable); work != "" {
		for n := range 20 {
			group.Go(func() { newWorker(Open("local", "scout", work, "")).do(t, "append", fmt.Sprint(os.Getpid(), n)) })
		}
		group.Wait()
		return
	}
	work := t.TempDir()
	for range 3 {
		group.Go(func() {
			child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
			child.Env = append(os.Environ(), variable+"="+work, "GORACE=atexit_sleep_ms=0")
			if out, err := child.CombinedOutput(); err != nil {
				t.Errorf("%v: %s", err, out)
			}
		})
	}
	group.Wait()
	if got := strings.Count(newWorker(Open("local", "scout", work, "")).do(t, "read", ""), "\n") + 1; got != 60 {
		t.Errorf("%d of 60 notes", got)
	}
}

func TestNoLinkIsFollowed(t *testing.T) {
	const path = ".mcp-subagents/agent-memory/scout/MEMORY.md"
	for link := filepath.FromSlash(path); link != "."; link = filepath.Dir(link) {
		work := t.TempDir()
		other := Open("project", "scout", filepath.Join(work, "other"), "")
		newWorker(other).do(t, "append", "private")
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(work, link)), 0o755))
		must(t, os.Symlink(filepath.Join(work, "other", link), filepath.Join(work, link)))
		w := newWorker(Open("project", "scout", work, ""))
		w.fails(t, "read", "", "link")
		w.fails(t, "replace", "x", "link")
		if prompt, err := w.Prompt(); err == nil || newWorker(other).do(t, "read", "") != "private" {
			t.Errorf("%s was followed: %q", link, prompt)
		}
	}
}

func FuzzFolderName(f *testing.F) {
	for _, name := range []string{"", ".", "..", "../../x", "/a", `a\b`, "a:b", ".git", "a.", "a\x00", "審査", strings.Repeat("é", 300)} {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, templateType string) {
		name := folderName(templateType)
		if !filepath.IsLocal(name) || strings.ContainsAny(name, "/\\:\x00") || name[0] == '.' || len(name) > 255 {
			t.Errorf("%q is no plain name", name)
		}
		if name != templateType && folderName(name) == name {
			t.Errorf("the types %q and %q share a folder", templateType, name)
		}
	})
}
