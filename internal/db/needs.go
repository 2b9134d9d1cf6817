package db

import "github.com/mcpsubagents/mcp-subagents/internal/worker/journal"

// Some is the first rows of a list, and how many it has in all.
type Some[T any] struct {
	First []*T
	Total int
}

// some returns the first limit rows of "SELECT columns FROM rows ORDER BY order". It counts only if there may be more.
func some[T any](tx *Tx, fields func(*T) []any, columns, rows, order string, limit int, args []any) (s Some[T], err error) {
	s.First, err = list(tx, fields, `SELECT `+columns+` FROM `+rows+` ORDER BY `+order+` LIMIT ?`, append(args, limit)...)
	if s.Total = len(s.First); err == nil && s.Total == limit {
		s.Total, err = scalar[int](tx, `SELECT count(*) FROM `+rows, args...)
	}
	return s, err
}

func (tx *Tx) someAgents(scope Scope, condition, order string, limit int) (Some[Agent], error) {
	inScope, args := scope.where("id")
	return some(tx, (*Agent).fields, `seq, `+fixedColumns+`, `+changingColumns, `agents WHERE `+condition+` AND `+inScope, order, limit, args)
}

// WaitingApprovals returns the unanswered approvals, oldest first.
func (tx *Tx) WaitingApprovals(scope Scope, limit int) (Some[Approval], error) {
	inScope, args := scope.where("agent_id")
	return some(tx, (*Approval).fields, approvalColumns, `approvals WHERE decision = '' AND `+inScope, `seq`, limit, args)
}

// isQuestion holds for a message to the leader whose sender has waited for an answer and is unfinished, until it is sent an
// instruction or asks something else.
const isQuestion = `awaited AND recipient_id = ''
	AND EXISTS (SELECT 1 FROM agents WHERE agents.id = sender_id AND NOT finished)
	AND NOT EXISTS (SELECT 1 FROM messages AS later WHERE later.recipient_id = messages.sender_id AND later.id > messages.id
		AND later.sender_id = '' AND later.kind = '` + string(journal.Instruction) + `')
	AND NOT EXISTS (SELECT 1 FROM messages AS later WHERE later.sender_id <> '' AND later.sender_id = messages.sender_id
		AND later.id > messages.id AND later.awaited)`

// Questions returns the workers' open questions to the leader, oldest first.
func (tx *Tx) Questions(scope Scope, limit int) (Some[Message], error) {
	inScope, args := scope.where("sender_id")
	return some(tx, (*Message).fields, `id, `+messageColumns, `messages WHERE `+isQuestion+` AND `+inScope, `id`, limit, args)
}

// IsQuestion reports whether the message with this id is an open question of the agent.
func (tx *Tx) IsQuestion(agent string, id int64) (bool, error) {
	return scalar[bool](tx, `SELECT EXISTS (SELECT 1 FROM messages WHERE id = ? AND sender_id = ? AND `+isQuestion+`)`, id, agent)
}

// Failures returns the leader's own workers that have failed, newest first. It leaves out those whose failure was dismissed,
// and those whose name a later agent has taken.
func (tx *Tx) Failures(scope Scope, limit int) (Some[Agent], error) {
	return tx.someAgents(scope, `status = 'failed' AND named AND parent_id = '' AND dismissed_run < run`, `seq DESC`, limit)
}

// DismissFailure takes an agent out of Failures until it has run again.
func (tx *Tx) DismissFailure(a *Agent) error {
	tx.topics = append(tx.topics, a.Team)
	return tx.exec(`UPDATE agents SET dismissed_run = run WHERE id = ?`, a.ID)
}

// Pauses returns the paused agents that are not InBatch and do not go on by themselves, oldest first.
func (tx *Tx) Pauses(scope Scope, limit int) (Some[Agent], error) {
	return tx.someAgents(scope, `status = 'paused' AND position + 0 = 0 AND run_at = 0 AND owner = ''`, `+seq`, limit)
}

// Runnable returns some of the agents that are queued or running, in no order.
func (tx *Tx) Runnable(scope Scope, limit int) ([]*Agent, error) {
	inScope, args := scope.where("id")
	return tx.agents(`NOT finished AND status IN ('queued', 'running') AND `+inScope+` LIMIT ?`, append(args, limit)...)
}

// ModelInUse is a model on which a process has claimed an agent.
type ModelInUse struct{ Owner, Model string }

// ModelsInUse returns the models of the claimed agents of all users.
func (tx *Tx) ModelsInUse() ([]*ModelInUse, error) {
	fields := func(m *ModelInUse) []any { return []any{&m.Owner, &m.Model} }
	return list(tx, fields, `SELECT DISTINCT owner, model FROM agents WHERE owner <> ''`)
}

// Latest returns the newest agents that are not InBatch.
func (tx *Tx) Latest(scope Scope, limit int) ([]*Agent, error) {
	return tx.agents(`seq IN (SELECT newest.seq FROM teams JOIN agents AS newest ON newest.seq IN (
			SELECT seq FROM agents WHERE position = 0 AND team_id = teams.id ORDER BY seq DESC LIMIT ?)
		WHERE teams.user_id = ? AND ? IN ('', teams.workspace) ORDER BY newest.seq DESC LIMIT ?) ORDER BY seq DESC`,
		limit, scope.User, scope.Workspace, limit)
}

// Starts returns two numbers, of which one rises whenever the leader creates a worker in the team, or a finished agent is woken.
func (tx *Tx) Starts(team string) (newest, wakes int64, err error) {
	newest, err = scalar[int64](tx, `SELECT coalesce((SELECT seq FROM agents
		WHERE position = 0 AND team_id = ? AND parent_id = '' ORDER BY seq DESC LIMIT 1), 0)`, team)
	if err != nil {
		return 0, 0, err
	}
	wakes, err = scalar[int64](tx, `SELECT coalesce(sum(run), 0) FROM agents WHERE run > 1 AND position = 0 AND team_id = ?`, team)
	return newest, wakes, err
}

// LastInstruction returns the leader's last message to an agent or, if that is "", to any in the team.
func (tx *Tx) LastInstruction(team, agent string) (*Message, error) {
	if agent == "" {
		return first(tx.messages(isWritten+` AND team_id = ? AND sender_id = '' AND kind = ? ORDER BY id DESC LIMIT 1`, team, journal.Instruction))
	}
	return first(tx.messages(`recipient_id = ? AND sender_id = '' AND kind = ? ORDER BY +id DESC LIMIT 1`, agent, journal.Instruction))
}
