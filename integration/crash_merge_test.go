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
	team   string // the coders' team, and the folder that they write
	coders map[string]*script
	// killDelay is how long after the start of the merge the next kill comes.
	killDelay time.Duration
}

const filesPerCoder = 12

var coderNames = []string{"left", "right"}

func planMerge(team *teamPlan) workload { return planCoders(team, team.name+"-coders") }

func planCoders(round *teamPlan, team string) *mergePlan {
	p := &mergePlan{teamPlan: round, team: team, coders: map[string]*script{}}
	p.killDelay = time.Duration(p.random.Int64N(int64(400 * time.Millisecond)))
	for _, name := range coderNames {
		// The command is safe to run again, and is repeated for as long as its outcome is unknown.
		write := bash(fmt.Sprintf("mkdir -p %s && for n in $(seq %d); do echo whole > %[1]s/%[3]s$n; done && echo written", team, filesPerCoder, name))
		p.coders[name] = p.w.model.Endless(scripted.Func(func(r *request) reply {
			if strings.Contains(r.Last().Text, "written\nExit code 0") {
				return say("written")
			}
			return write
		}))
	}
	return p
}

func (p *mergePlan) steps() int { return 0 }

// files returns the paths that a coder writes.
func (p *mergePlan) files(coder string) (paths []string) {
	for n := 1; n <= filesPerCoder; n++ {
		paths = append(paths, fmt.Sprintf("%s/%s%d", p.team, coder, n))
	}
	return paths
}

// code runs the coders to their end.
func (p *mergePlan) code(ctx context.Context, c *cluster) error {
	for name, job := range p.coders {
		if _, err := c.retry(ctx, "AgentCreate", args{"team": p.team, "name": name, "prompt": job, "isolation": "worktree"}); err != nil {
			return err
		}
	}
	return c.finish(ctx, p.team, coderNames...)
}

func (p *mergePlan) lead(ctx context.Context, c *cluster) error {
	if err := p.code(ctx, c); err != nil {
		return err
	}
	// Kills are counted off in model calls, so a burst of them brings the next one now.
	defer time.AfterFunc(p.killDelay, func() {
		for range p.teamPlan.steps() / 2 {
			p.calls <- struct{}{}
		}
	}).Stop()
	_, err := c.retry(ctx, "AgentMerge", args{"team": p.team, "agents": coderNames})
	return err
}

func (p *mergePlan) verify(c *ide, sum *crashStats) {
	for name := range p.coders {
		is(c.t, c.entry(c.list(args{"team": p.team}), name), done)
		for _, path := range p.files(name) {
			equal(c.t, "a merged file", c.w.read(path), "whole\n")
		}
	}
	sum.merges++
}
