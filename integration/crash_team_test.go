package integration

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/integration/internal/scripted"
)

// A teamPlan is a workload: a random team whose members run commands, keep tasks, message each other and the leader,
// depend on each other and delegate. Each of those acts carries a unique mark, by which verify counts its effects.
type teamPlan struct {
	w      *world
	random *rand.Rand
	name   string
	calls  chan<- struct{} // told of each model call
	marks  int

	workers  []*member // the leader's, in order of creation
	members  []*member // with their children
	inbox    string    // the messages and results that the leader was handed
	unmarked string    // the messages in those answers which said that they would come again
}

type member struct {
	name, id  string
	script    *script
	steps     int
	dependsOn []*member
	children  []*member

	commands, tasks, toLeader []string            // marks
	mail                      map[string][]string // by sender, the marks that it must hear, in order
	maybeMail                 []string            // the marks whose sending was not acknowledged
}

func (m *member) result() string { return "the result of " + m.name + "." }

func planTeam(w *world, random *rand.Rand, name string, calls chan<- struct{}) *teamPlan {
	p := &teamPlan{w: w, random: random, name: name, calls: calls}
	for range 4 {
		m := p.planMember(5, true)
		for _, earlier := range p.workers {
			if random.IntN(4) == 0 {
				m.dependsOn = append(m.dependsOn, earlier)
			}
		}
		p.workers = append(p.workers, m)
	}
	return p
}

func (p *teamPlan) mark(kind string) string {
	p.marks++
	return label(kind, p.marks)
}

func (p *teamPlan) planMember(acts int, delegates bool) *member {
	m := &member{name: p.mark("member"), steps: acts + 1, mail: map[string][]string{}}
	var replies []reply
	for range acts {
		r := p.planAct(m, reply{}, delegates)
		if p.random.IntN(3) == 0 {
			r = p.planAct(m, r, delegates)
		}
		replies = append(replies, r)
	}
	replies = append(replies, say(m.result())) // also the answer to every message that wakes it
	m.script = p.w.model.Endless(scripted.Func(func(r *request) reply {
		p.calls <- struct{}{}
		return replies[min(r.Step, acts)]
	}))
	p.members = append(p.members, m)
	return m
}

// planAct adds one call to a reply. A team sends too few messages to reach the bound on waking.
func (p *teamPlan) planAct(m *member, r reply, delegates bool) reply {
	switch roll := p.random.IntN(10); {
	case roll < 2 && len(p.workers) > 0 && p.marks < 40:
		mark := p.mark("word")
		peer := p.workers[p.random.IntN(len(p.workers))]
		peer.mail[m.name] = append(peer.mail[m.name], mark)
		return r.And("TeamSay", args{"to": peer.name, "content": mark})
	case roll == 2:
		m.toLeader = append(m.toLeader, p.mark("news"))
		return r.And("TeamSay", args{"to": "leader", "content": m.toLeader[len(m.toLeader)-1]})
	case roll == 3:
		m.tasks = append(m.tasks, p.mark("task"))
		return r.And("TaskCreate", args{"subject": m.tasks[len(m.tasks)-1]})
	case roll == 4 && delegates:
		child := p.planMember(2, false)
		m.children = append(m.children, child)
		return r.And("AgentCreate", args{"name": child.name, "prompt": child.script, "wait_seconds": longWait * p.random.IntN(2)})
	case roll == 5:
		return r.And("Glob", args{"pattern": p.mark("nothing")})
	}
	mark := p.mark("deed")
	m.commands = append(m.commands, mark)
	return r.And("Bash", args{"command": fmt.Sprintf("echo %s >> %s.ledger; echo %[1]s ran", mark, p.name)})
}

func (p *teamPlan) steps() (n int) {
	for _, m := range p.members {
		n += m.steps
	}
	return n
}

func (p *teamPlan) lead(ctx context.Context, c *cluster) error {
	var all []string
	for _, m := range p.workers {
		var dependencies []string
		for _, d := range m.dependsOn {
			dependencies = append(dependencies, d.name)
		}
		r, err := c.retry(ctx, "AgentCreate", args{"team": p.name, "name": m.name, "prompt": m.script, "depends_on": dependencies})
		if err != nil {
			return err
		}
		created, _ := p.collectMail(r).Agent(m.name)
		m.id = created.ID
		all = append(all, m.name)
	}
	for _, m := range slices.Concat(p.workers, p.workers) {
		mark := p.mark("order")
		r, acknowledged, err := c.try(ctx, "TeamSay", args{"team": p.name, "to": m.name, "content": mark})
		if err != nil {
			return err
		}
		p.collectMail(r)
		if acknowledged {
			m.mail["leader"] = append(m.mail["leader"], mark)
		} else {
			m.maybeMail = append(m.maybeMail, mark)
		}
	}
	var last report
	for len(last.Agents) == 0 || slices.ContainsFunc(last.Agents, func(a agent) bool { return !a.Finished() }) {
		r, err := c.retry(ctx, "AgentWait", args{"team": p.name, "agents": all, "wait_seconds": 5})
		if err != nil {
			return fmt.Errorf("%s did not end: %w\n%s", p.name, err, last.Text)
		}
		last = p.collectMail(r)
	}
	// What a killed server had not finished writing is still to come.
	for len(last.Agents)+len(last.Messages) > 0 {
		r, err := c.retry(ctx, "AgentWait", args{"team": p.name, "wait_seconds": longWait})
		if err != nil {
			return err
		}
		last = p.collectMail(r)
	}
	return nil
}

