package clients

import (
	"encoding/json"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/integration/internal/leader"
)

func TestTheTypeScriptSDKOverSSE(t *testing.T) {
	w := clientWorld(t, "@modelcontextprotocol/sdk")
	j := w.job(readNote())
	script, err := filepath.Abs("testdata/sse.cjs")
	if err != nil {
		t.Fatal(err)
	}
	w.environ = append(w.environ, "NODE_PATH="+filepath.Join(*npmDir, "node_modules"))
	out := w.run("node", script, w.serve("--tokens", "ada:"+token)+"/sse", token, jsonText(j.arguments))
	var got struct {
		Tools           []string
		Result, Refusal struct {
			IsError           bool
			Content           json.RawMessage
			StructuredContent leader.Report
		}
	}
	if err := json.Unmarshal([]byte(out), &got); err != nil {
		t.Fatal(err, out)
	}
	scout, _ := got.Result.StructuredContent.Agent("scout")
	if !slices.Contains(got.Tools, "AgentWait") || scout.State() != "done/completed" || got.Result.IsError || !got.Refusal.IsError {
		t.Error(out)
	}
	w.has(scout.Response, j.word)
	w.has(string(got.Result.Content), j.word)
}

// doesNotApply says why a scenario cannot be put to a server that has only its own tools, or "" if it can.
func doesNotApply(scenario string) string {
	for reason, prefixes := range map[string][]string{
		"it calls a tool of the suite's example server":  {"tools-call-", "elicitation-", "json-schema-", "server-sse-polling"},
		"it needs a capability that we do not advertise": {"resources-", "prompts-", "completion-", "logging-"},
	} {
		if slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(scenario, prefix) }) {
			return reason
		}
	}
	return ""
}

func TestTheConformanceSuite(t *testing.T) {
	w := clientWorld(t, "@modelcontextprotocol/conformance")
	address := w.serve("--no-auth") + "/mcp" // The suite sends no token.
	scenarios := regexp.MustCompile(`(?m)^  - (\S+)`).FindAllStringSubmatch(w.run(npmProgram("conformance"), "list", "--server"), -1)
	if len(scenarios) == 0 {
		t.Fatal("the suite lists no scenarios")
	}
	for _, listed := range scenarios {
		t.Run(listed[1], func(t *testing.T) {
			if reason := doesNotApply(listed[1]); reason != "" {
				t.Skip(reason)
			}
			out := output(t, w.command(t.Context(), npmProgram("conformance"), "server", "--url", address, "--scenario", listed[1]))
			summary := regexp.MustCompile(`Passed: [1-9]\d*/\d+, 0 failed, 0 warnings`).FindString(out)
			t.Log(summary)
			if summary == "" {
				t.Error(out)
			}
		})
	}
}
