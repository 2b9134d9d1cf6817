package dashboard

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github.com/mcpsubagents/mcp-subagents/internal/dashboard/markup"
	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/team"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
)

// This file has the cards of agents that cannot go on: for a question, a pause, a failure, a stop, or the lack of a process.

func questionID(m *db.Message) string { return fmt.Sprint("question-", m.ID) }

// questions shows open questions, each with a form for its answer. An answer that came too late is shown too, so that it is not lost.
func (p *page) questions(ctx context.Context, open db.Some[db.Message]) g.Node {
	refused := p.notice.form
	isItsQuestion := func(m *db.Message) bool { return refused.Get("after") == strconv.FormatInt(m.ID, 10) }
	return g.Group{
		cards(open, "question", func(m *db.Message) g.Node { return p.question(ctx, m) }),
		g.If(refused.Has("answers") && !slices.ContainsFunc(open.First, isItsQuestion), h.Article(h.ID("unsent"), h.Class("need stopped"),
			h.Header(h.H2(plain("Your answer was not sent")), copyButton(refused.Get("content"))),
			h.Div(h.Class("prose"), plain(refused.Get("content"))),
		)),
	}
}

func (p *page) question(ctx context.Context, m *db.Message) g.Node {
	const size = 16 << 10
	form := "answer-" + questionID(m)
	return p.needCard(ctx, questionID(m), "question running", m.Team,
		g.Group{agentLink(m.Sender, m.SenderName), plain(" has a question")},
		viewLink(m.Sender, team.TranscriptView, "#end", "Transcript"),
		markup.Markdown(text.Head(m.Content, size)),
		g.If(len(m.Content) > size, h.P(h.Class("cut"), plain("Cut here. "),
			h.A(h.Href(address{agent: m.Sender, view: team.MessagesView}.textURL()), plain("Read it all as plain text")))),
		p.form(form, h.Class("answer"), hidden("agent", m.Sender), hidden("after", strconv.FormatInt(m.ID, 10)), hidden("answers", "true"),
			p.textBox(form, "content", h.Rows("1"), h.Required(), h.Placeholder("Your answer"), h.Aria("label", "Your answer")),
			button("primary", sayAction, "Answer", h.Title("Ctrl+Enter")),
		),
	)
}

// halted shows why an agent is paused, has failed or was stopped, and offers to make it go on.
func (p *page) halted(ctx context.Context, a *db.Agent) g.Node {
	var controls g.Group
	switch {
	case a.Reason == journal.Expired:
	case a.Status == db.Failed:
		// An agent's own page shows its failure for as long as it stands, and so has nothing to dismiss.
		dismiss := g.If(p.team.Team == nil, p.agentForm(a, "", dismissAction, "Dismiss"))
		controls = g.Group{p.agentForm(a, "primary", retryAction, "Retry"), dismiss, span("muted", "Retry sends it a message to try again.")}
	case a.Status == db.Paused:
		stop := p.form("stop-"+a.ID, hidden("agent", a.ID), button("danger", stopAction, "Stop"))
		controls = g.Group{p.agentForm(a, "primary", resumeAction, "Resume"), g.If(p.team.Team == nil, stop),
			span("muted", "Resume sends it a message to go on.")}
	default:
		controls = g.Group{p.agentForm(a, "", resumeAction, "Resume")}
	}
	return p.needCard(ctx, "halted-"+a.ID, "halted "+string(a.Status), a.Team,
		g.Group{agentLink(a.ID, a.Name), plain(" " + reasonWords(a.Reason))},
		viewLink(a.ID, team.TranscriptView, "#end", "Transcript"),
		h.Div(h.Class("prose"), plain(explain(a.Problem))),
		g.If(len(controls) > 0, decisions(controls)),
	)
}

// stalls says, for each workspace in a scope whose agents no process runs, why that is and how to start one.
func (p *page) stalls(ctx context.Context, scope db.Scope) (g.Group, error) {
	stalls, active, err := p.Team.Stalls(ctx, p.person, scope, p.processes)
	if active {
		p.pollInterval = min(p.pollInterval, time.Second) // Nothing announces the death of a process.
	}
	return g.Map(stalls, func(stall team.Stall) g.Node {
		a, obstacle := stall.Agent, stall.Obstacle
		if obstacle == nil && p.Woken != nil && !p.Team.Workspaces.Config.Detach {
			obstacle = errors.New("DETACH is off")
		}
		var next g.Node
		if obstacle != nil {
			next = h.Div(h.Class("prose"), plain("None was started: "+explain(obstacle)))
		} else if p.Woken != nil {
			next = decisions(p.form("run-"+a.ID, hidden("agent", a.ID), button("primary", runAction, "Run them in the background")))
		}
		return h.Article(h.ID("stall-"+a.Team), h.Class("need stall paused"),
			h.Header(h.H2(h.B(plain("Nothing is running")), plain(" in "+p.displayPath(a.Workspace)))),
			h.P(plain("Its agents wait for a process to run them: open the workspace in your IDE, or run "),
				h.Code(plain("mcp-subagents worker")), plain(". No work is lost.")),
			next,
		)
	}), err
}
