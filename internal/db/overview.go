package db

import (
	"maps"
	"slices"

	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
)

// Headcount is how many agents a team has.
type Headcount struct {
	Agents, Unfinished int
	Latest             int64 // the Seq of the newest
}

// Headcounts returns the headcount of each of a user's teams, by its id.
func (tx *Tx) Headcounts(user string) (map[string]Headcount, error) {
	return keyed(tx, func(c *Headcount) []any { return []any{&c.Agents, &c.Unfinished, &c.Latest} }, `SELECT id,
		(SELECT count(*) FROM agents WHERE team_id = teams.id),
		(SELECT count(*) FROM agents WHERE NOT finished AND user_id = teams.user_id AND team_id = teams.id),
		(SELECT coalesce(max(seq), 0) FROM agents WHERE team_id = teams.id)
		FROM teams WHERE user_id = ?`, user)
}

// excerpts returns the last count messages that match, oldest first, each cut to size characters.
func (tx *Tx) excerpts(count, size int, where string, args ...any) ([]*Message, error) {
	args = slices.Concat([]any{size}, args, []any{count})
	messages, err := list(tx, (*Message).fields, selectExcerpts+where+` ORDER BY id DESC LIMIT ?`, args...)
	slices.Reverse(messages)
	return messages, err
}

// TeamMessages returns the last count messages that a team's members wrote, oldest first, each cut to size characters.
func (tx *Tx) TeamMessages(team string, count, size int) ([]*Message, error) {
	return tx.excerpts(count, size, `team_id = ? AND kind IN (?, ?)`, team, journal.Instruction, journal.Chat)
}

// AgentMessages is TeamMessages for the messages to and from one worker.
func (tx *Tx) AgentMessages(agent string, count, size int) ([]*Message, error) {
	return tx.excerpts(count, size, `(recipient_id = ? OR (sender_id <> '' AND sender_id = ?)) AND kind IN (?, ?)`,
		agent, agent, journal.Instruction, journal.Chat)
}

// Assignment returns the prompt that a worker was created with, cut to size characters. An imported one may have none.
func (tx *Tx) Assignment(agent string, size int) (string, error) {
	messages, err := tx.excerpts(1, size, `recipient_id = ? AND kind = ?`, agent, journal.Assignment)
	if len(messages) == 0 {
		return "", err
	}
	return messages[0].Content, err
}

// CountByStatus counts every user's unfinished agents by status.
func (tx *Tx) CountByStatus() (map[string]int, error) {
	counts := map[string]int{string(Queued): 0, string(Running): 0, string(NeedsApproval): 0, string(Paused): 0}
	found, err := keyed(tx, func(n *int) []any { return []any{n} },
		`SELECT status, count(*) FROM agents WHERE NOT finished GROUP BY status`)
	maps.Copy(counts, found)
	return counts, err
}
