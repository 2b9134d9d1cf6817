package db

import (
	"maps"

	"github.com/mcpsubagents/mcp-subagents/internal/text/remedy"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
)

// Status is where an agent is in its life.
type Status string

// The statuses.
const (
	Queued        Status = "queued"
	Running       Status = "running"
	NeedsApproval Status = "needs_approval"
	Paused        Status = "paused"
	Done          Status = "done"
	Failed        Status = "failed"
	Stopped       Status = "stopped"
)

// Agent is an agent's record. The first group of fields is fixed when it is inserted, and SaveAgent writes the second.
type Agent struct {
	Seq         int64 // the order of creation
	ID          string
	Session     string
	Team        string
	User        string
	Workspace   string
	Parent      string // "" for the leader's own workers
	Root        string // the leader's worker that it descends from, or itself
	Depth       int
	Name        string
	NameKey     string // the form of Name that is compared
	Type        string // of its template
	Description string // of its task, shortened
	Fingerprint string // a digest of the call that made it, by which a repeat of that call is known
	GoTools     string // the Go tools that a process needs to run it, separated by commas
	Worktree    string // the id of the agent whose worktree it works in
	CreatedAt   int64
	ExpiresAt   int64
	// WebOnly says that it has no file, shell or MCP tool, and holds no text from an agent that is not WebOnly.
	// It then has nothing of the user's to give away, so its web calls need no approval. Only EndWebOnly changes it.
	WebOnly bool
	// Batch is zero unless the agent is a batch. Only the methods in items.go change it.
	Batch Batch
	// Position is that of a member's item, from 1, in the batch that is its Parent. Any other agent's is BelowMember or 0.
	Position int
	// Worked is its milliseconds at work in the turns that have ended, a batch's with its members'. Only AddWorked changes it.
	Worked int64

	Named             bool // it still holds its name, which a later agent can take over
	Finished          bool
	Status            Status
	Reason            journal.Reason
	Problem           remedy.Problem // why it is paused, or did not finish as done
	Note              string         // what the leader should know of how it runs
	Run               int            // counts the times that it was created or woken when finished
	Seen              bool           // the response of the run before was delivered
	DeliveredToLeader bool           // the leader has been told of its ending or pause
	DeliveredToParent string         // the key of the call in which its parent heard of its ending
	Epoch             int64          // rises with each claim and release; a runner can write only under the epoch of its claim
	Owner             string         // the process that has claimed it
	RunAt             int64          // when its next turn is due; 0 while it is claimed, or waits to be woken
	ResumesAt         int64          // when the limit that it is paused at resets; 0 if there is none, or that is not known
	Signals           int64          // counts the events that it may be waiting for, so that it misses none while it parks
	Crashes           int            // how many processes in a row died while running it, with no step finished
	TouchedAt         int64
	ClaimedAt         int64  // when its last turn began
	SteppedAt         int64  // when it last added to its journal
	Entries           int    // the length of its journal
	Activity          string // what it is doing, in a few words
	Model             string
	Usage             journal.Usage // for a batch, the sum of its members'
}

// BelowMember is the Position of an agent that descends from a member, and is none itself.
const BelowMember = -1

// InBatch reports whether the agent is a member of a batch, or descends from one. Lists leave it out.
func (a *Agent) InBatch() bool { return a.Position != 0 }

// IsBatch reports whether the agent is a batch, which calls no model.
func (a *Agent) IsBatch() bool { return a.Batch.Kind != "" }

// HasTable reports whether the agent's response is a table, which is made from its members' results whenever it is read.
func (a *Agent) HasTable() bool { return a.IsBatch() && a.Batch.Winner == 0 }

// IsMember reports whether the agent is a member of a batch.
func (a *Agent) IsMember() bool { return a.Position > 0 }

const (
	fixedColumns = `id, session_id, team_id, user_id, workspace, parent_id, root_id, depth, name, name_key, type, description,
		request, go_tools, worktree, created_at, expires_at, web_only,
		batch_kind, items_total, items_done, items_failed, winner, position, worked_ms`
	changingColumns = `named, finished, status, reason, error, remedy, note, run, seen, told_leader, told_parent, epoch, owner, run_at,
		signals, crashes, touched_at, entries, activity, model, steps, input_tokens, cached_tokens, output_tokens, cost_usd,
		unpriced_steps, resumes_at, claimed_at, stepped_at`
	selectAgents = `SELECT seq, ` + fixedColumns + `, ` + changingColumns + ` FROM agents WHERE `
)

