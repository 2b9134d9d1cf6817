package templates_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"
	"pgregory.net/rapid"

	"github.com/mcpsubagents/mcp-subagents/templates"
)

// anyTemplate draws a valid template, with text that YAML is apt to get wrong.
func anyTemplate(t *rapid.T) templates.Template {
	awkward := rapid.SampledFrom([]string{" ", "\n", "\r\n", "\t", ": ", " #", "- ", "'", `"`, `\`, "null", "no", "1e3", "~", "*", "|", "---", "<<", "[", "\u2028", "\x7f"})
	text := func() string {
		return strings.Join(rapid.SliceOfN(rapid.OneOf(awkward, rapid.StringN(0, 4, -1)), 0, 4).Draw(t, "text"), "")
	}
	one := func(choices ...string) string { return rapid.SampledFrom(choices).Draw(t, "choice") }
	some := func(choices ...string) []string {
		return append([]string(nil), rapid.SliceOfDistinct(rapid.SampledFrom(choices), rapid.ID).Draw(t, "list")...)
	}
	flag := func() *bool { return rapid.Ptr(rapid.Bool(), true).Draw(t, "flag") }
	count := rapid.IntRange(0, 1_000_000)
	rules := func() []string {
		return some("Bash(git log:*)", "Edit(src/**)", "WebFetch(domain:go.dev)", "Grep", "wiki__*")
	}
	object := func() json.RawMessage {
		if !rapid.Bool().Draw(t, "object") {
			return nil
		}
		return json.RawMessage(`{"z":[1,-2.5,1e+30,12345678901234567890123,null,true,{},[[]],[{"k":[0]}]],` + toJSON(t, text()) + `:` + toJSON(t, text()) + `}`)
	}
	drawn := templates.Template{
		Type: one("a", "null", "007", "größe.v2"), Description: strings.TrimSpace(text()), Prompt: text(), Check: text(),
		SystemPromptTemplate: strings.NewReplacer("{", "{{", "}", "}}").Replace(text()) + one("", "{team_name}"),
		ProjectInstructions:  flag(), Tools: rules(), DisallowedTools: rules(),
		Provider: one("", "ollama"), Model: one("", "qwen3:8b"), FallbackModels: some("a/b", "c"), ReasoningEffort: one("", "low"),
		Temperature: rapid.Ptr(rapid.Float64Range(0, 2), true).Draw(t, "temperature"), MaxOutputTokens: count.Draw(t, "tokens"),
		ContextConfig: templates.ContextConfig{
			TriggerRatio: rapid.SampledFrom([]float64{0, 0.7}).Draw(t, "trigger"), ReserveRatio: rapid.Float64Range(0, 0.5).Draw(t, "reserve"),
			ToolResultLimit: count.Draw(t, "limit"), MaxImageNum: rapid.Ptr(count, true).Draw(t, "images"), CompressionPrompt: text(),
		},
		ReactConfig: templates.ReactConfig{
			MaxIters: count.Draw(t, "iters"), StructuredOutputGraceIters: rapid.Ptr(count, true).Draw(t, "grace"), StopOnReject: flag() == nil,
		},
		PermissionContext: templates.PermissionContext{
			Mode: one("", "explore", "bypass"), WorkingDirectories: some("../lib", "~/a, b"), Allow: rules(), Ask: rules(), Deny: rules(),
		},
		OverrideLeaderMode: flag() == nil, ExtendLeaderPermissionRules: flag(), ExtendLeaderWorkingDirectories: flag(),
		Memory: one("", "none", "local"), DisallowSystemSkills: some("all"), AgentType: one("", "night"), Isolation: one("", "worktree"),
		Skills: rapid.SampledFrom([][]string{nil, {}, {"sql"}}).Draw(t, "skills"), OutputSchema: object(),
	}
	for i, rule := range rules() {
		drawn.PermissionContext.Patterns = append(drawn.PermissionContext.Patterns, templates.Pattern{Rule: rule, Decision: one("allow", "ask", "deny")})
		drawn.TasksContext.Tasks = append(drawn.TasksContext.Tasks, templates.Task{
			ID: fmt.Sprint(i), Subject: "s" + text(), Description: text(), State: one("", "completed"), Owner: one("", "me"),
			Blocks: some("0", "1"), BlockedBy: some("2"), Metadata: object(),
		})
		drawn.MCPServers = map[string]templates.MCPServer{
			"local":  {Command: "c" + text(), Args: []string{text(), text()}, Env: map[string]string{"a_b": text(), "A_B": text()}},
			"remote": {Type: one("", "sse"), URL: "http://h/#x", Headers: map[string]string{"X-Key": "${KEY}"}},
			"held":   {URL: "u", Tools: []string{"get_*"}, ExcludeTools: some("get_all")},
			"mute":   {URL: "u", Tools: []string{}},
		}
	}
	return drawn
}

func TestRoundTrip(t *testing.T) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		t.Fatal(err)
	}
	rapid.Check(t, func(t *rapid.T) {
		want := anyTemplate(t)
		for path, codec := range map[string]struct {
			marshal   func(any) ([]byte, error)
			unmarshal func([]byte, any) error
		}{"x.json": {json.Marshal, json.Unmarshal}, "x.yaml": {yaml.Marshal, yaml.Unmarshal}} {
			data, err := codec.marshal(want)
			if err != nil {
				t.Fatal(err)
			}
			var decoded templates.Template
			if err := codec.unmarshal(data, &decoded); err != nil || !reflect.DeepEqual(decoded, want) {
				t.Fatalf("%s\ndecodes as %s, %v", data, toJSON(t, decoded), err)
			}
			parsed, warnings, err := templates.Parse(path, data)
			if err != nil || warnings != nil || !reflect.DeepEqual(parsed, want) {
				t.Fatalf("%s\nparses as %s, %q, %v", data, toJSON(t, parsed), warnings, err)
			}
		}
	})
}

func TestDefaults(t *testing.T) {
	got := templates.Template{Type: "a"}.WithDefaults()
	if err := got.Validate(); err != nil || got.SystemPromptTemplate == "" || got.ContextConfig.CompressionPrompt == "" {
		t.Fatalf("%+v: %v", got, err)
	}
	got.SystemPromptTemplate, got.ContextConfig.CompressionPrompt = "", ""
	const want = `{"type":"a","project_instructions":true,` +
		`"context_config":{"trigger_ratio":0.8,"reserve_ratio":0.1,"tool_result_limit":50000,"max_image_num":5},` +
		`"react_config":{"max_iters":50,"structured_output_grace_iters":5},` +
		`"extend_leader_permission_rules":true,"extend_leader_working_directories":true,"memory":"none","agent_type":"a"}`
	if toJSON(t, got) != want {
		t.Errorf("got %s", toJSON(t, got))
	}
	stated := templates.Template{ProjectInstructions: new(false), ContextConfig: templates.ContextConfig{MaxImageNum: new(0)}}.WithDefaults()
	if *stated.ProjectInstructions || *stated.ContextConfig.MaxImageNum != 0 {
		t.Errorf("a stated zero was replaced: %s", toJSON(t, stated))
	}
}

func TestValidateNamesTheField(t *testing.T) {
	for field, wrong := range map[string]string{
		"type":                        `{"type":"../up"}`,
		"tools":                       `{"tools":["Bash(ls"]}`,
		"disallowed_tools":            `{"disallowed_tools":["Bash)"]}`,
		"temperature":                 `{"temperature":-1}`,
		"react_config.max_iters":      `{"react_config":{"max_iters":-1}}`,
		"permission_context.mode":     `{"permission_context":{"mode":"yolo"}}`,
		"permission_context.deny":     `{"permission_context":{"deny":["Read(x"]}}`,
		"permission_context.patterns": `{"permission_context":{"patterns":[{"rule":"Bash","decision":"maybe"}]}}`,
		"tasks_context.tasks":         `{"tasks_context":{"tasks":[{"id":"1","subject":"a"},{"id":"1","subject":"b"}]}}`,
		"mcp_servers":                 `{"mcp_servers":{"s":{"type":"sse","command":"c"}}}`,
	} {
		template := templates.Template{Type: "a"}
		if err := json.Unmarshal([]byte(wrong), &template); err != nil {
			t.Fatal(err)
		}
		if err := template.Validate(); err == nil || !strings.HasPrefix(err.Error(), field+": ") {
			t.Errorf("%s: %v", wrong, err)
		}
	}
}

func TestSystemPrompt(t *testing.T) {
	values := templates.Placeholders{TeamName: "T", TeamDescription: "{leader_name}", MemberName: "Mo", MemberDescription: "D", LeaderName: "L"}
	for format, want := range map[string]string{
		"{team_name} {team_description} {member_name} {member_description} {leader_name}": "T {leader_name} Mo D L\n\n{x}",
		"{{{member_name}}} {{team_name}}":                                                 "{Mo} {team_name}\n\n{x}",
		"{}":                                                                              "",
		"{member_name":                                                                    "",
		"a } b":                                                                           "",
		"{member_name.__class__}":                                                         "",
	} {
		got, err := templates.Template{SystemPromptTemplate: format, Prompt: "{x}"}.SystemPrompt(values)
		if got != want || (err != nil) != (want == "") {
			t.Errorf("%s: got %q, %v", format, got, err)
		}
	}
	builtIn, err := templates.Template{}.SystemPrompt(values)
	for _, want := range []string{"a worker in", "whole report", "stand alone", "team-message tags"} {
		if err != nil || !strings.Contains(builtIn, want) {
			t.Errorf("the built-in prompt lacks %q: %v", want, err)
		}
	}
}

func FuzzSystemPrompt(f *testing.F) {
	for _, seed := range []string{"{team_name}", "{{}}", "{{{", "}{"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		raw := templates.Template{Type: "a", SystemPromptTemplate: text}
		if _, err := raw.SystemPrompt(templates.Placeholders{}); (err == nil) != (raw.Validate() == nil) {
			t.Errorf("Validate and SystemPrompt disagree on %q", text)
		}
		escaped := templates.Template{SystemPromptTemplate: strings.NewReplacer("{", "{{", "}", "}}").Replace(text) + "{member_name}"}
		if got, err := escaped.SystemPrompt(templates.Placeholders{MemberName: text}); err != nil || got != text+text {
			t.Errorf("%q gave %q, %v", text, got, err)
		}
	})
}
