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
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
)

// maxUnread is how many unread messages a member can have.
const maxUnread = 1000

// SayRequest is the arguments of TeamSay. A worker's message without To also goes to the leader.
type SayRequest struct {
	Content     string  `json:"content"`
	To          string  `json:"to,omitempty" jsonschema:"A member's name. Without it, every unfinished member"`
	WaitSeconds float64 `json:"wait_seconds,omitempty" jsonschema:"Wait this long for the answer. Default 0"`
	Team        string  `json:"team,omitempty" jsonschema:"Default: default"`
}

// sending holds the state of one Say call, within its transaction.
type sending struct {
	*Service
	tx      *db.Tx
	caller  Caller
	request SayRequest
	limits  lifecycle.Limits
	wait    Wait
}

// Say sends a message. It returns the leader a wait for the recipients, and a worker a wait for the next message to it.
func (s *Service) Say(ctx context.Context, c Caller, request SayRequest) (Wait, error) {
	if err := checkText("content", request.Content, true); err != nil {
		return Wait{}, err
	}
	request.To = strings.TrimSpace(request.To)
	request.Content = s.storedText(request.Content)
	ws, err := s.Workspaces.Get(c.Workspace)
	if err != nil {
		return Wait{}, err
	}
	if err := s.awaitReservations(ctx, c, request.Team, request.To); err != nil {
		return Wait{}, err
	}
	return change(ctx, s, c, withTeam(c, request.Team, func(tx *db.Tx, team *db.Team) (Wait, error) {
		recipients, err := findRecipients(tx, c, team, request.To)
		if err != nil {
			return Wait{}, err
		}
		sn := &sending{Service: s, tx: tx, caller: c, request: request, limits: lifecycle.LimitsOf(ws.Config)}
		sn.wait = waitFor(team, recipients...)
		var names []string
		for _, to := range recipients {
			if err := sn.send(to); err != nil {
				return Wait{}, err
			}
			names = append(names, c.nameOf(to))
		}
		if len(names) == 0 {
			sn.wait.Notes = []string{"No member is unfinished, so nothing was sent. Name one in `to` to wake it."}
		}
		if c.Worker == nil {
			return sn.wait, nil
		}
		sent := "Sent to " + text.Shorten(strings.Join(names, ", "), 500) + "."
		return Wait{Team: team.Name, Reply: request.WaitSeconds > 0, Notes: append([]string{sent}, sn.wait.Notes...)}, nil
	}))
}

// findRecipients returns the members that to stands for. The leader has no record, so one is made up for it.
func findRecipients(tx *db.Tx, c Caller, team *db.Team, to string) ([]*db.Agent, error) {
	var leader []*db.Agent
	if c.Worker != nil {
		leader = []*db.Agent{{ID: db.Leader, Name: leaderName, Team: team.ID, Root: c.Worker.Agent.Root}}
		if nameKey(to) == leaderName {
			return leader, nil
		}
	}
	if to == "" {
		agents, err := tx.Unfinished(c.User, team.ID)
		return append(audienceOf(c, agents), leader...), err
	}
	a, err := findAgent(tx, c, team, "to", to)
	switch {
	case err != nil:
		return nil, err
	case a.ID == c.id():
		return nil, remedy.BlameArgument("to", fmt.Errorf("%s is you; name another member, or leader", a.Name))
	case lifecycle.IsExpired(a, tx.Now):
		return nil, remedy.BlameArgument("to", remedy.Errorf(remedy.Fork, "%s has expired, and takes no message;", c.nameOf(a)))
	}
	return []*db.Agent{a}, refuseWithinBatch(tx, c, a)
}

// audienceOf returns those of the unfinished agents that a broadcast goes to. That of the leader or of a batch's creator goes to
// the batch, which passes it on even to members that start later. Any other goes only to the members that are at work.
func audienceOf(c Caller, unfinished []*db.Agent) []*db.Agent {
	commands := map[string]bool{}
	for _, a := range unfinished {
		commands[a.ID] = a.IsBatch() && (c.Worker == nil || a.Parent == c.id())
	}
	return slices.DeleteFunc(unfinished, func(a *db.Agent) bool {
		return a.ID == c.id() || commands[a.Parent] || (a.IsBatch() && !commands[a.ID])
	})
}

// refuseWithinBatch refuses a member's message to its own batch, and any to an attempt that has lost.
func refuseWithinBatch(tx *db.Tx, c Caller, to *db.Agent) error {
	if c.Worker != nil && to.IsBatch() && c.Worker.Agent.Parent == to.ID {
		return remedy.BlameArgument("to", fmt.Errorf("%s is your batch, which cannot answer; name another member, or leader", c.nameOf(to)))
	}
	if !to.IsMember() {
		return nil
	}
	b, err := lifecycle.AgentIfAny(tx, to.Parent)
	if b == nil || b.Batch.Winner == 0 || b.Batch.Winner == to.Position {
		return err
	}
	return remedy.BlameArgument("to", fmt.Errorf("%s has lost, and its files are discarded; a message to %s reaches the attempt that won",
		c.nameOf(to), c.nameOf(b)))
}