func (a *Agent) fields() []any {
	return append([]any{
		&a.Seq, &a.ID, &a.Session, &a.Team, &a.User, &a.Workspace, &a.Parent, &a.Root, &a.Depth, &a.Name, &a.NameKey,
		&a.Type, &a.Description, &a.Fingerprint, &a.GoTools, &a.Worktree, &a.CreatedAt, &a.ExpiresAt, &a.WebOnly,
		&a.Batch.Kind, &a.Batch.Total, &a.Batch.Done, &a.Batch.Failed, &a.Batch.Winner, &a.Position, &a.Worked,
	}, a.changing()...)
}

func (a *Agent) changing() []any {
	return []any{
		&a.Named, &a.Finished, &a.Status, &a.Reason, &a.Problem.Cause, &a.Problem.Remedy, &a.Note,
		&a.Run, &a.Seen, &a.DeliveredToLeader, &a.DeliveredToParent, &a.Epoch, &a.Owner, &a.RunAt,
		&a.Signals, &a.Crashes, &a.TouchedAt, &a.Entries, &a.Activity, &a.Model,
		&a.Usage.Steps, &a.Usage.InputTokens, &a.Usage.CachedTokens, &a.Usage.OutputTokens, &a.Usage.CostUSD, &a.Usage.UnpricedSteps,
		&a.ResumesAt, &a.ClaimedAt, &a.SteppedAt,
	}
}

// agents returns the agents that match. `ORDER BY +seq` keeps SQLite on the index of the condition, not that of the order.
func (tx *Tx) agents(where string, args ...any) ([]*Agent, error) {
	return list(tx, (*Agent).fields, selectAgents+where, args...)
}

// InsertAgent stores a new agent with its spec, which is JSON, and sets a.Seq.
func (tx *Tx) InsertAgent(a *Agent, spec []byte) (err error) {
	row := append(a.fields(), a.laneKey())[1:] // without seq
	a.Seq, err = scalar[int64](tx, `INSERT INTO agents (`+fixedColumns+`, `+changingColumns+`, lane)
		VALUES `+placeholders(len(row))+` RETURNING seq`, row...)
	if err != nil {
		return err
	}
	tx.topics = append(tx.topics, a.Team, a.Root)
	return tx.exec(`INSERT INTO recipes (agent_id, recipe) VALUES (?, ?)`, a.ID, string(spec))
}

// SaveAgent writes back a record that was read in this transaction. A new epoch drops the agent's draft.
func (tx *Tx) SaveAgent(a *Agent) error {
	row := append(a.changing(), a.laneKey())
	tx.topics = append(tx.topics, a.Team, a.Root)
	return tx.exec(`UPDATE agents SET (`+changingColumns+`, lane) = `+placeholders(len(row))+`,
		draft = CASE WHEN epoch = ? THEN draft ELSE '' END WHERE id = ?`, append(row, a.Epoch, a.ID)...)
}

// EndWebOnly records that an agent has been given text from one that is not WebOnly. A member takes its batch along, whose
// response holds its own.
func (tx *Tx) EndWebOnly(id string) error {
	return tx.exec(`UPDATE agents SET web_only = FALSE
		WHERE id IN (?, (SELECT parent_id FROM agents WHERE id = ? AND position > 0)) AND web_only`, id, id)
}

// ReleaseName frees an agent's name for another, and if it is a batch, those of its members.
func (tx *Tx) ReleaseName(a *Agent) error {
	tx.topics = append(tx.topics, a.Team, a.Root)
	if err := tx.exec(`UPDATE agents SET named = FALSE WHERE id = ?`, a.ID); err != nil || !a.IsBatch() {
		return err
	}
	return tx.exec(`UPDATE agents SET named = FALSE WHERE parent_id <> '' AND parent_id = ?`, a.ID)
}

// Agent returns the agent with this id.
func (tx *Tx) Agent(id string) (*Agent, error) {
	return first(tx.agents(`id = ?`, id))
}

// AgentsByID returns those of a few agents that exist.
func (tx *Tx) AgentsByID(ids []string) (map[string]*Agent, error) {
	list, args := idList(ids)
	agents, err := tx.agents(`id IN `+list, args...)
	byID := make(map[string]*Agent, len(agents))
	for _, a := range agents {
		byID[a.ID] = a
	}
	return byID, err
}

// AgentNamed returns the agent that now has this name in the team.
func (tx *Tx) AgentNamed(team, nameKey string) (*Agent, error) {
	return first(tx.agents(`named AND team_id = ? AND name_key = ?`, team, nameKey))
}

// Spec returns the spec that an agent was stored with. The schema calls it a recipe.
func (tx *Tx) Spec(id string) ([]byte, error) {
	return scalar[[]byte](tx, `SELECT recipe FROM recipes WHERE agent_id = ?`, id)
}

