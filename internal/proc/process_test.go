//go:build unix

package proc

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/secret"
)

// TestMain lets the test binary stand in for a server that is about to be killed.
func TestMain(m *testing.M) {
	if line := os.Getenv("PROC_TEST_LINE"); line != "" {
		h := NewHost(os.Environ(), nil)
		c := Command{Argv: h.Shell(line), Stdout: os.Stdout}
		if os.Getenv("PROC_TEST_SANDBOX") == "true" {
			c.Sandbox = &Sandbox{}
		}
		_, _ = h.Run(context.Background(), c)
		return
	}
	m.Run()
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func needSandbox(t testing.TB, h *Host) {
	t.Helper()
	if err := h.SandboxError(); err != nil && os.Getenv("CI") == "true" {
		t.Fatal(err)
	} else if err != nil {
		t.Skip("needs a sandbox: ", err)
	}
}

func run(t *testing.T, h *Host, c Command) (string, int) {
	t.Helper()
	var output strings.Builder
	c.Stdout, c.Stderr = &output, &output
	code, err := h.Run(t.Context(), c)
	check(t, err)
	return output.String(), code
}

// outputPipe is a pipe for a command's output. It ends only when every process that holds it has died.
type outputPipe struct {
	r, w *os.File
}

func newOutputPipe(t *testing.T) outputPipe {
	t.Helper()
	r, w, err := os.Pipe()
	check(t, err)
	t.Cleanup(func() { _ = r.Close() })
	check(t, r.SetReadDeadline(time.Now().Add(30*time.Second)))
	return outputPipe{r, w}
}

func (w outputPipe) awaitLine(t *testing.T) {
	t.Helper()
	check(t, w.w.Close())
	_, err := bufio.NewReader(w.r).ReadString('\n')
	check(t, err)
}

func (w outputPipe) awaitEOF(t *testing.T) {
	t.Helper()
	if _, err := io.ReadAll(w.r); err != nil {
		t.Fatal("a process outlived its group: ", err)
	}
}

func TestOutputAndExitCode(t *testing.T) {
	h := NewHost(os.Environ(), nil)
	for _, test := range []struct {
		line, input, output string
		code                int
	}{
		{line: "echo a; echo b >&2; echo c; exit 37", output: "a\nb\nc\n", code: 37},
		{line: "cat"},
		{line: "cat", input: "fed", output: "fed"},
		{line: "true", input: strings.Repeat("unread", 1<<18)},
		{line: "trap '' TERM; kill 0; echo alive", output: "alive\n"},
		{line: "{ true <&3; } 2>/dev/null || echo closed", output: "closed\n"},
		{line: "kill -KILL 0", code: 137},
	} {
		t.Run(test.line, func(t *testing.T) {
			c := Command{Argv: h.Shell(test.line)}
			if test.input != "" {
				c.Stdin = strings.NewReader(test.input)
			}
			if output, code := run(t, h, c); output != test.output || code != test.code {
				t.Errorf("got %q and code %d, want %q and %d", output, code, test.output, test.code)
			}
		})
	}
}

func TestGroupDies(t *testing.T) {
	for _, sandboxed := range []bool{false, true} {
		h := NewHost(os.Environ(), nil)
		line := "trap '' TERM HUP; sleep 120 & echo ready"
		var sandbox *Sandbox
		if sandboxed {
			line = "set -m; " + line // in a sandbox, even a process that leaves the group is killed
			sandbox = &Sandbox{}
		}
		subtest := func(name string, test func(*testing.T, outputPipe)) {
			t.Run(name+", sandbox "+strconv.FormatBool(sandboxed), func(t *testing.T) {
				if sandboxed {
					needSandbox(t, h)
				}
				w := newOutputPipe(t)
				test(t, w)
				w.awaitEOF(t)
			})
		}
		subtest("with the program", func(t *testing.T, w outputPipe) {
			_, err := h.Run(t.Context(), Command{Argv: h.Shell(line), Stdout: w.w, Sandbox: sandbox})
			check(t, err)
			w.awaitLine(t)
		})
		subtest("with the context", func(t *testing.T, w outputPipe) {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			p, err := h.Start(ctx, Command{Argv: h.Shell(line + "; wait"), Stdout: w.w, Sandbox: sandbox})
			check(t, err)
			w.awaitLine(t)
			cancel()
			if _, err := p.Wait(); !errors.Is(err, context.Canceled) {
				t.Errorf("got %v, want the context's error", err)
			}
		})
		subtest("with the server", func(t *testing.T, w outputPipe) {
			server := exec.CommandContext(t.Context(), os.Args[0])
			server.Env = append(os.Environ(), "PROC_TEST_LINE="+line+"; wait", "PROC_TEST_SANDBOX="+strconv.FormatBool(sandboxed))
			server.Stdout = w.w
			check(t, server.Start())
			w.awaitLine(t)
			check(t, server.Process.Kill())
			_ = server.Wait()
		})
	}
}

func TestRunReturnsWhileAnEscapedChildHoldsThePipe(t *testing.T) {
	h := NewHost(os.Environ(), nil)
	output, _ := run(t, h, Command{Argv: h.Shell("set -m; sleep 120 & echo $!")})
	pid, err := strconv.Atoi(strings.TrimSpace(output))
	check(t, err)
	check(t, syscall.Kill(pid, syscall.SIGKILL)) // it fails if Run waited for the child
}

func TestTalkingToAProcess(t *testing.T) {
	stdin, send := io.Pipe()
	defer func() { _ = send.Close() }()
	receive, stdout := io.Pipe()
	p, err := NewHost(os.Environ(), nil).Start(t.Context(), Command{Argv: []string{"cat"}, Stdin: stdin, Stdout: stdout})
	check(t, err)
	_, err = io.WriteString(send, "ping\n")
	check(t, err)
	if line, err := bufio.NewReader(receive).ReadString('\n'); line != "ping\n" {
		t.Fatalf("got %q, %v", line, err)
	}
	p.Kill()
	<-p.Done() // although its input is still open
}

func TestStartNamesWhatIsWrong(t *testing.T) {
	dir := t.TempDir()
	check(t, os.WriteFile(filepath.Join(dir, "planted"), []byte("#!/bin/sh\necho ran\n"), 0o755))
	t.Chdir(dir)
	h := NewHost([]string{"PATH=.:/bin"}, nil)
	for want, c := range map[string]Command{
		"no program":        {},
		"planted":           {Argv: []string{"planted"}, Dir: dir},
		"working directory": {Argv: []string{"sh"}, Dir: filepath.Join(dir, "gone")},
	} {
		if _, err := h.Run(t.Context(), c); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
	if output, _ := run(t, h, Command{Argv: []string{"./planted"}, Dir: dir}); output != "ran\n" {
		t.Errorf("a relative program gave %q", output)
	}
}

func TestChildrenInheritNoSecret(t *testing.T) {
	dropped := []string{
		"OPENAI_API_KEY=a", "GITHUB_TOKEN=b", "AWS_SECRET_ACCESS_KEY=c", "DATABASE_URL=d", "PGPASSWORD=e",
		"MCP_SUBAGENTS_MODEL=f", "ODD=Bearer learnt-later", "anthropic_api_key=g", "npm_config__auth=h",
	}
	kept := []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_KEY_0=user.name", "TOKENIZERS_PARALLELISM=1", "KEYMAP=de"}
	secrets := new(secret.Set)
	h := NewHost(append(dropped, kept...), secrets)
	secrets.Add("learnt-later")
	output, _ := run(t, h, Command{Argv: []string{"env"}, Env: []string{"DOCS_KEY=meant"}})
	for _, variable := range dropped {
		if strings.Contains(output, variable) {
			t.Errorf("the child got %s", variable)
		}
	}
	for _, variable := range append(kept, "DOCS_KEY=meant") {
		if !strings.Contains(output, variable) {
			t.Errorf("the child lacks %s", variable)
		}
	}
	if value := h.Getenv("ODD"); value != "" {
		t.Errorf("Getenv gave %q", value)
	}
}

func BenchmarkRun(b *testing.B) {
	h := NewHost(os.Environ(), nil)
	argv := h.Shell("true")
	b.Run("os.exec", func(b *testing.B) {
		for b.Loop() {
			check(b, exec.CommandContext(b.Context(), argv[0], argv[1:]...).Run())
		}
	})
	b.Run("group", func(b *testing.B) {
		for b.Loop() {
			_, err := h.Run(b.Context(), Command{Argv: argv})
			check(b, err)
		}
	})
}