// send stores the message for one recipient and notifies it. Only a direct message can wake or resume a worker.
func (sn *sending) send(to *db.Agent) error {
	message, repeat, err := sn.store(to)
	if err != nil || to.ID == db.Leader {
		return err
	}
	if message.Awaited {
		sn.wait.sent = append(sn.wait.sent, message.ID)
	}
	if sn.caller.Worker == nil {
		if err := resetWakes(sn.tx, to.Team); err != nil {
			return err
		}
	}
	if to.Batch.Kind == db.OverItems && to.Status == db.Done && to.Batch.Total > 0 {
		note := fmt.Sprintf("Every member of %s is done, so none runs again. To wake one, name it, as in %[1]s.1.", sn.caller.nameOf(to))
		sn.wait.Notes = append(sn.wait.Notes, note)
	}
	switch {
	case repeat:
		return nil
	case sn.request.To == "":
		return sn.Lifecycle.Signal(sn.tx, to.ID)
	case sn.caller.Worker == nil:
		return sn.Lifecycle.WakeByLeader(sn.tx, to.ID, sn.limits)
	}
	whyNot, err := sn.Lifecycle.WakeByWorker(sn.tx, to.ID, sn.limits)
	if whyNot != "" {
		note := fmt.Sprintf("The message to %s is stored but woke no one: %s.", sn.caller.nameOf(to), whyNot)
		sn.wait.Notes = append(sn.wait.Notes, note)
	}
	return err
}

func newMessage(tx *db.Tx, from Caller, to *db.Agent, kind journal.MailKind, content string) *db.Message {
	return &db.Message{
		User: from.User, Team: to.Team, Sender: from.id(), SenderName: from.name(), Recipient: to.ID, RecipientName: to.Name,
		Kind: kind, CreatedAt: tx.Now, Content: content,
	}
}

// store stores the message for one recipient, or returns an identical one that is still unread or unanswered.
// repeat reports the second case, in which the recipient must not be woken again either.
func (sn *sending) store(to *db.Agent) (message *db.Message, repeat bool, err error) {
	c := sn.caller
	message = newMessage(sn.tx, c, to, journal.Chat, sn.request.Content)
	if creator, err := creatorOf(sn.tx, to); err != nil {
		return nil, false, err
	} else if c.Worker == nil || creator == c.id() {
		message.Kind = journal.Instruction
	}
	message.Awaited = sn.request.WaitSeconds > 0 && (c.Worker == nil || to.ID == db.Leader)
	if earlier, err := sn.findRepeated(message); err == nil {
		if repeat, err = sn.isUnanswered(earlier, to); err != nil {
			return nil, false, err
		}
		if repeat || !earlier.Taken {
			earlier.Awaited = earlier.Awaited || message.Awaited
			return earlier, repeat, sn.tx.SetAwaited(earlier.ID, earlier.Awaited)
		}
		if err := sn.tx.SetAwaited(earlier.ID, false); err != nil {
			return nil, false, err
		}
	} else if !errors.Is(err, db.ErrNotFound) {
		return nil, false, err
	}
	unread, err := sn.tx.CountUnread(to.Team, to.ID)
	if err != nil {
		return nil, false, err
	}
	// Only the leader's direct message can make a finished or paused agent read its inbox, so it passes the limit.
	wakes := c.Worker == nil && sn.request.To != "" && isAtRest(to)
	if unread >= maxUnread && !wakes {
		return nil, false, fmt.Errorf(
			"%s has %d unread messages, which is the limit, so nothing was sent: wait until it has read them", c.nameOf(to), unread)
	}
	if err := recordSender(sn.tx, c, to); err != nil {
		return nil, false, err
	}
	return message, false, sn.tx.InsertMessage(message, to.Root)
}

// findRepeated returns the earlier message that this one may repeat, or db.ErrNotFound. Clients and models repeat calls, but
// a person who says a thing twice means it twice.
func (sn *sending) findRepeated(message *db.Message) (*db.Message, error) {
	if sn.caller.Person {
		return nil, db.ErrNotFound
	}
	return sn.tx.DuplicateMessage(message)
}

// isUnanswered reports whether the leader waited after sending a message, and has received nothing from its recipient
// since. sent.Awaited alone does not tell: that call may have been cancelled, and another may have taken the answer.
func (sn *sending) isUnanswered(sent *db.Message, to *db.Agent) (bool, error) {
	if sn.caller.Worker != nil || !sent.Awaited || (isAtRest(to) && to.DeliveredToLeader) {
		return false, nil
	}
	messages, err := sn.tx.MessagesOf(to.ID)
	isAnswer := func(m *db.Message) bool { return m.ID > sent.ID && m.Recipient == db.Leader && m.Taken }
	return !slices.ContainsFunc(messages, isAnswer), err
}

// isAtRest reports whether an agent is finished or paused, and so takes no step until it is woken.
func isAtRest(a *db.Agent) bool { return a.Finished || a.Status == db.Paused }

// resetWakes gives a team's workers their full allowance for waking finished workers again.
func resetWakes(tx *db.Tx, teamID string) error {
	team, err := tx.Team(teamID)
	if err != nil || team.Wakes == 0 {
		return err
	}
	team.Wakes = 0
	return tx.SaveTeam(team)
}
