package dashboard

import (
	"cmp"
	"context"
	"fmt"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/team"
)

// messages lists a page of the messages of the page's agent, or of its whole team. It opens at the latest.
func (p *page) messages(ctx context.Context) (g.Node, error) {
	list, err := p.Team.Messages(ctx, p.person, p.team.Name, p.at.agent, p.paging(), passageSize+1)
	if len(list.Rows) == 0 {
		return empty("No messages yet. Yours are sent as the leader's."), err
	}
	link := func(id string, to int, name string) g.Node {
		target := p.at
		target.page = to
		return g.If(to >= 1 && to <= list.Pages, h.A(h.ID(id), h.Class("button"), h.Href(target.url()), plain(name)))
	}
	return g.Group{
		link("earlier", list.Number+1, "Earlier messages"),
		h.Ol(h.ID("log"), g.Map(list.Rows, messageCard)),
		link("later", list.Number-1, "Later messages"),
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
