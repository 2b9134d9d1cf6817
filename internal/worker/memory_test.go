package worker

import (
	"encoding/json"
	"errors"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/team"
	"github.com/mcpsubagents/mcp-subagents/internal/tool"
	"github.com/mcpsubagents/mcp-subagents/templates"
)

func TestOnlyWebOnlyWorkersWriteTheirMemory(t *testing.T) {
	for _, test := range []struct {
		name, tool, action string
		heardReader        bool
		want               error
	}{
		{"a researcher saves", "WebFetch", "append", false, nil},
		{"one that has heard a reader does not append", "WebFetch", "append", true, errPrivateNotes},
		{"nor replace", "WebFetch", "replace", true, errPrivateNotes},
		{"but reads", "WebFetch", "read", true, nil},
		{"a reader saves", "Read", "append", true, nil},
	} {
		t.Run(test.name, func(t *testing.T) {
			p := newProcess(t, templates.Template{Tools: []string{test.tool}, Memory: "project"})
			w := p.build(nil)
			if test.heardReader {
				if err := p.Team.DB.Write(t.Context(), team.LocalUser, func(tx *db.Tx) error { return tx.EndWebOnly(w.Begin.Agent) }); err != nil {
					t.Fatal(err)
				}
			}
			arguments := json.RawMessage(`{"action":"` + test.action + `","content":"a note"}`)
			_, _, err := w.Gate.Tools["Memory"].Prepare(t.Context(), tool.Call{Arguments: arguments, Guard: w.Gate.Guard})
			if !errors.Is(err, test.want) {
				t.Errorf("got %v, want %v", err, test.want)
			}
		})
	}
}
