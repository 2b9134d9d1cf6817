// Package direct runs one worker to its end without an MCP client, for the run command and for Go programs.
// An [Attendant] stands in for the leader.
package direct

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/team"
)

// ErrLeaving, as the cause of a run's context, ends the run but not its worker.
var ErrLeaving = errors.New("the server has closed; the worker goes on at its next start")

// Attendant stands in for the leader of a direct run. Each field may be nil. The context of Approve and of Hear ends
// when no answer is wanted any more.
type Attendant struct {
	// Started is given the wait for the new worker, which holds its id and the notes on it.
	Started func(team.Wait)
	// Approve answers an approval, with a reason for a denial. It returns Undecided if there is nobody to ask.
	Approve func(context.Context, team.Approval) (db.Decision, string)
	// Hear is told of a message. If its sender waits, it returns the reply, or "" if there is nobody to give one.
	Hear func(context.Context, team.Message) string
}

// Outcome is how a direct run ended.
type Outcome struct {
	// Report has the worker's entry first, with nothing cut, and then those of its descendants that have paused.
	Report team.Report
	// Family has the worker's record, and then those of all its descendants.
	Family []*db.Agent
	// Unattended says that a call was refused because nobody could approve it.
	Unattended bool
}

// directRun is one Run under way.
type directRun struct {
	*team.Service
	Attendant
	user    string
	wait    team.Wait
	outcome Outcome
}

// Run creates one worker, and attends to it until it has finished or it or a descendant has paused.
// Some process must be at work. If ctx ends first, it stops the worker, and returns the outcome with ctx's error.
func Run(ctx context.Context, service *team.Service, user string, request team.CreateRequest, attendant Attendant) (Outcome, error) {
	if request.Name == "" {
		request.Name = db.NewID("run")[:len("run-")+6]
	}
	wait, err := service.Create(ctx, service.Leader(user), request)
	if err != nil {
		return Outcome{}, err
	}
	if attendant.Started != nil {
		attendant.Started(wait)
	}
	r := &directRun{Service: service, Attendant: attendant, user: user, wait: wait}
	for resting := false; !resting && err == nil; {
		resting, err = r.attend(ctx)
	}
	if errors.Is(context.Cause(ctx), ErrLeaving) && err != nil {
		return Outcome{}, ErrLeaving
	} else if ctx.Err() != nil && err != nil {
		err = ctx.Err()
	}
	ctx = context.WithoutCancel(ctx)
	if err != nil {
		if _, stopErr := service.Stop(ctx, service.Leader(user), team.StopRequest{Team: wait.Team, Agents: wait.Agents}); stopErr != nil {
			return Outcome{}, errors.Join(err, stopErr)
		}
	}
	err = errors.Join(err, r.conclude(ctx))
	return r.outcome, err
}

// attend waits for news of the worker, and answers what needs an answer.
func (r *directRun) attend(ctx context.Context) (resting bool, err error) {
	// Another client of the team may use up the news that ends a wait, so it looks again now and then.
	answer, err := r.Await(ctx, r.Leader(r.user), r.wait, 2*time.Second)
	if err != nil {
		return false, err
	}
	r.outcome.Report.Messages = append(r.outcome.Report.Messages, answer.Messages...)
	for _, message := range answer.Messages {
		if err := r.hear(ctx, message); err != nil {
			return false, err
		}
	}
	for _, approval := range answer.Heard {
		if err := r.approve(ctx, approval); err != nil {
			return false, err
		}
	}
	family, err := r.Family(ctx, r.Person(r.user), r.wait.Agents[0])
	if err != nil {
		return false, err
	}
	// An ending counts once an answer has delivered it, or the IDE's leader would be handed the result too.
	delivered := family[0].Finished && family[0].ToldLeader
	return delivered || slices.ContainsFunc(family, func(a *db.Agent) bool { return a.Status == db.Paused }), nil
}

func (r *directRun) hear(ctx context.Context, message team.Message) error {
	asked, _ := r.Agent(ctx, r.Person(r.user), "", message.Asker) // nil if nobody asks
	waits := func() bool {
		now, err := r.Agent(ctx, r.Person(r.user), "", message.Asker)
		return asked != nil && err == nil && !now.Finished && now.Usage.Steps == asked.Usage.Steps
	}
	reply := ""
	if r.Hear != nil {
		whilst(ctx, waits, func(ctx context.Context) { reply = r.Hear(ctx, message) })
	}
	if ctx.Err() != nil || !waits() {
		return ctx.Err()
	}
	reply = cmp.Or(reply, "Nobody is here to answer. Decide for yourself, and say in your final answer what you assumed.")
	_, err := r.Say(ctx, r.Leader(r.user), team.SayRequest{Team: r.wait.Team, To: message.Asker, Content: reply})
	return err
}

func (r *directRun) approve(ctx context.Context, approval team.Approval) error {
	waits := func() bool {
		now, err := r.Approval(ctx, r.Person(r.user), approval.ID)
		return err == nil && now.Decision == db.Undecided
	}
	request := team.ApproveRequest{ID: approval.ID}
	if r.Attendant.Approve != nil && waits() {
		whilst(ctx, waits, func(ctx context.Context) { request.Decision, request.Reason = r.Attendant.Approve(ctx, approval) })
	}
	if ctx.Err() != nil || !waits() {
		return ctx.Err()
	}
	if request.Decision == db.Undecided {
		request.Decision, request.Reason = db.Deny, "nobody is here to approve it. Go on without it, and say in your final answer what you could not do."
		r.outcome.Unattended = true
	}
	_, err := r.Service.Approve(ctx, r.Person(r.user), request)
	if _, late := errors.AsType[*team.SettledError](err); late {
		return nil
	}
	return err
}

// whilst runs ask with a context that ends once wanted no longer holds.
func whilst(ctx context.Context, wanted func() bool, ask func(context.Context)) {
	var watcher sync.WaitGroup
	defer watcher.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	watcher.Go(func() {
		defer cancel()
		for ticks := time.Tick(200 * time.Millisecond); wanted(); {
			select {
			case <-ctx.Done():
				return
			case <-ticks:
			}
		}
	})
	ask(ctx)
}

// conclude fills in the outcome from the store.
func (r *directRun) conclude(ctx context.Context) error {
	c, report := r.Person(r.user), &r.outcome.Report
	family, err := r.Family(ctx, c, r.wait.Agents[0])
	if err != nil {
		return err
	}
	answer, err := r.Await(ctx, c, r.wait, 0)
	if err != nil {
		return err
	}
	report.Team, report.TeamCostUSD, report.Approvals, report.Notes = answer.Team, answer.TeamCostUSD, answer.Heard, r.wait.AllNotes(error.Error)
	for i, a := range family {
		if a.Note != "" {
			report.Notes = append(report.Notes, a.Name+": "+a.Note)
		}
		if i == 0 || a.Status == db.Paused {
			entry, err := r.Whole(ctx, c, "", a.ID)
			if err != nil {
				return err
			}
			report.Agents = append(report.Agents, entry)
		}
	}
	r.outcome.Family = family
	return nil
}
