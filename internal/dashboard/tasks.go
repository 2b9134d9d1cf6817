package dashboard

import (
	"context"
	"fmt"
	"slices"
	"strings"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github.com/mcpsubagents/mcp-subagents/internal/text"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/tasklist"
)

func (p *page) tasks(ctx context.Context) (g.Node, error) {
	tasks, err := p.Team.Tasks(ctx, p.person, p.at.agent)
	if len(tasks) == 0 {
		return empty(p.agent.Name + " keeps no task list."), err
	}
	open := slices.DeleteFunc(slices.Clone(tasks), func(t tasklist.Task) bool { return t.State == "completed" })
	return card("tasks", fmt.Sprintf("%d of %d completed", len(tasks)-len(open), len(tasks)), list(tasks, func(t tasklist.Task) g.Node {
		var details []string
		for _, detail := range [][2]string{
			{"Owner: ", t.Owner}, {"Blocked by: ", strings.Join(t.BlockedBy, ", ")}, {"Blocks: ", strings.Join(t.Blocks, ", ")},
		} {
			if detail[1] != "" {
				details = append(details, detail[0]+detail[1])
			}
		}
		return g.Group{
			span("muted", "#"+text.Line(t.ID, 40)),
			h.Div(h.P(plain(text.Line(t.Subject, 400))), formatted(t.Description, passageSize, p.at),
				clipped("prose muted", strings.Join(details, "\n"), passageSize, p.at)),
			badge(t.State),
		}
	})), err
}
