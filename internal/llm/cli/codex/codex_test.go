package codex

import (
	"errors"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	"github.com/tmc/langchaingo/llms"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/cli"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/fault"
)

func TestACodexThatCannotWork(t *testing.T) {
	for name, test := range map[string]struct {
		script script
		kind   fault.Kind
		words  string
	}{
		"too old": {
			script{"initialize": result(`{"userAgent":"mcp-subagents/0.99.0 (Linux 6.1.0)"}`)}, fault.Rejected, `version is "0.99.0"`,
		},
		"too old to serve": {script{"initialize": {crash}, "--version": {"codex-cli 0.20.0"}}, fault.Rejected, "too old"},
		"crashes": {
			script{"initialize": {crash}, "--version": {"codex-cli 0.177.3"}}, fault.Unreachable, "code 3: it panicked",
		},
		"prints text":         {script{"initialize": {"Welcome!"}, "--version": {"other 0.1.0"}}, fault.Rejected, `protocol: "Welcome!"`},
		"prints other JSON":   {script{"initialize": {`{"hello":1}`}}, fault.Rejected, "something other"},
		"is another's server": {script{"initialize": result(`{}`)}, fault.Rejected, "something other"},
		"signed out": {
			script{"account/read": result(`{"account":null,"requiresOpenaiAuth":true}`)}, fault.Rejected, "`codex login`",
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFake(t, test.script)
			wantFault(t, Driver{}.CheckSignIn(t.Context(), f.environment), test.kind, test.words)
			_, err := Driver{}.Open(t.Context(), f.environment, f.setup())
			wantFault(t, err, test.kind, test.words)
		})
	}
}

func TestCheckSignIn(t *testing.T) {
	for name, changes := range map[string]script{
		"a plan":                   nil,
		"a provider with no login": {"account/read": result(`{"account":null,"requiresOpenaiAuth":false}`)},
		"a new major version":      {"initialize": result(`{"userAgent":"mcp-subagents/1.0.0"}`)},
	} {
		t.Run(name, func(t *testing.T) { must(t, Driver{}.CheckSignIn(t.Context(), newFake(t, changes).environment)) })
	}
	t.Run("an API key", func(t *testing.T) {
		f := newFake(t, script{"account/read": result(`{"account":{"type":"apiKey"},"requiresOpenaiAuth":true}`)})
		if err := (Driver{}).CheckSignIn(t.Context(), f.environment); !errors.Is(err, cli.ErrAPIKey) {
			t.Errorf("got %v", err)
		}
		if must(t, f.prompt(t)); !strings.Contains(f.events[0], "billed") {
			t.Errorf("a worker is told %q", f.events)
		}
	})
}

func TestWhatCodexIsSent(t *testing.T) {
	for _, resume := range []string{"", "thread-1"} {
		t.Run("resume="+resume, func(t *testing.T) {
			f := newFake(t, script{
				"config/read": result(`{"config":{"mcp_servers":{"a.b":{"command":"x"},"worker":{"command":"x"}}}}`),
				"skills/list": result(`{"data":[{"skills":[{"path":"/s/SKILL.md"}]}]}`),
			})
			setup := f.setup()
			setup.Resume = resume
			setup.Effort = "high"
			method := "thread/start"
			if resume != "" {
				setup.Model = "m"
				method = "thread/resume"
			}
			conversation, err := Driver{}.Open(t.Context(), f.environment, setup)
			must(t, err)
			_, err = conversation.Prompt(t.Context(), []llms.ContentPart{llms.TextPart("Look."), llms.BinaryPart("image/png", []byte("abc"))})
			must(t, err)

			log := f.log(t)
			if strings.Contains(log[0], madeUpToken) {
				t.Error("the token is in the arguments or the environment")
			}
			sent := map[string]gjson.Result{}
			for _, line := range log[1:] {
				sent[gjson.Get(line, "method").Str] = gjson.Get(line, "params")
			}
			check := func(method string, want map[string]string) {
				for path, value := range want {
					if got := sent[method].Get(path).String(); got != value {
						t.Errorf("%s has %s = %q, want %q", method, path, got, value)
					}
				}
			}
			check(method, map[string]string{
				"threadId": resume, "model": setup.Model, "baseInstructions": "Be brief.",
				"environments": "[]", "sandbox": "read-only", "approvalPolicy": "never",
				"config.notify": "[]", `config.features\.hooks`: "false", `config.features\.shell_tool`: "false",
				`config.skills\.config`:     `[{"enabled":false,"path":"/s/SKILL.md"}]`,
				`config.mcp_servers.a\.b`:   `{"enabled":false}`,
				"config.mcp_servers.worker": `{"enabled":false}`,

				"config.mcp_servers.worker2.http_headers.Authorization":  "Bearer " + madeUpToken,
				"config.mcp_servers.worker2.default_tools_approval_mode": "approve",
			})
			check("turn/start", map[string]string{
				"threadId": "thread-1", "effort": "high", "environments": "[]",
				"input": `[{"text":"Look.","type":"text"},{"type":"image","url":"data:image/png;base64,YWJj"}]`,
			})
		})
	}
}

// Rejected is the kind after which a new thread is tried.
func TestALostThreadIsRejected(t *testing.T) {
	f := newFake(t, script{"thread/resume": {`{"id":$ID,"error":{"code":-32600,"message":"no rollout found"}}`}})
	setup := f.setup()
	setup.Resume = "gone"
	_, err := Driver{}.Open(t.Context(), f.environment, setup)
	wantFault(t, err, fault.Rejected, "no rollout found")
}

func TestAnAccountThatCannotBeReadStopsNoWorker(t *testing.T) {
	f := newFake(t, script{"account/read": {`{"id":$ID,"error":{"code":-32603,"message":"workspace routing discovery failed"}}`}})
	must(t, f.prompt(t))
	wantFault(t, Driver{}.CheckSignIn(t.Context(), f.environment), fault.Rejected, "discovery failed")
}
