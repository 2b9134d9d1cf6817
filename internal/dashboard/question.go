package dashboard

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github.com/mcpsubagents/mcp-subagents/internal/dashboard/markup"
	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/team"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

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
		p.viewLink(m.Sender, team.TranscriptView, "Transcript"),
		markup.Markdown(text.Head(m.Content, size)),
		g.If(len(m.Content) > size, h.P(h.Class("cut"), plain("Cut here. "),
			h.A(h.Href(address{agent: m.Sender, view: team.MessagesView}.textURL()), plain("Read it all as plain text")))),
		p.form(form, h.Class("answer"), hidden("agent", m.Sender), hidden("after", strconv.FormatInt(m.ID, 10)), hidden("answers", "true"),
			p.textBox(form, "content", h.Rows("1"), h.Required(), h.Placeholder("Your answer"), h.Aria("label", "Your answer")),
			button("primary", sayAction, "Answer", h.Title("Ctrl+Enter")),
		),
	)
}
