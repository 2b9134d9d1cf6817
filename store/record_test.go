package store_test

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/mcpsubagents/mcp-subagents/store"
)

func TestARecordExpiresStrictlyAfterItsTime(t *testing.T) {
	end := time.UnixMilli(5000)
	r := store.Record{ExpiresAt: end}
	if r.IsExpired(end) || !r.IsExpired(end.Add(time.Nanosecond)) || (store.Record{}).IsExpired(end) {
		t.Error("wrong on one side of the end, or with none")
	}
}

func TestARecordRoundTripsThroughItsMapAndJSON(t *testing.T) {
	for _, want := range []store.Record{
		{SubagentID: "a", AgentID: "b", SessionID: "c"},
		{
			SubagentID: "a", AgentID: "b", SessionID: "c", UserID: "d", ParentSessionID: "e",
			CreatedAt: time.UnixMilli(1), ExpiresAt: time.UnixMilli(2),
			Persona: "<p>", ToolFilter: &store.ToolFilter{Allow: []string{}, Deny: []string{"Bash"}},
			State: json.RawMessage(`{"n":9007199254740993,"s":"<"}`),
		},
	} {
		flat := want.ToMap()
		for key, value := range flat {
			if kind := reflect.TypeOf(value).Kind(); (kind != reflect.String && kind != reflect.Int64) || value == "" {
				t.Errorf("%s is %#v", key, value)
			}
		}
		if got, err := store.FromMap(flat); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("through the map: %+v, %v", got, err)
		}
		var got store.Record
		line, err := want.MarshalJSON()
		if err != nil || json.Unmarshal(line, &got) != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("through %s: %+v, %v", line, got, err)
		}
	}
}

func TestFromMapTakesWhatOtherStoresGiveBack(t *testing.T) {
	got, err := store.FromMap(map[string]any{
		"subagentId": "a", "agentId": "b", "sessionId": "c", "userId": nil, "createdAt": "1700000000123", "expiresAt": 1.7e12,
		"toolFilter": map[string]any{"deny": []any{"Bash"}}, "foreign": true,
	})
	if err != nil || got.CreatedAt.UnixMilli() != 1700000000123 || got.ExpiresAt.UnixMilli() != 1.7e12 ||
		got.ToolFilter.Allow != nil || got.ToolFilter.Deny[0] != "Bash" {
		t.Errorf("got %+v, %v", got, err)
	}
	blank := map[string]any{"subagentId": "a", "agentId": "b", "sessionId": "c", "expiresAt": "", "toolFilter": "", "state": ""}
	if got, err := store.FromMap(blank); err != nil || !reflect.DeepEqual(got, store.Record{SubagentID: "a", AgentID: "b", SessionID: "c"}) {
		t.Errorf("empty options gave %+v, %v", got, err)
	}
	for want, m := range map[string]map[string]any{
		"sessionId":          {"subagentId": "a", "agentId": "b"},
		"epoch milliseconds": {"subagentId": "a", "agentId": "b", "sessionId": "c", "createdAt": "yesterday"},
		"persona":            {"subagentId": "a", "agentId": "b", "sessionId": "c", "persona": 1},
	} {
		if _, err := store.FromMap(m); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v gave %v, want %q", m, err, want)
		}
	}
}
