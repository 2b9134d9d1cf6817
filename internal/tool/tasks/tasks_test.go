package tasks

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/internal/tool"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/tasklist"
)

func bakersList() []tasklist.Task {
	return []tasklist.Task{
		{ID: "1", Subject: "Knead", State: "pending", Blocks: []string{"2"}},
		{ID: "2", Subject: "Bake", State: "pending", BlockedBy: []string{"1"}},
		{ID: "4", Subject: "Sell", State: "in_progress", Description: "by noon", Metadata: []byte(`{"price":3,"stall":"north"}`)},
	}
}

// call runs a tool on bakersList, and checks that the worker's own list is left alone.
func call(t *testing.T, name, arguments string) (tool.Result, error) {
	tools, given := Tools(), bakersList()
	found := tools[slices.IndexFunc(tools, func(t tool.Tool) bool { return t.Name == name })]
	_, run, err := found.Prepare(t.Context(), tool.Call{Arguments: []byte(arguments), Tasks: given})
	if err != nil {
		return tool.Result{}, err
	}
	result, err := run(t.Context())
	if !reflect.DeepEqual(given, bakersList()) {
		t.Errorf("the worker's list became %+v", given)
	}
	return result, err
}

func TestCalls(t *testing.T) {
	const (
		none  = "There are no tasks."
		knead = "#1 [pending] Knead\n  blocks: 2"
		bake  = "#2 [pending] Bake\n  blocked_by: 1"
		sell  = "#4 [in_progress] Sell\n  by noon"
	)
	for _, c := range []struct {
		name, tool, arguments, text string
		changed                     string // the tasks in the result, if they differ from text
	}{
		{"list", "TaskList", `{}`, tasklist.Format(bakersList()), none},
		{"get", "TaskGet", `{"id": "2"}`, bake, none},
		{"get by the id as it is shown", "TaskGet", `{"id": " #1"}`, knead, none},
		{"create takes the lowest free id", "TaskCreate", `{"subject": "Sweep"}`, "#3 [pending] Sweep", ""},
		{
			"create with details", "TaskCreate", `{"subject": "Sweep", "state": "completed", "owner": "Kim", "metadata": {"broom": [1]}}`,
			"#3 [completed] Sweep\n  owner: Kim\n  metadata: {\"broom\":[1]}", "",
		},
		{
			"a new link is added to the other task", "TaskCreate", `{"subject": "Sweep", "blocked_by": ["#1"]}`,
			"#3 [pending] Sweep\n  blocked_by: 1", knead + ", 3\n#3 [pending] Sweep\n  blocked_by: 1",
		},
		{"update keeps what is not given", "TaskUpdate", `{"id": "1", "state": "completed"}`, "#1 [completed] Knead\n  blocks: 2", ""},
		{
			"an empty list unlinks both tasks", "TaskUpdate", `{"id": "1", "blocks": []}`,
			"#1 [pending] Knead", "#1 [pending] Knead\n#2 [pending] Bake",
		},
		{
			"Claude Code's names", "TaskUpdate", `{"taskId": "1", "status": "completed", "activeForm": "Kneading"}`,
			"#1 [completed] Knead\n  blocks: 2", "",
		},
		{
			"addBlocks keeps the links that are there", "TaskUpdate", `{"taskId": "1", "addBlocks": ["4", "2"]}`,
			knead + ", 4", knead + ", 4\n" + sell + "\n  blocked_by: 1\n  metadata: " + `{"price":3,"stall":"north"}`,
		},
		{"the same link changes no other task", "TaskUpdate", `{"id": "1", "blocks": ["2"]}`, knead, ""},
		{
			"metadata is merged", "TaskUpdate", `{"id": "4", "metadata": {"price": 4, "cash": true}}`,
			sell + "\n  metadata: " + `{"cash":true,"price":4,"stall":"north"}`, "",
		},
		{
			"a large integer stays exact", "TaskUpdate", `{"id": "4", "metadata": {"price": 9007199254740993, "stall": [9007199254740995]}}`,
			sell + "\n  metadata: " + `{"price":9007199254740993,"stall":[9007199254740995]}`, "",
		},
		{"null removes metadata", "TaskUpdate", `{"id": "4", "metadata": {"price": null, "stall": null}}`, sell, ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			if c.changed == "" {
				c.changed = c.text
			}
			result, err := call(t, c.tool, c.arguments)
			if changed := tasklist.Format(result.Tasks); err != nil || result.Text != c.text || changed != c.changed {
				t.Errorf("got %q and changed %q, %v\nwant %q and changed %q", result.Text, changed, err, c.text, c.changed)
			}
		})
	}
}

func TestAStoredIntegerStaysExactWhenAnotherKeyChanges(t *testing.T) {
	got, err := metadata{"b": true}.mergeInto([]byte(`{"a":9007199254740993}`))
	if string(got) != `{"a":9007199254740993,"b":true}` {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestMetadataIsOfferedAsAnyObject(t *testing.T) {
	if schema := string(Tools()[0].Schema); !strings.Contains(schema, `"metadata":{"type":"object"}`) {
		t.Errorf("got %s", schema)
	}
}

func TestABadCallChangesNothing(t *testing.T) {
	for _, c := range []struct{ name, tool, arguments, want string }{
		{"a blank subject", "TaskCreate", `{"subject": " "}`, `"subject" must not be empty`},
		{"get an unknown id", "TaskGet", `{"id": "99"}`, `no task "99"; the ids are [1, 2, 4]`},
		{"update an unknown id", "TaskUpdate", `{"id": "99", "state": "completed"}`, `no task "99"`},
		{"an unknown state", "TaskUpdate", `{"id": "2", "state": "burnt"}`, "in_progress"},
		{"a link to an unknown task", "TaskUpdate", `{"id": "1", "blocks": ["4"], "blocked_by": ["9"]}`, `"blocked_by": there is no task`},
		{"a link to itself", "TaskUpdate", `{"id": "1", "blocks": ["1"]}`, "cannot block itself"},
	} {
		t.Run(c.name, func(t *testing.T) {
			result, err := call(t, c.tool, c.arguments)
			if err == nil || !strings.Contains(err.Error(), c.want) || result.Tasks != nil {
				t.Errorf("got %+v, %v; want an error with %q", result, err, c.want)
			}
		})
	}
}
