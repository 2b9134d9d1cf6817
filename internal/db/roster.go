package db

import (
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
)

// AgentFilter narrows a list of agents. An empty field lets all pass.
type AgentFilter struct {
	Status Status
	Search string // in the name, template, description or id
}

// Roster returns a page of the agents of Listed that pass the filter, newest first.
func (tx *Tx) Roster(team string, filter AgentFilter, p Paging) (Page[Agent], error) {
	s := selecting(`agents WHERE position = 0 AND team_id = ?`, team).
		equal(`status`, string(filter.Status)).containing(filter.Search, `name`, `type`, `description`, `id`)
	return pageOf(tx, s, p, func(limit, offset int) ([]*Agent, error) {
		return tx.agents(`seq IN (SELECT seq FROM `+s.from+` ORDER BY seq DESC LIMIT ? OFFSET ?) ORDER BY seq DESC`,
			append(s.args, limit, offset)...)
	})
}

// Tally sums the agents of Listed, each batch with its members. The team's own record has their cost.
type Tally struct {
	ByStatus map[Status]int
	Usage    journal.Usage
	Worked   int64
}

// Tally sums a team's agents, in one pass over them.
func (tx *Tx) Tally(team string) (Tally, error) {
	statuses := []Status{Queued, Running, NeedsApproval, Paused, Done, Failed, Stopped}
	tally := Tally{ByStatus: map[Status]int{}}
	counts := make([]int, len(statuses))
	var columns []string
	var fields []any
	for i, status := range statuses { // GROUP BY would have SQLite sort them all
		columns = append(columns, `count(*) FILTER (WHERE status = '`+string(status)+`')`)
		fields = append(fields, &counts[i])
	}
	columns = append(columns, sum(`steps`), sum(`input_tokens`), sum(`cached_tokens`), sum(`output_tokens`), sum(`worked_ms`))
	_, err := list(tx, func(*Tally) []any {
		u := &tally.Usage
		return append(fields, &u.Steps, &u.InputTokens, &u.CachedTokens, &u.OutputTokens, &tally.Worked)
	}, `SELECT `+strings.Join(columns, `, `)+` FROM agents WHERE position = 0 AND team_id = ?`, team)
	for i, status := range statuses {
		tally.ByStatus[status] = counts[i]
	}
	return tally, err
}

// sum returns the SQL for a total that is a whole number on both databases, also of no rows.
func sum(expression string) string { return `CAST(coalesce(sum(` + expression + `), 0) AS BIGINT)` }
