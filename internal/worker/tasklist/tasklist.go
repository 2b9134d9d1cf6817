// Package tasklist defines the list of tasks that each worker keeps for itself.
package tasklist

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Task is an item of a worker's task list. Its JSON form is stored in the journal.
type Task struct {
	ID          string          `json:"id"`
	Subject     string          `json:"subject"`
	Description string          `json:"description,omitempty"`
	State       string          `json:"state"`
	Owner       string          `json:"owner,omitempty"`
	Blocks      []string        `json:"blocks,omitempty"`
	BlockedBy   []string        `json:"blocked_by,omitempty"`
	Metadata    json.RawMessage `json:"metadata,omitempty"`
}

// Pending is the state of a task that nobody has begun.
const Pending = "pending"

// NextID returns the lowest number that no task has as its id.
func NextID(tasks []Task) string {
	for n := 1; ; n++ {
		if id := strconv.Itoa(n); !slices.ContainsFunc(tasks, func(t Task) bool { return t.ID == id }) {
			return id
		}
	}
}

// Format returns tasks as a model or a person reads them.
func Format(tasks []Task) string {
	if len(tasks) == 0 {
		return "There are no tasks."
	}
	var lines []string
	for _, t := range tasks {
		lines = append(lines, fmt.Sprintf("#%s [%s] %s", t.ID, t.State, t.Subject))
		for _, detail := range []struct{ label, value string }{
			{"", t.Description}, {"owner: ", t.Owner}, {"blocks: ", strings.Join(t.Blocks, ", ")},
			{"blocked_by: ", strings.Join(t.BlockedBy, ", ")}, {"metadata: ", string(t.Metadata)},
		} {
			if detail.value != "" {
				lines = append(lines, "  "+detail.label+detail.value)
			}
		}
	}
	return strings.Join(lines, "\n")
}
