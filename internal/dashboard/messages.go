package dashboard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/team"
)

// messages lists a page of the messages of the page's agent, or of its whole team. It opens at the latest.
func (p *page) messages(ctx context.Context) (g.Node, error) {
	list, err := p.Team.Messages(ctx, p.person, p.team.Name, p.at.agent, p.paging(), enoughFor(passageSize))
	if len(list.Rows) == 0 {
		return empty("No messages yet. Yours are sent as the leader's."), err
	}
	return g.Group{
		p.pageLink("earlier", "Earlier messages", list.Number+1, list.Pages),
		h.Ol(h.ID("log"), g.Map(list.Rows, messageCard)),
		p.pageLink("later", "Later messages", list.Number-1, list.Pages),
		g.If(list.Number == 1, h.Div(h.ID("end"))),
	}, err
}

func messageCard(m *db.Message) g.Node {
	class := "card speech"
	if m.Sender == db.Leader {
		class += " incoming"
	}
	whole := address{agent: cmp.Or(m.Sender, m.Recipient), view: team.MessagesView}
	return h.Li(h.ID(fmt.Sprint("message-", m.ID)), h.Class(class),
		h.Header(agentLink(m.Sender, m.SenderName), plain(" to "), agentLink(m.Recipient, m.RecipientName),
			g.If(!m.Taken, span("type", "unread")), timestamp(m.CreatedAt), copyIfWhole(m.Content, passageSize)),
		formatted(m.Content, passageSize, whole),
	)
}

// composer is the form for a message to the page's agent, or to its whole team.
func (p *page) composer(ctx context.Context, prompt string) g.Node {
	const id = "composer"
	last, err := p.Team.LastSent(ctx, p.team.ID, p.at.agent)
	return p.form(id, g.If(err == nil, hidden("after", strconv.FormatInt(last, 10))),
		p.textBox(id, "content", h.Rows("1"), h.Required(), h.Placeholder(prompt), h.Aria("label", prompt)),
		button("primary", sayAction, "Send", h.Title("Ctrl+Enter")),
	)
}

// say sends a message to the subject, or else to the page's whole team. The field "after" is the last message that the form
// came after, which for an answer is its question.
func (s *submission) say(ctx context.Context) error {
	request := team.SayRequest{Content: s.text("content")}
	var teamID string
	switch {
	case s.subject != nil:
		teamID, request.To = s.subject.Team, s.subject.ID
	case s.team.Team == nil:
		return errNotFound
	case s.team.Unfinished == 0:
		return errors.New("every agent has finished, so nothing was sent. Write to one on its own page to wake it")
	default:
		teamID, request.Team = s.team.ID, s.team.Name
	}
	person := s.person
	after, err := strconv.ParseInt(s.fields.Get("after"), 10, 64)
	if err == nil {
		person = person.If(s.Team.NotSentSince(teamID, request.To, after, request.Content))
	}
	if s.fields.Has("answers") {
		person = person.If(team.StillAsks(request.To, after))
	}
	if _, err = s.Team.Say(ctx, person, request); errors.Is(err, team.ErrSentAlready) {
		s.did = saidBefore
		return nil
	}
	return s.woken(err)
}
