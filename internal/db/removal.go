package db

import "slices"

// idsAtOnce bounds the ids in one statement.
const idsAtOnce = 256

// idList returns "(?, ?, …)" with its arguments, for IN. The list is filled up to one of a few lengths, because each text that is
// run stays prepared. What fills it is NULL, which matches nothing.
func idList(ids []string) (list string, args []any) {
	size := 1
	for size < len(ids) {
		size *= 4
	}
	args = make([]any, size)
	for i, id := range ids {
		args[i] = id
	}
	return placeholders(size), args
}

// Outermost returns a team's agents, newest first, without those InBatch whose parent exists.
func (tx *Tx) Outermost(team string) ([]*Agent, error) {
	return tx.agents(`team_id = ? AND (position = 0 OR (SELECT 1 FROM agents AS parent WHERE parent.id = agents.parent_id) IS NULL)
		ORDER BY seq DESC`, team)
}

// Detached returns those of the agents whose removal concerns no other, by id: they are finished, have no children, and
// are nobody's dependency.
func (tx *Tx) Detached(ids []string) (map[string]*Agent, error) {
	detached := map[string]*Agent{}
	for some := range slices.Chunk(ids, idsAtOnce) {
		list, args := idList(some)
		// As subqueries with a value, these are one look-up for each agent. PostgreSQL may answer NOT EXISTS by a scan.
		agents, err := tx.agents(`id IN `+list+` AND finished
			AND (SELECT 1 FROM agents AS child WHERE child.parent_id <> '' AND child.parent_id = agents.id LIMIT 1) IS NULL
			AND (SELECT 1 FROM links WHERE target_id = agents.id AND needs LIMIT 1) IS NULL`, args...)
		if err != nil {
			return nil, err
		}
		for _, a := range agents {
			detached[a.ID] = a
		}
	}
	return detached, nil
}

// DeleteAgents removes agents with their data. What they sent to other workers is theirs, and stays.
func (tx *Tx) DeleteAgents(agents []*Agent) error {
	for some := range slices.Chunk(agents, idsAtOnce) {
		ids := make([]string, len(some))
		for i, a := range some {
			ids[i] = a.ID
			if i == 0 || a.Root != some[i-1].Root || a.Team != some[i-1].Team {
				tx.topics = append(tx.topics, a.Team, a.Root)
			}
		}
		list, args := idList(ids)
		for _, statement := range []string{
			`DELETE FROM messages WHERE recipient_id IN `,
			// The || keeps this off the index of recipients, in which it would read all of the leaders' mail.
			`DELETE FROM messages WHERE recipient_id || '' = '' AND sender_id <> '' AND sender_id IN `,
			`DELETE FROM spend WHERE account IN `,
			`DELETE FROM agents WHERE id IN `,
		} {
			if err := tx.exec(statement+list, args...); err != nil {
				return err
			}
		}
	}
	return nil
}
