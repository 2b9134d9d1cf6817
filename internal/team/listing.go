package team

import (
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
)

const (
	// maxTask is how many characters of an agent's prompt a list shows.
	maxTask = 100
	// promptExcerpt is how many are read for that, so that a secret which the cut would split is still redacted.
	promptExcerpt = 400
)

// entries returns a function that gives an agent's entry, with where its changes stand and without its work. It makes each
// entry once. For a list, prompts has the start of each agent's prompt, and an entry also has its task and its time.
func (s *Service) entries(tx *db.Tx, prompts map[string]string) func(*db.Agent) Entry {
	made := map[string]Entry{}
	return func(a *db.Agent) Entry {
		entry, ok := made[a.ID]
		if ok {
			return entry
		}
		entry = newEntry(a)
		if changes := s.changesOf(tx, a); changes == ChangesDiscarded {
			entry.Discarded = true
		} else {
			entry.Changes = changes
		}
		if prompts != nil {
			task := []rune(s.Secrets.Redact(prompts[a.ID]))
			entry.Task = string(task[:min(len(task), maxTask)])
			entry.UpdatedAt = time.UnixMilli(a.TouchedAt).UTC().Truncate(time.Second)
		}
		made[a.ID] = entry
		return entry
	}
}

// changesOf returns where an agent's changes stand. A worktree's files are recorded only at the end of a run, so for its first
// changes it goes by the evidence until then. Evidence that cannot be read must not hide the agent.
func (s *Service) changesOf(tx *db.Tx, a *db.Agent) Changes {
	changes := s.Standing(a).Changes
	if changes != "" || a.Finished || a.Usage.Steps == 0 || !hasOwnWorktree(a) {
		return changes
	}
	if work, _ := tx.Work(a.ID); len(work.Evidence.FilesChanged) > 0 {
		return ChangesUnmerged
	}
	return ""
}
