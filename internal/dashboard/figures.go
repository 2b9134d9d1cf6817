package dashboard

import (
	"context"
	"fmt"
	"strconv"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/team"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
)

// clock tells the time at work of the agents of the page's team.
func (p *page) clock(ctx context.Context) (team.Clock, error) {
	return p.Team.Clock(ctx, p.person, p.team.Name, p.now)
}

// atWork writes a time at work, which is none for an agent that has yet to start.
func atWork(milliseconds int64, a *db.Agent) string {
	if milliseconds == 0 && a.Entries == 0 && a.Owner == "" {
		return "–"
	}
	return duration(milliseconds)
}

func (p *page) timeStat(ctx context.Context, a *db.Agent) g.Node {
	clock, _ := p.clock(ctx) // without it, only a batch's turns under way are missing
	detail := g.Group{plain("created "), timestamp(a.CreatedAt)}
	if a.IsBatch() {
		detail = g.Group{plain("of all its members")}
	}
	return h.Div(h.Dt(plain("Time at work")), h.Dd(h.B(plain(atWork(clock.Of(a), a))), h.Span(h.Class("muted"), detail)))
}

func tokenStat(u journal.Usage) g.Node {
	detail := Compact(u.InputTokens) + " in · " + Compact(u.OutputTokens) + " out"
	if u.CachedTokens > 0 {
		detail += " · " + Compact(u.CachedTokens) + " cached"
	}
	return stat("Tokens", Compact(u.InputTokens+u.OutputTokens), detail)
}

func costStat(usd *float64, steps int64, unpriced bool) g.Node {
	detail := counted(int(steps), "model call")
	if usd == nil && steps > 0 {
		detail = "no price is known"
	} else if usd != nil && unpriced {
		detail = "some calls have no known price"
	}
	return stat("Cost", capitalized(cost(usd, unpriced)), detail)
}

func agentCost(u journal.Usage) string { return cost(u.CostUSD, u.UnpricedSteps > 0) }

// cost writes a sum of costs, which is nil if none is known.
func cost(usd *float64, omitsUnpriced bool) string {
	if usd == nil {
		return "–"
	}
	return team.Cost(*usd, omitsUnpriced)
}

func stat(name, value, detail string) g.Node {
	return h.Div(h.Dt(plain(name)), h.Dd(h.B(plain(value)), span("muted", detail)))
}

// number writes 12345 as 12,345.
func number(n int) string {
	if n < 1000 {
		return strconv.Itoa(n)
	}
	return fmt.Sprintf("%s,%03d", number(n/1000), n%1000)
}

func counted(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return number(n) + " " + noun + "s"
}

// Compact writes 12345 as 12.3k.
func Compact(n int64) string {
	switch {
	case n < 1000:
		return strconv.FormatInt(n, 10)
	case n < 999_950:
		return fmt.Sprintf("%.1fk", float64(n)/1e3)
	default:
		return fmt.Sprintf("%.1fM", float64(n)/1e6)
	}
}

func duration(milliseconds int64) string {
	const minute, hour, day = 60, 60 * 60, 24 * 60 * 60
	switch s := milliseconds / 1000; {
	case s < 1:
		return "<1s"
	case s < minute:
		return fmt.Sprintf("%ds", s)
	case s < hour:
		return fmt.Sprintf("%dm %02ds", s/minute, s%minute)
	case s < day:
		return fmt.Sprintf("%dh %02dm", s/hour, s%hour/minute)
	default:
		return fmt.Sprintf("%dd %dh", s/day, s%day/hour)
	}
}
