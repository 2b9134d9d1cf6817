package loop

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/llm"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/fault"
	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/secret"
	"github.com/mcpsubagents/mcp-subagents/internal/text/remedy"
	"github.com/mcpsubagents/mcp-subagents/internal/tool"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/gate"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
)

const (
	task        = "Do the task."
	providerKey = "a-provider-key"
)

var errCrash = errors.New("the process died")

// A fixture is a worker with a scripted model, a real gate in mode bypass, and a log in memory. Each turn starts from
// the stored entries alone, as one in another process would.
//
// Its tools are Read (read-only), Send (repeatable), and Bash, which also runs the check. Each takes one second of
// synctest's clock, and unless the test sets toolResult it answers "did " and its argument.
type fixture struct {
	*testing.T
	worker     Worker
	model      model
	log        memoryLog
	answers    map[string]gate.Answers
	toolResult func(argument string, call tool.Call) tool.Result

	began time.Time
	mu    sync.Mutex
	ran   map[string][]int // by argument, the second at which each run of a call started
}

// rule runs one named case on a new fixture.
func rule(t *testing.T, name string, test func(*fixture)) {
	t.Helper()
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) { test(newFixture(t)) })
	})
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{T: t, model: model{t: t}, answers: map[string]gate.Answers{}, began: time.Now(), ran: map[string][]int{}}
	f.toolResult = func(argument string, _ tool.Call) tool.Result { return tool.Result{Text: "did " + argument} }
	tools := map[string]tool.Tool{
		"Read": f.tool("Read", tool.ReadOnly, policy.Custom),
		"Send": f.tool("Send", tool.Repeatable, policy.Coordinate),
		"Bash": f.tool("Bash", tool.Once, policy.Command),
	}
	f.worker = Worker{
		Begin:      journal.Begin{Agent: "sub-1", Run: 1},
		Models:     &f.model,
		ModelNames: []string{"main", "fallback"},
		Setup:      journal.Setup{System: "You work.", Tools: []tool.Definition{{Name: "Read"}, {Name: "Send"}, {Name: "Bash"}}},
		Shell:      tools["Bash"],
		Gate:       &gate.Gate{Tools: tools, Approvals: f, Secrets: new(secret.Set)},
	}
	f.worker.Gate.Secrets.Add(providerKey)
	f.permit(policy.Context{Mode: policy.Bypass})
	f.send(journal.Assignment, task)
	return f
}

func (f *fixture) permit(permissions policy.Context) {
	workspace := f.TempDir()
	permissions.Directories = []string{workspace}
	f.worker.Gate.Guard = &policy.Guard{Chain: []policy.Context{permissions}, Workspace: workspace}
}

func (f *fixture) tool(name string, effect tool.Effect, kind policy.Kind) tool.Tool {
	type input struct {
		Command string `json:"command"`
		Timeout int    `json:"timeout,omitempty"`
	}
	return tool.New(name, "", effect, func(call tool.Call, in input) (policy.Action, tool.Run, error) {
		return policy.Action{Kind: kind, Target: in.Command}, func(context.Context) (tool.Result, error) {
			f.mu.Lock()
			f.ran[in.Command] = append(f.ran[in.Command], int(time.Since(f.began).Seconds()))
			result := f.toolResult(in.Command, call)
			f.mu.Unlock()
			time.Sleep(time.Second)
			return result, nil
		}, nil
	})
}

// Answers implements gate.Approvals.
func (f *fixture) Answers(_ context.Context, key string) (gate.Answers, error) {
	return f.answers[key], nil
}

// answer takes a turn that must end by asking for approval of summary, and answers that.
func (f *fixture) answer(summary string, allowed bool) *gate.Request {
	f.Helper()
	request := f.turn().Ask
	if request == nil || !strings.Contains(request.Summary, summary) {
		f.Fatalf("it asked for %+v, want %q", request, summary)
	}
	f.answers[request.Key] = gate.Answers{Answered: true, Allowed: allowed, Comment: "a comment"}
	return request
}

