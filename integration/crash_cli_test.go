package integration

import (
	"context"
	"fmt"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/integration/internal/scripted"
)

// An agentCLIPlan is a workload: a worker on an agent CLI runs commands that each write their mark to a ledger. Its model
// asks for a command until it is told that the call was made, so a session that forgets a call makes it twice.
type agentCLIPlan struct {
	*teamPlan
	team   string
	marks  []string
	script *script
}

func planAgentCLI(round *teamPlan) workload {
	p := &agentCLIPlan{teamPlan: round, team: round.name + "-cli", marks: []string{label("deed", 1), label("deed", 2), label("deed", 3)}}
	p.script = p.w.model.Endless(scripted.Func(func(r *request) reply {
		p.calls <- struct{}{}
		for _, mark := range p.marks {
			if !strings.Contains(r.Heard(), mark) {
				return scriptedAgent().ours("Bash", args{"command": fmt.Sprintf("echo %s | tee -a %s.ledger", mark, p.team)})
			}
		}
		return say("All deeds are done.")
	}))
	return p
}

func (p *agentCLIPlan) steps() int { return len(p.marks) + 1 }

func (p *agentCLIPlan) lead(ctx context.Context, c *cluster) error {
	if _, err := c.retry(ctx, "AgentCreate", args{"team": p.team, "name": "doer", "model": "mine", "prompt": p.script}); err != nil {
		return err
	}
	return c.finish(ctx, p.team, "doer")
}

func (p *agentCLIPlan) verify(c *ide, sum *crashStats) {
	doer := is(c.t, c.entry(c.list(args{"team": p.team}), "doer"), done)
	contains(c.t, c.read(doer.ID, "result", 0), "All deeds are done.")
	ledger, missing := p.w.read(p.team+".ledger"), 0
	for _, mark := range p.marks {
		runs := strings.Count(ledger, mark)
		if runs > 1 {
			c.t.Errorf("%s of %s ran %d times", mark, p.team, runs)
		}
		if runs == 0 {
			missing++
		}
		sum.cliCommands += runs
	}
	if unknown := strings.Count(strings.ToLower(c.read(doer.ID, "transcript", 0)), "outcome unknown"); missing > unknown {
		c.t.Errorf("%d commands of %s never ran, but only %d outcomes are unknown", missing, p.team, unknown)
	}
}
