package llm

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/fault"
	"github.com/mcpsubagents/mcp-subagents/internal/secret"
)

func TestResolve(t *testing.T) {
	r := New(Config{
		Providers: map[string]Provider{
			"Lab": {BaseURL: "https://lab.test"}, "bare": {BaseURL: "https://lab.test"},
			"locked": {BaseURL: "https://lab.test", APIKeyEnv: "LOCKED_KEY"},
		},
		Aliases: map[string]string{"Sonnet": "anthropic/claude-sonnet-4-5", "fast": "groq/x"},
		Models:  map[string]ModelInfo{"lab/qwen3": {}},
	}, Options{
		Getenv:    environment("ANTHROPIC_API_KEY", testKey, "AZURE_API_KEY", testKey),
		StoredKey: environment("mistral", testKey),
	})
	for name, want := range map[string]string{
		"lab/org/Model:7b": "lab/org/Model:7b", "LAB / x/": "lab/x", "sonnet": "anthropic/claude-sonnet-4-5",
		"lab": "lab/qwen3", "bare": "bare/default", "ollama/qwen3": "ollama/qwen3", "mistral/small": "mistral/small",
	} {
		got, err := r.Resolve(name)
		equal(t, name, fmt.Sprint(got, err), fmt.Sprint(want, nil))
	}
	for name, want := range map[string]string{
		"nowhere/x": `unknown provider "nowhere"`, "opus": "model_aliases", "": "PROVIDER/NAME", "fast": "GROQ_API_KEY",
		"openai/gpt-5": "OPENAI_API_KEY, or run `mcp-subagents login openai`", "locked/x": "LOCKED_KEY", "azure/x": "AZURE_OPENAI_ENDPOINT",
	} {
		_, err := r.Resolve(name)
		contains(t, fmt.Sprint(err), want, "Usable providers: anthropic, ollama, mistral, bare, lab. Aliases: sonnet")
	}
	equal(t, "keys", r.KeysFound(), []string{"AZURE_API_KEY", "ANTHROPIC_API_KEY"})
}

func TestBuiltInProviders(t *testing.T) {
	const bearer = "Authorization"
	for _, test := range []struct{ model, variable, value, url, header string }{
		{"openai", "", "", "https://api.openai.com/v1/responses", bearer},
		{"openai", "OPENAI_BASE_URL", " https://a.test/x/v2/ ", "https://a.test/x/v2/chat/completions", bearer},
		{"openai", "OPENAI_BASE_URL", "https://a.test", "https://a.test/v1/chat/completions", bearer},
		{"openai", "OPENAI_BASE_URL", "https://a.test/chat/completions", "https://a.test/chat/completions", bearer},
		{"openai", "OPENAI_BASE_URL", "https://API.openai.com/v1/", "https://API.openai.com/v1/responses", bearer},
		{"openai", "OPENAI_BASE_URL", "https://eu.api.openai.com", "https://eu.api.openai.com/v1/responses", bearer},
		{"openai", "OPENAI_BASE_URL", "https://mine.openai.azure.com", "https://mine.openai.azure.com/openai/v1/responses", bearer},
		{"openai", "OPENAI_BASE_URL", "https://api.openai.com.a.test", "https://api.openai.com.a.test/v1/chat/completions", bearer},
		{"azure/mine", "AZURE_OPENAI_ENDPOINT", "https://a.test/", "https://a.test/openai/v1/responses", "Api-Key"},
		{"azure/mine", "AZURE_OPENAI_ENDPOINT", "https://a.test/openai/responses?api-version=1", "https://a.test/openai/responses?api-version=1", "Api-Key"},
		{"anthropic", "", "", "https://api.anthropic.com/v1/messages", "X-Api-Key"},
		{"anthropic", "ANTHROPIC_BASE_URL", "https://a.test/gate", "https://a.test/gate/v1/messages", "X-Api-Key"},
		{"anthropic", "ANTHROPIC_BASE_URL", "https://a.test/gate/v1/", "https://a.test/gate/v1/messages", "X-Api-Key"},
		{"google/models/g", "", "", "https://generativelanguage.googleapis.com/v1beta/models/g:streamGenerateContent?alt=sse", "X-Goog-Api-Key"},
		{"google/../g?%", "GOOGLE_GEMINI_BASE_URL", "https://a.test", "https://a.test/v1beta/models/..%2Fg%3F%25:streamGenerateContent?alt=sse", "X-Goog-Api-Key"},
		{"ollama/m", "", "", "http://127.0.0.1:11434/v1/chat/completions", bearer},
		{"ollama/m", "OLLAMA_HOST", "0.0.0.0", "http://127.0.0.1:11434/v1/chat/completions", bearer},
		{"ollama/m", "OLLAMA_HOST", "a.test:99", "http://a.test:99/v1/chat/completions", bearer},
		{"openrouter", "", "", "https://openrouter.ai/api/v1/chat/completions", bearer},
		{"groq", "", "", "https://api.groq.com/openai/v1/chat/completions", bearer},
		{"groq", "GROQ_BASE_URL", "https://a.test", "https://a.test/openai/v1/chat/completions", bearer},
		{"mistral", "", "", "https://api.mistral.ai/v1/chat/completions", bearer},
		{"deepseek", "", "", "https://api.deepseek.com/v1/chat/completions", bearer},
		{"xai", "", "", "https://api.x.ai/v1/chat/completions", bearer},
	} {
		provider := scripted(status(400, ""))
		r := inProcess(provider, Config{}, Options{
			Getenv: environment(test.variable, test.value), StoredKey: environment(ProviderOf(test.model), testKey),
		})
		lacks(t, fails(t, r, fault.Rejected, task(), test.model).Model, "/default")
		equal(t, "URL", provider.last().URL.String(), test.url)
		equal(t, test.model+" key", strings.TrimPrefix(provider.last().Header.Get(test.header), "Bearer "), testKey)
	}
}

