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

// SayRequest is a message to send.
type SayRequest struct {
	Team    string
	To      string // "" for every unfinished member
	Content string
	Waits   bool // the caller will wait for what follows
}

// Say sends a message. The leader's wait is for the recipients, and a worker's for the next message to it.
func (s *Service) Say(ctx context.Context, c Caller, request SayRequest) (Wait, error) {
	if err := checkText("content", request.Content, true); err != nil {
		return Wait{}, err
	}
	request.To, request.Content = strings.TrimSpace(request.To), text.Storable(s.Secrets.Redact(request.Content))
	ws, err := s.Workspaces.Get(c.Workspace)
	if err != nil {
		return Wait{}, err
	}
	return change(ctx, s, c, func(tx *db.Tx) (Wait, error) {
		team, err := teamOf(tx, c, request.Team)
		if err != nil {
			return Wait{}, err
		}
		agents, toLeader, err := recipients(tx, c, team, request.To)
		if err != nil {
			return Wait{}, err
		}
		post := &post{Service: s, tx: tx, caller: c, request: request, limits: lifecycle.LimitsOf(ws.Config), wait: waitFor(team, agents...)}
		for _, a := range agents {
			if err := post.toWorker(a); err != nil {
				return Wait{}, err
			}
		}
		if toLeader {
			if _, _, err := post.store(&db.Agent{ID: db.Leader, Name: leaderName, Team: team.ID, Root: c.Worker.Agent.Root}); err != nil {
				return Wait{}, err
			}
		}
		return post.receipt(), nil
	})
}

func recipients(tx *db.Tx, c Caller, team *db.Team, to string) (agents []*db.Agent, toLeader bool, err error) {
	switch {
	case to == "":
		agents, err = tx.Unfinished(c.User, team.ID)
		return slices.DeleteFunc(agents, func(a *db.Agent) bool { return a.ID == c.id() }), c.Worker != nil, err
	case nameKey(to) == leaderName && c.Worker != nil:
		return nil, true, nil
	}
	a, err := find(tx, c, team, "to", to)
	switch {
	case err != nil:
		return nil, false, err
	case a.ID == c.id():
		return nil, false, remedy.BlameArgument("to", fmt.Errorf("%s is you; name another member, or leader", a.Name))
	case lifecycle.IsExpired(a, tx.Now):
		return nil, false, remedy.BlameArgument("to", remedy.Errorf(remedy.Fork, "%s has expired, and takes no message;", a.Name))
	}
	return []*db.Agent{a}, false, nil
}

// post is one TeamSay under way.
type post struct {
	*Service
	tx      *db.Tx
	caller  Caller
	request SayRequest
	limits  lifecycle.Limits
	wait    Wait
	names   []string
}

func (p *post) toWorker(a *db.Agent) error {
	message, repeated, err := p.store(a)
	if err != nil {
		return err
	}
	if message.Awaited {
		p.wait.Sent = append(p.wait.Sent, message.ID)
	}
	if p.caller.Worker == nil {
		if err := resetWakes(p.tx, a.Team); err != nil {
			return err
		}
	}
	switch {
	case repeated:
		return nil
	case p.request.To == "":
		return p.Lifecycle.Announce(p.tx, a.ID)
	case p.caller.Worker == nil:
		return p.Lifecycle.Rouse(p.tx, a.ID, p.limits)
	}
	whyNot, err := p.Lifecycle.Nudge(p.tx, a.ID, p.limits)
	if whyNot != "" {
		p.wait.Notes = append(p.wait.Notes, fmt.Sprintf("The message to %s is stored but woke no one: %s.", a.Name, whyNot))
	}
	return err
}

// store stores the message for one recipient, unless its twin is there. It is repeated if that twin's call is still
// owed its answer, so that there is nothing to start either.
func (p *post) store(to *db.Agent) (message *db.Message, repeated bool, err error) {
	c := p.caller
	p.names = append(p.names, to.Name)
	message = &db.Message{
		User: c.User, Team: to.Team, Sender: c.id(), SenderName: c.name(), Recipient: to.ID, RecipientName: to.Name,
		Kind: journal.Chat, CreatedAt: p.tx.Now, Awaited: p.request.Waits && (c.Worker == nil || to.ID == db.Leader), Content: p.request.Content,
	}
	if c.Worker == nil || to.Parent == c.id() {
		message.Kind = journal.Order
	}
	twin, err := p.tx.Twin(message)
	if err == nil {
		if repeated, err = p.stillOwed(twin, to); err != nil {
			return nil, false, err
		} else if repeated || !twin.Taken {
			twin.Awaited = twin.Awaited || message.Awaited
			return twin, repeated, p.tx.SetAwaited(twin.ID, twin.Awaited)
		}
		err = p.tx.SetAwaited(twin.ID, false)
	}
	if err != nil && !errors.Is(err, db.ErrNotFound) {
		return nil, false, err
	}
	unread, err := p.tx.CountUnread(to.Team, to.ID)
	if err != nil {
		return nil, false, err
	}
	// The leader's direct message is the only way to make a resting agent read, so it always gets through to one.
	if wakes := c.Worker == nil && p.request.To != "" && (to.Finished || to.Status == db.Paused); unread >= maxUnread && !wakes {
		return nil, false, fmt.Errorf("%s has %d unread messages, which is the limit, so nothing was sent: wait until it has read them", to.Name, unread)
	}
	return message, false, p.tx.InsertMessage(message, to.Root)
}

// stillOwed reports whether the leader waited after sending a message, and has had nothing from its recipient since.
// That call may have been cancelled, and another may have heard what would have ended it.
func (p *post) stillOwed(sent *db.Message, to *db.Agent) (bool, error) {
	if resting := to.Finished || to.Status == db.Paused; p.caller.Worker != nil || !sent.Awaited || resting && to.ToldLeader {
		return false, nil
	}
	messages, err := p.tx.Correspondence(to.ID)
	return !slices.ContainsFunc(messages, func(m *db.Message) bool { return m.ID > sent.ID && m.Recipient == db.Leader && m.Taken }), err
}

func (p *post) receipt() Wait {
	if len(p.names) == 0 {
		p.wait.Notes = append(p.wait.Notes, "No member is unfinished, so nothing was sent. Name one in `to` to wake it.")
	}
	if p.caller.Worker == nil {
		return p.wait
	}
	sent := "Sent to " + text.Shorten(strings.Join(p.names, ", "), 500) + "."
	return Wait{Team: p.wait.Team, Reply: p.request.Waits, Notes: append([]string{sent}, p.wait.Notes...)}
}

func resetWakes(tx *db.Tx, id string) error {
	team, err := tx.Team(id)
	if err != nil || team.Wakes == 0 {
		return err
	}
	team.Wakes = 0
	return tx.SaveTeam(team)
}
