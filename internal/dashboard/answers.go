package dashboard

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"strings"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github.com/mcpsubagents/mcp-subagents/internal/dashboard/markup"
	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/team"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
)

// These name the texts of an overview as the part of an address. An earlier answer is named by the number of its run.
const (
	answerPart = "answer"
	taskPart   = "task"
)

const earlierPerPage = 5

// conversation shows what an agent is writing, what it has answered, newest first, and what it was asked.
func (p *page) conversation(ctx context.Context) (g.Node, error) {
	a := p.agent
	from := math.MaxInt32
	if p.at.page > 0 { // here it is a run, so that a page stays as it is when more answers come
		from = p.at.page
	}
	earlier, err := p.Team.EarlierAnswers(ctx, p.person, a.ID, from, earlierPerPage+1, enoughFor(proseSize))
	nodes := g.Group{p.underWay(), p.answer(proseSize, p.at.inPart(answerPart))}
	for i, answer := range earlier {
		if i == earlierPerPage {
			older := p.at
			older.page = answer.Run
			nodes = append(nodes, h.P(h.A(h.Class("button"), h.Href(older.url()), plain("Older answers"))))
			break
		}
		nodes = append(nodes, earlierAnswer(answer, proseSize, p.at.inPart(strconv.Itoa(answer.Run))))
	}
	return append(nodes, textCard("assignment", "Task", a.Assignment, proseSize, p.at.inPart(taskPart))), err
}

// wholeText shows only the text of the overview that is the address's part, with room for all of it.
func (p *page) wholeText(ctx context.Context) (g.Node, error) {
	back, transcript := backLink(p.at.inView("").url(), "Back to the overview"), p.at.inView(team.TranscriptView)
	switch p.at.part {
	case answerPart:
		return g.Group{back, p.answer(wholeSize, p.at.inView(team.ResultView))}, nil
	case taskPart:
		profile, err := p.Team.Profile(ctx, p.person, p.agent.ID, enoughFor(wholeSize))
		return g.Group{back, textCard("assignment", "Task", profile.Assignment, wholeSize, transcript)}, err
	}
	run, _ := strconv.ParseUint(p.at.part, 10, 31)
	found, err := p.Team.EarlierAnswers(ctx, p.person, p.agent.ID, int(run), 1, enoughFor(wholeSize))
	if err != nil {
		return nil, err
	}
	if len(found) == 0 || found[0].Run != int(run) {
		return nil, errNotFound
	}
	return g.Group{back, earlierAnswer(found[0], wholeSize, transcript)}, nil
}

// answer shows the agent's response and, where it was asked for data, that data. A batch's table has a view of its own.
func (p *page) answer(size int, whole address) g.Node {
	a := p.agent
	var nodes g.Group
	if !a.IsBatch() && strings.TrimSpace(a.Response) != strings.TrimSpace(string(a.Output)) {
		title := "Answer"
		if a.Status != db.Done {
			title = "What it has said so far"
		}
		nodes = append(nodes, textCard("response", title, a.Response, size, whole))
	}
	if a.Output != nil {
		nodes = append(nodes, card("output", "Output", listing("json", indented(a.Output), size, whole)))
	}
	return nodes
}

func earlierAnswer(answer *db.Answer, size int, whole address) g.Node {
	return textCard(fmt.Sprint("answer-", answer.Run), "Earlier answer", answer.Text, size, whole, timestamp(answer.At))
}

// textCard shows a text as Markdown under a title, or nothing if it is empty.
func textCard(id, title, s string, size int, whole address, details ...g.Node) g.Node {
	if s == "" {
		return nil
	}
	return h.Section(h.ID(id), h.Class("card text"),
		h.Header(h.H2(plain(title)), g.Group(details), copyIfWhole(s, size)), formatted(s, size, whole))
}

func indented(value json.RawMessage) string {
	var out bytes.Buffer
	if json.Indent(&out, value, "", "  ") != nil {
		return string(value)
	}
	return out.String()
}

// underWay shows the reply that the agent is writing, or else its activity.
func (p *page) underWay() g.Node {
	a := p.agent
	switch {
	case p.stalled(a.Agent) || isRetrying(a.Agent) || a.Status == db.NeedsApproval:
		return nil
	case a.Draft.Text == "":
		return g.If(a.Activity != "", card("now", "Now", h.P(h.Class("activity"), plain(a.Activity))))
	case a.Draft.Start > 0: // without its start, there is no telling what is code
		return card("now", "Writing", h.Div(h.Class("prose"), plain("…"+a.Draft.Text)))
	}
	return card("now", "Writing", markup.Markdown(a.Draft.Text))
}

func isRetrying(a *db.Agent) bool { return strings.HasPrefix(a.Activity, journal.Retrying) }

// retryNotice says that the agent's model call has failed, why, and when it is made again.
func (p *page) retryNotice() g.Node {
	a := p.agent.Agent
	return g.If(isRetrying(a) && !p.stalled(a), h.Div(h.ID("retry"), h.Class("callout paused"), h.Role("status"),
		h.B(plain("Its provider is in trouble")), h.Div(h.Class("prose"), plain(a.Activity))))
}