func TestAzureHasNoDefaultDeployment(t *testing.T) {
	_, err := hosted(scripted()).Resolve("azure")
	contains(t, fmt.Sprint(err), "azure/DEPLOYMENT")
}

func TestAnthropicIsToldTheWorkspace(t *testing.T) {
	for _, workspace := range []string{"", "wrkspc_1"} {
		provider := scripted(ok(streamAnthropic(fakeReply{text: "ok"})))
		r := inProcess(provider, Config{}, Options{Getenv: environment("ANTHROPIC_API_KEY", testKey, "ANTHROPIC_WORKSPACE_ID", workspace)})
		step(t, r, "anthropic", new(task()))
		equal(t, "header", provider.last().Header.Values("Anthropic-Workspace-Id"), slices.Collect(strings.FieldsSeq(workspace)))
	}
}

func TestWhereKeysComeFrom(t *testing.T) {
	provider, stored, variable := scripted(fine()), "", ""
	secrets := new(secret.Set)
	r := inProcess(provider, Config{}, Options{
		Secrets:   secrets,
		StoredKey: func(string) string { return stored },
		Getenv: func(name string) string {
			return environment("OPENAI_BASE_URL", "https://a.test", "OPENAI_API_KEY", variable)(name)
		},
	})
	sent := func() []string {
		step(t, r, "openai/m", new(task()))
		return provider.last().Header["Authorization"]
	}
	equal(t, "no key", sent(), nil)
	stored = "stored-key\n"
	equal(t, "after login", sent(), []string{"Bearer stored-key"})
	equal(t, "it is a secret", secrets.In("stored-key"), true)
	variable = " variable-key "
	equal(t, "the environment's", sent(), []string{"Bearer variable-key"})
	variable = "two\nlines"
	contains(t, fails(t, r, fault.Rejected, task(), "openai/m").Message, "line break")
}

