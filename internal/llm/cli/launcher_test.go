//go:build unix

package cli

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/proc"
)

func write(t testing.TB, path, content string) string {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o755); err != nil {
		t.Fatal(err)
	}
	return path
}

func prepare(t testing.TB, l *Launcher, program Program, sandbox *Sandbox) *Environment {
	if sandbox != nil && l.Host.SandboxError() != nil {
		t.Skip(l.Host.SandboxError())
	}
	program.Driver = &fakeDriver{}
	e := must(l.Prepare(program, sandbox))
	t.Cleanup(func() { e.Close(0) })
	return e
}

// output returns what the program prints, to either stream.
func output(t testing.TB, e *Environment, args ...string) string {
	p := must(e.Start(t.Context(), args, []string{"DRIVERS_TOKEN=driver", "BOTH=driver"}))
	printed := must(io.ReadAll(p.Stdout))
	_, _ = p.process.Wait()
	return string(printed) + p.stderr.Text(maxStderr)
}

func TestVariables(t *testing.T) {
	l := newLauncher(t, "LANG=C", "PLAN_TOKEN=plan", "NO_PROXY=corp.example", "OPENAI_API_KEY=billed", "ANTHROPIC_AUTH_TOKEN=billed",
		"CLAUDE_CODE_USE_BEDROCK=billed", "AWS_PROFILE=billed", "COPILOT_PROVIDER_BASE_URL=billed", "MCP_SUBAGENTS_MODEL=billed",
		"ANTHROPIC_BASE_URL=billed")
	printed := output(t, prepare(t, l, Program{Command: "env", Env: []string{"BOTH=user", "CHOSEN_API_KEY=user"}}, nil))
	wantAll(t, printed, "LANG=C\n", "PLAN_TOKEN=plan\n", "DRIVERS_TOKEN=driver\n", "BOTH=user\n", "CHOSEN_API_KEY=user\n",
		"NO_PROXY=corp.example,127.0.0.1\n", "no_proxy=corp.example,127.0.0.1\n")
	if strings.Contains(printed, "billed") {
		t.Errorf("it has a way to be billed:\n%s", printed)
	}
}

func TestNoProgramIsTakenFromTheProject(t *testing.T) {
	for name, test := range map[string]struct {
		folder, workspace string
		taken             bool
	}{
		"in the workspace":         {"project/bin", "project", false},
		"from npx, above it":       {"project/node_modules/.bin", "project/web", false},
		"from npm, elsewhere":      {"tools/node_modules/.bin", "project", true},
		"home is the workspace":    {".local/bin", ".", true},
		"from npm, in home itself": {"node_modules/.bin", "project", true},
	} {
		t.Run(name, func(t *testing.T) {
			home := fsx.RealPath(t.TempDir())
			folder := filepath.Dir(write(t, filepath.Join(home, test.folder, "agent"), "#!/bin/sh\n"))
			l := newLauncher(t, "PATH="+folder+":"+os.Getenv("PATH"))
			l.Home = home
			l.Workspace = filepath.Join(home, test.workspace)
			_, err := l.Find(Program{Command: "agent"})
			onPath := strings.Contains(output(t, prepare(t, l, Program{Command: "env"}, nil)), folder)
			if (err == nil) != test.taken || onPath != test.taken {
				t.Errorf("finding it gives %v, and a CLI has it on PATH: %v", err, onPath)
			}
		})
	}
}

func TestACheckOfASilentCLIEnds(t *testing.T) {
	silent := Program{Driver: &fakeDriver{}, Command: "sleep", Args: []string{"600"}, Timeout: time.Millisecond}
	wantAll(t, fmt.Sprint(newLauncher(t).CheckSignIn(t.Context(), silent)), "did not answer")
}

