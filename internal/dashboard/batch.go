package dashboard

import (
	"cmp"
	"context"
	"fmt"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github.com/mcpsubagents/mcp-subagents/internal/batch"
	"github.com/mcpsubagents/mcp-subagents/internal/dashboard/markup"
	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/team"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

// cellSize is how many bytes a table shows of an item or an answer.
const cellSize = 400

// batchView shows the page's batch: its attempts side by side, or else its progress and a page of its table.
func (p *page) batchView(ctx context.Context) (g.Node, error) {
	clock, err := p.clock(ctx)
	if err != nil {
		return nil, err
	}
	switch b := p.agent.Batch; {
	case b.Total == 0 && p.agent.Finished:
		return empty("It had no items, so no worker was started."), nil
	case b.Total == 0:
		return empty("It has no items so far."), nil
	case b.Kind == db.OfAttempts:
		return p.attempts(ctx, clock)
	}
	table, err := p.Team.Table(ctx, p.person, p.agent.ID, p.rowFilter(), p.paging(), enoughFor(cellSize))
	if err != nil {
		return nil, err
	}
	choices := itemChoices(table.ByState)
	download := h.A(h.ID("download"), h.Class("button"), h.Href(p.csvURL()), g.Attr("download"), plain("Download CSV"),
		h.Title("The "+counted(table.Total, "row")+" that match, with nothing cut"))
	head := g.Group{progress(p.agent.Batch, choices), p.filters("Find in items and answers", choices, download)}
	if table.Total == 0 {
		return append(head, empty("No item matches.")), nil
	}
	return append(head,
		h.Table(h.ID("items"), h.Class("card rows"),
			h.THead(h.Tr(
				column("number", plain("#")), column("item", plain("Item")), column("state", plain("Status")),
				column("outcome", plain("Answer")), column("figure time", plain("At work")), column("figure cost", plain("Cost")),
			)),
			h.TBody(g.Map(table.Rows, func(row *team.Row) g.Node { return p.itemRow(row, clock) })),
		),
		listFooter(p, table.Page),
	), nil
}

func (p *page) rowFilter() db.RowFilter {
	return db.RowFilter{State: db.ItemState(p.at.status), Search: p.at.search}
}

func itemChoices(counts map[db.ItemState]int) (choices []choice) {
	add := func(state db.ItemState, name string) {
		choices = append(choices, choice{string(state), name, counts[state]})
	}
	add(db.ItemDone, "Done")
	add(db.ItemFailed, "Failed or stopped")
	add(db.ItemStarted, "Under way")
	add(db.ItemWaiting, "Waiting")
	add(db.ItemSkipped, "Skipped")
	return choices
}

// progress is a bar with a part for each state. The filters below it have the same counts in words.
func progress(b db.Batch, choices []choice) g.Node {
	var parts g.Group
	var start float64
	for _, c := range choices {
		width := 100 * float64(c.count) / float64(b.Total)
		parts = append(parts, g.El("rect", h.Class(c.status), share("x", start), share("width", width)))
		start += width
	}
	return h.Section(h.ID("progress"), h.Class("card"), h.Aria("label", "Progress"),
		h.P(h.B(plain(number(b.Done)+" of "+number(b.Total)+" done")),
			g.If(b.Failed > 0, span("muted", ", "+number(b.Failed)+" failed")),
			span("count", fmt.Sprint(100*(b.Done+b.Failed)/b.Total, "% finished"))),
		h.SVG(h.Class("meter"), h.Aria("hidden", "true"), parts),
	)
}

func (p *page) itemRow(row *team.Row, clock team.Clock) g.Node {
	position, state, answer := plain(number(row.Position)), badge(row.Status), answerValue(row.Answer)
	var worked, spent string
	if a := row.Member; a != nil {
		position = h.A(h.Href(address{agent: a.ID}.url()), h.Aria("label", a.Name), position)
		worked, spent = atWork(clock.Of(a), a), agentCost(a.Usage)
		if a.Status == row.Status { // and not one that waits to be run again
			p.pollFor(a)
			state = p.state(a)
		}
		if a.Activity != "" && !p.stalled(a) {
			answer = h.Div(h.Class("value activity muted"), plain(a.Activity))
		}
	}
	if row.Problem.Cause != "" {
		answer = h.Div(h.Class("value muted"), plain(text.Line(explain(row.Problem), cellSize)))
	}
	return h.Tr(h.ID(fmt.Sprint("item-", row.Position)),
		cell("number", position), cell("item", value(row.Item)), cell("state", state), cell("outcome", answer),
		cell("figure time", plain(worked)), cell("figure cost", plain(spent)),
	)
}

// answerValue is value for an answer, whose text is Markdown.
func answerValue(v batch.Item) g.Node {
	if len(v.Fields()) > 0 {
		return value(v)
	}
	return h.Div(h.Class("value"), markup.Markdown(text.Shorten(v.String(), cellSize)))
}

// value shows the start of an item or an answer, with a line for each field of an object.
func value(v batch.Item) g.Node {
	const mostFields = 4
	fields := v.Fields()
	if len(fields) == 0 {
		return h.Div(h.Class("value"), plain(text.Line(v.String(), cellSize)))
	}
	return h.Div(h.Class("pairs"),
		g.Map(fields[:min(len(fields), mostFields)], func(field batch.Field) g.Node {
			return h.P(span("muted", text.Line(field.Name, 40)), plain(" "+cmp.Or(text.Line(field.Value, cellSize/2), "–")))
		}),
		g.If(len(fields) > mostFields, h.P(h.Class("muted"), plain("…"))),
	)
}

// csvURL is where the rows of the page's batch that pass its filters are, as a file.
func (p *page) csvURL() string {
	return "table.csv" + address{agent: p.at.agent, status: p.at.status, search: p.at.search}.url()
}
