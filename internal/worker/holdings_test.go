//go:build unix

package worker

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/llm"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/cli"
	"github.com/mcpsubagents/mcp-subagents/internal/team"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/loop"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace/config"
	"github.com/mcpsubagents/mcp-subagents/templates"
)

// pidAgent speaks ACP, and answers every prompt with its process id.
const pidAgent = `while read -r line; do
  case $line in
  *'"initialize"'*) result='{"protocolVersion":1,"agentCapabilities":{"mcpCapabilities":{"http":true}}}' ;;
  *session/new*) result='{"sessionId":"s"}' ;;
  *) result='{"stopReason":"end_turn"}'
    update='{"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":"'$$'"}}'
    echo '{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"s","update":'"$update"'}}' ;;
  esac
  id=${line#*'"id":'}
  echo '{"jsonrpc":"2.0","id":'"${id%%,*}"',"result":'"$result"'}'
done`

// onCLI is an agent whose model calls go to pidAgent.
type onCLI struct {
	process
	agent    *db.Agent
	messages []llm.Message
}

func newOnCLI(t *testing.T) *onCLI {
	dir := t.TempDir()
	settings := "providers: {mine: {api: acp, command: sh, args: [./agent]}}"
	for name, content := range map[string]string{"agent": pidAgent, "config.yaml": settings} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	c := &onCLI{process: newProcess(t, templates.Template{}, "PATH="+os.Getenv("PATH"), "MCP_SUBAGENTS_CONFIG="+dir+"/config.yaml")}
	t.Cleanup(func() { c.Holdings.Close(context.Background()) })
	must(c.Team.Create(t.Context(), c.Team.Leader(team.LocalUser), team.CreateRequest{Name: "ada", Prompt: "Work.", Type: "t"}))
	return c
}

// turn runs body as one of the agent's turns.
func (c *onCLI) turn(ctx context.Context, body func(*loop.Worker)) {
	a, s, _, err := c.Team.Inspect(ctx, c.Team.Leader(team.LocalUser), "", "ada")
	c.agent = must(a, err)
	w := must(c.Build(ctx, a, s, nil, nil))
	_, end, err := w.Files.Open(ctx)
	defer must(end, err)()
	body(w)
}

// ask returns the id of the process that answers one more message.
func (c *onCLI) ask(w *loop.Worker, summary bool) int {
	c.messages = append(c.messages, llm.Message{Role: llm.User, Text: "Who are you?"})
	reply := must(w.Models.Complete(c.t.Context(), []string{"mine"}, llm.Request{Messages: c.messages, Summary: summary, NoRetry: true}))
	c.messages = append(c.messages, llm.Message{Role: llm.Assistant, Text: reply.Text, Model: reply.Model, Raw: reply.Raw})
	return must(strconv.Atoi(reply.Text))
}

func isAlive(pid int) bool { return syscall.Kill(pid, 0) == nil }

func TestACLIIsKeptThroughAWait(t *testing.T) {
	c := newOnCLI(t)
	var first int
	c.turn(t.Context(), func(w *loop.Worker) { first = c.ask(w, false) })
	c.Holdings.review(t.Context(), c.agent)
	c.turn(t.Context(), func(w *loop.Worker) {
		if c.ask(w, false) != first {
			t.Error("another CLI has answered")
		}
		if c.ask(w, true) == first || isAlive(first) {
			t.Error("a summary has no CLI of its own")
		}
	})
}

func TestACLIEndsWithItsHolding(t *testing.T) {
	after := func(change func(*db.Agent)) func(*onCLI) int {
		return func(c *onCLI) (pid int) {
			c.turn(c.t.Context(), func(w *loop.Worker) { pid = c.ask(w, false) })
			change(c.agent)
			c.Holdings.review(c.t.Context(), c.agent)
			return pid
		}
	}
	for name, run := range map[string]func(*onCLI) int{
		"a finish":     after(func(a *db.Agent) { a.Finished = true }),
		"a pause":      after(func(a *db.Agent) { a.Status = db.Paused }),
		"a lost claim": after(func(a *db.Agent) { a.Owner = "another" }),
		"a cancelled turn": func(c *onCLI) (pid int) {
			ctx, cancel := context.WithCancel(c.t.Context())
			defer cancel()
			c.turn(ctx, func(w *loop.Worker) {
				pid = c.ask(w, false)
				cancel()
			})
			return pid
		},
		"a release before the turn starts it": func(c *onCLI) (pid int) {
			c.turn(c.t.Context(), func(w *loop.Worker) {
				c.Holdings.Close(c.t.Context())
				pid = c.ask(w, false)
			})
			return pid
		},
	} {
		t.Run(name, func(t *testing.T) {
			if isAlive(run(newOnCLI(t))) {
				t.Error("the CLI is still running")
			}
		})
	}
}

func TestNothingIsHeldForATurnThatStartedNothing(t *testing.T) {
	c := newOnCLI(t)
	c.turn(t.Context(), func(*loop.Worker) {})
	if held := c.Holdings.waiting(); len(held) > 0 {
		t.Errorf("%v is held", held)
	}
}

func TestAWorkerCannotReadTheTokensOfCLIs(t *testing.T) {
	p := newProcess(t, templates.Template{})
	guard := p.build(nil).Gate.Guard
	if token := cli.Folder(p.Team.Workspaces.Config.DataDir) + "/files/a/token"; !guard.Hides(token) {
		t.Errorf("%s is not hidden", token)
	}
}

func TestAServerInsideAWorkerMakesAndRunsNone(t *testing.T) {
	p := newProcess(t, templates.Template{}, "INSIDE_MCP_SUBAGENTS_WORKER=1")
	_, makes := p.Team.Create(t.Context(), p.Team.Leader(team.LocalUser), team.CreateRequest{Name: "ada", Prompt: "Work."})
	_, runs := p.Limits(&db.Turn{Workspace: p.dir})
	if !errors.Is(makes, config.ErrInsideWorker) || !errors.Is(runs, config.ErrInsideWorker) {
		t.Errorf("got %v and %v", makes, runs)
	}
}
