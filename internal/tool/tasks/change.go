package tasks

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/worker/tasklist"
)

// details are the fields that TaskCreate and TaskUpdate have alike.
type details struct {
	Description string         `json:"description,omitempty"`
	State       string         `json:"state,omitempty" enum:"pending,in_progress,completed"`
	Owner       string         `json:"owner,omitempty"`
	Blocks      []string       `json:"blocks,omitempty"`
	BlockedBy   []string       `json:"blocked_by,omitempty"`
	Metadata    map[string]any `json:"metadata,omitempty"`
}

type createInput struct {
	Subject string `json:"subject"`
	details
}

type updateInput struct {
	ID      string `json:"id"`
	Subject string `json:"subject,omitempty"`
	details
}

func create(tasks *list, in createInput) (string, error) {
	if strings.TrimSpace(in.Subject) == "" {
		return "", errors.New(`argument "subject" must not be empty`)
	}
	id := tasklist.NextID(tasks.all)
	tasks.all = append(tasks.all, tasklist.Task{ID: id, State: tasklist.Pending})
	return update(tasks, updateInput{id, in.Subject, in.details})
}

func update(tasks *list, in updateInput) (string, error) {
	task, err := tasks.find("id", in.ID)
	if err != nil {
		return "", err
	}
	tasks.changed = append(tasks.changed, task.ID)
	task.Subject, task.Description = cmp.Or(in.Subject, task.Subject), cmp.Or(in.Description, task.Description)
	task.State, task.Owner = cmp.Or(in.State, task.State), cmp.Or(in.Owner, task.Owner)
	blocks := func(t *tasklist.Task) *[]string { return &t.Blocks }
	blockedBy := func(t *tasklist.Task) *[]string { return &t.BlockedBy }
	err = errors.Join(tasks.link(task, "blocks", in.Blocks, blocks, blockedBy), tasks.link(task, "blocked_by", in.BlockedBy, blockedBy, blocks))
	if err == nil && in.Metadata != nil {
		task.Metadata, err = merge(task.Metadata, in.Metadata)
	}
	return tasklist.Format([]tasklist.Task{*task}), err
}

// link replaces one of a task's two lists, if ids is not nil, and keeps the opposite list of every other task in step.
func (l *list) link(task *tasklist.Task, argument string, ids []string, own, opposite func(*tasklist.Task) *[]string) error {
	if ids == nil {
		return nil
	}
	var linked []string
	for _, id := range ids {
		other, err := l.find(argument, id)
		if err != nil {
			return err
		}
		if other == task {
			return fmt.Errorf("argument %q: a task cannot block itself", argument)
		}
		linked = append(linked, other.ID)
	}
	*own(task) = linked
	for i := range l.all {
		back := opposite(&l.all[i])
		if wanted := slices.Contains(linked, l.all[i].ID); wanted != slices.Contains(*back, task.ID) {
			*back = slices.DeleteFunc(slices.Clone(*back), func(id string) bool { return id == task.ID })
			if wanted {
				*back = append(*back, task.ID)
			}
			l.changed = append(l.changed, l.all[i].ID)
		}
	}
	return nil
}

// merge sets the given keys of a JSON object. A null removes its key.
func merge(object json.RawMessage, keys map[string]any) (json.RawMessage, error) {
	merged := map[string]any{}
	if len(object) > 0 {
		if err := json.Unmarshal(object, &merged); err != nil {
			return nil, err
		}
	}
	maps.Copy(merged, keys)
	maps.DeleteFunc(merged, func(_ string, value any) bool { return value == nil })
	if len(merged) == 0 {
		return nil, nil
	}
	return json.Marshal(merged)
}
