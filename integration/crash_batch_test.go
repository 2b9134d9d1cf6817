package integration

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/integration/internal/scripted"
)

// An itemsPlan is a workload: a batch whose members each run a command that writes their item to a ledger.
type itemsPlan struct {
	*teamPlan
	team   string
	items  []string
	script *script
}

func planItems(round *teamPlan) workload {
	p := &itemsPlan{teamPlan: round, team: round.name + "-items"}
	for n := range 8 {
		p.items = append(p.items, label("item", n))
	}
	p.script = p.w.model.Endless(scripted.Func(func(r *request) reply {
		p.calls <- struct{}{}
		if r.Step > 0 {
			return say("about " + markedItem(r))
		}
		return bash(fmt.Sprintf("echo %s >> %s.ledger; echo %[1]s ran", markedItem(r), p.team))
	}))
	return p
}

func (p *itemsPlan) steps() int { return 2 * len(p.items) }

func (p *itemsPlan) lead(ctx context.Context, c *cluster) error {
	if _, err := c.retry(ctx, "AgentCreate", args{"team": p.team, "name": "all", "prompt": withMarkedItem(p.script), "items": p.items}); err != nil {
		return err
	}
	return c.finish(ctx, p.team, "all")
}

func (p *itemsPlan) verify(c *ide, sum *crashStats) {
	team := c.list(args{"team": p.team})
	equal(c.t, "the entries of "+p.team, names(team), []string{"all"})
	b := is(c.t, c.entry(team, "all"), done)
	equal(c.t, "the batch's steps", b.Usage.Steps, p.steps())
	var want []printedRow
	for i, item := range p.items {
		want = append(want, printedRow{Item: item, Agent: fmt.Sprint("all.", i+1), Status: "done", Response: "about " + item})
		p.verifyMember(item, sum)
	}
	equal(c.t, "the table", printedRows(c.t, c.read(b.ID, "result", 0)), want)
	sum.rows += len(want)
}

// verifyMember holds that an item had one conversation, and that its command ran once, or at most once if its outcome is unknown.
func (p *itemsPlan) verifyMember(item string, sum *crashStats) {
	t := p.w.t
	requests := slices.DeleteFunc(p.script.Requests(), func(r *request) bool { return markedItem(r) != item })
	if len(requests) < 2 || len(requests) > 2+*killsPerRound {
		t.Fatalf("%s of %s took %d model calls", item, p.team, len(requests))
	}
	slices.SortStableFunc(requests, func(a, b *request) int { return len(a.Turns) - len(b.Turns) })
	for i := 1; i < len(requests); i++ {
		extends(t, requests[i], requests[i-1])
	}
	heard := requests[len(requests)-1].Heard()
	runs := strings.Count(p.w.read(p.team+".ledger"), item)
	if unknown := strings.Contains(strings.ToLower(heard), "outcome unknown"); runs > 1 || (runs == 0 && !unknown) {
		t.Errorf("the command of %s of %s ran %d times", item, p.team, runs)
	}
	sum.repeatedCalls += len(requests) - 2
	sum.commands++
}

// A mergedBatchPlan is a workload: a batch whose members write files in worktrees, and which the leader merges.
type mergedBatchPlan struct {
	*teamPlan
	team    string // the batch's team, and the folder that it writes
	request args
	members int
	want    map[string]string // what each file holds after the merge, or "" if it must not be there
}

// writer returns a script that writes a file, and tries again for as long as the outcome is unknown.
func (p *mergedBatchPlan) writer(file func(*request) (path, content string)) *script {
	return p.w.model.Endless(scripted.Func(func(r *request) reply {
		p.calls <- struct{}{}
		if r.Step > 0 && !strings.Contains(strings.ToLower(r.Last().Text), "outcome unknown") {
			return say("written")
		}
		path, content := file(r)
		return bash(fmt.Sprintf("mkdir -p %s && echo %s > %s", p.team, content, path))
	}))
}

func planBatchOfCoders(round *teamPlan) workload {
	p := &mergedBatchPlan{teamPlan: round, team: round.name + "-batch", members: 3, want: map[string]string{}}
	var items []string
	for n := range p.members {
		items = append(items, p.team+"/"+label("file", n))
		p.want[items[n]] = "whole\n"
	}
	job := p.writer(func(r *request) (string, string) { return markedItem(r), "whole" })
	p.request = args{"prompt": withMarkedItem(job), "items": items, "isolation": "worktree", "check": "grep -q whole {item}"}
	return p
}

// planAttempts has each attempt write a file that is named for its model. Only one of those passes the check.
func planAttempts(round *teamPlan) workload {
	p := &mergedBatchPlan{teamPlan: round, team: round.name + "-attempts", members: 3}
	p.want = map[string]string{p.team + "/right": "right\n", p.team + "/wrong": ""}
	job := p.writer(func(r *request) (string, string) { return p.team + "/" + r.Model, r.Model })
	p.request = args{"prompt": job, "attempts": p.members, "model": "openai/wrong,openai/right", "check": "grep -qs right " + p.team + "/*"}
	return p
}

func (p *mergedBatchPlan) steps() int { return 2 * p.members }

func (p *mergedBatchPlan) lead(ctx context.Context, c *cluster) error {
	if _, err := c.retry(ctx, "AgentCreate", with(args{"team": p.team, "name": "all"}, p.request)); err != nil {
		return err
	}
	if err := c.finish(ctx, p.team, "all"); err != nil {
		return err
	}
	for {
		if r, err := c.retry(ctx, "AgentMerge", args{"team": p.team, "agents": "all"}); err != nil || !awaitsChecks(r) {
			return err
		}
	}
}

func (p *mergedBatchPlan) verify(c *ide, sum *crashStats) {
	team := c.list(args{"team": p.team})
	equal(c.t, "the entries of "+p.team, names(team), []string{"all"})
	equal(c.t, "the changes of "+p.team, is(c.t, c.entry(team, "all"), done).Changes, "merged")
	for path, content := range p.want {
		equal(c.t, path, c.w.read(path), content)
	}
	sum.merges++
}
