package claudecode

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/cli"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/wire"
	"github.com/mcpsubagents/mcp-subagents/internal/proc"
)

// fakeVariable makes the test binary a fake claude, and holds its JSON.
const fakeVariable = "FAKE_CLAUDE"

func TestMain(m *testing.M) {
	var f fake
	if json.Unmarshal([]byte(os.Getenv(fakeVariable)), &f) == nil {
		os.Exit(f.run())
	}
	os.Exit(m.Run())
}

// fake is what a fake claude does.
type fake struct {
	Version, Status string   // its answers to --version and auth status
	Turns           []string // its output after each prompt
	Stderr          string   // what it says as it exits, after the last turn
	Record          string   // the file for its launch
}

// launch is what a fake claude was given.
type launch struct {
	Args, Env []string
	Files     map[string]string // by the option that names them
	Prompt    string
}

func (f fake) run() (code int) {
	switch {
	case slices.Contains(os.Args, "--version"):
		fmt.Print(f.Version)
	case slices.Contains(os.Args, "auth") && slices.Contains(os.Args, noSettings):
		fmt.Print(f.Status)
	}
	given := launch{Args: os.Args[1:], Env: os.Environ(), Files: map[string]string{}}
	for i, arg := range given.Args {
		if content, err := os.ReadFile(arg); err == nil {
			given.Files[given.Args[i-1]] = string(content)
		}
	}
	input := bufio.NewReader(os.Stdin)
	for _, turn := range f.Turns {
		given.Prompt, _ = input.ReadString('\n')
		record, _ := json.Marshal(given)
		if os.WriteFile(f.Record, record, 0o600) != nil {
			return 2
		}
		fmt.Println(turn)
	}
	_, _ = io.WriteString(os.Stderr, f.Stderr)
	return 1
}

// prepare returns the environment of a fake claude whose user has these settings.
func prepare(t *testing.T, f *fake, settings string) *cli.Environment {
	t.Helper()
	folder := t.TempDir()
	f.Record = filepath.Join(folder, "launch")
	must(t, os.WriteFile(filepath.Join(folder, "settings.json"), []byte(settings), 0o600))
	script, err := json.Marshal(f)
	must(t, err)
	self, err := os.Executable()
	must(t, err)
	launcher := &cli.Launcher{Host: proc.NewHost(nil, nil), Home: t.TempDir(), DataDir: t.TempDir()}
	environment, err := launcher.Prepare(cli.Program{
		Provider: "claude-code", Driver: Driver{}, Command: self, Timeout: time.Minute,
		Env: []string{fakeVariable + "=" + string(script), "CLAUDE_CONFIG_DIR=" + folder},
	}, nil)
	must(t, err)
	t.Cleanup(func() { environment.Close(0) })
	return environment
}

func open(t *testing.T, f *fake, settings string, setup cli.Setup) (cli.Conversation, *report) {
	t.Helper()
	events := &report{}
	setup.Events = events
	setup.Tools = cli.ToolServer{Name: "worker", URL: "http://127.0.0.1:1/mcp", Token: "made-up-token", Tools: []string{"Read"}}
	conversation, err := Driver{}.Open(t.Context(), prepare(t, f, settings), setup)
	must(t, err)
	return conversation, events
}

// report is what a conversation has reported.
type report struct {
	session, text, thinking, refused string
	calls, notes                     int
	tokens                           wire.Tokens
}

func (r *report) Session(id string)     { r.session = id }
func (r *report) Text(piece string)     { r.text += piece }
func (r *report) Thinking(piece string) { r.thinking += piece }
func (r *report) NewMessage()           { r.text = "" }
func (r *report) Refused(tool string)   { r.refused += tool }
func (r *report) Calling()              { r.calls++ }
func (r *report) Note(string)           { r.notes++ }
func (r *report) Alive()                {}

func (r *report) Used(tokens wire.Tokens) {
	r.tokens.Input += tokens.Input
	r.tokens.Cached += tokens.Cached
	r.tokens.CacheWrite += tokens.CacheWrite
	r.tokens.Output += tokens.Output
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
