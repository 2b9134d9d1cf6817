package team

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
)

// Results is what a person's wait has found. Nothing in it is cut, and none of it counts as delivered to the leader.
type Results struct {
	// Report has the agents that are finished or paused, and the approvals and questions that hold up the others.
	Report
	// Shown are the records of the report's agents, in the same order.
	Shown []*db.Agent
	// Unfinished are the agents of the wait that have no result yet.
	Unfinished []*db.Agent
	// Due are the agents that need a process now: those of the wait, their descendants, and the dependencies of all these.
	Due []*db.Agent
	// Deleted says that an agent of the wait no longer exists.
	Deleted bool
	// Over is false if the time ran out first.
	Over bool
}

// AwaitResults blocks a person until the wait is over, cannot go on without an answer or a message, or has lasted for timeout.
// It is Await for a caller that takes no delivery, and so goes by what holds now and not by what is new.
func (s *Service) AwaitResults(ctx context.Context, c Caller, wait Wait, timeout time.Duration) (Results, error) {
	changes, unsubscribe := s.DB.Subscribe(wait.topics...)
	defer unsubscribe()
	timer := time.After(timeout)
	for {
		results, err := view(ctx, s, withTeam(c, wait.Team, func(tx *db.Tx, team *db.Team) (Results, error) {
			return s.loadResults(tx, team, wait)
		}))
		if err != nil || results.Over {
			return results, err
		}
		select {
		case <-ctx.Done():
			return results, ctx.Err()
		case <-timer:
			return results, nil
		case <-changes:
		}
	}
}

// Pin returns a wait for the caller's own workers as one for those that it covers now. A result then ends it even if the
// leader takes delivery of that first.
func (s *Service) Pin(ctx context.Context, c Caller, wait Wait) (Wait, error) {
	if !wait.Own {
		return wait, nil
	}
	return view(ctx, s, withTeam(c, wait.Team, func(tx *db.Tx, team *db.Team) (Wait, error) {
		undelivered, undeliveredErr := tx.Undelivered(team.ID, math.MaxInt32)
		unfinished, unfinishedErr := tx.Unfinished(team.User, team.ID)
		pinned := waitFor(team, append(undelivered, slices.DeleteFunc(unfinished, func(a *db.Agent) bool { return a.Parent != "" })...)...)
		pinned.Any = wait.Any
		return pinned, cmp.Or(undeliveredErr, unfinishedErr)
	}))
}

func (s *Service) loadResults(tx *db.Tx, team *db.Team, wait Wait) (results Results, err error) {
	agents, err := loadAgents(tx, wait.Agents...)
	if err != nil {
		return results, err
	}
	results.Report = newReport(team)
	for _, a := range agents {
		if a.Finished {
			results.Shown = append(results.Shown, a)
		} else {
			results.Unfinished = append(results.Unfinished, a)
		}
	}
	finished := len(results.Shown)
	if err := results.addObstacles(tx, team.User, wait); err != nil {
		return results, err
	}
	heldUp := len(results.Shown) > finished || len(results.Approvals) > 0 || len(results.Messages) > 0
	results.Deleted = len(agents) < len(wait.Agents)
	results.Over = heldUp || len(results.Unfinished) == 0 || (wait.Any && finished > 0)
	if !results.Over {
		return results, nil
	}
	if results.Deleted {
		results.Notes = append(results.Notes, "An agent was deleted during the wait, with its result.")
	}
	for _, a := range results.Shown {
		entry, err := s.fullEntry(tx, a)
		if err != nil {
			return results, err
		}
		results.Agents = append(results.Agents, entry)
		if a.Note != "" {
			results.Notes = append(results.Notes, a.Name+": "+a.Note)
		}
	}
	return results, nil
}

// addObstacles adds the pauses, approvals and questions of the unfinished agents, and of all that they wait for.
func (r *Results) addObstacles(tx *db.Tx, user string, wait Wait) error {
	blocking, err := withBlockers(tx, r.Unfinished)
	if err != nil {
		return err
	}
	approvals, err := tx.OpenApprovals(user)
	if err != nil {
		return err
	}
	for _, approval := range approvals {
		if holdsUp(approval, blocking...) {
			r.Approvals = append(r.Approvals, NewApproval(approval))
		}
	}
	for _, a := range blocking {
		switch {
		case a.Status == db.Paused && !wait.hearsOfBatchInstead(a):
			r.Shown = append(r.Shown, a)
		case a.Owner != "" || (a.RunAt > 0 && a.RunAt <= tx.Now):
			r.Due = append(r.Due, a)
		case a.Status == db.Running && a.RunAt > 0: // It is parked until a deadline, as after a question.
			if err := r.addQuestion(tx, a); err != nil {
				return err
			}
		}
	}
	return nil
}

// addQuestion adds the last message of a parked agent if that is a question to the leader, and the call that asked still waits.
func (r *Results) addQuestion(tx *db.Tx, a *db.Agent) error {
	last, err := tx.AgentMessages(a.ID, 1, MaxText)
	if err != nil || len(last) == 0 || last[0].Recipient != db.Leader || !last[0].Awaited {
		return err
	}
	var state journal.State
	err = tx.Replay(a.ID, 0, a.Entries, state.Apply)
	if slices.ContainsFunc(state.Calls, func(call journal.OpenCall) bool { return call.Name == "TeamSay" && call.Result == nil }) {
		r.Messages = append(r.Messages, Message{From: a.Name, Content: last[0].Content, Asker: a.ID})
	}
	return err
}

// withBlockers returns unfinished agents, followed by all the unfinished ones that they cannot finish before.
func withBlockers(tx *db.Tx, agents []*db.Agent) ([]*db.Agent, error) {
	all := slices.Clone(agents)
	for i := 0; i < len(all); i++ {
		ids, err := tx.Blockers(all[i].ID)
		if err != nil {
			return nil, err
		}
		slices.Sort(ids)
		blockers, err := loadAgents(tx, slices.DeleteFunc(slices.Compact(ids), func(id string) bool { return indexOf(all, id) >= 0 })...)
		if err != nil {
			return nil, err
		}
		all = append(all, slices.DeleteFunc(blockers, func(a *db.Agent) bool { return a.Finished })...)
	}
	return all, nil
}
