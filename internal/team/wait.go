package team

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/lifecycle"
	"github.com/mcpsubagents/mcp-subagents/internal/text/remedy"
)

// MaxWait is the longest that a call waits. A longer time is shortened to this.
const MaxWait = 600 * time.Second

// Wait says what a call waits for. It is stored with a worker's call, so its JSON form is a stored format.
type Wait struct {
	Team   string   `json:"team"`
	Agents []string `json:"agents,omitempty"` // their ids
	Own    bool     `json:"own,omitempty"`    // it is for the caller's own workers, in place of Agents
	Any    bool     `json:"any,omitempty"`    // one new result is enough
	Reply  bool     `json:"reply,omitempty"`  // it is for a message to the calling worker, and for no agent
	Notes  []string `json:"notes,omitempty"`  // from the use case, for the report that ends the wait
	// WorkspaceNotes are the workspace's problems, which the leader or a person is told on creating a worker.
	WorkspaceNotes []remedy.Problem `json:"-"`

	sent   []int64  // the leader's messages that this wait's report answers
	topics []string // what Await subscribes to
}

// AllNotes returns Notes, followed by each of WorkspaceNotes as explain words it.
func (w Wait) AllNotes(explain func(error) string) []string {
	notes := slices.Clone(w.Notes)
	for _, note := range w.WorkspaceNotes {
		notes = append(notes, explain(note))
	}
	return notes
}

func waitFor(team *db.Team, agents ...*db.Agent) Wait {
	wait := Wait{Team: team.Name}
	for _, a := range agents {
		wait.Agents = append(wait.Agents, a.ID)
		wait.topics = append(wait.topics, a.Root)
	}
	return wait
}

// WaitRequest is the arguments of AgentWait.
type WaitRequest struct {
	Agents      []string `json:"agents,omitempty" jsonschema:"Names or ids. Default: your workers that are unfinished or have a new result"`
	Mode        string   `json:"mode,omitempty" enum:"all,any" jsonschema:"Until all are finished (default), or any has a new result"`
	WaitSeconds *float64 `json:"wait_seconds,omitempty" jsonschema:"Default 45, at most 600"`
	Team        string   `json:"team,omitempty" jsonschema:"Default: default"`
}

// Wait returns the wait that a request describes. It does not block.
func (s *Service) Wait(ctx context.Context, c Caller, request WaitRequest) (Wait, error) {
	resolve := withTeam(c, request.Team, func(tx *db.Tx, team *db.Team) (Wait, error) {
		agents, err := findAgents(tx, c, team, "agents", request.Agents)
		wait := waitFor(team, agents...)
		wait.Any = request.Mode == "any"
		if len(agents) == 0 {
			wait.Own = true
			wait.topics = []string{team.ID}
		}
		return wait, err
	})
	if c.Worker != nil { // its call runs again each time that it is woken, and the names must mean the same agents
		return change(ctx, s, c, resolve)
	}
	return view(ctx, s, resolve)
}

// Await blocks the leader or a person until the wait is over or the timeout has passed, and then reports.
// With a timeout of 0 it only looks, so a pause or an approval that it shows will still end a later wait.
// The leader's answer must be passed to Confirm or Undo.
func (s *Service) Await(ctx context.Context, c Caller, wait Wait, timeout time.Duration) (*Answer, error) {
	changes, unsubscribe := s.DB.Subscribe(wait.topics...)
	defer unsubscribe()
	timer := time.After(timeout)
	look := waitLook{Service: s, caller: c, wait: wait, blocking: timeout > 0, timedOut: timeout <= 0}
	lapsed := false
	for delay := time.Millisecond; ; {
		var state *waitState
		answer, err := db.Query(ctx, s.DB, func(tx *db.Tx) (answer *Answer, err error) {
			state, answer, err = look.at(tx)
			return answer, err
		})
		if err != nil {
			return nil, err
		}
		if !lapsed && s.lapse(ctx, state.reserved) {
			lapsed = true
			continue
		}
		if answer != nil && !answer.delivery.isEmpty() {
			answer, err = look.deliver(ctx)
		}
		if answer != nil || err != nil {
			return answer, err
		}
		var recheck <-chan time.Time
		if state.held { // a confirmation wakes nobody
			recheck = time.After(delay)
			delay = min(2*delay, 250*time.Millisecond)
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-timer:
			look.timedOut = true
		case <-changes:
		case <-recheck:
		}
	}
}