func TestNewRemembersSecrets(t *testing.T) {
	secrets := new(secret.Set)
	New(Config{Providers: map[string]Provider{
		"xai": {APIKeyEnv: "OTHER"},
		"lab": {BaseURL: "https://me:in-the-url@lab.test/v1?key=in-the-query", Headers: map[string]string{
			"Authorization": "Bearer in-a-header", "X-Gate": "id=${GATE_TOKEN}", "X-Team": "platform-team",
		}},
	}}, Options{Secrets: secrets, Getenv: environment(
		"GEMINI_API_KEY", "the-first", "GOOGLE_API_KEY", "the-second", "XAI_API_KEY", "the-unused", "OTHER", "the-other", "GATE_TOKEN", "the-gates",
	)})
	equal(t, "redacted", secrets.Redact("in-the-url in-the-query in-a-header the-first the-second the-unused the-other the-gates platform-team"),
		strings.Repeat("[redacted] ", 8)+"platform-team")
}

func TestKeyCommand(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		provider, runs := scripted(fine(), fine(), status(401, "expired"), fine(), fine(), status(401, "bad key-number-4")), 0
		var broken error
		r := inProcess(provider, Config{Providers: map[string]Provider{"lab": {BaseURL: "https://lab.test", APIKeyCommand: "pass lab"}}}, Options{
			RunCommand: func(_ context.Context, line string) (string, error) {
				equal(t, "command", line, "pass lab")
				runs++
				return fmt.Sprintf("key-number-%d\nuser: me\n", runs), broken
			},
		})
		for i, want := range []string{"1", "1", "2", "3"} { // kept, renewed when refused, renewed when old
			if i == 3 {
				time.Sleep(commandKeyTTL)
			}
			step(t, r, "lab/m", new(task()))
			equal(t, "key", provider.last().Header.Get("Authorization"), "Bearer key-number-"+want)
		}
		equal(t, "refusal", fails(t, r, fault.Rejected, task(), "lab/m").Message, "HTTP 401: bad [redacted]")
		broken = errors.New("exit status 1")
		contains(t, fails(t, r, fault.Rejected, task(), "lab/m").Message, "api_key_command", "exit status 1")
	})
}

func TestValidate(t *testing.T) {
	lab := func(p Provider) Config { return Config{Providers: map[string]Provider{"lab": p}} }
	const url = "https://lab.test"
	for want, config := range map[string]Config{
		"retry_seconds": {RetrySeconds: math.NaN()},
		"chat, responses, anthropic, gemini or acp": lab(Provider{API: "grpc", BaseURL: url}),
		"providers.lab: base_url":                   lab(Provider{}),
		"base_url must be":                          lab(Provider{BaseURL: testKey + "@localhost:8080"}),
		"not both":                                  lab(Provider{BaseURL: url, APIKeyEnv: "A", APIKeyCommand: "b"}),
		"name of a variable":                        lab(Provider{BaseURL: url, APIKeyEnv: testKey}),
		"max_concurrent":                            lab(Provider{BaseURL: url, MaxConcurrent: -1}),
		"timeout_seconds":                           lab(Provider{BaseURL: url, TimeoutSeconds: -1}),
		`"X-Key"`:                                   lab(Provider{BaseURL: url, Headers: map[string]string{"X-Key": testKey + "\nx"}}),
		"hold a /":                                  {Providers: map[string]Provider{"a/b": {BaseURL: url}}},
		"models.qwen: name the model":               {Models: map[string]ModelInfo{"qwen": {}}},
		"context_window":                            {Models: map[string]ModelInfo{"a/b": {ContextWindow: -1}}},
		"a price":                                   {Models: map[string]ModelInfo{"a/b": {OutputUSDPerMTok: new(-1.0)}}},
		"model_aliases.fast":                        {Aliases: map[string]string{"fast": " "}},
	} {
		message := fmt.Sprint(config.Validate())
		contains(t, message, want)
		lacks(t, message, testKey)
	}
	valid := Config{Providers: map[string]Provider{"ollama": {MaxConcurrent: 2}, "lab": {API: " Gemini", BaseURL: url + "/ "}}}
	equal(t, "a valid one", valid.Validate(), nil)
}