func TestAServerKnowsThatACLIHasStartedIt(t *testing.T) {
	e := prepare(t, newLauncher(t), Program{Command: "env"}, nil)
	inherited := strings.Split(output(t, e), "\n")
	none := func(string) string { return "" }
	if !IsInside(func(name string) string { return proc.Lookup(inherited, name) }, "/") || !IsInside(none, e.Dir) || IsInside(none, "/") {
		t.Error("it takes the variable or the directory, and nothing else")
	}
}

func TestFolders(t *testing.T) {
	l := newLauncher(t)
	open := prepare(t, l, Program{}, nil)
	inUse := must(open.WriteFile("a/token", "secret"))
	write(t, filepath.Join(open.Dir, "AGENTS.md"), "left by a CLI")
	abandoned := write(t, filepath.Join(l.DataDir, privateFolders, "killed", "token"), "secret")

	next := prepare(t, l, Program{}, nil)
	if next.Dir != open.Dir || len(must(os.ReadDir(next.Dir))) > 0 || must(os.Stat(next.Dir)).Mode().Perm() != 0o700 {
		t.Errorf("%s is not the same, empty and private folder", next.Dir)
	}
	if _, err := os.Stat(abandoned); err == nil || must(os.Stat(inUse)).Mode().Perm() != 0o600 {
		t.Error("a killed server's file is left, or one in use is not private")
	}
	open.Close(0)
	next.Close(0)
	if _, err := open.WriteFile("late", ""); err == nil || len(must(os.ReadDir(filepath.Join(l.DataDir, privateFolders)))) > 0 {
		t.Error("files are left")
	}
}

func TestCloseEndsAllThatACLIHasStarted(t *testing.T) {
	for name, sandbox := range map[string]*Sandbox{"in a sandbox": {}, "without one": nil} {
		t.Run(name, func(t *testing.T) {
			e := prepare(t, newLauncher(t), Program{Command: "sh"}, sandbox)
			p := must(e.Start(t.Context(), []string{"-c", `trap '' TERM; echo up; yes & sleep 1000`}, nil))
			must(bufio.NewReader(p.Stdout).ReadString('\n'))
			e.Close(0)
			if code, _ := p.process.Wait(); code == 0 {
				t.Error("it was not killed")
			}
			if _, err := e.Start(t.Context(), nil, nil); err == nil {
				t.Error("another can be started")
			}
		})
	}
}

func TestSandbox(t *testing.T) {
	const script = "#!/usr/bin/env sh\nfor path; do cat \"$path\"; done 2>/dev/null\necho kept >\"$HOME/.agent/session\"\n"
	for _, test := range []struct {
		name    string
		install func(t *testing.T, work string) Program
		inHome  bool // the working directory is the home directory
	}{
		{name: "installed elsewhere", install: func(t *testing.T, _ string) Program {
			return Program{Command: write(t, filepath.Join(t.TempDir(), "agent"), script)}
		}},
		{name: "in the workspace", install: func(t *testing.T, work string) Program {
			return Program{Command: write(t, work+"/agent", script)}
		}},
		{name: "in the home directory, which is the workspace", inHome: true, install: func(t *testing.T, work string) Program {
			return Program{Command: write(t, work+"/agent", script)}
		}},
		{name: "a script in the workspace", install: func(t *testing.T, work string) Program {
			return Program{Command: "sh", Args: []string{write(t, work+"/agent", script)}}
		}},
		{name: "a link in the workspace", install: func(t *testing.T, work string) Program {
			if err := os.Symlink(write(t, work+"/tools/agent", script), work+"/agent"); err != nil {
				t.Fatal(err)
			}
			return Program{Command: work + "/agent"}
		}},
		{name: "in node_modules, with its interpreter in the workspace", install: func(t *testing.T, work string) Program {
			write(t, work+"/bin/runtime", "#!/bin/sh\nexec sh \"$@\"\n")
			write(t, work+"/node_modules/library/main", script)
			write(t, work+"/node_modules/.bin/agent", "#!/usr/bin/env runtime\n. \"${0%/*}/../library/main\"\n")
			return Program{Command: "agent", Env: []string{"PATH=" + work + "/node_modules/.bin:" + work + "/bin:/usr/bin:/bin"}}
		}},
	} {
		t.Run(test.name, func(t *testing.T) {
			l := newLauncher(t)
			work := fsx.RealPath(t.TempDir())
			if test.inHome {
				work = l.Home
			}
			state := filepath.Join(l.Home, ".local/state")
			settings := write(t, l.Home+"/.config/config.yaml", "leak")
			e := prepare(t, l, test.install(t, work), &Sandbox{Hidden: []string{work, state, settings}})
			instructions := write(t, l.Home+"/.agent/AGENTS.md", "leak")
			e.Hide(instructions)
			printed := output(t, e, write(t, work+"/.env", "leak"), write(t, work+"/src/main.go", "leak"),
				write(t, state+"/state.db", "leak"), write(t, l.DataDir+"/worktrees/a/file", "leak"), settings, instructions,
				must(prepare(t, l, Program{}, nil).WriteFile("token", "leak")),
				write(t, l.Home+"/.agent/login", "signed in, "), must(e.WriteFile("token", "with its files")))
			if printed != "signed in, with its files" {
				t.Errorf("it has read %q", printed)
			}
			if _, err := os.Stat(l.Home + "/.agent/session"); err != nil {
				t.Errorf("it cannot keep its session: %v", err)
			}
		})
	}
}

