package integration

import (
	"context"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpsubagents/mcp-subagents/integration/internal/leader"
	"github.com/mcpsubagents/mcp-subagents/integration/internal/scripted"
)

// onBothStores runs a test on SQLite and on PostgreSQL.
func onBothStores(t *testing.T, test func(*testing.T, *world)) {
	t.Parallel()
	t.Run("SQLite", func(t *testing.T) { test(t, newWorld(t)) })
	t.Run("PostgreSQL", func(t *testing.T) {
		w := newWorld(t)
		w.usePostgres()
		test(t, w)
	})
}

// does waits until an agent's activity holds a text.
func (c *ide) does(t *testing.T, name, activity string) {
	t.Helper()
	eventually(t, name+" shows "+activity, func() bool { return strings.Contains(c.peek(name).Activity, activity) })
}

func TestAReplyShowsInEveryProcessAsItIsWritten(t *testing.T) {
	onBothStores(t, func(t *testing.T, w *world) {
		broken, whole := w.hold(scripted.BreakOff), w.hold(scripted.GoOn)
		ide := w.stdio()
		a := ide.start("a", w.script(scripted.Tries(say("<void> never!!").Midway(broken), say("<first> and last").Midway(whole))))
		ide.does(t, "a", "Writing: <void>")
		contains(t, w.cli("agents"), "Writing: <void>")
		contains(t, w.visitUI().get(pageOf(a, ""), http.StatusOK), "&lt;void&gt;")
		omits(t, w.cli("logs", "a")+w.cli("export")+ide.read("a", "transcript", 0), "<void>")

		var followed syncBuffer
		logs, copied := w.spawn(w.command("logs", "-f", "a")), make(chan error, 1)
		go func() {
			_, err := io.Copy(&followed, logs.Out)
			copied <- err
		}()
		eventually(t, "logs shows the first attempt", func() bool { return strings.Contains(followed.String(), "<void>") })
		broken.Release()
		eventually(t, "logs shows the second", func() bool { return strings.Contains(followed.String(), "<first>") })
		whole.Release()
		must(t, receive(t, copied, "logs ends"))
		onceInOrder(t, followed.String(), "<void>", "attempt was dropped", "<first>", "and last\n")
		contains(t, followed.String(), "\n    <first> and last\n")

		a = is(t, ide.wait("a"), done)
		equal(t, "response, activity and steps", []any{a.Response, a.Activity, a.Usage.Steps}, []any{"<first> and last", "", 1})
		equal(t, "the broken attempt counts", a.Usage.InputTokens > scripted.InputTokens, true)
	})
}

func TestACallThatIsCutOffCounts(t *testing.T) {
	onBothStores(t, func(t *testing.T, w *world) {
		ide := w.stdio("BUDGET_TOKENS=100")
		breaking := w.script(say("never whole").Midway(scripted.BreakOff))
		is(t, ide.run("breaking", breaking), "paused/budget")
		equal(t, "calls", breaking.Count(), 1)

		ide.start("stopped", w.script(say("half way").Midway(w.hold(scripted.GoOn))))
		ide.does(t, "stopped", "half")
		ide.stop("stopped")
		eventually(t, "the stopped call counts", func() bool { return ide.peek("stopped").Usage.OutputTokens > 0 })
	})
}

func TestProgressTellsOfAFaultAndOfTheReply(t *testing.T) {
	w := newWorld(t)
	held := w.hold(scripted.GoOn) // only progress that shows both releases it
	var told syncBuffer
	options := mcp.ClientOptions{ProgressNotificationHandler: func(_ context.Context, r *mcp.ProgressNotificationClientRequest) {
		_, _ = io.WriteString(&told, r.Params.Message+"\n")
		if strings.Contains(r.Params.Message, "a: Writing: half") {
			held.Release()
		}
	}}
	ide := w.connect(leader.HTTP(w.serve().url, token), leader.Options{ClientOptions: options})
	refusal := scripted.Fail(http.StatusTooManyRequests, "rate_limit_exceeded", "Please try again in 3s.")
	job := w.script(scripted.Func(func(*request) reply {
		if !strings.Contains(told.String(), "Retrying") { // Progress samples the activity, and can miss one wait.
			return refusal
		}
		return say("half way").Midway(held)
	}))
	params := &mcp.CallToolParams{Name: "AgentCreate", Arguments: args{"name": "a", "prompt": job, "wait_seconds": longWait}}
	params.SetProgressToken("mine")
	_, err := ide.client.CallTool(w.patiently(), params)
	must(t, err)
	is(t, ide.peek("a"), done)
	contains(t, told.String(), "a: Retrying openai/scripted at ", "HTTP 429")
}

func TestARefusedSettingIsNotedOnce(t *testing.T) {
	w := newWorld(t)
	w.template("warm", "temperature: 0.2")
	const words = "Unsupported parameter: 'temperature' is not supported with this model."
	for _, flag := range []string{"--json=false", "--json"} {
		job := w.script(scripted.Tries(scripted.Fail(http.StatusBadRequest, "unsupported_parameter", words), look(1)), look(2), say("ok"))
		stdout, stderr, code := w.exec("run", flag, "--type", "warm", job.String())
		equal(t, "exit code", code, 0)
		onceInOrder(t, stdout+stderr, "temperature")
	}
}