// send delivers mail. If the worker is finished, that starts its next run.
func (f *fixture) send(kind journal.MailKind, text string) {
	f.log.unread = append(f.log.unread, journal.Mail{Kind: kind, Text: text})
	if f.log.ending != nil {
		f.log.ending = nil
		f.worker.Begin.Run++
		f.worker.Begin.Seen = true
	}
}

func (f *fixture) tryTurn(ctx context.Context) (Suspension, error) {
	f.Helper()
	var state journal.State
	for _, stored := range f.log.entries {
		var entry journal.Entry
		if err := json.Unmarshal([]byte(stored), &entry); err != nil {
			f.Fatal(err)
		}
		state.Apply(entry)
	}
	worker := f.worker
	worker.Template = worker.Template.WithDefaults()
	return worker.Turn(ctx, &f.log, &state, f.log.inbox())
}

func (f *fixture) turn() Suspension {
	f.Helper()
	suspension, err := f.tryTurn(f.Context())
	if err != nil {
		f.Fatal(err)
	}
	return suspension
}

// ends takes a turn that must finish the worker, for this reason.
func (f *fixture) ends(reason journal.Reason) journal.Ending {
	f.Helper()
	if suspension := f.turn(); suspension != (Suspension{}) || f.log.ending == nil || f.log.ending.Reason != reason {
		f.Fatalf("the turn ended with %+v and %+v, want %s", suspension, f.log.ending, reason)
	}
	return *f.log.ending
}

// completes takes a turn that must end as done, with this response.
func (f *fixture) completes(response string) journal.Work {
	f.Helper()
	work := f.ends(journal.Completed).Work
	f.equal("response", work.Response, response)
	return work
}

// heard returns the text of each message of a request. A negative n counts from the end.
func (f *fixture) heard(n int) []string {
	var texts []string
	for _, message := range f.request(n).Messages {
		texts = append(texts, message.Text)
	}
	return texts
}

// lastHeard returns the text of a request's last message.
func (f *fixture) lastHeard(n int) string {
	heard := f.heard(n)
	return heard[len(heard)-1]
}

func (f *fixture) request(n int) llm.Request {
	if n < 0 {
		n += len(f.model.requests)
	}
	return f.model.requests[n]
}

func (f *fixture) modelCalls(want int) {
	f.Helper()
	f.equal("model calls", len(f.model.requests), want)
}

func (f *fixture) equal(what string, got, want any) {
	f.Helper()
	if !reflect.DeepEqual(got, want) {
		f.Errorf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

func (f *fixture) contains(text string, parts ...string) {
	f.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			f.Errorf("no %q in %.500q", part, text)
		}
	}
}

// memoryLog is a Log that keeps its entries in their stored form.
type memoryLog struct {
	entries  []string
	unread   []journal.Mail
	outside  journal.Inbox // all of the inbox but the mail
	children bool          // whether a child is unfinished
	progress []journal.Progress
	ending   *journal.Ending
	live     func() journal.Live // nil unless a model call shows
	charged  []journal.Usage
	note     string
	// crash, if set, is asked before each commit. If it says so, the commit fails and stores nothing.
	crash func() bool
}

func (l *memoryLog) inbox() journal.Inbox {
	inbox := l.outside
	inbox.Mail = slices.Clone(l.unread)
	return inbox
}

func (l *memoryLog) Commit(_ context.Context, progress journal.Progress, entries ...journal.Entry) (journal.Inbox, error) {
	if l.crash != nil && l.crash() {
		return journal.Inbox{}, errCrash
	}
	for _, entry := range entries {
		stored, err := entry.Encode()
		if err != nil {
			return journal.Inbox{}, err
		}
		l.entries = append(l.entries, stored)
		l.unread = l.unread[len(entry.Mail):]
	}
	l.progress = append(l.progress, progress)
	if progress.CallsOpen {
		return journal.Inbox{Signals: l.outside.Signals}, nil
	}
	return l.inbox(), nil
}

