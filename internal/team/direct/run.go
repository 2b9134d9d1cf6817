// Package direct runs one worker or batch to its end without an MCP client, for the run command and for Go programs.
// [Callbacks] stand in for the leader.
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

// ErrServerClosed ends a run without stopping its worker, when it is the cause with which the run's context is cancelled.
var ErrServerClosed = errors.New("the server has closed; the worker goes on at its next start")

// Callbacks stand in for the leader of a direct run. Each may be nil. The context of Approve
// and of Message is cancelled once the worker no longer waits for the answer.
type Callbacks struct {
	// Started is given the wait for the new worker, which holds its id and the notes on it.
	Started func(team.Wait)
	// Approve answers an approval, with a reason for a denial. It returns Undecided if there is nobody to ask.
	Approve func(context.Context, team.Approval) (db.Decision, string)
	// Message is given each message to the leader. If its sender waits, it returns the reply, or "" if there is nobody to give one.
	Message func(context.Context, team.Message) string
	// Input is polled for a message to the worker, and returns "" if there is none. One that is there when the worker is
	// done has it go on, unless it is a batch over items.
	Input func() string
	// Progress is given the worker's record about twice a second.
	Progress func(*db.Agent)
}

// Outcome is how a direct run ended.
type Outcome struct {
	// Report has the worker's entry first, with nothing cut, and then those of its descendants that hold it up.
	Report team.Report
	// Agents has the worker's record, and then those of all its descendants.
	Agents []*db.Agent
	// Unattended says that a call was refused because nobody could approve it.
	Unattended bool
	// Delivery is the answer that holds the result, if one does. It must be passed to the Service's Confirm once the
	// result has been handed on, or else to Undo.
	Delivery *team.Answer
}

// directRun holds the state of one Run call.
type directRun struct {
	*team.Service
	Callbacks
	user    string
	wait    team.Wait
	outcome Outcome
}

// Run creates one worker, and answers its questions and approvals until it has finished, or it or a descendant has paused.
// Some process must be running agents. If ctx ends first, it stops the worker, and returns the outcome with ctx's error.
func Run(ctx context.Context, service *team.Service, user string, request team.CreateRequest, callbacks Callbacks) (Outcome, error) {
	request.Name = cmp.Or(request.Name, db.NewID("run")[:len("run-")+6])
	wait, err := service.Create(ctx, service.Person(user), request)
	if err != nil {
		return Outcome{}, err
	}
	if callbacks.Started != nil {
		callbacks.Started(wait)
	}
	r := &directRun{Service: service, Callbacks: callbacks, user: user, wait: wait}
	err = r.loop(ctx)
	if err != nil && errors.Is(context.Cause(ctx), ErrServerClosed) {
		return Outcome{}, errors.Join(ErrServerClosed, service.Undo(ctx, r.outcome.Delivery))
	}
	cleanupCtx := context.WithoutCancel(ctx)
	if err != nil {
		err = cmp.Or(ctx.Err(), err)
		stop := team.StopRequest{Team: wait.Team, Agents: wait.Agents}
		_ = service.Undo(ctx, r.outcome.Delivery) // the answer to the stop takes its place
		var stopErr error
		if r.outcome.Delivery, stopErr = service.Stop(cleanupCtx, service.Leader(user), stop); stopErr != nil {
			return Outcome{}, errors.Join(err, stopErr)
		}
	}
	if loadErr := r.loadOutcome(cleanupCtx); loadErr != nil {
		return Outcome{}, errors.Join(err, loadErr, service.Undo(ctx, r.outcome.Delivery))
	}
	return r.outcome, err
}

// loop waits for the worker and answers what needs an answer, until the run is over.
func (r *directRun) loop(ctx context.Context) error {
	// Another client of the team may take the event that would end a wait, so each wait is short. Input is polled in between.
	const pollInterval = 500 * time.Millisecond
	for {
		answer, err := r.Await(ctx, r.Leader(r.user), r.wait, pollInterval)
		if err != nil {
			return err
		}
		r.outcome.Delivery = answer
		if over, err := r.handle(ctx, answer); over || err != nil {
			return err
		}
		if answer.Unrecorded() { // the next wait would end at once, for the same reason
			time.Sleep(pollInterval)
		}
	}
}

