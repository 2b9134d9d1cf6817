package db

import (
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
)

// A worker's prompt is the last of its messages of the kind journal.Assignment. Earlier ones are the server's additions.

// promptMargin is how many more characters are read than are asked for, so that barePrompt can find what it looks for.
const promptMargin = 250

// Prompt returns the prompt that a worker was created with, cut to size characters. An imported one may have none.
func (tx *Tx) Prompt(agent string, size int) (string, error) {
	prompts, err := tx.prompts(size, `= ?`, agent)
	return prompts[agent], err
}

// Prompts is Prompt for a page of Listed, by their ids.
func (tx *Tx) Prompts(team string, offset, limit, size int) (map[string]string, error) {
	return tx.prompts(size, `IN (SELECT id FROM agents WHERE position = 0 AND team_id = ? ORDER BY seq DESC LIMIT ? OFFSET ?)`,
		team, limit, offset)
}

func (tx *Tx) prompts(size int, recipient string, args ...any) (map[string]string, error) {
	prompts, err := keyed(tx, func(content *string) []any { return []any{content} },
		`SELECT recipient_id, substr(content, 1, ?) FROM messages WHERE kind = ? AND recipient_id `+recipient+` ORDER BY +id`,
		append([]any{size + promptMargin, journal.Assignment}, args...)...)
	for id, stored := range prompts {
		prompt := []rune(barePrompt(stored))
		prompts[id] = string(prompt[:min(len(prompt), size)])
	}
	return prompts, err
}

// barePrompt takes off the server's additions, which earlier releases stored in one message with the prompt.
func barePrompt(stored string) string {
	if strings.HasPrefix(stored, "You are now a fork of that conversation, and your name is ") {
		_, stored, _ = strings.Cut(stored, "\n\n")
	}
	for _, addition := range []string{
		"\n\nYour task list, to keep up to date with TaskUpdate:\n",
		"\n\nWhen you give your final answer, the server runs `",
		"\n\nYour final answer must be only JSON that fits this schema:\n",
	} {
		stored, _, _ = strings.Cut(stored, addition)
	}
	return stored
}
