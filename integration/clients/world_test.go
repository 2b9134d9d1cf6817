package clients

import (
	"bufio"
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mcpsubagents/mcp-subagents/integration/internal/leader"
	"github.com/mcpsubagents/mcp-subagents/integration/internal/outside"
	"github.com/mcpsubagents/mcp-subagents/integration/internal/scripted"
)

const token = "token-of-the-client-tests"

type object = map[string]any

// A world is a person's machine: a home, a project, a model for workers, and none of this process's variables but PATH.
type world struct {
	*testing.T
	binary, home, project string
	environ               []string
	model                 *scripted.Model
}

func newWorld(t *testing.T, binary string) *world {
	w := &world{T: t, binary: binary, home: t.TempDir(), project: t.TempDir(), model: scripted.Start()}
	t.Cleanup(w.model.Close)
	w.environ = append(w.model.Environ(), "HOME="+w.home, "PATH="+os.Getenv("PATH"), "XDG_STATE_HOME="+filepath.Join(w.home, "moved-state"))
	return w
}

// clientWorld is a world for a test that needs the named npm package.
func clientWorld(t *testing.T, name string) *world {
	if *npmDir == "" {
		t.Skip("it runs on request: -clients DIR")
	}
	outside.Package(t, *npmDir, name)
	return newWorld(t, *binary)
}

func npmProgram(name string) string { return filepath.Join(*npmDir, "node_modules", ".bin", name) }

func (w *world) write(path, content string) {
	w.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644)); err != nil {
		w.Fatal(err)
	}
}

func (w *world) command(ctx context.Context, argv ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Dir = w.project
	cmd.Env = slices.Clone(w.environ)
	cmd.WaitDelay = time.Second
	return cmd
}

// run returns the standard output of a program that must succeed.
func (w *world) run(argv ...string) string {
	w.Helper()
	ctx, cancel := context.WithTimeout(w.Context(), 4*time.Minute)
	defer cancel()
	return output(w.T, w.command(ctx, argv...))
}

func output(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		t.Fatalf("%s: %v\n%s\n%s", cmd, err, out, &stderr)
	}
	return string(out)
}

// serve starts the HTTP server, and returns its address.
func (w *world) serve(flags ...string) string {
	w.Helper()
	cmd := w.command(context.Background(), append([]string{w.binary, "serve", "--addr", "127.0.0.1:0", "--model", "openai/scripted"}, flags...)...)
	logs, writer, err := os.Pipe()
	if err != nil {
		w.Fatal(err)
	}
	cmd.Stderr = writer
	server, err := leader.Start(cmd)
	writer.Close()
	if err != nil {
		w.Fatal(err)
	}
	w.Cleanup(server.Kill)
	listening := regexp.MustCompile(`listening on (http://[\d.:]+)`)
	for lines := bufio.NewScanner(logs); lines.Scan(); {
		if found := listening.FindStringSubmatch(lines.Text()); found != nil {
			go func() { _, _ = io.Copy(io.Discard, logs) }()
			return found[1]
		}
		w.Log(lines.Text())
	}
	w.Fatal("the server did not start")
	return ""
}

// A job is the main use of the server: a worker reads a file of the project, and reports a word that is nowhere else.
type job struct {
	arguments object // of AgentCreate
	word      string
	script    *scripted.Script
}

func readNote() scripted.Step { return scripted.Call("Read", object{"file_path": "note.txt"}) }

// job returns a job whose worker starts with the step first, which ends in readNote.
func (w *world) job(first scripted.Step) job {
	word := rand.Text()
	w.write(filepath.Join(w.project, "note.txt"), word)
	script := w.model.Script(
		first,
		scripted.Func(func(r *scripted.Request) scripted.Reply { return scripted.Say("The note says " + r.Last().Text) }),
	)
	return job{object{"name": "scout", "subagent_type": "explorer", "prompt": script.String(), "wait_seconds": 45}, word, script}
}

func (w *world) has(text string, parts ...string) {
	w.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			w.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

func jsonText(value any) string {
	data, _ := json.Marshal(value) // The tests' own values.
	return string(data)
}
