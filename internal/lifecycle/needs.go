package lifecycle

import (
	"errors"
	"fmt"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
)

const (
	// maxHandover bounds one response in another worker's message, and many share four times that. AgentRead has the rest.
	maxHandover  = 100_000
	needsHeading = "The agents that your work depends on answered:"
)

func (l *Machine) reviewDependants(tx *db.Tx, a *db.Agent) error {
	dependants, err := tx.Waiters(a.ID, db.Needs)
	for i := 0; i < len(dependants) && err == nil; i++ {
		err = l.reviewNeeds(tx, dependants[i])
	}
	return err
}

// reviewNeeds starts an agent whose dependencies are all done, and fails it if one has ended otherwise.
func (l *Machine) reviewNeeds(tx *db.Tx, id string) error {
	a, err := tx.Agent(id)
	if err != nil || a.Status != db.Queued {
		return err
	}
	need, err := tx.Unmet(id)
	if err == nil && need.Finished {
		why := fmt.Sprintf("It depends on %s, which ended as %s, so it never started. A message starts it with what there is.", need.Name, Ending(need))
		return l.end(tx, a, journal.DependencyFailed, why)
	}
	if !errors.Is(err, db.ErrNotFound) {
		return err
	}
	if err := handOverNeeds(tx, a); err != nil {
		return err
	}
	return enqueue(tx, a)
}

func needsOf(tx *db.Tx, id string) ([]*db.Agent, error) {
	ids, err := tx.Targets(id, db.Needs)
	needs := make([]*db.Agent, len(ids))
	for i := 0; i < len(ids) && err == nil; i++ {
		needs[i], err = tx.Agent(ids[i])
	}
	return needs, err
}

// handOverNeeds gives an agent what its dependencies have, and frees it of them.
func handOverNeeds(tx *db.Tx, a *db.Agent) error {
	needs, err := needsOf(tx, a.ID)
	if err != nil || len(needs) == 0 {
		return err
	}
	if err := handOver(tx, a, needsHeading, needs); err != nil {
		return err
	}
	return tx.SetLinks(a.ID, db.Needs, nil)
}

// bequeath sends an agent's result to those that depend on it and have not started.
func bequeath(tx *db.Tx, a *db.Agent) error {
	dependants, err := tx.Waiters(a.ID, db.Needs)
	for i := 0; i < len(dependants) && err == nil; i++ {
		var heir *db.Agent
		if heir, err = tx.Agent(dependants[i]); err == nil {
			err = handOver(tx, heir, needsHeading, []*db.Agent{a})
		}
	}
	return err
}

// handOver sends an agent the results of others.
func handOver(tx *db.Tx, to *db.Agent, heading string, from []*db.Agent) error {
	parts := []string{heading}
	for _, a := range from {
		product, err := tx.Product(a.ID)
		if err != nil {
			return err
		}
		response := text.Head(product.Response, min(maxHandover, 4*maxHandover/len(from)))
		if len(response) < len(product.Response) {
			response += fmt.Sprintf("\n[Cut. The rest is in AgentRead with agent %s and offset %d.]", a.ID, len(response))
		}
		parts = append(parts, journal.WrapResult(a.Name, Ending(a), strings.TrimSpace(a.Problem.Error()+"\n\n"+response)))
	}
	return tx.InsertMessage(&db.Message{
		User: to.User, Team: to.Team, Recipient: to.ID, RecipientName: to.Name, SenderName: "server",
		Kind: journal.Results, CreatedAt: tx.Now, Content: strings.Join(parts, "\n\n"),
	}, to.Root)
}

// WaitsFor reports whether one agent cannot finish before another does: it is that agent, or it is unfinished and has
// a child, dependency or awaited agent for which this holds.
func WaitsFor(tx *db.Tx, waiter, target string) (bool, error) {
	seen := map[string]bool{}
	for queue := []string{waiter}; len(queue) > 0; queue = queue[1:] {
		id := queue[0]
		if id == target {
			return true, nil
		}
		if seen[id] {
			continue
		}
		seen[id] = true
		next, err := awaitedBy(tx, id)
		if err != nil {
			return false, err
		}
		queue = append(queue, next...)
	}
	return false, nil
}

func awaitedBy(tx *db.Tx, id string) ([]string, error) {
	if a, err := tx.Agent(id); err != nil || a.Finished {
		return nil, err
	}
	needs, needsErr := tx.Targets(id, db.Needs)
	awaits, awaitsErr := tx.Targets(id, db.Awaits)
	children, err := tx.Children(id)
	for _, child := range children {
		awaits = append(awaits, child.ID)
	}
	return append(needs, awaits...), errors.Join(needsErr, awaitsErr, err)
}
