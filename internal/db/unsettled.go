package db

// Only an agent's worktree knows whether it holds unmerged work. So that a list need not ask every worktree, the store notes
// the run after which one was found to hold none. A finished agent without that note is unsettled, and a crash can only
// leave too many so.
const isUnsettled = `finished AND position = 0 AND worktree = id AND settled_run <> run AND `

// Unsettled returns a page of the unsettled agents in a scope, newest first.
func (tx *Tx) Unsettled(scope Scope, offset, limit int) ([]*Agent, error) {
	where, args := scope.where("id")
	return tx.agents(isUnsettled+where+` ORDER BY seq DESC LIMIT ? OFFSET ?`, append(args, limit, offset)...)
}

// CountUnsettled counts the agents that Unsettled pages through.
func (tx *Tx) CountUnsettled(scope Scope) (int, error) {
	where, args := scope.where("id")
	return scalar[int](tx, `SELECT count(*) FROM agents WHERE `+isUnsettled+where, args...)
}

// SetSettled notes whether an agent's worktree is known to hold no unmerged work of its own, until it runs again.
func (tx *Tx) SetSettled(a *Agent, settled bool) error {
	run := -1
	if settled {
		run = a.Run
	}
	tx.topics = append(tx.topics, a.Team, a.Root)
	return tx.exec(`UPDATE agents SET settled_run = ? WHERE id = ?`, run, a.ID)
}