// waitLook is how Await looks at the store.
type waitLook struct {
	*Service
	caller   Caller
	wait     Wait
	blocking bool // the call is willing to wait
	timedOut bool
}

// at returns the state of the wait, and its answer if it is over or has timed out.
func (l waitLook) at(tx *db.Tx) (*waitState, *Answer, error) {
	state, err := l.loadWaitState(tx, l.caller, l.wait)
	if err != nil || (!state.over && !l.timedOut) {
		return state, nil, err
	}
	answer, err := l.answerWait(tx, l.caller, l.wait, state, l.blocking)
	return state, answer, err
}

// deliver builds the leader's answer again in a write, as another call may have been first. If the store cannot be
// written, it returns the answer unrecorded, with a note.
func (l waitLook) deliver(ctx context.Context) (*Answer, error) {
	build := func(l waitLook) func(*db.Tx) (*Answer, error) {
		return func(tx *db.Tx) (*Answer, error) {
			_, answer, err := l.at(tx)
			return answer, err
		}
	}
	answer, cause := l.reservePromptly(ctx, l.caller.User, build(l))
	if cause == nil || ctx.Err() != nil {
		return answer, cause
	}
	note := fmt.Sprintf("A later call will show this again, because it could not be marked as delivered: %v.", cause)
	l.wait.Notes = append([]string{note}, l.wait.Notes...)
	answer, err := db.Query(ctx, l.DB, build(l))
	if answer != nil {
		answer.delivery = delivery{unrecorded: true}
	}
	return answer, err
}

// Poll is Await for a worker, and never blocks. It reports if the wait is over or has timed out. Otherwise it returns
// nil, and links the worker to the agents that it waits for, so that it is woken when one of them finishes or pauses.
func (s *Service) Poll(ctx context.Context, c Caller, wait Wait, timedOut bool) (*Answer, error) {
	return s.deliver(ctx, c, func(tx *db.Tx) (*Answer, error) {
		if _, err := lifecycle.CheckClaim(tx, c.id(), c.Worker.Agent.Epoch); err != nil {
			return nil, err
		}
		state, err := s.loadWaitState(tx, c, wait)
		if err != nil {
			return nil, err
		}
		if state.over || timedOut {
			if err := tx.SetLinks(c.id(), db.Awaits, nil); err != nil {
				return nil, err
			}
			return s.answerWait(tx, c, wait, state, false)
		}
		// A child needs no link: it wakes its parent anyway, and cannot be waiting for it.
		pending := slices.DeleteFunc(state.agents, func(a *db.Agent) bool { return a.Finished || a.Parent == c.id() })
		if err := refuseCycle(tx, c, "agents", pending); err != nil {
			return nil, err
		}
		return nil, tx.SetLinks(c.id(), db.Awaits, idsOf(pending))
	})
}

// refuseCycle keeps a worker from waiting, itself or through a new child, for an agent that waits for it.
func refuseCycle(tx *db.Tx, c Caller, argument string, targets []*db.Agent) error {
	if c.Worker == nil {
		return nil
	}
	for _, target := range targets {
		if cycle, err := lifecycle.WaitsFor(tx, target.ID, c.id()); err != nil {
			return err
		} else if cycle {
			return remedy.BlameArgument(argument, fmt.Errorf(
				"%s cannot finish before you do, so that would close a cycle; leave it out, and use TeamSay to talk to it", target.Name))
		}
	}
	return nil
}

