package team

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/batch"
	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/text/remedy"
)

const (
	minAttempts = 2
	maxAttempts = 8
)

// batchKind returns the kind of batch that the request makes, or "" if it makes a worker.
func (r CreateRequest) batchKind() db.BatchKind {
	switch {
	case r.Attempts != 0:
		return db.OfAttempts
	case r.Items != nil || strings.TrimSpace(r.ItemsFrom) != "":
		return db.OverItems
	}
	return ""
}

// validateBatch refuses arguments for a batch that do not go together.
func (r CreateRequest) validateBatch() error {
	hasSource := strings.TrimSpace(r.ItemsFrom) != ""
	switch {
	case len(r.Items) > 0 && hasSource:
		return remedy.InvalidArgument("items_from", "cannot go with a list of items: leave one out")
	case r.Attempts == 0 && strings.Contains(r.Model, ","):
		return remedy.InvalidArgument("model", "can be a list only with attempts: name one model")
	case r.Attempts == 0:
		return nil
	case r.Attempts < minAttempts || r.Attempts > maxAttempts:
		return remedy.InvalidArgument("attempts", "must be from %d to %d, not %d; leave it out for one", minAttempts, maxAttempts, r.Attempts)
	case len(r.Items) > 0 || hasSource:
		return remedy.InvalidArgument("attempts", "tries one task several times, and so cannot go with items: leave one out")
	case r.Isolation == isolationNone:
		return remedy.InvalidArgument("isolation", "cannot be none, as each of the attempts needs a worktree: leave it out")
	}
	return nil
}

// resolveSource finds the agent whose output has the items, if the request names one, and makes it a dependency.
func (cr *creation) resolveSource(tx *db.Tx) (err error) {
	name, ok := cr.request.sourceAgent()
	if !ok {
		return nil
	}
	if cr.source, err = findAgent(tx, cr.caller, cr.team, "items_from", name); err != nil {
		return err
	}
	if cr.onlySource = indexOf(cr.dependencies, cr.source.ID) < 0; cr.onlySource {
		cr.dependencies = append(cr.dependencies, cr.source)
	}
	return refuseCycle(tx, cr.caller, "items_from", []*db.Agent{cr.source})
}

// setModelsOfAttempts is setModels for a list with commas. The batch has the first.
func (cr *creation) setModelsOfAttempts(list string) error {
	names := strings.Split(strings.Trim(list, ", "), ",")
	if len(names) > cr.request.Attempts {
		return remedy.InvalidArgument("model", "lists %d models for %d attempts: list no more than there are", len(names), cr.request.Attempts)
	}
	for _, name := range names {
		if len(names) > 1 && strings.TrimSpace(name) == "" { // It would stand for the default model.
			return remedy.InvalidArgument("model", "has an empty place in its list: name a model there, or take out a comma")
		}
		cr.spec.Models = nil
		if err := cr.setModels(strings.TrimSpace(name)); err != nil {
			return err
		}
		cr.spec.Batch.Models = append(cr.spec.Batch.Models, cr.spec.Models)
	}
	cr.spec.Models = cr.spec.Batch.Models[0]
	slices.Sort(cr.notes)
	cr.notes = slices.Compact(cr.notes)
	return nil
}

// prepareBatch completes the spec of a new batch, and gets its items if they can be had before it starts.
func (cr *creation) prepareBatch(ctx context.Context) (err error) {
	settings := &cr.spec.Batch
	if cr.request.Attempts == 0 {
		settings.ItemsFrom = strings.TrimSpace(cr.request.ItemsFrom)
		if cr.source != nil {
			settings.Source = cr.source.ID
			settings.OnlySource = cr.onlySource
		}
		cr.items, err = cr.readItems(ctx)
		return err
	}
	if cr.spec.Template.Check == "" {
		return remedy.InvalidArgument("attempts", "needs a check, which picks the winner: give a command such as the tests")
	}
	cr.request.Isolation = isolationWorktree
	for i := range cr.request.Attempts {
		cr.items.items = append(cr.items.items, batch.Text(settings.Models[i%len(settings.Models)][0]))
	}
	return nil
}

func insertItems(tx *db.Tx, batchID string, items []batch.Item) error {
	if len(items) == 0 {
		return nil
	}
	rows := make([]*db.Item, len(items))
	for i, item := range items {
		rows[i] = &db.Item{Position: i + 1, JSON: string(item), State: db.ItemWaiting}
	}
	return tx.InsertItems(batchID, rows)
}

// splitMemberName returns the parts of a name's key that has the form of a member's, such as "tests" and 7 for "tests.7".
func splitMemberName(key string) (batchKey string, position int, ok bool) {
	dot := strings.LastIndexByte(key, '.')
	position, _ = strconv.Atoi(key[dot+1:])
	return key[:max(dot, 0)], position, dot > 0 && position > 0 && key[dot+1:] == strconv.Itoa(position)
}

// needsName reports whether a batch with this key and number of items, 0 if unknown, may have a member with the name's key.
func needsName(batchKey string, total int, key string) bool {
	prefix, position, ok := splitMemberName(key)
	return ok && prefix == batchKey && position <= batch.MaxItems && (total == 0 || position <= total)
}

// refuseMemberName refuses a name that an unfinished batch keeps for a member, and a batch whose member would need the name of an
// unfinished agent.
func (cr *creation) refuseMemberName(tx *db.Tx) error {
	a := cr.agent
	if key, _, ok := splitMemberName(a.NameKey); ok {
		b, err := tx.AgentNamed(a.Team, key)
		if err != nil && !errors.Is(err, db.ErrNotFound) {
			return err
		}
		if err == nil && b.IsBatch() && !b.Finished && needsName(key, b.Batch.Total, a.NameKey) {
			return remedy.BlameArgument("name", fmt.Errorf("%q is the name of a member of the unfinished batch %s: choose another", a.Name, b.ID))
		}
	}
	if !a.IsBatch() {
		return nil
	}
	unfinished, err := tx.Unfinished(a.User, a.Team)
	for _, other := range unfinished {
		if other.Named && needsName(a.NameKey, len(cr.items.items), other.NameKey) {
			return remedy.BlameArgument("name", fmt.Errorf(
				"a member of the batch would be named %q, as an unfinished agent is (%s): choose another", other.Name, other.ID))
		}
	}
	return err
}
