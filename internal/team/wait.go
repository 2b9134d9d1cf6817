package team

import (
	"context"
	"slices"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/lifecycle"
	"github.com/mcpsubagents/mcp-subagents/internal/text/remedy"
)

// MaxWait is the longest wait. A longer one is taken as this.
const MaxWait = 600 * time.Second

// Wait is what a call waits for. It is stored with a worker's call, so its JSON form is a stored format.
type Wait struct {
	Team   string   `json:"team"`
	Agents []string `json:"agents,omitempty"`
	Own    bool     `json:"own,omitempty"`   // for the caller's own workers, in place of Agents
	Any    bool     `json:"any,omitempty"`   // one new result is enough
	Reply  bool     `json:"reply,omitempty"` // for a message to the calling worker, and no agent
	Notes  []string `json:"notes,omitempty"`
	Sent   []int64  `json:"-"` // the leader's messages whose call this is
	Topics []string `json:"-"`
	// WorkspaceNotes are for the leader or a person, who is told them on creating a worker.
	WorkspaceNotes []remedy.Problem `json:"-"`
}

// AllNotes returns the notes and then the workspace's, worded by explain.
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
		if a != nil {
			wait.Agents, wait.Topics = append(wait.Agents, a.ID), append(wait.Topics, a.Root)
		}
	}
	return wait
}

// WaitRequest asks to wait.
type WaitRequest struct {
	Team   string
	Agents []string // none for the caller's own
	Any    bool
}

// Wait returns the wait that a request describes.
func (s *Service) Wait(ctx context.Context, c Caller, request WaitRequest) (Wait, error) {
	resolve := func(tx *db.Tx) (Wait, error) {
		team, err := teamOf(tx, c, request.Team)
		if err != nil {
			return Wait{}, err
		}
		agents, err := findAll(tx, c, team, "agents", request.Agents)
		wait := waitFor(team, agents...)
		if wait.Any, wait.Own = request.Any, len(agents) == 0; wait.Own {
			wait.Topics = []string{team.ID}
		}
		return wait, err
	}
	if c.Worker != nil { // its call runs again on each waking, and must mean the same agents
		return change(ctx, s, c, resolve)
	}
	return view(ctx, s, resolve)
}

// Await polls for the leader or a person until the wait is over or the time is up, and then reports.
func (s *Service) Await(ctx context.Context, c Caller, wait Wait, patience time.Duration) (*Answer, error) {
	changes, unsubscribe := s.DB.Subscribe(wait.Topics...)
	defer unsubscribe()
	timeUp := time.After(patience)
	for last := patience <= 0; ; {
		answer, err := s.poll(ctx, c, wait, last, patience > 0)
		if answer != nil || err != nil {
			return answer, err
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-timeUp:
			last = true
		case <-changes:
		}
	}
}

// poll returns nil if the wait goes on. It writes only if its answer delivers something.
func (s *Service) poll(ctx context.Context, c Caller, wait Wait, last, listening bool) (*Answer, error) {
	look := func(tx *db.Tx) (*Answer, error) {
		scene, err := survey(tx, c, wait)
		if err != nil || !last && !scene.over {
			return nil, err
		}
		return s.answer(tx, c, wait, scene, listening)
	}
	answer, err := db.Query(ctx, s.DB, look)
	if err != nil || answer == nil || answer.receipt.empty() {
		return answer, err
	}
	err = s.DB.Write(ctx, c.User, func(tx *db.Tx) (err error) {
		if answer, err = look(tx); err != nil || answer == nil {
			return err
		}
		return answer.receipt.mark(tx, c, true)
	})
	return answer, err
}

// Check looks once for a worker. If it returns nil, the wait goes on, and the worker is woken when that may have changed.
func (s *Service) Check(ctx context.Context, c Caller, wait Wait, last bool) (answer *Answer, err error) {
	err = s.DB.Write(ctx, c.User, func(tx *db.Tx) error {
		answer = nil
		if _, err := lifecycle.Held(tx, c.id(), c.Worker.Agent.Epoch); err != nil {
			return err
		}
		scene, err := survey(tx, c, wait)
		if err != nil {
			return err
		}
		if !last && !scene.over {
			// A child needs no link: it wakes its parent anyway, and cannot be waiting for it.
			pending := slices.DeleteFunc(scene.agents, func(a *db.Agent) bool { return a.Finished || a.Parent == c.id() })
			if refused := refuseCycle(tx, c, "agents", pending); refused != nil {
				return refused
			}
			return tx.SetLinks(c.id(), db.Awaits, idsOf(pending))
		}
		if answer, err = s.answer(tx, c, wait, scene, false); err != nil {
			return err
		}
		if err := answer.receipt.mark(tx, c, true); err != nil {
			return err
		}
		return tx.SetLinks(c.id(), db.Awaits, nil)
	})
	return answer, err
}