// waitState is what the store holds, at one moment, that bears on a wait.
type waitState struct {
	team    *db.Team
	agents  []*db.Agent // those waited for; for the leader, only as many as it takes to decide whether the wait is over
	hasMail bool        // the waiting worker has an unread message
	over    bool

	// These are for the leader, and come from the agents that its wait covers.
	messages  []*db.Message  // undelivered
	paused    []*db.Agent    // whose pause is undelivered
	approvals []*db.Approval // open
	// reserved is what the team's other answers hold that are not known to be written. It may yet be undelivered.
	reserved []*db.Reservation
	held     bool // nothing else keeps the wait from being over
}

func (s *Service) loadWaitState(tx *db.Tx, c Caller, wait Wait) (*waitState, error) {
	team, err := findTeam(tx, c, wait.Team)
	if err != nil {
		return nil, err
	}
	state := &waitState{team: team}
	unfinished := false
	switch {
	case wait.Own && c.Worker != nil:
		state.agents, err = tx.Children(c.id())
		state.agents = slices.DeleteFunc(state.agents, func(a *db.Agent) bool { return a.Finished && c.hasReceived(a) })
	case wait.Own:
		if unfinished, err = tx.AnyUnfinished(c.User, team.ID); err == nil {
			state.agents, err = tx.Undelivered(team.ID, 1)
		}
	case wait.Any || c.Worker != nil:
		state.agents, err = loadAgents(tx, wait.Agents...)
	default:
		state.agents, err = lastUnfinished(tx, wait.Agents)
	}
	if err != nil {
		return nil, err
	}
	unfinished = unfinished || slices.ContainsFunc(state.agents, isUnfinished)
	newResult := slices.ContainsFunc(state.agents, func(a *db.Agent) bool { return a.Finished && !c.hasReceived(a) })
	state.over = (wait.Any && newResult) || (!unfinished && !wait.Reply)
	if c.Worker == nil {
		if err := s.loadReserved(tx, c, wait, state); err != nil {
			return nil, err
		}
		return state, state.loadEvents(tx, c, wait)
	}
	unread, err := tx.CountUnread(team.ID, c.id())
	state.hasMail = unread > 0
	state.over = state.over || state.hasMail
	return state, err
}

// loadReserved finds the team's reservations. While there are any, the leader is not told that nothing is left to wait for.
func (s *Service) loadReserved(tx *db.Tx, c Caller, wait Wait, state *waitState) error {
	if c.Person {
		return nil
	}
	all, err := tx.ReservationsOf(c.User)
	state.reserved = slices.DeleteFunc(all, func(r *db.Reservation) bool { return r.Team != state.team.ID || s.isWritten(r) })
	state.held = wait.Own && state.over && len(state.agents) == 0 && len(state.reserved) > 0
	state.over = state.over && !state.held
	return err
}

func isUnfinished(a *db.Agent) bool { return !a.Finished }

// lastUnfinished returns the last of the agents that is unfinished, or none. A wait polls after every change, so
// loading them all each time would cost the square of their number.
func lastUnfinished(tx *db.Tx, ids []string) ([]*db.Agent, error) {
	for _, id := range slices.Backward(ids) {
		if found, err := loadAgents(tx, id); err != nil || (len(found) > 0 && !found[0].Finished) {
			return found, err
		}
	}
	return nil, nil
}

// loadEvents finds the messages, pauses and approvals that end the leader's wait early. A wait that names agents covers
// those and their descendants, and one that names none covers the whole team.
func (state *waitState) loadEvents(tx *db.Tx, c Caller, wait Wait) error {
	messages, messagesErr := tx.Inbox(c.User, MaxAnswer+1)
	paused, pausedErr := tx.PausedAgents(c.User)
	approvals, approvalsErr := tx.OpenApprovals(c.User)
	firstErr := cmp.Or(messagesErr, pausedErr, approvalsErr)
	covers := func(agentID, teamID string) bool {
		if wait.Own {
			return teamID == state.team.ID
		}
		covered, err := inSubtree(tx, agentID, wait.Agents)
		firstErr = cmp.Or(firstErr, err)
		return covered
	}
	state.messages = slices.DeleteFunc(messages, func(m *db.Message) bool { return !covers(m.Sender, m.Team) })
	state.paused = slices.DeleteFunc(paused, func(a *db.Agent) bool { return a.DeliveredToLeader || !covers(a.ID, a.Team) })
	state.approvals = slices.DeleteFunc(approvals, func(a *db.Approval) bool { return !covers(a.Agent, a.Team) })
	newApproval := slices.ContainsFunc(state.approvals, func(a *db.Approval) bool { return !a.Announced })
	state.over = state.over || newApproval || len(state.messages) > 0 || len(state.paused) > 0
	return firstErr
}

