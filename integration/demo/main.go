// Demo shows the main job from end to end: several workers read this repository, their server is killed, and they finish.
// Then one call runs a batch over several files.
//
//	go run ./integration/demo
//
// With MCP_SUBAGENTS_MODEL and its provider's key in the environment, the workers run on that model. Without, they run
// on a scripted one. Either way the store is a temporary one, and nothing in the repository changes.
package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/mcpsubagents/mcp-subagents/integration/internal/leader"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, newScreen(os.Stdout))
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "\ndemo:", err)
		os.Exit(1)
	}
}

// A demo is one run.
type demo struct {
	*screen
	team
	root, scratch, binary string

	server *leader.Process
	client *leader.Client
}

func run(ctx context.Context, out *screen) (err error) {
	d := &demo{screen: out}
	if d.root, err = leader.ModuleRoot(ctx); err != nil {
		return err
	}
	if d.scratch, err = os.MkdirTemp("", "mcp-subagents-demo-"); err != nil {
		return err
	}
	defer os.RemoveAll(d.scratch)

	d.title("A team of workers reads this repository. Halfway through, its server is killed.")
	if model := strings.TrimSpace(os.Getenv("MCP_SUBAGENTS_MODEL")); model != "" {
		d.team = liveTeam()
		d.aside("The workers run on " + model + ".")
	} else {
		d.team = scriptedTeam(d.scratch)
		d.aside("The model is scripted: it follows fixed steps, and counts what the tools return.",
			"The MCP client, the server, the tools, the files and SQLite are real.",
			"To use a real model, set MCP_SUBAGENTS_MODEL and its provider's key.")
	}
	defer d.close()

	for _, scene := range []func(context.Context) error{d.build, d.delegate, d.crash, d.restart, d.collect, d.batch} {
		if err := scene(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (d *demo) close() {
	if d.server != nil {
		d.server.Kill()
	}
	if d.model != nil {
		d.model.Close()
	}
}

func (d *demo) build(ctx context.Context) (err error) {
	d.heading("Build the server")
	d.aside("go build ./cmd/mcp-subagents")
	d.binary, err = leader.Build(ctx, d.root, d.scratch)
	return err
}

// start starts a server on the demonstration's store, and connects to it as an IDE does.
func (d *demo) start(ctx context.Context) (err error) {
	cmd := exec.Command(d.binary)
	cmd.Dir, cmd.Stderr = d.root, os.Stderr
	cmd.Env = append(slices.Clone(d.environ), "MCP_SUBAGENTS_STATE_DIR="+filepath.Join(d.scratch, "state"), "MCP_SUBAGENTS_DATABASE_URL=",
		"MCP_SUBAGENTS_WORKSPACE="+d.root, "MCP_SUBAGENTS_DETACH=false", "MCP_SUBAGENTS_LOG_LEVEL=error")
	if d.server, err = leader.Start(cmd); err != nil {
		return err
	}
	d.client, err = leader.Connect(ctx, d.server.Stdio(), leader.Options{})
	return err
}

func (d *demo) delegate(ctx context.Context) error {
	if err := d.start(ctx); err != nil {
		return err
	}
	d.heading("Hand out the work with AgentCreate")
	for _, job := range d.jobs {
		args := leader.Args{"name": job.name, "prompt": job.prompt, "subagent_type": "explorer", "depends_on": job.dependsOn}
		if _, err := d.client.Call(ctx, "AgentCreate", args); err != nil {
			return err
		}
		d.row(job.name, job.question)
	}
	return nil
}

func (d *demo) crash(ctx context.Context) error {
	d.heading("Let them get halfway")
	agents, err := d.halfway(ctx)
	if err != nil {
		return err
	}
	d.server.Kill()
	for _, job := range d.jobs {
		agent, _ := agents.Agent(job.name)
		d.row(job.name, progress(agent))
	}
	d.heading("Kill the server")
	d.alarm(fmt.Sprintf("kill -9 %d", d.server.Pid))
	return nil
}

// halfway waits until each worker that can start has taken a step.
func (d *demo) halfway(ctx context.Context) (leader.Report, error) {
	for {
		ready := d.inFlight()
		report, err := d.client.Report(ctx, "AgentList", nil)
		starting := slices.ContainsFunc(d.jobs, func(j job) bool {
			agent, _ := report.Agent(j.name)
			return j.dependsOn == nil && agent.Usage.Steps == 0
		})
		for _, agent := range slices.Backward(report.Agents) { // oldest first: the cause before its dependants
			if stuck(agent) {
				return report, trouble(agent)
			}
		}
		if err != nil || ready && !starting {
			return report, err
		}
		time.Sleep(20 * time.Millisecond)
	}
}

// stuck reports whether an agent will not get to done by itself.
func stuck(a leader.Agent) bool {
	return a.Status != "queued" && a.Status != "running" && a.Status != "done"
}

func trouble(a leader.Agent) error {
	return fmt.Errorf("%s is %s. %s", a.Name, a.State(), strings.Join(wrap(a.Error), " "))
}

func (d *demo) restart(ctx context.Context) error {
	d.heading("Start a new one")
	d.release()
	if err := d.start(ctx); err != nil {
		return err
	}
	d.aside(fmt.Sprintf("Process %d finds the workers in SQLite and goes on from their last steps, unasked.", d.server.Pid))
	return nil
}

func (d *demo) collect(ctx context.Context) error {
	d.heading("Collect the results with AgentWait")
	steps := 0
	for _, job := range d.jobs {
		agent, err := d.await(ctx, job.name)
		if err != nil {
			return err
		}
		d.result(agent)
		if agent.Status != "done" {
			return trouble(agent)
		}
		steps += agent.Usage.Steps
	}
	d.title(fmt.Sprintf("All %d workers are done, in %d steps.", len(d.jobs), steps))
	if d.model != nil {
		d.aside(fmt.Sprintf("The model was called %d times: the kill cost only the %d calls that were in flight.", d.modelCalls(), d.modelCalls()-steps))
	}
	return nil
}

func (d *demo) await(ctx context.Context, name string) (leader.Agent, error) {
	for {
		report, err := d.client.Report(ctx, "AgentWait", leader.Args{"agents": []string{name}})
		if agent, _ := report.Agent(name); err != nil || agent.Status == "done" || stuck(agent) {
			return agent, err
		}
	}
}
