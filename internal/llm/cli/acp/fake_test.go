package acp

import (
	"bufio"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"
	"github.com/tmc/langchaingo/llms"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/cli"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/wire"
	"github.com/mcpsubagents/mcp-subagents/internal/proc"
)

// folderVariable makes the test binary an agent. The folder has its script, and gets the log of what it is sent.
const folderVariable = "FAKE_AGENT_FOLDER"

func TestMain(m *testing.M) {
	if folder := os.Getenv(folderVariable); folder != "" {
		actAsAgent(folder)
		return
	}
	os.Exit(m.Run())
}

// A script has the lines that the agent prints for each method, or for the arguments of a command. Each request takes the
// lines up to the next one with $ID, which is its id. After a request of its own, the agent waits for the answer.
type script map[string][]string

const crash = "crash"

func actAsAgent(folder string) {
	var lines script
	data, _ := os.ReadFile(filepath.Join(folder, "script"))
	_ = json.Unmarshal(data, &lines)
	log, _ := os.OpenFile(filepath.Join(folder, "log"), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if printed, isCommand := lines[strings.Join(os.Args[1:], " ")]; isCommand {
		_, _ = fmt.Fprintln(log, `{"method":"command"}`)
		fmt.Println(printed[0])
		return
	}
	start, _ := json.Marshal(map[string]any{"method": "start", "args": os.Args[1:], "env": os.Environ()})
	_, _ = fmt.Fprintf(log, "%s\n", start)
	input := bufio.NewScanner(os.Stdin)
	receive := func() bool {
		more := input.Scan()
		_, _ = fmt.Fprintln(log, input.Text())
		return more
	}
	for receive() {
		method, id := gjson.Get(input.Text(), "method").Str, gjson.Get(input.Text(), "id").Raw
		if _, known := lines[method]; !known {
			lines[method] = []string{failed(-32601, "Method not found")}
		}
		for answered := false; !answered && len(lines[method]) > 0; lines[method] = lines[method][1:] {
			line := lines[method][0]
			if line == crash {
				fmt.Fprintln(os.Stderr, "out of memory")
				os.Exit(3)
			}
			fmt.Println(strings.Replace(line, "$ID", id, 1))
			answered = strings.Contains(line, "$ID")
			if strings.Contains(line, `"id":"ask"`) {
				receive()
			}
		}
	}
}

func result(value string) string { return `{"id":$ID,"result":` + value + `}` }

func failed(code int, message string) string {
	return fmt.Sprintf(`{"id":$ID,"error":{"code":%d,"message":%q}}`, code, message)
}

// hello is the result of initialize, with more capabilities.
func hello(capabilities ...string) string {
	return result(`{"protocolVersion":1,"agentInfo":{"name":"fake","version":"1.19.5"},` +
		`"authMethods":[{"id":"a","name":"Run fake login"}],"agentCapabilities":{` +
		strings.Join(append(capabilities, `"mcpCapabilities":{"http":true}`), ",") + `}}`)
}

func update(fields string) string {
	return `{"method":"session/update","params":{"sessionId":"s1","update":{` + fields + `}}}`
}

func chunk(text string) string {
	return update(fmt.Sprintf(`"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":%q}`, text))
}

func toolCall(fields string) string {
	return update(`"sessionUpdate":"tool_call","toolCallId":"c1","title":"A call",` + fields)
}

// ask requests a permission, with an option of each kind. Their ids are their places.
func ask(call string, kinds ...string) string {
	if kinds == nil {
		kinds = []string{"allow_always", "reject_always", "reject_once", "allow_once"}
	}
	var options []string
	for i, kind := range kinds {
		options = append(options, fmt.Sprintf(`{"optionId":"%d","name":"Yes","kind":%q}`, i, kind))
	}
	return `{"id":"ask","method":"session/request_permission","params":{"sessionId":"s1","toolCall":{"toolCallId":"c1",` + call +
		`},"options":[` + strings.Join(options, ",") + `]}}`
}

func stopped(reason string) string { return result(`{"stopReason":"` + reason + `"}`) }

func used(input, output int) string {
	return result(fmt.Sprintf(`{"stopReason":"end_turn","usage":{"inputTokens":%d,"outputTokens":%d,"totalTokens":%d}}`,
		input, output, input+output))
}

// option is a config option whose first value is selected.
func option(id, category string, values ...string) string {
	var choices []string
	for _, value := range values {
		choices = append(choices, fmt.Sprintf(`{"value":%q,"name":"A value"}`, value))
	}
	return fmt.Sprintf(`{"type":"select","id":%q,"name":"An option","category":%q,"currentValue":%q,"options":[%s]}`,
		id, category, values[0], strings.Join(choices, ","))
}

func withOptions(options ...string) string {
	return result(`{"sessionId":"s1","configOptions":[` + strings.Join(options, ",") + `]}`)
}

// fake is an agent that a test has set up. It implements cli.Events.
type fake struct {
	t           *testing.T
	folder      string
	driver      cli.Driver
	environment *cli.Environment

	mu       sync.Mutex
	answer   string
	refusals []string
	notes    string
	tokens   []wire.Tokens
}

func newFake(t *testing.T, driver cli.Driver, lines script, env ...string) *fake {
	t.Helper()
	f := &fake{t: t, folder: t.TempDir(), driver: driver}
	whole := script{
		"initialize": {hello()}, "session/new": {withOptions()}, "session/set_mode": {result(`{}`)},
		"session/prompt": {chunk("Done."), used(1, 1)}, "debug config": {`{}`}, "--no-auto-update mcp list --json": {`{}`},
	}
	maps.Copy(whole, lines)
	data, err := json.Marshal(whole)
	must(t, err)
	must(t, os.WriteFile(filepath.Join(f.folder, "script"), data, 0o600))
	self, err := os.Executable()
	must(t, err)
	launcher := &cli.Launcher{Host: proc.NewHost(nil, nil), Home: f.folder, DataDir: t.TempDir()}
	f.environment, err = launcher.Prepare(cli.Program{
		Provider: "mine", Driver: driver, Command: self, Timeout: time.Minute,
		Env: append(env, folderVariable+"="+f.folder, "HOME="+f.folder),
	}, nil)
	must(t, err)
	t.Cleanup(func() { f.environment.Close(0) })
	return f
}

func (f *fake) open(setup cli.Setup) (cli.Conversation, error) {
	setup.Tools = cli.ToolServer{Name: "worker", URL: "http://127.0.0.1:1/mcp", Token: "made-up-token", Tools: []string{"Read"}}
	setup.Events = f
	return f.driver.Open(f.t.Context(), f.environment, setup)
}

// run opens a conversation and sends one prompt.
func (f *fake) run(setup cli.Setup) error {
	conversation, err := f.open(setup)
	if err == nil {
		_, err = conversation.Prompt(f.t.Context(), []llms.ContentPart{llms.TextPart("Do it.")})
	}
	return err
}

// sent returns one field of each message of a method that the agent has got. Answers have the method "".
func (f *fake) sent(method, field string) (values []string) {
	f.t.Helper()
	log, err := os.ReadFile(filepath.Join(f.folder, "log"))
	must(f.t, err)
	for line := range strings.Lines(string(log)) {
		if gjson.Valid(line) && gjson.Get(line, "method").Str == method {
			values = append(values, gjson.Get(line, field).String())
		}
	}
	return values
}

// variable returns one that the agent was started with.
func (f *fake) variable(name string) string {
	var env []string
	must(f.t, json.Unmarshal([]byte(f.sent("start", "env")[0]), &env))
	return proc.Lookup(env, name)
}

func (f *fake) record(change func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	change()
}

func (f *fake) Session(string)          {}
func (f *fake) Thinking(string)         {}
func (f *fake) Calling()                {}
func (f *fake) Note(note string)        { f.record(func() { f.notes += note }) }
func (f *fake) Alive()                  {}
func (f *fake) Text(piece string)       { f.record(func() { f.answer += piece }) }
func (f *fake) NewMessage()             { f.record(func() { f.answer = "" }) }
func (f *fake) Used(tokens wire.Tokens) { f.record(func() { f.tokens = append(f.tokens, tokens) }) }
func (f *fake) Refused(tool string)     { f.record(func() { f.refusals = append(f.refusals, tool) }) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, what string, got []T, want ...T) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func contains(t *testing.T, got any, want ...string) {
	t.Helper()
	for _, each := range want {
		if !strings.Contains(fmt.Sprint(got), each) {
			t.Errorf("%q is missing from %v", each, got)
		}
	}
}
