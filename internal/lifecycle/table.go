package lifecycle

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

// tableRow is a line of a batch's response. Its JSON form is public.
type tableRow struct {
	Item     json.RawMessage `json:"item"`
	Agent    string          `json:"agent,omitempty"`
	Status   db.Status       `json:"status"`
	Output   json.RawMessage `json:"output,omitempty"`
	Response string          `json:"response,omitempty"`
	Error    string          `json:"error,omitempty"`
}

// ResponseHead returns at most size bytes from the start of an agent's response, which for a batch with no winner is its
// table. next is the offset at which AgentRead has the rest, or 0 if there is no more.
func ResponseHead(tx *db.Tx, a *db.Agent, size int) (head string, next int, err error) {
	whole, err := responseUpTo(tx, a, size)
	if head = text.Head(whole, size); len(head) < len(whole) {
		next = len(head)
	}
	return head, next, err
}

// responseUpTo returns an agent's response, or a start of it that is longer than size.
func responseUpTo(tx *db.Tx, a *db.Agent, size int) (string, error) {
	if !a.IsBatch() || a.Batch.Winner > 0 {
		work, err := tx.Work(a.ID)
		return work.Response, err
	}
	const rowsAtOnce = 100
	var table strings.Builder
	encoder := json.NewEncoder(&table)
	encoder.SetEscapeHTML(false)
	for after := 0; after < a.Batch.Total && table.Len() <= size; after += rowsAtOnce {
		rows, err := tx.Rows(a.ID, after, rowsAtOnce)
		if err != nil {
			return "", err
		}
		for _, row := range rows {
			line := tableRow{Item: json.RawMessage(row.JSON), Agent: row.Name, Status: cmp.Or(row.Status, db.Queued)}
			switch {
			case row.Status != db.Done:
				line.Error = row.Problem.Error()
			case row.Output != "":
				line.Output = json.RawMessage(row.Output)
			default:
				line.Response = row.Response
			}
			if err := encoder.Encode(line); err != nil {
				return "", err
			}
		}
	}
	return table.String(), nil
}
