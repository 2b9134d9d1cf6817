package dashboard

import (
	"context"

	g "maragu.dev/gomponents"
)

func (p *page) agentControls(context.Context) g.Node { return nil }

func (p *page) agentNeeds(context.Context) g.Node { return p.approvals() }

func (p *page) teamControls(context.Context) g.Node { return nil }

func (p *page) teamNeeds(ctx context.Context) g.Node {
	grants, _ := p.grants(ctx)
	return g.Group{p.approvals(), grants}
}

// need is one thing that waits for the person.
type need struct{ key, headline string }

// needed counts what waits for the person, and names the newest.
func (p *page) needed(context.Context) (count int, newest []need, err error) {
	for _, t := range p.teams {
		for _, a := range t.Approvals {
			newest = append(newest, need{a.ID, a.AgentName + " asks to use " + a.Tool})
		}
	}
	return len(newest), newest, nil
}
