package integration

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpsubagents/mcp-subagents/integration/internal/leader"
)

type (
	args   = leader.Args
	agent  = leader.Agent
	report = leader.Report
)

// longWait is a wait_seconds that outlasts the tests' patience: a wait that ends has been ended by something.
const longWait = 300

// withLongWait gives AgentWait a longWait in place of its default, which would run out within the tests' patience.
func withLongWait(tool string, arguments args) args {
	if tool != "AgentWait" {
		return arguments
	}
	return with(args{"wait_seconds": longWait}, arguments)
}

// An ide is a leader's connection to a server. Its methods end the test on any answer that they do not expect.
type ide struct {
	t       *testing.T
	w       *world
	client  *leader.Client
	process *leader.Process // nil over HTTP
}

// stdio starts a server and connects to it.
func (w *world) stdio(settings ...string) *ide {
	w.t.Helper()
	cmd := w.command()
	cmd.Env = withSettings(w.env, settings)
	return w.stdioOf(cmd)
}

func (w *world) stdioOf(cmd *exec.Cmd) *ide {
	w.t.Helper()
	process := w.spawn(cmd)
	c := w.connect(process.Stdio(), leader.Options{})
	c.process = process
	return c
}

func (w *world) connect(transport mcp.Transport, options leader.Options) *ide {
	w.t.Helper()
	// An SSE stream lives only as long as the context that opened it.
	ctx, cancel := context.WithTimeout(context.Background(), 10*patience)
	w.t.Cleanup(cancel)
	client, err := leader.Connect(ctx, transport, options)
	must(w.t, err)
	w.t.Cleanup(func() { go client.Close() }) // it blocks while a call is open, which the server's end then ends
	return &ide{t: w.t, w: w, client: client}
}

// kill is kill -9, once the server knows that its answers were written. It learns that only after the client has them,
// and a kill in between has them delivered again.
func (c *ide) kill() {
	c.t.Helper()
	if _, err := os.Stat(filepath.Join(c.w.state, "state.db")); err == nil {
		db := c.w.store()
		defer db.Close()
		eventually(c.t, "every answer is confirmed", func() bool {
			var pending int
			return db.QueryRow("SELECT count(*) FROM deliveries").Scan(&pending) != nil || pending == 0
		})
	}
	c.process.Kill()
}

// answer calls a tool, and holds the answer to what is promised of all.
func (c *ide) answer(tool string, arguments args) leader.Answer {
	c.t.Helper()
	answer, err := c.client.Call(c.w.patiently(), tool, withLongWait(tool, arguments))
	must(c.t, err)
	limit := 16_000
	if tool == "ListTools" {
		limit = 64_000
	}
	if answer.Text == "" || answer.Structured[0] != '{' || max(len(answer.Text), len(answer.Structured)) > limit {
		c.t.Errorf("%s answered with %d bytes of text and %d of JSON, want both, within %d each", tool, len(answer.Text), len(answer.Structured), limit)
	}
	return answer
}

// call calls a tool that answers with the report.
func (c *ide) call(tool string, arguments args) report {
	c.t.Helper()
	r, err := c.answer(tool, arguments).Report()
	must(c.t, err)
	return r
}

// decode calls a tool that has an answer of its own.
func decode[T any](c *ide, tool string, arguments args) T {
	c.t.Helper()
	var value T
	must(c.t, json.Unmarshal(c.answer(tool, arguments).Structured, &value))
	return value
}

// refused returns the text of the tool error that a call must get.
func (c *ide) refused(tool string, arguments args) string {
	c.t.Helper()
	answer, err := c.client.Call(c.w.patiently(), tool, arguments)
	refusal, ok := errors.AsType[*leader.Refusal](err)
	if !ok {
		c.t.Fatalf("%s %.200s was not refused: %v %.300s", tool, canonical(c.t, arguments), err, answer.Text)
	}
	return refusal.Text
}

// begin starts a call, and returns the function that waits for its report.
func (c *ide) begin(tool string, arguments args) func() report {
	var r report
	done, ctx := make(chan error, 1), c.w.patiently()
	go func() {
		var err error
		r, err = c.client.Report(ctx, tool, withLongWait(tool, arguments))
		done <- err
	}()
	return func() report {
		c.t.Helper()
		must(c.t, <-done)
		return r
	}
}

// entry returns the agent that a report must hold.
func (c *ide) entry(r report, name string) agent {
	c.t.Helper()
	a, ok := r.Agent(name)
	if !ok {
		c.t.Fatalf("no %q in %.1000s", name, r.Structured)
	}
	return a
}

func with(arguments args, more ...args) args {
	arguments = maps.Clone(arguments)
	for _, m := range more {
		maps.Copy(arguments, m)
	}
	return arguments
}

// start creates a worker.
func (c *ide) start(name string, prompt *script, more ...args) agent {
	c.t.Helper()
	return c.entry(c.call("AgentCreate", with(args{"name": name, "prompt": prompt}, more...)), name)
}

// run creates a worker and waits once.
func (c *ide) run(name string, prompt *script, more ...args) agent {
	c.t.Helper()
	return c.start(name, prompt, with(args{"wait_seconds": longWait}, more...))
}

// wait waits until an agent has finished or cannot go on by itself.
func (c *ide) wait(name string, more ...args) agent {
	c.t.Helper()
	var a agent
	eventually(c.t, name+" comes to rest", func() bool {
		c.t.Helper()
		a = c.entry(c.call("AgentWait", with(args{"agents": []string{name}, "wait_seconds": 5}, more...)), name)
		return a.Status != "queued" && a.Status != "running"
	})
	return a
}

// tell sends a direct message.
func (c *ide) tell(name, content string) report {
	c.t.Helper()
	return c.call("TeamSay", args{"to": name, "content": content})
}

// ask sends a direct message and waits once.
func (c *ide) ask(name, content string) agent {
	c.t.Helper()
	return c.entry(c.call("TeamSay", args{"to": name, "content": content, "wait_seconds": longWait}), name)
}

func (c *ide) stop(names ...string) report {
	c.t.Helper()
	return c.call("AgentStop", args{"agents": names})
}

// list returns every page of AgentList as one. It delivers no result.
func (c *ide) list(more ...args) report {
	c.t.Helper()
	all := c.call("AgentList", with(args{}, more...))
	for all.NextOffset != 0 {
		page := c.call("AgentList", with(args{"offset": all.NextOffset}, more...))
		all.Agents, all.NextOffset = append(all.Agents, page.Agents...), page.NextOffset
	}
	return all
}

// peek returns an agent as AgentList shows it now.
func (c *ide) peek(name string) agent {
	c.t.Helper()
	return c.entry(c.list(), name)
}

// watch waits until AgentList shows an agent in a state. It delivers no result.
func (c *ide) watch(name, state string) agent {
	c.t.Helper()
	var a agent
	eventually(c.t, name+" is "+state, func() bool {
		c.t.Helper()
		a, _ = c.list().Agent(name)
		return a.State() == state
	})
	return a
}

// read returns a view from an offset to its end.
func (c *ide) read(name, view string, offset int) string {
	c.t.Helper()
	page := decode[leader.Page](c, "AgentRead", args{"agent": name, "view": view, "offset": offset})
	if page.NextOffset == 0 {
		return page.Text
	}
	equal(c.t, "next_offset", page.NextOffset, offset+len(page.Text))
	return page.Text + c.read(name, view, page.NextOffset)
}
