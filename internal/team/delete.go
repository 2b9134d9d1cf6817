package team

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/lifecycle"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
	"github.com/mcpsubagents/mcp-subagents/internal/text/remedy"
)

// deletion is one call that removes agents with their descendants.
//
// Without force it must lose no work. Git cannot run inside a transaction, and a worker can write at any time. So the
// worktrees are looked at, their workers are stopped and awaited, and the worktrees are looked at again. The agents are
// then removed only if none of them has run since.
type deletion struct {
	*Service
	caller Caller
	team   string
	force  bool
	// find returns the agents that the call names.
	find func(*db.Tx, *db.Team) ([]*db.Agent, error)
	// removesTeam says that the team goes with them.
	removesTeam bool

	doomed  []*db.Agent      // those agents and their descendants, as last read
	rest    []*db.Agent      // those of them that are removed after the commit
	cleared map[string]int64 // the epoch of each of them when their worktrees were found to hold nothing unmerged
}

// errNotCleared takes back a transaction that found agents whose worktrees have yet to be looked at.
var errNotCleared = errors.New("nothing was deleted, because the agents keep being woken: stop whoever sends them messages, and try again")

// run deletes the agents, and reports the named ones as they ended.
func (d *deletion) run(ctx context.Context) (*Answer, error) {
	const attempts = 3
	for attempt := 0; ; attempt++ {
		answer, err := change(ctx, d.Service, d.caller, withTeam(d.caller, d.team, d.remove))
		if err == nil {
			return answer, d.finish(ctx)
		}
		if !errors.Is(err, errNotCleared) || attempt == attempts {
			return answer, err
		}
		if err := d.clear(ctx); err != nil {
			return nil, err
		}
	}
}

// finish removes what the first transaction has left of large batches, then the team if that is to go, and shrinks the store.
func (d *deletion) finish(ctx context.Context) error {
	if err := d.removeRest(ctx, d.rest); err != nil {
		return err
	}
	if len(d.rest) > 0 && d.removesTeam {
		_, err := d.run(context.WithoutCancel(ctx))
		return err
	}
	_ = d.DB.Shrink(ctx) // the deletion stands; PruneDaily tries again, and reports a failure
	return nil
}

// remove stops and removes the agents, if that is forced or has been cleared.
func (d *deletion) remove(tx *db.Tx, team *db.Team) (*Answer, error) {
	agents, err := d.find(tx, team)
	if err != nil {
		return nil, err
	}
	if d.doomed, err = withDescendants(tx, agents); err != nil {
		return nil, err
	}
	if !d.force && d.needsClearing() {
		return nil, errNotCleared
	}
	if err := d.stopAll(tx, d.doomed); err != nil {
		return nil, err
	}
	stopped, err := loadAgents(tx, idsOf(agents)...)
	if err != nil {
		return nil, err
	}
	if d.rest, err = d.removeFirst(tx, d.doomed); err != nil {
		return nil, err
	}
	note := fmt.Sprintf("Deleted %d with their data.", len(d.doomed))
	answer, err := d.buildAnswer(tx, d.caller, reportContent{team: team, agents: stopped, notes: []string{note}})
	if err != nil || !d.removesTeam || len(d.rest) > 0 {
		return answer, err
	}
	return answer, tx.DeleteTeam(team.ID)
}

// needsClearing reports whether an agent may have written, unseen, in a worktree that is to go.
func (d *deletion) needsClearing() bool {
	going := map[string]bool{}
	for _, a := range d.doomed {
		going[a.ID] = true
	}
	return slices.ContainsFunc(d.doomed, func(a *db.Agent) bool {
		epoch, cleared := d.cleared[a.ID]
		return going[a.Worktree] && (!cleared || !a.Finished || a.Epoch != epoch)
	})
}