func (l *memoryLog) Settle(_ context.Context, ending *journal.Ending) (journal.Inbox, bool, error) {
	waiting := l.children && (ending == nil || ending.Reason == journal.Completed)
	if !waiting && len(l.unread) == 0 {
		l.ending = ending
	}
	return l.inbox(), waiting, nil
}

func (l *memoryLog) Yield(_ context.Context, wait func() error) error { return wait() }

func (l *memoryLog) Show(live func() journal.Live) { l.live = live }

func (l *memoryLog) Charge(_ context.Context, _ string, usage journal.Usage) (remedy.Problem, error) {
	l.charged = append(l.charged, usage)
	return l.outside.Spent, nil
}

func (l *memoryLog) SaveNote(_ context.Context, note string) error {
	l.note = note
	return nil
}

// A response is how the model answers one request.
type response func(llm.Request) (llm.Reply, error)

// model is a Models that gives its responses in order, and then repeats the last.
type model struct {
	t         *testing.T
	window    int
	responses []response
	requests  []llm.Request
	choices   [][]string // of each request
}

func (f *fixture) script(responses ...response) { f.model.responses = responses }

func (m *model) Complete(_ context.Context, models []string, request llm.Request) (llm.Reply, error) {
	m.checkConversation(request.Messages)
	request.Messages = slices.Clone(request.Messages)
	n := len(m.requests)
	if n > 100 {
		m.t.Fatal("the worker does not stop")
	}
	m.requests = append(m.requests, request)
	m.choices = append(m.choices, models)
	reply, err := m.responses[min(n, len(m.responses)-1)](request)
	if reply.Model == "" {
		reply.Model = models[0]
	}
	for i := range reply.Calls {
		reply.Calls[i].ID = fmt.Sprintf("call-%d-%d", n, i)
	}
	return reply, err
}

// checkConversation holds every request to what providers demand: each call has one result, in order and not empty, and
// the last message is not the model's own.
func (m *model) checkConversation(messages []llm.Message) {
	var open []llm.Call
	for i, message := range messages {
		switch isResult := message.Role == llm.ToolResult; {
		case isResult != (len(open) > 0):
			m.t.Fatalf("message %d separates a call from its result: %+v", i, messages)
		case !isResult:
			open = message.Calls
		case message.CallID != open[0].ID || message.Text == "":
			m.t.Fatalf("message %d is not a result of %+v: %+v", i, open[0], message)
		default:
			open = open[1:]
		}
	}
	if messages[len(messages)-1].Role == llm.Assistant || len(open) > 0 {
		m.t.Fatalf("the conversation does not end with something to answer: %+v", messages)
	}
}

func (m *model) Window(context.Context, string) int { return m.window }

func (m *model) WindowSetting(context.Context, string) string { return "the_window_setting" }

func reply(r llm.Reply) response {
	return func(llm.Request) (llm.Reply, error) { return r, nil }
}

func say(text string) response { return reply(llm.Reply{Text: text}) }

// calls makes tool calls, each written as the tool's name and its argument: "Read a".
func calls(lines ...string) response {
	return func(llm.Request) (r llm.Reply, _ error) {
		for _, line := range lines {
			name, argument, _ := strings.Cut(line, " ")
			r.Calls = append(r.Calls, llm.Call{Name: name, Arguments: fmt.Sprintf(`{"command":%q}`, argument)})
		}
		return r, nil
	}
}

func fails(kind fault.Kind) response {
	return func(llm.Request) (llm.Reply, error) {
		return llm.Reply{}, &fault.Error{Kind: kind, Model: "main", Message: "the provider's words"}
	}
}

// meanwhile makes something happen while the model is being called.
func meanwhile(event func(), r response) response {
	return func(request llm.Request) (llm.Reply, error) {
		event()
		return r(request)
	}
}

func times(n int, responses ...response) []response { return slices.Repeat(responses, n) }
