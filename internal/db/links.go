package db

// Link says how one agent waits for another.
type Link bool

// The links.
const (
	Needs  Link = true  // it cannot start without the other's result
	Awaits Link = false // one of its calls waits for the other
)

// SetLinks replaces the agents that a waiter is linked to in this way.
func (tx *Tx) SetLinks(waiter string, link Link, targets []string) error {
	if err := tx.exec(`DELETE FROM links WHERE waiter_id = ? AND needs = ?`, waiter, bool(link)); err != nil {
		return err
	}
	for position, target := range targets {
		err := tx.exec(`INSERT INTO links (waiter_id, target_id, needs, position) VALUES (?, ?, ?, ?)`,
			waiter, target, bool(link), position)
		if err != nil {
			return err
		}
	}
	return nil
}

// Targets returns the agents that a waiter is linked to in this way, in the order that they were given.
func (tx *Tx) Targets(waiter string, link Link) ([]string, error) {
	return column[string](tx, `SELECT target_id FROM links WHERE waiter_id = ? AND needs = ? ORDER BY position`, waiter, bool(link))
}

// Unmet returns an agent that the waiter needs and that is not done: a finished one, if there is any.
func (tx *Tx) Unmet(waiter string) (*Agent, error) {
	return first(tx.agents(`id = (SELECT target_id FROM links JOIN agents AS need ON need.id = target_id
		WHERE waiter_id = ? AND needs AND need.status <> 'done' ORDER BY need.finished DESC, links.position LIMIT 1)`, waiter))
}

// Waiters returns the agents that are linked to a target in this way.
func (tx *Tx) Waiters(target string, link Link) ([]string, error) {
	return column[string](tx, `SELECT waiter_id FROM links WHERE target_id = ? AND needs = ?`, target, bool(link))
}

// Blockers returns an unfinished agent's children, and the agents that it is linked to in either way. A finished one has none.
// Of a batch's members, it returns only the unfinished.
func (tx *Tx) Blockers(id string) ([]string, error) {
	return column[string](tx, `SELECT target_id FROM (SELECT target_id FROM links WHERE waiter_id = ?
		UNION ALL SELECT member_id FROM items WHERE batch_id = ? AND state = 'started'
		UNION ALL SELECT id FROM agents WHERE parent_id <> ''
			AND parent_id = (SELECT id FROM agents WHERE id = ? AND batch_kind = '')) AS blockers
		WHERE NOT (SELECT finished FROM agents WHERE id = ?)`, id, id, id, id)
}
