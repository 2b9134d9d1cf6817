package dashboard

import (
	"fmt"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github.com/mcpsubagents/mcp-subagents/internal/team"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
)

func (p *page) evidence() g.Node {
	e := p.agent.Evidence
	item := func(s string) g.Node { return h.Code(plain(text.Shorten(s, 1000))) }
	var parts g.Group
	if check := e.Check; check != nil {
		parts = append(parts, h.H3(plain("Check")), h.Ul(h.Li(item(check.Command), verdict(check))),
			g.If(check.Output != "", h.Details(h.ID("check"), h.Summary(plain("Output")), clipped("code", check.Output, proseSize, p.at.inView(team.TranscriptView)))))
		if len(check.Tampered) > 0 {
			parts = append(parts, h.H3(plain("The check fails with these files as they were")), list(check.Tampered, item))
		}
	}
	if len(e.MovedAside) > 0 {
		parts = append(parts, h.H3(plain("Protected paths that its commands made, now moved aside")), list(e.MovedAside, item))
	}
	if len(e.FilesChanged) > 0 {
		parts = append(parts, h.H3(plain(counted(len(e.FilesChanged), "file")+" changed")), list(e.FilesChanged, item))
	}
	if len(e.Refused) > 0 {
		parts = append(parts, h.H3(plain(counted(len(e.Refused), "call")+" refused")), list(e.Refused, item))
	}
	if len(parts) == 0 {
		if p.agent.IsBatch() { // Its members have the evidence.
			return nil
		}
		parts = append(parts, h.P(h.Class("muted"), plain("The server has seen no file changed, no call refused and no check.")))
	}
	return card("evidence", "Evidence", parts)
}

// verdict is the badge of a check that has run.
func verdict(check *journal.Check) g.Node {
	switch {
	case check.Refused:
		return span("badge failed", "Refused")
	case check.ExitCode != 0:
		return span("badge failed", fmt.Sprint("Failed with exit code ", check.ExitCode))
	case len(check.Tampered) > 0:
		return span("badge needs_approval", "Passed only with changed tests")
	}
	return span("badge done", "Passed")
}
