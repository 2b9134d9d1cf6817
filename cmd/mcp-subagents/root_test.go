package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/internal/secret"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace/config"
)

// A session runs commands in this process, in a workspace and a home directory of its own.
type session struct {
	*testing.T
	cli
	out bytes.Buffer // both streams of the last command
}

func newSession(t *testing.T) *session {
	s := &session{T: t}
	s.cli = cli{stdin: strings.NewReader(""), stdout: &s.out, stderr: &s.out, environ: []string{"HOME=" + t.TempDir()}, dir: t.TempDir()}
	return s
}

func (s *session) file(name, content string) {
	path := filepath.Join(s.dir, name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644)); err != nil {
		s.Fatal(err)
	}
}

// expect runs a command line, and checks its exit code and that its output holds each of parts.
func (s *session) expect(line string, code int, parts ...string) {
	s.Helper()
	s.out.Reset()
	if got := s.execute(s.Context(), strings.Fields(line)); got != code {
		s.Errorf("%s: exit code %d, with %s", line, got, &s.out)
	}
	for _, part := range parts {
		if !strings.Contains(s.out.String(), part) {
			s.Errorf("%s: %q is missing from %s", line, part, &s.out)
		}
	}
}

func (s *session) neverShowed(parts ...string) {
	s.Helper()
	for _, part := range parts {
		if strings.Contains(s.out.String(), part) {
			s.Errorf("%q is in %s", part, &s.out)
		}
	}
}

func TestEveryCommandsHelpHasAnExample(t *testing.T) {
	s := newSession(t)
	for _, cmd := range s.root().Commands() {
		if cmd.Runnable() {
			s.expect(cmd.Name()+" --help", 0, "Examples:", "--model")
			s.neverShowed("--oidc-audience")
		}
	}
	s.expect("help settings", 0, "--oidc-audience", "default: 32")
	s.expect("valdate", 1, "validate")
	s.expect("validate --colour", 1, "--colour", "validate --help")
	s.expect("completion bash", 0, "complete")
}

func TestEveryVariableIsAFlag(t *testing.T) {
	s := newSession(t)
	for _, v := range config.Variables() {
		root := s.root()
		if err := root.ParseFlags([]string{"--" + v.Flag() + "=x"}); err != nil || s.sources(root).Flags[v.Key()] != "x" {
			t.Errorf("%s: %v, %v", v.Flag(), err, s.sources(root).Flags)
		}
	}
	s.expect("trust --mode yolo", 1, "--mode", "yolo", "accept_edits")
}

// hangUp ends a server's input at its first answer. Once the input has ended, a request has only a moment to finish.
type hangUp struct{ input io.Closer }

func (h hangUp) Write(p []byte) (int, error) { return len(p), h.input.Close() }

func TestNoCommandMeansStdio(t *testing.T) {
	s := newSession(t)
	for _, line := range []string{"", "stdio"} {
		open, client := io.Pipe()
		s.stdin = io.MultiReader(strings.NewReader(`{"jsonrpc":"2.0","id":7,"method":"ping"}`+"\n"), open)
		s.stdout, s.stderr = io.MultiWriter(&s.out, hangUp{client}), io.Discard
		s.expect(line+" --detach=false", 0, `"id":7`)
		s.stderr = &s.out
		s.expect(line+" --max-depth deep", 1, "--max-depth", "deep")
	}
}

func TestAnErrorThatIsRedactedIsStillWordedForATerminal(t *testing.T) {
	s := newSession(t)
	s.environ = append(s.environ, "MCP_SUBAGENTS_TOKENS=ada:hunter2-token")
	s.expect("run --type hunter2-token Go", 1, "--type: ", "[redacted]")
	s.neverShowed("hunter2", "subagent_type")
}

func TestTheLogIsJSONWithoutSecrets(t *testing.T) {
	s := newSession(t)
	s.environ = append(s.environ, `MCP_SUBAGENTS_TOKENS=ada:hunter"2-token`, "MCP_SUBAGENTS_LOG_LEVEL=warn")
	cfg, err := s.config(s.root())
	if err != nil {
		t.Fatal(err)
	}
	secrets := new(secret.Set)
	log := s.logger(cfg, secrets)
	secrets.Add("hunter-later")
	log.Info("below the level")
	log.Warn(`refused hunter"2-token`, "error", fmt.Errorf("key %s", "hunter-later"), "list", []string{"hunter-later"}, "count", 2)
	var line struct {
		Level, Msg, Error string
		Count             int
	}
	if err := json.Unmarshal(s.out.Bytes(), &line); err != nil || fmt.Sprint(line) != "{WARN refused [redacted] key [redacted] 2}" {
		t.Errorf("%v: %s", err, &s.out)
	}
	s.neverShowed("hunter")
}
