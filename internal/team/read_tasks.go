package team

import (
	"context"
	"slices"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/tasklist"
)

// tasksSoFar is a task list as the first entries of a journal leave it.
type tasksSoFar struct {
	entries int
	tasks   []tasklist.Task
}

// Tasks returns an agent's task list, with secrets redacted.
func (s *Service) Tasks(ctx context.Context, c Caller, id string) ([]tasklist.Task, error) {
	shared, err := view(ctx, s, withAgent(c, "", id, s.loadTasks))
	tasks := slices.Clone(shared)
	for i := range tasks {
		t := &tasks[i]
		t.Subject = s.Secrets.Redact(t.Subject)
		t.Description = s.Secrets.Redact(t.Description)
		t.Owner = s.Secrets.Redact(t.Owner)
	}
	return tasks, err
}

// loadTasks returns the task list in an agent's journal or, if it has not started, its template's. It reads only the entries
// that are new since the last call.
func (s *Service) loadTasks(tx *db.Tx, a *db.Agent) ([]tasklist.Task, error) {
	if a.Entries == 0 {
		sp, err := loadSpec(tx, a.ID)
		return sp.Tasks(), err
	}
	known := s.taskLists.get(a.ID)
	if known.entries > a.Entries { // a reader with a later view of the store was quicker
		known = tasksSoFar{}
	}
	tasks := slices.Clone(known.tasks)
	err := tx.Replay(a.ID, known.entries, a.Entries, func(entry journal.Entry) {
		if entry.Setup != nil {
			tasks = entry.Setup.Tasks
		} else if entry.Result != nil {
			tasks = entry.Result.UpdateTasks(tasks)
		}
	})
	if err == nil {
		s.taskLists.put(a.ID, tasksSoFar{a.Entries, tasks})
	}
	return tasks, err
}
