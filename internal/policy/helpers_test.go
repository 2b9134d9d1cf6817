package policy

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
)

// rules parses rules that are separated by " ; ".
func rules(t testing.TB, text string) []Rule {
	t.Helper()
	if text == "" {
		return nil
	}
	parsed, err := ParseRules(strings.Split(text, " ; "))
	if err != nil {
		t.Fatal(err)
	}
	return parsed
}

// newGuard returns a guard for the workspace /home/ada/work on a disk with no links.
func newGuard(chain ...Context) *Guard {
	for i := range chain {
		if chain[i].Directories == nil {
			chain[i].Directories = []string{"/home/ada/work"}
		}
	}
	return &Guard{
		Chain: chain, Workspace: "/home/ada/work", Home: "/home/ada", Resolve: filepath.Clean,
		Private: []string{"/home/ada/state", "/home/ada/work/.mcp-subagents/config.yaml"},
		Protect: []string{"/home/ada/work/lint-gate"},
	}
}

func inSandbox(g *Guard) *Guard {
	g.Sandboxed = func() bool { return true }
	return g
}

// act makes the action for "TOOL TARGET".
func act(g *Guard, text string) Action {
	tool, target, _ := strings.Cut(text, " ")
	a := Action{Target: target}
	switch tool {
	case "Read", "Grep", "Glob":
		a = g.File(Read, target)
	case "Write", "Edit":
		a = g.File(Write, target)
	case "Bash":
		a.Kind = Command
	case "Unsandboxed":
		return Action{Tool: "Bash", Kind: Command, Target: target, Unsandboxed: true}
	case "WebFetch":
		a.Kind = Fetch
	case "WebSearch":
		a.Kind = Search
	case "Lookup":
		a.Kind = Inspect
	case "Deploy":
		a.Kind = Custom
	default:
		if strings.Contains(tool, "__") {
			a.Kind = MCP
		}
	}
	a.Tool = tool
	return a
}

// expect checks that each call, in act's form, gets the verdict, and has a reason unless that is Allow.
func expect(t *testing.T, g *Guard, want Verdict, calls ...string) {
	t.Helper()
	if runtime.GOOS == "windows" {
		t.Skip("the tables hold Unix paths")
	}
	for _, text := range calls {
		got := g.Decide(act(g, text))
		if got.Verdict != want {
			t.Errorf("%q: got %v (%s), want %v", text, got.Verdict, got.Reason, want)
		} else if (got.Reason == "") != (want == Allow) {
			t.Errorf("%q: %v with the reason %q", text, want, got.Reason)
		}
	}
}

func expectLines(t *testing.T, g *Guard, want Verdict, lines ...string) {
	t.Helper()
	for _, line := range lines {
		expect(t, g, want, "Bash "+line)
	}
}

// onDisk makes files under a new folder, and returns that with a guard for its "work". "-> X" makes a link.
func onDisk(t testing.TB, c Context, files map[string]string) (string, *Guard) {
	t.Helper()
	if runtime.GOOS == "windows" {
		t.Skip("making links needs a privilege")
	}
	root := fsx.RealPath(t.TempDir())
	for name, content := range files {
		path := filepath.Join(root, name)
		err := os.MkdirAll(filepath.Dir(path), 0o750)
		if err != nil {
			t.Fatal(err)
		}
		if target, isLink := strings.CutPrefix(content, "-> "); isLink {
			err = os.Symlink(strings.Replace(target, "ROOT", root, 1), path)
		} else {
			err = os.WriteFile(path, []byte(content), 0o600)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	c.Directories = []string{filepath.Join(root, "work")}
	return root, &Guard{Chain: []Context{c}, Workspace: c.Directories[0], Home: filepath.Join(root, "home"), Resolve: fsx.RealPath}
}