// clear makes sure that the doomed agents hold no unmerged work, and can write no more.
func (d *deletion) clear(ctx context.Context) (err error) {
	outcome := "nothing was deleted"
	if slices.ContainsFunc(d.doomed, isUnfinished) {
		if err := d.refuseUnmerged(ctx, "nothing was stopped or deleted"); err != nil {
			return err
		}
		outcome = "the agents were stopped, but not deleted"
		if d.doomed, err = write(ctx, d.Service, d.caller.User, d.stop); err != nil {
			return err
		}
	}
	for _, a := range d.doomed {
		if hasOwnWorktree(a) && !d.Worktrees.ForWorkspace(a.Workspace).AwaitIdle(ctx, a.ID, stopPatience) {
			return fmt.Errorf("%s, because a process of %s has not ended yet: try again", outcome, a.Name)
		}
	}
	if err := d.refuseUnmerged(ctx, outcome); err != nil {
		return err
	}
	d.cleared = map[string]int64{}
	for _, a := range d.doomed {
		d.cleared[a.ID] = a.Epoch
	}
	return nil
}

// stop stops the doomed agents, and returns them as they are then.
func (d *deletion) stop(tx *db.Tx) ([]*db.Agent, error) {
	if worker := d.caller.Worker; worker != nil {
		if _, err := lifecycle.CheckClaim(tx, worker.Agent.ID, worker.Agent.Epoch); err != nil {
			return nil, err
		}
	}
	agents, err := loadAgents(tx, idsOf(d.doomed)...)
	if err != nil {
		return nil, err
	}
	if err := d.stopAll(tx, agents); err != nil {
		return nil, err
	}
	return loadAgents(tx, idsOf(agents)...)
}

// refuseUnmerged fails if removing the doomed agents would lose work. The error starts with outcome, and names them.
func (d *deletion) refuseUnmerged(ctx context.Context, outcome string) error {
	var names []string
	for _, a := range slices.Backward(d.doomed) {
		switch loses, err := d.losesWork(ctx, a); {
		case ctx.Err() != nil:
			return ctx.Err()
		case err != nil:
			names = append(names, fmt.Sprintf("%s (perhaps; its worktree cannot be read: %v)", addressOf(a), err))
		case loses:
			names = append(names, addressOf(a))
		}
	}
	if len(names) == 0 {
		return nil
	}
	cause := fmt.Sprintf("%s, because there is unmerged work of %s:", outcome, text.Shorten(strings.Join(names, ", "), 4000))
	if d.caller.Worker != nil {
		return errors.New(cause + " only the leader can discard it, so leave out delete, and name it in your answer")
	}
	return remedy.Problem{Cause: cause, Remedy: remedy.ForceDelete}
}

// losesWork reports whether a doomed agent's worktree has unmerged changes whose author does not outlive it. So a
// reviewer can go while its coder stays. A worker can also delete a child whose work it has taken over.
func (d *deletion) losesWork(ctx context.Context, a *db.Agent) (bool, error) {
	if !hasOwnWorktree(a) {
		return false, nil
	}
	trees := d.Worktrees.ForWorkspace(a.Workspace)
	keeper := ""
	if d.caller.Worker != nil {
		keeper = d.caller.Worker.Agent.Worktree
	}
	authors, err := trees.UnmergedAuthors(ctx, a.ID, keeper)
	if err != nil || len(authors) == 0 {
		return false, err
	}
	// The store is asked, because the worktree of an agent that has just been deleted may still be on disk.
	living, err := db.Query(ctx, d.DB, func(tx *db.Tx) ([]*db.Agent, error) { return loadAgents(tx, authors...) })
	return slices.ContainsFunc(authors, func(id string) bool { return indexOf(living, id) < 0 || indexOf(d.doomed, id) >= 0 }), err
}

// addressOf returns an agent's name, with its id if the name has passed on to another.
func addressOf(a *db.Agent) string {
	if a.Named {
		return a.Name
	}
	return a.Name + " (" + a.ID + ")"
}
