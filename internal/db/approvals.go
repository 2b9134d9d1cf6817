package db

// Decision is the answer to an approval.
type Decision string

// The decisions. An approval is Withdrawn when its agent ends before it is answered.
const (
	Undecided Decision = ""
	Allow     Decision = "allow"
	Always    Decision = "always"
	Deny      Decision = "deny"
	Withdrawn Decision = "withdrawn"
)

// Approval is a worker's request to make one call.
type Approval struct {
	ID          string
	User        string
	Team        string
	Agent       string
	AgentName   string
	CallKey     string // names the call, and what it would touch
	Tool        string
	Summary     string
	Reason      string
	Path        string // if it is an edit, the file, relative to the worker's directory where it lies in that
	Preview     string // if it is an edit, the change
	NeedsPerson bool   // only a person may allow it
	Permit      string // what Always allows from then on, as JSON
	Decision    Decision
	Comment     string
	Announced   bool // a wait of the leader has returned because of it
}

const approvalColumns = `id, user_id, team_id, agent_id, agent_name, call_key, tool, summary, reason, path, permit,
	decision, comment, announced, preview, needs_person`

func (a *Approval) fields() []any {
	return []any{
		&a.ID, &a.User, &a.Team, &a.Agent, &a.AgentName, &a.CallKey, &a.Tool, &a.Summary, &a.Reason, &a.Path, &a.Permit,
		&a.Decision, &a.Comment, &a.Announced, &a.Preview, &a.NeedsPerson,
	}
}

func (tx *Tx) approvals(where string, args ...any) ([]*Approval, error) {
	return list(tx, (*Approval).fields, `SELECT `+approvalColumns+` FROM approvals WHERE `+where+` ORDER BY +seq`, args...)
}

// SaveApproval stores an approval, or what can change in one that exists.
func (tx *Tx) SaveApproval(a *Approval) error {
	row := a.fields()
	return tx.exec(`INSERT INTO approvals (`+approvalColumns+`) VALUES `+placeholders(len(row))+` ON CONFLICT (id) DO UPDATE
		SET call_key = excluded.call_key, decision = excluded.decision, comment = excluded.comment`, row...)
}

// DeleteApprovalOf forgets an agent's approval with this call key, if there is one.
func (tx *Tx) DeleteApprovalOf(agent, callKey string) error {
	return tx.exec(`DELETE FROM approvals WHERE agent_id = ? AND call_key = ?`, agent, callKey)
}

// SetAnnounced records whether a wait of the leader has returned because of the approval.
func (tx *Tx) SetAnnounced(id string, announced bool) error {
	return tx.exec(`UPDATE approvals SET announced = ? WHERE id = ?`, announced, id)
}

// Approval returns the approval with this id.
func (tx *Tx) Approval(id string) (*Approval, error) {
	return first(tx.approvals(`id = ?`, id))
}

// ApprovalsOf returns all of an agent's approvals, oldest first.
func (tx *Tx) ApprovalsOf(agent string) ([]*Approval, error) {
	return tx.approvals(`agent_id = ?`, agent)
}

// Decisions returns an agent's answered approvals, oldest first, with only their CallKey and Decision.
func (tx *Tx) Decisions(agent string) ([]*Approval, error) {
	fields := func(a *Approval) []any { return []any{&a.CallKey, &a.Decision} }
	return list(tx, fields, `SELECT call_key, decision FROM approvals WHERE agent_id = ? AND decision <> '' ORDER BY +seq`, agent)
}

// OpenApprovals returns a user's unanswered approvals, oldest first.
func (tx *Tx) OpenApprovals(user string) ([]*Approval, error) {
	return tx.approvals(`decision = '' AND user_id = ?`, user)
}

// OpenApprovalsFor returns the unanswered approvals that a grant to a template's workers in a team would allow, oldest first.
func (tx *Tx) OpenApprovalsFor(user, team, template, grant string) ([]*Approval, error) {
	return tx.approvals(`decision = '' AND user_id = ? AND team_id = ? AND permit = ?
		AND (SELECT type FROM agents WHERE id = agent_id) = ?`, user, team, grant, template)
}

// WithdrawApprovals closes an agent's open approvals. It detaches them and the denied ones from their calls, by giving
// them a key that no call has, so that the agent's next run may ask again.
func (tx *Tx) WithdrawApprovals(agent string) error {
	return tx.exec(`UPDATE approvals SET call_key = id, decision = coalesce(nullif(decision, ''), ?)
		WHERE agent_id = ? AND decision IN ('', 'deny')`, Withdrawn, agent)
}

// ApprovedPaths returns the files whose edits were approved for those who work in an agent's worktree.
func (tx *Tx) ApprovedPaths(worktree string) ([]string, error) {
	return column[string](tx, `SELECT path FROM approvals JOIN agents ON agents.id = approvals.agent_id
		WHERE agents.worktree = ? AND path <> '' AND decision IN ('allow', 'always')`, worktree)
}
