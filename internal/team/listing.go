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
func (s *Service) entries(prompts map[string]string) func(*db.Agent) Entry {
	made := map[string]Entry{}
	return func(a *db.Agent) Entry {
		entry, ok := made[a.ID]
		if ok {
			return entry
		}
		entry = newEntry(a)
		entry.Changes = s.Standing(a).Changes
		if prompts != nil {
			task := []rune(s.Secrets.Redact(prompts[a.ID]))
			entry.Task = string(task[:min(len(task), maxTask)])
			entry.UpdatedAt = time.UnixMilli(a.TouchedAt).UTC().Truncate(time.Second)
		}
		made[a.ID] = entry
		return entry
	}
}
