package lifecycle

import (
	"cmp"
	"encoding/json"
	"fmt"
	"iter"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

// TableRow is a line of a batch's table. Its JSON form is public. A finished row has exactly one of the last three fields.
type TableRow struct {
	Item     json.RawMessage `json:"item"`
	Agent    string          `json:"agent"`
	Status   db.Status       `json:"status"`
	Output   json.RawMessage `json:"output,omitempty"`
	Response *string         `json:"response,omitempty"`
	Error    string          `json:"error,omitempty"`
}

// Table yields the lines of a batch's table that follow a position, each with its line break. It reads only a few rows ahead,
// and ends after an error.
func Table(tx *db.Tx, b *db.Agent, after int) iter.Seq2[string, error] {
	const rowsAtOnce = 50
	return func(yield func(string, error) bool) {
		for after := after; after < b.Batch.Total; after += rowsAtOnce {
			rows, err := tx.Rows(b.ID, after, rowsAtOnce)
			if err != nil {
				yield("", err)
				return
			}
			for _, row := range rows {
				line, err := text.JSON(NewTableRow(b, row))
				if !yield(string(line)+"\n", err) || err != nil {
					return
				}
			}
		}
	}
}

// NewTableRow returns the line for one of the rows of the batch b.
func NewTableRow(b *db.Agent, row *db.Row) TableRow {
	line := TableRow{Item: json.RawMessage(row.JSON), Agent: cmp.Or(row.Name, fmt.Sprintf("%s.%d", b.Name, row.Position)), Status: row.Status}
	if row.Name != "" && !row.Named { // its name would reach another agent
		line.Agent = row.Member
	}
	switch {
	case row.State == db.ItemWaiting:
		line.Status = db.Queued
	case row.Member == "":
		line.Status = db.Stopped
		line.Error = "The batch ended before this item was started."
	case row.Name == "":
		line.Status = db.Failed
		if row.State == db.ItemDone {
			line.Status = db.Done
		}
		line.Error = "This member has been deleted, with its result."
	case row.Status == db.Stopped:
		line.Error = cmp.Or(row.Problem.Error(), "It was stopped.")
	case row.Status == db.Failed:
		line.Error = cmp.Or(row.Problem.Error(), "It failed.")
	case row.Status != db.Done:
		line.Error = row.Problem.Error()
	case row.Output != "":
		line.Output = json.RawMessage(row.Output)
	default:
		line.Response = &row.Response
	}
	return line
}

// ResponseHead returns at most size bytes from the start of an agent's response. next is the offset at which AgentRead has the
// rest, or 0 if there is no more.
func ResponseHead(tx *db.Tx, a *db.Agent, size int) (head string, next int, err error) {
	response, err := ResponseUpTo(tx, a, size)
	head = text.Head(response, size)
	if a.HasTable() {
		head = TableHead(response, size)
	}
	if len(head) < len(response) {
		next = len(head)
	}
	return head, next, err
}

// ResponseUpTo returns an agent's response. Of a table it returns only as many lines as it takes to exceed size bytes.
func ResponseUpTo(tx *db.Tx, a *db.Agent, size int) (string, error) {
	if !a.HasTable() {
		work, err := tx.Work(a.ID)
		return work.Response, err
	}
	var table strings.Builder
	for line, err := range Table(tx, a, 0) {
		if err != nil {
			return "", err
		}
		if table.WriteString(line); table.Len() > size {
			break
		}
	}
	return table.String(), nil
}

// TableHead is text.Head for a table. It ends with a whole line if one fits.
func TableHead(table string, size int) string {
	head := text.Head(table, size)
	return cmp.Or(head[:strings.LastIndexByte(head, '\n')+1], head)
}