// answerWait reports on a wait that is over or has timed out. blocking says whether the call was willing to wait.
func (s *Service) answerWait(tx *db.Tx, c Caller, wait Wait, state *waitState, blocking bool) (answer *Answer, err error) {
	agents := state.agents
	if c.Worker == nil {
		if agents, err = awaitedByLeader(tx, state.team, wait); err != nil {
			return nil, err
		}
	}
	notes := slices.Concat(state.advice(c, wait, agents), wait.AllNotes(error.Error))
	for _, a := range state.paused {
		if indexOf(agents, a.ID) < 0 {
			agents = append(agents, a)
		}
	}
	answer, err = s.buildAnswer(tx, c, reportContent{
		team: state.team, agents: agents, withResults: true, messages: state.messages,
		approvals: state.approvals, blocking: blocking, notes: notes,
	})
	if err == nil && !c.Person {
		answer.delivery.answered = wait.sent
	}
	return answer, err
}

// awaitedByLeader returns all the agents of the leader's wait.
func awaitedByLeader(tx *db.Tx, team *db.Team, wait Wait) ([]*db.Agent, error) {
	if !wait.Own {
		return loadAgents(tx, wait.Agents...)
	}
	undelivered, err := tx.Undelivered(team.ID, maxEntries)
	if err != nil {
		return nil, err
	}
	unfinished, err := tx.Unfinished(team.User, team.ID)
	return append(undelivered, slices.DeleteFunc(unfinished, func(a *db.Agent) bool { return a.Parent != "" })...), err
}

// advice returns the notes that tell the caller how to go on after a wait for these agents.
func (state *waitState) advice(c Caller, wait Wait, agents []*db.Agent) (notes []string) {
	if state.hasMail {
		notes = append(notes, "A message has come for you, and follows.")
	} else if wait.Reply {
		notes = append(notes, "No message came in that time. One that comes later reaches you before your next step.")
	}
	if len(state.approvals) > 0 {
		notes = append(notes, approvalAdvice(state.approvals)...)
	}
	if state.held {
		return append(notes, "An answer with news of your workers is still being written to another call. "+
			"If it is lost, AgentWait brings that news. Name an agent to see its result now.")
	}
	if wait.Own && len(agents) == 0 {
		return append(notes, "None of your workers is unfinished or has a new result. Name an agent to see its result again.")
	}
	var unfinished []string
	for _, a := range agents {
		if !a.Finished && a.Named && a.Team == state.team.ID {
			unfinished = append(unfinished, a.Name)
		} else if !a.Finished { // its name would not reach it
			unfinished = append(unfinished, a.ID)
		}
	}
	if len(unfinished) == 0 {
		return notes
	}
	var arguments []string
	if list := JSON(unfinished); !wait.Own && len(list) < maxNote/2 {
		arguments = append(arguments, fmt.Sprintf(`"agents":%s`, list))
	}
	if c.Worker == nil && state.team.NameKey != DefaultTeam {
		arguments = append(arguments, fmt.Sprintf(`"team":%s`, JSON(state.team.Name)))
	}
	const format = "%d unfinished: call AgentWait with {%s} to wait for the result."
	return append(notes, fmt.Sprintf(format, len(unfinished), strings.Join(arguments, ",")))
}
