package dashboard

import (
	"fmt"
	"math"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"
)

// chart draws a stack of bars for each day. All its lengths are in percent, so that it fits any window while its text keeps its size.
func (s spendSheet) chart() g.Node {
	top := s.scale()
	height := func(amount float64) float64 { return 100 * amount / top }
	line := func(class string, y float64) g.Node {
		return g.El("line", h.Class(class), share("x2", 100), share("y1", y), share("y2", y))
	}
	var marks g.Group
	for _, fraction := range []float64{0, 0.5, 1} {
		y := 100 * (1 - fraction)
		marks = append(marks, line("grid", y), g.El("text", h.Class("amount"), share("y", y), g.Attr("dx", "-8"), plain(s.format(top*fraction))))
	}
	slot := 100 / float64(len(s.days))
	for i, day := range s.days {
		y := 100.0
		for series, sum := range day.bySeries {
			if size := height(s.amount(sum.Spend)); size > 0 {
				y -= size
				marks = append(marks, g.El("rect", h.Class(fmt.Sprint("series-", series)),
					share("x", slot*(float64(i)+0.15)), share("y", y), share("width", slot*0.7), share("height", size),
					g.El("title", plain(day.name+", "+s.series[series].name+": "+s.text(sum)))))
			}
		}
		if (len(s.days)-1-i)%7 == 0 {
			marks = append(marks, g.El("text", h.Class("day"), share("x", slot*(float64(i)+0.5)), share("y", 100), g.Attr("dy", "18"), plain(day.name)))
		}
	}
	if s.limit > 0 && s.limit <= top {
		marks = append(marks, line("limit", 100-height(s.limit)))
	}
	return g.Group{
		h.Div(h.Class("plot"), h.SVG(h.Role("img"), h.Aria("label", "A bar for each day. The table below has its figures."), marks)),
		s.legend(top),
	}
}

// scale returns the round amount at the top of the chart. It takes in the limit, unless that would make every bar too small to read.
func (s spendSheet) scale() float64 {
	var most float64
	for _, day := range s.days {
		most = max(most, s.amount(day.total.Spend))
	}
	if s.limit <= 10*most {
		most = max(most, s.limit)
	}
	if most <= 0 {
		return 1
	}
	power := math.Pow(10, math.Floor(math.Log10(most)))
	for _, step := range []float64{1, 1.2, 1.6, 2, 3, 4, 5, 6, 8} {
		if step*power >= most {
			return step * power
		}
	}
	return 10 * power
}

func (s spendSheet) legend(top float64) g.Node {
	var entries g.Group
	for i, series := range s.series {
		entries = append(entries, h.Span(h.Class(fmt.Sprint("series-", i)), plain(series.name+" "), span("muted", s.text(series.total))))
	}
	if limit := "Daily limit of " + s.format(s.limit); s.limit > top {
		entries = append(entries, span("muted beyond", limit+", above this chart"))
	} else if s.limit > 0 {
		entries = append(entries, span("limit", limit))
	}
	return h.P(h.Class("legend"), entries)
}
