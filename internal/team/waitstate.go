package team

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
)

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
	inDoubt  bool // only those keep the wait from being over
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
	state.inDoubt = wait.Own && state.over && len(state.agents) == 0 && len(state.reserved) > 0
	state.over = state.over && !state.inDoubt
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
	state.paused = slices.DeleteFunc(paused, func(a *db.Agent) bool {
		return a.DeliveredToLeader || wait.hearsOfBatchInstead(a) || !covers(a.ID, a.Team)
	})
	var named []*db.Agent
	if len(approvals) > 0 {
		var err error
		named, err = loadAgents(tx, wait.Agents...)
		firstErr = cmp.Or(firstErr, err)
	}
	state.approvals = slices.DeleteFunc(approvals, func(a *db.Approval) bool { return !covers(a.Agent, a.Team) && !holdsUp(a, named...) })
	newApproval := slices.ContainsFunc(state.approvals, func(a *db.Approval) bool { return !a.Announced })
	state.over = state.over || newApproval || len(state.messages) > 0 || len(state.paused) > 0
	return firstErr
}

// holdsUp reports whether an approval is that of one of the agents, or that of a batch's check for which one of them may be waiting.
func holdsUp(approval *db.Approval, agents ...*db.Agent) bool {
	return slices.ContainsFunc(agents, func(a *db.Agent) bool {
		return a.ID == approval.Agent || (a.IsMember() && a.Status == db.NeedsApproval && a.Parent == approval.Agent)
	})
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
	if state.inDoubt {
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
