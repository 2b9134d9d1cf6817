// Package tasks holds the tools for a worker's task list. The list lives in its journal: a tool only says what changes.
package tasks

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/tool"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/tasklist"
)

// Tools returns TaskCreate, TaskGet, TaskList and TaskUpdate.
func Tools() []tool.Tool {
	type byID struct {
		ID string `json:"id"`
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
	changed []string
}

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
