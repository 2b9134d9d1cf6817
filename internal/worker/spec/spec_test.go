package spec

import (
	"encoding/json"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/internal/worker/tasklist"
)

// The fields as ddc132c stores them. One that is renamed would be lost on the way back.
func TestStoredFieldsAreReadAndWrittenUnchanged(t *testing.T) {
	for key, value := range map[string]string{
		"defaults":       `{"check":"make","output_schema":{}}`,
		"placeholders":   `{"team_name":"a","team_description":"b","member_name":"c","member_description":"d","leader_name":"e"}`,
		"permissions":    `[{"mode":"explore"}]`,
		"forbid":         `["Bash(rm:*)"]`,
		"apart":          `true`,
		"sandbox":        `"auto"`,
		"openings":       `{"network":true,"writable":["/a"]}`,
		"confined":       `true`,
		"models":         `["a/b"]`,
		"depends_on":     `["sub-1"]`,
		"fork_of":        `"sub-2"`,
		"parent_session": `"ses-1"`,
		"imported":       `true`,
	} {
		t.Run(key, func(t *testing.T) {
			s, err := Decode([]byte(`{"` + key + `":` + value + `}`))
			if err != nil {
				t.Fatal(err)
			}
			stored, err := json.Marshal(s)
			if err != nil {
				t.Fatal(err)
			}
			var fields map[string]json.RawMessage
			if err := json.Unmarshal(stored, &fields); err != nil || string(fields[key]) != value {
				t.Errorf("got %s, %v", stored, err)
			}
		})
	}
}

func TestSeededTasksGetAFreeIDAndArePending(t *testing.T) {
	s, err := Decode([]byte(`{"template": {"tasks_context": {"tasks": [
		{"subject": "first", "description": "in full", "blocked_by": ["1"]}, {"id": "1", "subject": "second", "state": "completed"}
	]}}}`))
	if err != nil {
		t.Fatal(err)
	}
	const want = "#2 [pending] first\n  in full\n  blocked_by: 1\n#1 [completed] second"
	if got := tasklist.Format(s.Tasks()); got != want {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}
