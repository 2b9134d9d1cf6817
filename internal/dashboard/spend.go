package dashboard

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/team"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

const (
	spendDays  = 30
	tokensView = "tokens"
)

// spent is a sum of spending.
type spent struct {
	db.Spend
	unpriced bool // USD leaves out tokens of unknown price
}

func (s *spent) add(more *db.DailySpend) {
	s.Tokens += more.Tokens
	s.USD += more.USD
	s.unpriced = s.unpriced || more.Unpriced
}

// unit is what spending is measured in.
type unit struct {
	title   string
	setting string // of its daily limit
	amount  func(db.Spend) float64
	format  func(float64) string
	text    func(spent) string
}

func inDollars() unit {
	return unit{
		title: "Cost", setting: "MCP_SUBAGENTS_DAILY_USD", amount: func(s db.Spend) float64 { return s.USD }, format: team.Dollars,
		text: func(s spent) string {
			if s.unpriced && s.USD == 0 {
				return "no known price"
			}
			return team.Cost(s.USD, s.unpriced)
		},
	}
}

func inTokens() unit {
	return unit{
		title: "Tokens", setting: "MCP_SUBAGENTS_DAILY_TOKENS", amount: func(s db.Spend) float64 { return float64(s.Tokens) },
		format: func(n float64) string { return Compact(int64(n)) }, text: func(s spent) string { return Compact(s.Tokens) },
	}
}

// spendSheet is a user's spending with a row for each day, oldest first, and a column for each series.
type spendSheet struct {
	unit
	limit  float64 // for a day; 0 is none
	series []spendSeries
	days   []spendDay
	total  spent
}

// spendSeries is one model, or all those that have no colour of their own.
type spendSeries struct {
	name  string
	total spent
}

type spendDay struct {
	name     string
	bySeries []spent
	total    spent
}

func newSpendSheet(spending *team.Spending, u unit) spendSheet {
	sheet := spendSheet{unit: u, limit: u.amount(spending.Limit)}
	var seriesOf map[string]int
	sheet.series, seriesOf = rankModels(spending, u)
	for _, day := range spending.Days {
		date, _ := time.Parse(time.DateOnly, day.Day) // the store wrote it
		row := spendDay{name: date.Format("Jan 2"), bySeries: make([]spent, len(sheet.series))}
		for _, model := range day.Models {
			i := seriesOf[model.Model]
			for _, sum := range []*spent{&row.bySeries[i], &row.total, &sheet.series[i].total, &sheet.total} {
				sum.add(model)
			}
		}
		sheet.days = append(sheet.days, row)
	}
	return sheet
}

// rankModels gives the models that have spent most a series each, and the others one together.
func rankModels(spending *team.Spending, u unit) (series []spendSeries, seriesOf map[string]int) {
	const colours = 6 // in the style sheet
	totals := map[string]float64{}
	for _, day := range spending.Days {
		for _, model := range day.Models {
			totals[model.Model] += u.amount(model.Spend)
		}
	}
	seriesOf = map[string]int{}
	models := slices.SortedFunc(maps.Keys(totals), func(a, b string) int { return cmp.Or(cmp.Compare(totals[b], totals[a]), cmp.Compare(a, b)) })
	for i, model := range models {
		if i < colours {
			series = append(series, spendSeries{name: cmp.Or(text.Line(model, 100), "Model not recorded")})
		} else {
			series[colours-1].name = counted(i-colours+2, "other model")
		}
		seriesOf[model] = len(series) - 1
	}
	return series, seriesOf
}

func (p *page) spendPage(ctx context.Context) (g.Node, error) {
	spending, err := p.Team.Spending(ctx, p.Person(ctx), spendDays)
	if err != nil {
		return nil, err
	}
	p.pollEvery(time.Second) // the store announces no step
	dollars, tokens := newSpendSheet(spending, inDollars()), newSpendSheet(spending, inTokens())
	shown := dollars
	if p.at.view == tokensView {
		shown = tokens
	}
	tab := func(view string, sheet spendSheet) g.Node {
		return h.A(h.Href(address{section: spendSection, view: view}.url()), current(sheet.title == shown.title), plain(sheet.title))
	}
	view := empty(fmt.Sprintf("No model has been called in the last %d days.", spendDays))
	if len(shown.series) > 0 {
		view = g.Group{h.Section(h.ID("chart"), h.Class("card"), h.H2(plain(shown.title+" by day and model")), shown.chart()), shown.table()}
	}
	return g.Group{
		h.Header(h.ID("heading"), h.Div(h.H1(plain("Spend")),
			h.P(h.Class("muted"), plain("In all your workspaces. A day runs from midnight UTC, and workers pause when it reaches a limit.")))),
		h.Dl(h.ID("stats"), dollars.today(), tokens.today(), dollars.period(), tokens.period()),
		h.Nav(h.ID("tabs"), h.Aria("label", "Views"), tab("", dollars), tab(tokensView, tokens)),
		h.Div(h.ID("view"), view),
	}, nil
}

// today shows the last day against its limit.
func (s spendSheet) today() g.Node {
	today := s.days[len(s.days)-1].total
	if s.limit == 0 {
		return stat(s.title+" today", capitalized(s.text(today)), "no daily limit")
	}
	used := min(100*s.amount(today.Spend)/s.limit, 100)
	detail, tone := "of the limit of "+s.format(s.limit), "started"
	if used == 100 {
		detail, tone = "the limit of "+s.format(s.limit)+" is reached", "failed"
	}
	return h.Div(h.Dt(plain(s.title+" today")), h.Dd(
		h.B(plain(capitalized(s.text(today)))), h.Span(h.Class("muted"), h.Title(s.setting), plain(detail)),
		h.SVG(h.Class("meter"), h.Aria("hidden", "true"), g.El("rect", h.Class(tone), share("width", used))),
	))
}

func (s spendSheet) period() g.Node {
	return stat(fmt.Sprintf("%s in %d days", s.title, len(s.days)), capitalized(s.text(s.total)), "since "+s.days[0].name)
}

// table has the chart's figures, for the days on which something was spent, the latest first.
func (s spendSheet) table() g.Node {
	figure := func(sum spent) g.Node {
		if sum == (spent{}) {
			return cell("figure muted", plain("–"))
		}
		return cell("figure", plain(s.text(sum)))
	}
	var rows g.Group
	for _, day := range slices.Backward(s.days) {
		if day.total != (spent{}) {
			rows = append(rows, h.Tr(h.Th(g.Attr("scope", "row"), plain(day.name)), g.Map(day.bySeries, figure), figure(day.total)))
		}
	}
	name := s.title + " by day and model, in figures"
	return h.Div(h.ID("spend"), h.Class("card"), h.Role("region"), h.Aria("label", name), h.TabIndex("0"), h.Table(h.Aria("label", name),
		h.THead(h.Tr(column("day", plain("Day")),
			g.Map(s.series, func(series spendSeries) g.Node { return column("figure", plain(series.name)) }), column("figure", plain("Total")))),
		h.TBody(rows),
	))
}
