package team

import (
	"testing"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
)

// Stores hold these values, which commit ddc132c computed. If one changes, a call that is repeated after an upgrade
// no longer finds its agent.
func TestFingerprintsAreThoseOfEarlierReleases(t *testing.T) {
	minimal := CreateRequest{Name: "a", Prompt: "Look."}
	for _, tc := range []struct {
		name    string
		caller  Caller
		request CreateRequest
		want    string
	}{
		{name: "a minimal request", request: minimal, want: "b33fa95ffa180908860327e738a456a5"},
		{name: "every field", want: "02705b36fc06b46228de4ab9e76d5752", request: CreateRequest{
			Team: "docs", Name: "a", Prompt: "Look.", Description: "scout", Type: "explorer", Model: "openai/gpt-5",
			DependsOn: []string{"b", "c"}, ForkFrom: "d", Isolation: "worktree", Ref: "main", Check: "go test ./...",
			OutputSchema: `{"type":"object"}`, TTLSeconds: 1.5,
		}},
		{
			name: "characters that JSON escapes", want: "83da623e749f02596ec248e1746664a5",
			request: CreateRequest{Name: "a", Prompt: "<a> & \"b\"\\\n\t\x00\u2028é語\xff"},
		},
		{
			name: "an empty list of dependencies", want: "a582bfacb89ecc22c9a98118d618930e",
			request: CreateRequest{Name: "a", Prompt: "Look.", DependsOn: []string{}},
		},
		{
			name: "a worker's request", request: minimal, want: "219d6a676e821a251b9f3370aef87c7e",
			caller: Caller{Worker: &Worker{Agent: &db.Agent{ID: "sub-3f9c61d2a4b7"}}},
		},
	} {
		t.Run(tc.name, func(t *testing.T) {
			if got := tc.request.fingerprint(tc.caller); got != tc.want {
				t.Errorf("got %s, want %s", got, tc.want)
			}
		})
	}
}