func (p *teamPlan) collectMail(r report) report {
	for _, m := range r.Messages {
		p.inbox += m.Content + "\n"
		if strings.Contains(notes(r), "could not be marked as delivered") {
			p.unmarked += m.Content + "\n"
		}
	}
	for _, a := range r.Agents {
		p.inbox += a.Response + "\n"
	}
	return r
}

func (p *teamPlan) verify(ide *ide, sum *crashStats) {
	t, team := p.w.t, ide.list(args{"team": p.name})
	equal(t, "members of "+p.name, len(team.Agents), len(p.members))
	for _, m := range p.members {
		a := is(t, ide.entry(team, m.name), done)
		if m.id != "" {
			equal(t, "the id that was acknowledged", a.ID, m.id)
		}
		contains(t, ide.read(a.ID, "result", 0), m.result())
		onceInOrder(t, ide.read(a.ID, "tasks", 0), m.tasks...)
		onceInOrder(t, ide.read(a.ID, "messages", 0), m.toLeader...)
		p.verifyModelCalls(m, a, sum)
		p.verifyMail(m, sum)
		p.verifyCommands(m, sum)
		sum.agents++
	}
}

// verifyModelCalls holds that the conversation only grew, and that each kill cost at most one call.
func (p *teamPlan) verifyModelCalls(m *member, a agent, sum *crashStats) {
	// A request that a dying server sent may be seen after its successor's.
	requests := m.script.Requests()
	slices.SortStableFunc(requests, func(a, b *request) int { return len(a.Turns) - len(b.Turns) })
	for i := 1; i < len(requests); i++ {
		extends(p.w.t, requests[i], requests[i-1])
	}
	equal(p.w.t, m.name+"'s steps", a.Usage.Steps, requests[len(requests)-1].Step+1)
	repeated := len(requests) - a.Usage.Steps
	sum.repeatedCalls += repeated
	if repeated > *killsPerRound {
		p.w.t.Errorf("%s of %s made the model calls %v", m.name, p.name, steps(m.script))
	}
}

// longest returns the request that holds a script's whole conversation.
func longest(s *script) *request {
	return slices.MaxFunc(s.Requests(), func(a, b *request) int { return len(a.Turns) - len(b.Turns) })
}

func (p *teamPlan) verifyMail(m *member, sum *crashStats) {
	t, heard := p.w.t, longest(m.script).Heard()
	for _, marks := range m.mail {
		onceInOrder(t, heard, marks...)
		sum.messages += len(marks)
	}
	for _, mark := range slices.Concat(m.maybeMail, m.toLeader) {
		if strings.Count(heard, mark) > 1 {
			t.Errorf("%s of %s arrived twice", mark, p.name)
		}
	}
	// No kill may lose the leader a message. One that falls between an answer's write and its confirmation repeats it.
	for _, mark := range m.toLeader {
		if times := strings.Count(p.inbox, mark); times < 1 || times > 1+*killsPerRound+strings.Count(p.unmarked, mark) {
			t.Errorf("%s of %s reached the leader %d times", mark, p.name, times)
		}
	}
	if slices.Contains(p.workers, m) {
		contains(t, p.inbox, m.result())
	}
	for _, other := range slices.Concat(m.dependsOn, m.children) {
		contains(t, heard, other.result())
	}
}

// verifyCommands holds that a command ran once if the model got its output, and otherwise at most once, in which case
// the model was told that the outcome is unknown. No other call's outcome may be unknown.
func (p *teamPlan) verifyCommands(m *member, sum *crashStats) {
	ledger := p.w.read(p.name + ".ledger")
	heard := longest(m.script).Heard()
	unanswered := 0
	for _, mark := range m.commands {
		runs, answered := strings.Count(ledger, mark), strings.Contains(heard, mark+" ran")
		if runs > 1 || (answered && runs == 0) {
			p.w.t.Errorf("%s of %s ran %d times", mark, p.name, runs)
		}
		if !answered {
			unanswered++
		}
	}
	equal(p.w.t, m.name+"'s unknown outcomes", strings.Count(strings.ToLower(heard), "outcome unknown"), unanswered)
	sum.commands += len(m.commands)
	sum.unknownOutcomes += unanswered
}
