package lifecycle

import (
	"errors"
	"fmt"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
)

// checkDependants calls checkDependencies for each agent that depends on a, which has finished.
func (m *Machine) checkDependants(tx *db.Tx, a *db.Agent) error {
	dependants, err := tx.Waiters(a.ID, db.Needs)
	if err != nil {
		return err
	}
	for _, id := range dependants {
		if err := m.checkDependencies(tx, id); err != nil {
			return err
		}
	}
	return nil
}

// checkDependencies makes a queued agent due if all of its dependencies are done, and fails it if one has ended otherwise.
func (m *Machine) checkDependencies(tx *db.Tx, id string) error {
	a, err := tx.Agent(id)
	if err != nil || a.Status != db.Queued {
		return err
	}
	unmet, err := tx.Unmet(id)
	if errors.Is(err, db.ErrNotFound) {
		return startWithDependencyResults(tx, a)
	}
	if err != nil || !unmet.Finished {
		return err
	}
	const format = "It depends on %s, which ended as %s, so it never started. A message starts it with what there is."
	return m.end(tx, a, journal.DependencyFailed, fmt.Sprintf(format, unmet.Name, StatusText(unmet)))
}

// startWithDependencyResults makes an agent due. If it has dependencies, it is sent their results and unlinked from them.
func startWithDependencyResults(tx *db.Tx, a *db.Agent) error {
	ids, err := tx.Targets(a.ID, db.Needs)
	if err != nil {
		return err
	}
	if len(ids) == 0 {
		return enqueue(tx, a)
	}
	dependencies := make([]*db.Agent, len(ids))
	for i, id := range ids {
		if dependencies[i], err = tx.Agent(id); err != nil {
			return err
		}
	}
	return errors.Join(sendDependencyResults(tx, a, dependencies...), tx.SetLinks(a.ID, db.Needs, nil), enqueue(tx, a))
}

// sendResultToDependants sends an agent's result to those that depend on it and have not started.
func sendResultToDependants(tx *db.Tx, a *db.Agent) error {
	ids, err := tx.Waiters(a.ID, db.Needs)
	if err != nil {
		return err
	}
	for _, id := range ids {
		dependant, err := tx.Agent(id)
		if err != nil {
			return err
		}
		if err := sendDependencyResults(tx, dependant, a); err != nil {
			return err
		}
	}
	return nil
}

// WaitsFor reports whether waiter is target, or cannot finish before target does. If so, making target wait for waiter
// would close a cycle.
func WaitsFor(tx *db.Tx, waiter, target string) (bool, error) {
	return waitsForAny(tx, waiter, func(id string) (bool, error) { return id == target, nil })
}

// waitsForAny reports whether waiter, or any agent that it cannot finish before, matches.
func waitsForAny(tx *db.Tx, waiter string, matches func(id string) (bool, error)) (bool, error) {
	seen := map[string]bool{}
	for queue := []string{waiter}; len(queue) > 0; queue = queue[1:] {
		id := queue[0]
		if seen[id] {
			continue
		}
		seen[id] = true
		if found, err := matches(id); found || err != nil {
			return found, err
		}
		blockers, err := tx.Blockers(id)
		if err != nil {
			return false, err
		}
		queue = append(queue, blockers...)
	}
	return false, nil
}
