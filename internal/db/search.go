package db

import "github.com/mcpsubagents/mcp-subagents/internal/worker/journal"

// Searchable is what a search reads of an agent before its journal.
type Searchable struct {
	*Agent
	Task, Response, Output string
}

// Searchables returns a user's agents from the one at seq to ever older ones. An empty workspace stands for all.
func (tx *Tx) Searchables(user, workspace string, seq int64, limit int) ([]*Searchable, error) {
	fields := func(s *Searchable) []any {
		s.Agent = new(Agent)
		return append(s.fields(), &s.Task, &s.Response, &s.Output)
	}
	found, err := list(tx, fields, `SELECT seq, `+fixedColumns+`, `+changingColumns+`,
		coalesce((SELECT content FROM messages WHERE recipient_id = agents.id AND kind = ? ORDER BY +messages.id DESC LIMIT 1), ''),
		coalesce((SELECT response FROM products WHERE agent_id = agents.id), ''),
		coalesce((SELECT output FROM products WHERE agent_id = agents.id), '')
		FROM agents WHERE seq <= ? AND user_id = ? AND ? IN ('', workspace) ORDER BY seq DESC LIMIT ?`,
		journal.Assignment, seq, user, workspace, limit)
	for _, s := range found {
		s.Task = barePrompt(s.Task)
	}
	return found, err
}
