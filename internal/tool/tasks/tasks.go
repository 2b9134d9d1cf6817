// Package tasks holds the tools for a worker's task list. The list is stored in the worker's journal, so a tool works
// on a copy and returns the tasks that it changed.
package tasks

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/tool"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/tasklist"
)

// Tools returns TaskCreate, TaskGet, TaskList and TaskUpdate.
func Tools() []tool.Tool {
	type byID struct {
		ID string `json:"id" alias:"taskId"`
	}
	return []tool.Tool{
		newTool("TaskCreate", "Adds a task to your own list, to keep track of work that takes several steps.", create),
		newTool("TaskGet", "Shows one of your tasks.", func(tasks *list, in byID) (string, error) {
			task, err := tasks.find("id", in.ID)
			if err != nil {
				return "", err
			}
			return tasklist.Format([]tasklist.Task{*task}), nil
		}),
		newTool("TaskList", "Shows all of your tasks.", func(tasks *list, _ struct{}) (string, error) {
			return tasklist.Format(tasks.all), nil
		}),
		newTool("TaskUpdate", "Changes the given fields of one of your tasks. Set its state as you start it and as you finish it.", update),
	}
}

// newTool returns a tool that runs act on a copy of the task list. After an error nothing has changed.
func newTool[In any](name, description string, act func(*list, In) (string, error)) tool.Tool {
	return tool.New(name, description, tool.Repeatable, func(call tool.Call, in In) (policy.Action, tool.Run, error) {
		return policy.Action{Kind: policy.Coordinate}, func(context.Context) (tool.Result, error) {
			tasks := &list{all: slices.Clone(call.Tasks)}
			text, err := act(tasks, in)
			if err != nil {
				return tool.Result{}, err
			}
			changed := slices.DeleteFunc(tasks.all, func(task tasklist.Task) bool { return !slices.Contains(tasks.changed, task.ID) })
			return tool.Result{Text: text, Tasks: changed}, nil
		}, nil
	})
}

// list is a copy of a worker's tasks. The lists inside a task are shared, so they are replaced and never changed.
type list struct {
	all     []tasklist.Task
	changed []string // ids
}

// find returns the task with the id that was given in the named argument.
func (l *list) find(argument, id string) (*tasklist.Task, error) {
	id = strings.TrimPrefix(strings.TrimSpace(id), "#")
	var ids []string
	for i, task := range l.all {
		if task.ID == id {
			return &l.all[i], nil
		}
		ids = append(ids, task.ID)
	}
	return nil, fmt.Errorf("argument %q: there is no task %q; the ids are [%s]", argument, id, strings.Join(ids, ", "))
}

// details are the fields that TaskCreate and TaskUpdate have alike.
type details struct {
	Description string   `json:"description,omitempty"`
	State       string   `json:"state,omitempty" alias:"status" enum:"pending,in_progress,completed"`
	Owner       string   `json:"owner,omitempty"`
	Blocks      []string `json:"blocks,omitempty"`
	BlockedBy   []string `json:"blocked_by,omitempty"`
	Metadata    metadata `json:"metadata,omitempty"`

	// These are Claude Code's. The first two add to the lists above, and the last is ignored.
	AddBlocks    []string `json:"addBlocks,omitempty" unlisted:"true"`
	AddBlockedBy []string `json:"addBlockedBy,omitempty" unlisted:"true"`
	ActiveForm   string   `json:"activeForm,omitempty" unlisted:"true"`
}

type createInput struct {
	Subject string `json:"subject"`
	details
}

type updateInput struct {
	ID      string `json:"id" alias:"taskId"`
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
	task.Subject = cmp.Or(in.Subject, task.Subject)
	task.Description = cmp.Or(in.Description, task.Description)
	task.State = cmp.Or(in.State, task.State)
	task.Owner = cmp.Or(in.Owner, task.Owner)
	blocks := func(t *tasklist.Task) *[]string { return &t.Blocks }
	blockedBy := func(t *tasklist.Task) *[]string { return &t.BlockedBy }
	err = errors.Join(tasks.link(task, "blocks", newLinks(task.Blocks, in.Blocks, in.AddBlocks), blocks, blockedBy),
		tasks.link(task, "blocked_by", newLinks(task.BlockedBy, in.BlockedBy, in.AddBlockedBy), blockedBy, blocks))
	if err == nil && in.Metadata != nil {
		task.Metadata, err = in.Metadata.mergeInto(task.Metadata)
	}
	return tasklist.Format([]tasklist.Task{*task}), err
}

// newLinks returns the ids that a call asks for: those that it gives, or else the current ones, and those that it adds.
func newLinks(current, given, added []string) []string {
	if len(added) == 0 {
		return given
	}
	if given == nil {
		given = current
	}
	return slices.Concat(given, added)
}

// link sets a task's Blocks or BlockedBy to ids, unless that is nil, and updates the opposite list of every other task.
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
		if !slices.Contains(linked, other.ID) {
			linked = append(linked, other.ID)
		}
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

// metadata is any JSON object that the model likes.
type metadata map[string]any

// UnmarshalJSON keeps numbers as they are written, since a float64 would round an integer above 2^53.
func (m *metadata) UnmarshalJSON(data []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	return decoder.Decode((*map[string]any)(m))
}

// mergeInto sets the keys of m in a JSON object. A null removes its key.
func (m metadata) mergeInto(object json.RawMessage) (json.RawMessage, error) {
	merged := metadata{}
	if len(object) > 0 {
		if err := json.Unmarshal(object, &merged); err != nil {
			return nil, err
		}
	}
	maps.Copy(merged, m)
	maps.DeleteFunc(merged, func(_ string, value any) bool { return value == nil })
	if len(merged) == 0 {
		return nil, nil
	}
	return json.Marshal(merged)
}