// scene is how things stand for a wait.
type scene struct {
	team     *db.Team
	agents   []*db.Agent // those waited for; for the leader, only as many as it takes to judge the wait
	paused   []*db.Agent // that are heard, and that the leader has not been told of
	messages []*db.Message
	asking   []*db.Approval // open, and heard
	mail     bool           // a worker that waits has a message to read
	over     bool
}

func survey(tx *db.Tx, c Caller, wait Wait) (s scene, err error) {
	if s.team, err = teamOf(tx, c, wait.Team); err != nil {
		return s, err
	}
	unfinished := false
	switch {
	case !wait.Own && !wait.Any && c.Worker == nil:
		s.agents, err = lastUnfinished(tx, wait.Agents)
	case !wait.Own:
		s.agents, err = load(tx, wait.Agents)
	case c.Worker != nil:
		s.agents, err = tx.Children(c.id())
		s.agents = slices.DeleteFunc(s.agents, func(a *db.Agent) bool { return a.Finished && c.told(a) })
	default:
		if unfinished, err = tx.AnyUnfinished(c.User, s.team.ID); err == nil {
			s.agents, err = tx.Untold(s.team.ID, 1)
		}
	}
	if err != nil {
		return s, err
	}
	for _, a := range s.agents {
		unfinished = unfinished || !a.Finished
		s.over = s.over || wait.Any && a.Finished && !c.told(a)
	}
	s.over = s.over || !unfinished && !wait.Reply
	if c.Worker != nil {
		unread, err := tx.CountUnread(s.team.ID, c.id())
		s.mail, s.over = unread > 0, s.over || unread > 0
		return s, err
	}
	err = s.listen(tx, c, wait)
	return s, err
}

// lastUnfinished returns the last of the agents that is unfinished, if one is. A wait looks after every change, so
// loading them all would cost the square of their number.
func lastUnfinished(tx *db.Tx, ids []string) ([]*db.Agent, error) {
	for _, id := range slices.Backward(ids) {
		if found, err := load(tx, []string{id}); err != nil || len(found) > 0 && !found[0].Finished {
			return found, err
		}
	}
	return nil, nil
}

// listen finds the messages, approvals and pauses that the leader's wait hears.
func (s *scene) listen(tx *db.Tx, c Caller, wait Wait) (err error) {
	heard := func(agent, team string) (ok bool) {
		if wait.Own {
			return team == s.team.ID
		}
		if err == nil {
			ok, err = under(tx, agent, wait.Agents)
		}
		return ok
	}
	messages, err := tx.Inbox(c.User, MaxAnswer+1)
	s.messages = slices.DeleteFunc(messages, func(m *db.Message) bool { return !heard(m.Sender, m.Team) })
	if err != nil {
		return err
	}
	paused, err := tx.PausedAgents(c.User)
	s.paused = slices.DeleteFunc(paused, func(a *db.Agent) bool { return a.ToldLeader || !heard(a.ID, a.Team) })
	if err != nil {
		return err
	}
	asking, err := tx.OpenApprovals(c.User)
	s.asking = slices.DeleteFunc(asking, func(a *db.Approval) bool { return !heard(a.Agent, a.Team) })
	news := slices.ContainsFunc(s.asking, func(a *db.Approval) bool { return !a.Announced })
	s.over = s.over || news || len(s.messages)+len(s.paused) > 0
	return err
}

// answer reports on a wait that has ended. Only a call that was listening uses up an approval's or a pause's power to
// end a wait.
func (s *Service) answer(tx *db.Tx, c Caller, wait Wait, scene scene, listening bool) (_ *Answer, err error) {
	d := draft{team: scene.team, agents: scene.agents, results: true, messages: scene.messages, heard: scene.asking, listening: listening}
	if c.Worker == nil {
		if d.agents, err = awaited(tx, scene.team, wait); err != nil {
			return nil, err
		}
	}
	d.notes = slices.Concat(adviseWaiting(c, wait, scene, d.agents), wait.AllNotes(error.Error))
	for _, a := range scene.paused {
		if !slices.ContainsFunc(d.agents, func(b *db.Agent) bool { return b.ID == a.ID }) {
			d.agents = append(d.agents, a)
		}
	}
	answer, err := s.report(tx, c, d)
	if err == nil && !c.Person {
		answer.receipt.sent = wait.Sent
	}
	return answer, err
}

// awaited returns all the agents of the leader's wait.
func awaited(tx *db.Tx, team *db.Team, wait Wait) ([]*db.Agent, error) {
	if !wait.Own {
		return load(tx, wait.Agents)
	}
	untold, err := tx.Untold(team.ID, maxEntries)
	if err != nil {
		return nil, err
	}
	unfinished, err := tx.Unfinished(team.User, team.ID)
	return append(untold, slices.DeleteFunc(unfinished, func(a *db.Agent) bool { return a.Parent != "" })...), err
}