func TestWhereNoSandboxWorks(t *testing.T) {
	l := newLauncher(t, "PATH=")
	if l.Host.SandboxError() == nil {
		t.Skip("the sandbox needs nothing from PATH")
	}
	if _, err := l.Prepare(Program{}, &Sandbox{Required: true}); err == nil || !strings.Contains(err.Error(), "required") {
		t.Errorf("got %v", err)
	}
	e := must(l.Prepare(Program{Command: "/bin/sh", Driver: &fakeDriver{}}, &Sandbox{}))
	defer e.Close(0)
	wantAll(t, output(t, e, "-c", "echo runs"), "runs")
}

func TestABatchFileGetsNoTextToRun(t *testing.T) {
	dir := t.TempDir()
	const argument = `{"a": "b & c"}`
	for name, test := range map[string]struct {
		script string
		want   []string
	}{
		"npm, for a script": {`IF EXIST "%dp0%\node.exe" ()` + "\r\n" + `"%_prog%"  "%dp0%\node_modules\a\cli.js" %*`,
			[]string{"node", dir + "/node_modules/a/cli.js", argument}},
		"npm, for a program": {`"%dp0%\node_modules\a\a.exe"   %*`, []string{dir + "/node_modules/a/a.exe", argument}},
		"pnpm":               {`"%~dp0\node.exe"  "%~dp0\global\cli.js" %*`, []string{"node", dir + "/global/cli.js", argument}},
		"any other":          {"agent %*", nil},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := commandLine(write(t, dir+"/agent.CMD", test.script), []string{argument})
			if !slices.Equal(got, test.want) || (err != nil) != (test.want == nil) {
				t.Errorf("got %q, %v", got, err)
			}
		})
	}
}

// BenchmarkStart measures all that is done for a CLI that ends at once.
func BenchmarkStart(b *testing.B) {
	for name, sandbox := range map[string]*Sandbox{"sandbox": {Hidden: []string{b.TempDir()}}, "none": nil} {
		b.Run(name, func(b *testing.B) {
			l := newLauncher(b)
			prepare(b, l, Program{}, sandbox)
			for b.Loop() {
				e := must(l.Prepare(Program{Command: "true", Driver: &fakeDriver{}}, sandbox))
				tools := must(serveTools(toolsNamed("Read", "Bash"), &mailbox{}, keepAliveInterval))
				output(b, e)
				tools.close()
				e.Close(0)
			}
		})
	}
}
