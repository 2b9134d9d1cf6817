package integration

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/mcpsubagents/mcp-subagents/integration/internal/scripted"
)

// A mergePlan is a workload: two coders each write files in a worktree, and the leader merges both in one call.
type mergePlan struct {
	*teamPlan
	coders map[string]*script
	// killDelay is how long after the start of the merge the next kill comes.
	killDelay time.Duration
}

const filesPerCoder = 12

func planMerge(team *teamPlan) workload {
	p := &mergePlan{teamPlan: team, coders: map[string]*script{}, killDelay: time.Duration(team.random.Int64N(int64(400 * time.Millisecond)))}
	for _, name := range []string{"left", "right"} {
		// The command is safe to run again, and is repeated for as long as its outcome is unknown.
		write := bash(fmt.Sprintf("mkdir -p %s && for n in $(seq %d); do echo whole > %[1]s/%[3]s$n; done && echo written", team.name, filesPerCoder, name))
		p.coders[name] = team.w.model.Endless(scripted.Func(func(r *request) reply {
			if strings.HasPrefix(r.Last().Text, "written") {
				return say("written")
			}
			return write
		}))
	}
	return p
}

func (p *mergePlan) steps() int { return 0 }

func (p *mergePlan) team() string { return p.name + "-coders" }

func (p *mergePlan) lead(ctx context.Context, c *cluster) error {
	both := args{"team": p.team(), "agents": []string{"left", "right"}}
	for name, job := range p.coders {
		if _, err := c.retry(ctx, "AgentCreate", args{"team": p.team(), "name": name, "prompt": job, "isolation": "worktree"}); err != nil {
			return err
		}
	}
	for finished := false; !finished; {
		r, err := c.retry(ctx, "AgentWait", with(both, args{"wait_seconds": 5}))
		if err != nil {
			return err
		}
		finished = r.Agents[0].Finished() && r.Agents[1].Finished()
	}
	// Kills are counted off in model calls, so a burst of them brings the next one now.
	defer time.AfterFunc(p.killDelay, func() {
		for range p.teamPlan.steps() / 2 {
			p.calls <- struct{}{}
		}
	}).Stop()
	_, err := c.retry(ctx, "AgentMerge", both)
	return err
}

func (p *mergePlan) verify(c *ide, sum *crashStats) {
	for name := range p.coders {
		is(c.t, c.entry(c.list(args{"team": p.team()}), name), done)
		for n := 1; n <= filesPerCoder; n++ {
			equal(c.t, "a merged file", c.w.read(fmt.Sprintf("%s/%s%d", p.name, name, n)), "whole\n")
		}
	}
	sum.merges++
}
