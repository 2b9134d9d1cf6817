package dashboard

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/tidwall/gjson"
	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/team"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

const entriesPerPage = 100

// transcript shows one page of the conversation. It opens at the last page, which grows to twice the usual size
// before it is split, so that it never turns nearly empty while someone reads it.
func (p *page) transcript(ctx context.Context) (g.Node, error) {
	entries := p.agent.Entries
	if p.agent.IsBatch() {
		return empty(p.agent.Name + " is a batch. Each of its members has a transcript, and its overview links to them."), nil
	}
	if entries == 0 {
		return empty(p.agent.Name + " has not started yet."), nil
	}
	count := max(1, entries/entriesPerPage)
	n := count
	to := entries
	if p.at.page > 0 && p.at.page < count {
		n = p.at.page
		to = n * entriesPerPage
	}
	passages, err := p.Team.Excerpt(ctx, p.person, "", p.at.agent, (n-1)*entriesPerPage, to)
	return g.Group{
		h.Div(h.Class("toolbar"), h.A(h.Href(p.at.textURL()), plain("Whole transcript as plain text")), p.pager(n, count)),
		h.Ol(h.ID("log"), g.Map(passages, func(passage team.ExcerptLine) g.Node { return h.Li(h.ID("at-"+passage.Key), p.passage(passage)) })),
		g.If(n == count && p.agent.Draft.Text != "", p.underWay()),
		h.Div(h.ID("end")),
	}, err
}

func (p *page) passage(passage team.ExcerptLine) g.Node {
	body := func(class string) g.Node { return clipped(class, passage.Text, passageSize, p.at) }
	switch passage.Kind {
	case team.CallLine:
		return p.call(passage)
	case team.ReplyLine:
		flaw := g.If(passage.Subject != "", span("type", label(passage.Subject)))
		return g.Group{h.Class("card speech"), h.Header(h.B(plain(p.agent.Name)), flaw, timestamp(passage.At)), body("prose")}
	case team.MessageLine:
		return g.Group{h.Class("card speech incoming"), h.Header(h.B(plain(capitalized(passage.Subject)))), body("prose")}
	case team.CheckLine:
		return collapsible("Check", passage.Text, outcome(&passage.Line), false, body("code"))
	case team.SystemLine:
		return collapsible("System prompt", passage.Text, nil, false, body("code"))
	default:
		return collapsible(label(passage.Kind), passage.Text, nil, false, body("code"))
	}
}

// call shows a tool call with its result. One that waits for the reader's approval is open.
func (p *page) call(call team.ExcerptLine) g.Node {
	var preview string
	var content g.Group
	for i, argument := range arguments(call.Text) {
		if i == 0 || slices.Contains([]string{"file_path", "command", "pattern", "name", "subject"}, argument.name) {
			preview = argument.value
		}
		content = append(content, h.H3(plain(text.Line(argument.name, 80))), clipped("code", argument.value, passageSize, p.at))
	}
	if call.Result != nil {
		content = append(content, h.H3(plain("Result")), clipped("code", call.Result.Text, passageSize, p.at))
	}
	return collapsible(text.Line(call.Subject, 80), preview, outcome(call.Result), call.Result == nil && p.agent.Status == db.NeedsApproval, content)
}

func outcome(result *team.Line) g.Node {
	if result == nil {
		return span("type", "no result")
	}
	return g.If(result.Failed, span("badge failed", "Failed"))
}

// collapsible is a collapsed section whose heading has a title, a one-line preview and a badge.
func collapsible(title, preview string, mark g.Node, open bool, content g.Node) g.Node {
	return h.Details(h.Class("fold"), g.If(open, g.Group{g.Attr("open"), h.Data("waits", "")}),
		h.Summary(h.B(plain(title)), span("gist", text.Line(preview, 200)), mark), content)
}

type argument struct{ name, value string }

// arguments returns a call's arguments in the model's order, with strings unquoted. If the call is not a JSON object,
// or has too many fields to read, it comes back whole as one argument.
func arguments(call string) (all []argument) {
	const limit = 20
	whole := []argument{{"arguments", call}}
	fields := gjson.Parse(call)
	if !fields.IsObject() || !json.Valid([]byte(call)) {
		return whole
	}
	for name, field := range fields.ForEach {
		if len(all) == limit {
			return whole
		}
		value := field.Raw
		_ = json.Unmarshal([]byte(value), &value) // changes only a string
		all = append(all, argument{name.Str, value})
	}
	return all
}
