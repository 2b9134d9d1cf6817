package acp

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/cli"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/fault"
)

func TestOpencodeStartsWithOnlyOurTools(t *testing.T) {
	lines := script{"session/new": {withOptions(option("model", "model", "a/b"))}, "debug config": {`{"mcp":{"personal":{}}}`}}
	check := func(t *testing.T, f *fake, config string) {
		equal(t, "the settings", []string{gjson.Get(config, "[agent.mcp-subagents.permission,mcp.personal,mcp.worker.oauth]").Raw},
			`[{"*":"deny","doom_loop":"allow","invalid":"allow","worker_*":"allow"},{"enabled":false},false]`)
		equal(t, "the session's servers", f.sent("session/new", "params.mcpServers"), "[]")
		equal(t, "the mode", f.sent("session/set_mode", "params.modeId"), "mcp-subagents")
		if strings.Contains(config, "{env:HOME}") || f.variable("OPENCODE_SERVER_PASSWORD") == "" {
			t.Errorf("the system prompt would be expanded, or the server has no password: %s", config)
		}
	}
	t.Run("in a variable", func(t *testing.T) {
		f := newFake(t, Opencode(), lines)
		must(t, f.run(cli.Setup{System: "Write {env:HOME}."}))
		check(t, f, f.variable("OPENCODE_CONFIG_CONTENT"))
	})
	t.Run("in a file if the user has taken that", func(t *testing.T) {
		f := newFake(t, Opencode(), lines, "OPENCODE_CONFIG_CONTENT={}")
		must(t, f.run(cli.Setup{}))
		config, err := os.ReadFile(f.variable("OPENCODE_CONFIG"))
		must(t, err)
		check(t, f, string(config))
	})
}

func TestOpencodeRunsOnlyOnAChosenModel(t *testing.T) {
	const set = "session/set_config_option"
	const picked = `{"recent":[{"providerID":"a","modelID":"b"}]}`
	for name, test := range map[string]struct {
		config, picks string
		answer        string // to the selection of a model
		selects       []string
		says          string
	}{
		"none":                      {config: `{}`, says: "opencode auth login"},
		"the free one, by choice":   {config: `{"model":"opencode/free"}`, picks: picked, says: "<nil>"},
		"the last one picked":       {config: `{}`, picks: picked, answer: withOptions(), selects: []string{"a/b"}, says: "<nil>"},
		"one that it has no longer": {config: `{"model":"c/d"}`, answer: failed(-32602, "No"), selects: []string{"c/d"}, says: "no model c/d"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFake(t, Opencode(), script{
				"session/new": {withOptions(option("model", "model", "opencode/free", "a/b"))}, "debug config": {test.config}, set: {test.answer},
			})
			state := filepath.Join(f.folder, ".local", "state", "opencode")
			must(t, os.MkdirAll(state, 0o700))
			must(t, os.WriteFile(filepath.Join(state, "model.json"), []byte(test.picks), 0o600))
			contains(t, f.run(cli.Setup{}), test.says)
			equal(t, "the selection", f.sent(set, "params.value"), test.selects...)
		})
	}
}

func TestOpencodesSilentWaitIsALimit(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password == "made-up" && r.URL.Path == "/session/status" {
			_, _ = fmt.Fprintf(w, `{"s1":{"type":"retry","message":"Used up","next":%d}}`, time.Now().Add(2*time.Hour).UnixMilli())
		}
	}))
	defer server.Close()
	api := opencodeAPI{port: strings.TrimPrefix(server.URL, "http://127.0.0.1:"), password: "made-up"}
	opened, err := newFake(t, Driver{}, script{"session/prompt": {}}).open(cli.Setup{})
	must(t, err)
	opened.(*conversation).agent.launch.watch = api.awaitLimit

	_, err = opened.Prompt(t.Context(), nil)
	failure := asFault(t, err)
	equal[any](t, "the kind and the wait", []any{failure.Kind, failure.RetryAfter.Round(time.Hour)}, fault.Limit, 2*time.Hour)
}
