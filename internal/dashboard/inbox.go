package dashboard

import (
	"cmp"
	"context"
	"fmt"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/team"
)

// inbox is all that waits for the person.
type inbox struct {
	team.Needs
	unmerged db.Some[db.Agent]
	stalls   []team.Stall
	mayStall bool
}

func (in *inbox) count() int {
	return len(in.stalls) + in.Approvals.Total + in.Questions.Total + in.Pauses.Total + in.Failures.Total + in.unmerged.Total
}

// everything is the scope of all that the dashboard shows.
func (p *page) everything() db.Scope {
	if p.Everywhere {
		return db.Scope{}
	}
	return db.Scope{Workspace: p.person.Workspace}
}

// readInbox reads the inbox once for a page.
func (p *page) readInbox(ctx context.Context) (*inbox, error) {
	if p.inbox != nil {
		return p.inbox, nil
	}
	needs, needsErr := p.Team.Needs(ctx, p.person, p.everything(), cardsPerKind)
	unmerged, total, unmergedErr := p.Team.UnmergedWork(ctx, p.person, p.everything(), cardsPerKind)
	stalls, mayStall, stallsErr := p.Team.Stalls(ctx, p.person, p.everything(), p.processes)
	if err := cmp.Or(needsErr, unmergedErr, stallsErr); err != nil {
		return nil, err
	}
	p.inbox = &inbox{needs, db.Some[db.Agent]{First: unmerged, Total: total}, stalls, mayStall}
	return p.inbox, nil
}

// need is one thing that waits for the person. Its key stays the same for as long as it does.
type need struct{ key, headline string }

// needed counts what waits for the person, and names those things that the front page shows.
func (p *page) needed(ctx context.Context) (count int, shown []need, err error) {
	in, err := p.readInbox(ctx)
	if err != nil {
		return 0, nil, err
	}
	for _, stall := range in.stalls {
		a := stall.Agent
		shown = append(shown, need{fmt.Sprint("stall-", a.ID, "-", a.Epoch), "No process runs " + a.Name})
	}
	for _, a := range in.Approvals.First {
		shown = append(shown, need{a.ID, a.AgentName + " asks to use " + a.Tool})
	}
	for _, m := range in.Questions.First {
		shown = append(shown, need{questionID(m), m.SenderName + " has a question"})
	}
	add := func(agents []*db.Agent, kind, what string) {
		for _, a := range agents {
			shown = append(shown, need{fmt.Sprint(kind, "-", a.ID, "-", a.Run), a.Name + what})
		}
	}
	add(in.Pauses.First, "paused", " is paused")
	add(in.Failures.First, "failed", " has failed")
	add(in.unmerged.First, "work", " has changes to merge")
	return in.count(), shown, nil
}
