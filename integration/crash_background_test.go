package integration

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"

	"github.com/mcpsubagents/mcp-subagents/integration/internal/scripted"
)

// A backgroundPlan is a workload: a worker starts background commands that never end by themselves. Each writes its mark
// to a ledger, and has a child that holds a named pipe open, so the pipe ends only when the last of them has died.
type backgroundPlan struct {
	*teamPlan
	marks  []string
	script *script
	pipe   *os.File
}

const backgroundCommands = 4

func planBackground(team *teamPlan) workload {
	p := &backgroundPlan{teamPlan: team}
	t, pipe := team.w.t, p.team()+".pipe"
	must(t, exec.Command("mkfifo", team.w.path(pipe)).Run())
	var err error
	p.pipe, err = os.OpenFile(team.w.path(pipe), os.O_RDONLY|syscall.O_NONBLOCK, 0)
	must(t, err)
	t.Cleanup(func() { p.pipe.Close() })

	var replies []reply
	for n := range backgroundCommands {
		mark := label("daemon", n)
		p.marks = append(p.marks, mark)
		start := fmt.Sprintf("sleep 1200 > %s & echo %s >> %s; wait", pipe, mark, p.ledger())
		// The wait is bounded, because a kill may have kept the command from running.
		await := fmt.Sprintf("for n in $(seq 50); do grep -s %s %s && break; sleep 0.02; done", mark, p.ledger())
		replies = append(replies, inBackground(start), bash(await))
	}
	replies = append(replies, say("started"))
	p.script = team.w.model.Endless(scripted.Func(func(r *request) reply {
		p.calls <- struct{}{}
		return replies[min(r.Step, len(replies)-1)]
	}))
	return p
}

func (p *backgroundPlan) steps() int { return 2*backgroundCommands + 1 }

func (p *backgroundPlan) team() string { return p.name + "-background" }

func (p *backgroundPlan) ledger() string { return p.team() + ".ledger" }

func (p *backgroundPlan) lead(ctx context.Context, c *cluster) error {
	if _, err := c.retry(ctx, "AgentCreate", args{"team": p.team(), "name": "host", "prompt": p.script}); err != nil {
		return err
	}
	return c.finish(ctx, p.team(), "host")
}

// verify finds the commands of a killed server as well, because no later server knows of them and would end them.
func (p *backgroundPlan) verify(c *ide, sum *crashStats) {
	is(c.t, c.entry(c.list(args{"team": p.team()}), "host"), done)
	ended := make(chan error, 1)
	go func() {
		_, err := io.Copy(io.Discard, p.pipe)
		ended <- err
	}()
	must(c.t, receive(c.t, ended, "the background commands of "+p.name+" die"))

	ledger, ids := p.w.read(p.ledger()), map[string]bool{}
	results := longest(p.script).Results()
	for n, mark := range p.marks {
		runs := strings.Count(ledger, mark)
		if runs > 1 {
			c.t.Errorf("%s of %s ran %d times", mark, p.name, runs)
		}
		sum.backgroundCommands += runs
		if _, id, started := strings.Cut(results[2*n], "with the id "); started {
			if ids[id] {
				c.t.Errorf("%s was given the id %s twice", p.name, id)
			}
			ids[id] = true
		} else {
			contains(c.t, strings.ToLower(results[2*n]), "outcome unknown")
		}
	}
	sum.lostShells += strings.Count(strings.Join(results, "\n"), "The server was restarted")
}