// handle acts on one answer, and reports whether the run is over. Only then does it leave the answer unconfirmed.
func (r *directRun) handle(ctx context.Context, answer *team.Answer) (over bool, err error) {
	tree, err := r.Overview(ctx, r.Person(r.user), r.wait.Agents[0])
	if err != nil {
		return false, err
	}
	worker := tree[0]
	if r.Progress != nil {
		r.Progress(worker)
	}
	// The run goes on until an answer has delivered the result, or the IDE's leader would be handed it too.
	over = worker.Finished && (worker.DeliveredToLeader || answer.Unrecorded())
	over = over || slices.ContainsFunc(tree, HoldsUp)
	if answer.Unrecorded() && !over {
		return false, nil // its messages and approvals come again once a reply can be stored
	}
	wakes := worker.Status == db.Done && worker.Batch.Kind != db.OverItems // no message reaches a member that is done
	if r.Input != nil && !answer.Unrecorded() && (wakes || (!over && !worker.Finished)) {
		if input := r.Input(); input != "" {
			// Nobody has seen this answer. So its news comes again, and a response in it is kept beside the next.
			_ = r.Undo(ctx, answer) // it goes on trying by itself
			_, err := r.Say(ctx, r.Person(r.user), team.SayRequest{Team: r.wait.Team, To: worker.ID, Content: input})
			return false, err
		}
	}
	if !over {
		_ = r.Confirm(ctx, answer) // it goes on trying by itself
	}
	r.outcome.Report.Messages = append(r.outcome.Report.Messages, answer.Messages...)
	for _, message := range answer.Messages {
		if err := r.answerMessage(ctx, message); err != nil {
			return false, err
		}
	}
	for _, approval := range answer.CoveredApprovals {
		if err := r.answerApproval(ctx, approval); err != nil {
			return false, err
		}
	}
	return over, nil
}

// HoldsUp reports whether an agent's pause ends a run. A member's does not: its batch pauses once no member can go on.
func HoldsUp(a *db.Agent) bool { return a.Status == db.Paused && !a.IsMember() }

// answerMessage passes a message to the Callbacks, and replies if its sender still waits: it has taken no step since.
func (r *directRun) answerMessage(ctx context.Context, message team.Message) error {
	asker, _ := r.Agent(ctx, r.Person(r.user), "", message.Asker) // nil if the message is no question
	stillWaits := func() bool {
		now, err := r.Agent(ctx, r.Person(r.user), "", message.Asker)
		return asker != nil && err == nil && !now.Finished && now.Usage.Steps == asker.Usage.Steps
	}
	reply := ""
	if r.Message != nil {
		askWhile(ctx, stillWaits, func(ctx context.Context) { reply = r.Message(ctx, message) })
	}
	if ctx.Err() != nil || !stillWaits() {
		return ctx.Err()
	}
	reply = cmp.Or(reply, "Nobody is here to answer. Decide for yourself, and say in your final answer what you assumed.")
	_, err := r.Say(ctx, r.Person(r.user), team.SayRequest{Team: r.wait.Team, To: message.Asker, Content: reply})
	return err
}

// answerApproval asks the Callbacks for a decision, and denies the approval if there is nobody to ask.
func (r *directRun) answerApproval(ctx context.Context, approval team.Approval) error {
	stillWaits := func() bool {
		now, err := r.Approval(ctx, r.Person(r.user), approval.ID)
		return err == nil && now.Decision == db.Undecided
	}
	request := team.ApproveRequest{ID: approval.ID}
	if r.Callbacks.Approve != nil && stillWaits() {
		askWhile(ctx, stillWaits, func(ctx context.Context) { request.Decision, request.Reason = r.Callbacks.Approve(ctx, approval) })
	}
	if ctx.Err() != nil || !stillWaits() {
		return ctx.Err()
	}
	if request.Decision == db.Undecided {
		request.Decision = db.Deny
		request.Reason = "nobody is here to approve it. Go on without it, and say in your final answer what you could not do."
		r.outcome.Unattended = true
	}
	_, err := r.Service.Approve(ctx, r.Person(r.user), request)
	if _, late := errors.AsType[*team.SettledError](err); late {
		return nil
	}
	return err
}

// askWhile runs ask with a context that is cancelled once wanted, which is polled, returns false.
func askWhile(ctx context.Context, wanted func() bool, ask func(context.Context)) {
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

// loadOutcome completes the outcome from the store.
func (r *directRun) loadOutcome(ctx context.Context) error {
	c := r.Person(r.user)
	tree, err := r.Subtree(ctx, c, r.wait.Agents[0])
	if err != nil {
		return err
	}
	answer, err := r.Await(ctx, c, r.wait, 0)
	if err != nil {
		return err
	}
	report := &r.outcome.Report
	report.Team = answer.Team
	report.TeamCostUSD = answer.TeamCostUSD
	report.TeamCostOmitsUnpriced = answer.TeamCostOmitsUnpriced
	report.Approvals = answer.CoveredApprovals
	report.Notes = r.wait.AllNotes(error.Error)
	for i, a := range tree {
		if a.Note != "" && !a.IsMember() { // a batch passes on its members' notes
			report.Notes = append(report.Notes, a.Name+": "+a.Note)
		}
		if i == 0 || HoldsUp(a) {
			entry, err := r.FullEntry(ctx, c, a.ID)
			if err != nil {
				return err
			}
			report.Agents = append(report.Agents, entry)
		}
	}
	r.outcome.Agents = tree
	return nil
}
