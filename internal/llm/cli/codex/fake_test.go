package codex

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/cli"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/fault"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/wire"
	"github.com/mcpsubagents/mcp-subagents/internal/proc"
)

const (
	// fakeVariable makes the test binary a Codex, and names the folder that has its script and its log.
	fakeVariable = "FAKE_CODEX"
	crash        = "(crash)"
	madeUpToken  = "made-up-bearer"
)

// A script gives the lines that answer each method, or the option --version. "$ID" stands for the request's id.
type script map[string][]string

func TestMain(m *testing.M) {
	dir := os.Getenv(fakeVariable)
	if dir == "" {
		os.Exit(m.Run())
	}
	if err := play(dir); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(3)
	}
}

// play answers by the script, and logs how it was started and what it is sent.
func play(dir string) error {
	var lines script
	data, err := os.ReadFile(filepath.Join(dir, "script"))
	if err := errors.Join(err, json.Unmarshal(data, &lines)); err != nil {
		return err
	}
	if os.Args[1] == "--version" {
		_, err := fmt.Println(strings.Join(lines["--version"], "\n"))
		return err
	}
	log := fmt.Appendf(nil, "%q %q\n", os.Args, os.Environ())
	for input := bufio.NewScanner(os.Stdin); input.Scan(); {
		log = fmt.Appendln(log, input.Text())
		request := gjson.Parse(input.Text())
		answers := lines[request.Get("method").Str]
		if len(answers) > 0 { // The test may read the log as soon as it has an answer.
			if err := os.WriteFile(filepath.Join(dir, "log"), log, 0o600); err != nil {
				return err
			}
		}
		for _, line := range answers {
			if line == crash {
				return errors.New("it panicked")
			}
			fmt.Println(strings.ReplaceAll(line, "$ID", request.Get("id").Raw))
		}
	}
	return nil
}

func result(value string) []string { return []string{`{"id":$ID,"result":` + value + `}`} }

func notice(method, fields string) string {
	return fmt.Sprintf(`{"method":%q,"params":{"threadId":"thread-1",%s}}`, method, fields)
}

// fake is a Codex that follows a script. It implements cli.Events, and notes what it is told.
type fake struct {
	environment *cli.Environment
	dir         string
	events      []string
}

// newFake returns a Codex that is signed in to a plan, but for the changes to its script.
func newFake(t *testing.T, changes script) *fake {
	t.Helper()
	lines := script{
		"initialize":    result(`{"userAgent":"mcp-subagents/0.177.3 (Linux 6.1.0)"}`),
		"account/read":  result(`{"account":{"type":"chatgpt"},"requiresOpenaiAuth":true}`),
		"config/read":   result(`{"config":{}}`),
		"skills/list":   result(`{"data":[]}`),
		"thread/start":  result(`{"thread":{"id":"thread-1"}}`),
		"thread/resume": result(`{"thread":{"id":"thread-1"}}`),
		"turn/start":    wholeTurn(),
	}
	maps.Copy(lines, changes)
	f := &fake{dir: t.TempDir()}
	data, err := json.Marshal(lines)
	must(t, errors.Join(err, os.WriteFile(filepath.Join(f.dir, "script"), data, 0o600)))
	self, err := os.Executable()
	must(t, err)
	launcher := &cli.Launcher{Host: proc.NewHost(os.Environ(), nil), Home: t.TempDir(), DataDir: t.TempDir()}
	program := cli.Program{
		Provider: "codex", Driver: Driver{}, Command: self, Env: []string{fakeVariable + "=" + f.dir}, Timeout: time.Minute,
	}
	f.environment, err = launcher.Prepare(program, nil)
	must(t, err)
	t.Cleanup(func() { f.environment.Close(0) })
	return f
}

func (f *fake) setup() cli.Setup {
	tools := cli.ToolServer{Name: "worker", URL: "http://127.0.0.1/mcp", Token: madeUpToken, Tools: []string{"Read"}}
	return cli.Setup{System: "Be brief.", Tools: tools, Events: f}
}

// log returns how the fake was started, and then each line that it was sent.
func (f *fake) log(t *testing.T) []string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(f.dir, "log"))
	must(t, err)
	return strings.Split(string(data), "\n")
}

func (f *fake) note(event string)       { f.events = append(f.events, event) }
func (f *fake) Session(id string)       { f.note("session " + id) }
func (f *fake) Text(piece string)       { f.note(piece) }
func (f *fake) Thinking(piece string)   { f.note("thinks " + piece) }
func (f *fake) NewMessage()             { f.note("new") }
func (f *fake) Refused(string)          { f.note("refused") }
func (f *fake) Used(tokens wire.Tokens) { f.note(fmt.Sprint(tokens)) }
func (f *fake) Calling()                { f.note("calls") }
func (f *fake) Note(note string)        { f.note(note) }
func (f *fake) Alive()                  {}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// wantFault checks that err is a fault of a kind, and has some words. It returns the wait that it asks for.
func wantFault(t *testing.T, err error, kind fault.Kind, words string) (retryAfter time.Duration) {
	t.Helper()
	failed, ok := errors.AsType[*fault.Error](err)
	if !ok || failed.Kind != kind || !strings.Contains(failed.Message, words) {
		t.Fatalf("got %#v (%[1]v), want a fault of kind %d that says %q", err, kind, words)
	}
	return failed.RetryAfter
}