// Listed returns a page of a team's agents, newest first, without those that are InBatch.
func (tx *Tx) Listed(team string, offset, limit int) ([]*Agent, error) {
	return tx.agents(`position = 0 AND team_id = ? ORDER BY seq DESC LIMIT ? OFFSET ?`, team, limit, offset)
}

// AgentAfter returns the agent, of any user, that was created next after the one with this Seq.
func (tx *Tx) AgentAfter(seq int64) (*Agent, error) {
	return first(tx.agents(`seq > ? ORDER BY seq LIMIT 1`, seq))
}

// WorktreeInUse reports whether an unfinished agent works in the worktree of the agent with this id.
func (tx *Tx) WorktreeInUse(user, id string) (bool, error) {
	return scalar[bool](tx, `SELECT EXISTS (SELECT 1 FROM agents WHERE NOT finished AND user_id = ? AND worktree = ?)`, user, id)
}

// Children returns the agents that this one created, oldest first.
func (tx *Tx) Children(id string) ([]*Agent, error) {
	return tx.agents(`parent_id <> '' AND parent_id = ? ORDER BY seq`, id)
}

const isDescendant = `id IN (WITH RECURSIVE below (id) AS (SELECT id FROM agents WHERE parent_id <> '' AND parent_id = ?
	UNION SELECT agents.id FROM below JOIN agents ON parent_id <> '' AND parent_id = below.id) SELECT id FROM below)`

// Descendants returns an agent's children, theirs and so on, oldest first.
func (tx *Tx) Descendants(id string) ([]*Agent, error) {
	return tx.agents(isDescendant+` ORDER BY +seq`, id)
}

// UnfinishedDescendants is Descendants without the finished ones, of which a batch can have thousands.
func (tx *Tx) UnfinishedDescendants(id string) ([]*Agent, error) {
	return tx.agents(isDescendant+` AND NOT finished ORDER BY +seq`, id)
}

// Unfinished returns a team's unfinished agents, oldest first.
func (tx *Tx) Unfinished(user, team string) ([]*Agent, error) {
	return tx.agents(`NOT finished AND user_id = ? AND team_id = ? ORDER BY +seq`, user, team)
}

// CountUnfinished counts a user's unfinished agents.
func (tx *Tx) CountUnfinished(user string) (int, error) {
	return scalar[int](tx, `SELECT count(*) FROM agents WHERE NOT finished AND user_id = ?`, user)
}

// AnyUnfinished reports whether one of the leader's own workers in the team is unfinished.
func (tx *Tx) AnyUnfinished(user, team string) (bool, error) {
	return scalar[bool](tx, `SELECT EXISTS (SELECT 1 FROM agents
		WHERE NOT finished AND user_id = ? AND team_id = ? AND parent_id = '')`, user, team)
}

// Undelivered returns the leader's own workers whose results it has not had, oldest first.
func (tx *Tx) Undelivered(team string, limit int) ([]*Agent, error) {
	return tx.agents(`finished AND NOT told_leader AND team_id = ? AND parent_id = '' ORDER BY +seq LIMIT ?`, team, limit)
}

// PausedAgents returns a user's paused agents.
func (tx *Tx) PausedAgents(user string) ([]*Agent, error) {
	return tx.agents(`status = 'paused' AND user_id = ? ORDER BY +seq`, user)
}

// Expired returns the unfinished agents whose time to live is over.
func (tx *Tx) Expired() ([]*Agent, error) {
	return tx.agents(`expires_at > 0 AND NOT finished AND expires_at < ?`, tx.Now)
}

// Obsolete returns the agents whose time to live is over, or that nothing has touched since the given time. Of those InBatch,
// it returns only the ones whose parent is gone, as a kill during a deletion leaves them.
func (tx *Tx) Obsolete(untouchedSince int64) ([]*Agent, error) {
	return tx.agents(`CASE WHEN position = 0 THEN (expires_at > 0 AND expires_at < ?) OR touched_at < ?
		ELSE NOT EXISTS (SELECT 1 FROM agents AS parent WHERE parent.id = agents.parent_id) END
		ORDER BY seq DESC`, tx.Now, untouchedSince)
}

// CountByStatus counts every user's unfinished agents by status.
func (tx *Tx) CountByStatus() (map[string]int, error) {
	counts := map[string]int{string(Queued): 0, string(Running): 0, string(NeedsApproval): 0, string(Paused): 0}
	found, err := keyed(tx, func(n *int) []any { return []any{n} },
		`SELECT status, count(*) FROM agents WHERE NOT finished GROUP BY status`)
	maps.Copy(counts, found)
	return counts, err
}
