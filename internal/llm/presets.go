package llm

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/bedrock"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/chatgpt"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/cli"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/cloud"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/fault"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/vertex"
)

const (
	openAI     = "openai"
	chatGPT    = "chatgpt"
	azure      = "azure"
	ollama     = "ollama"
	openRouter = "openrouter"
	vertexAI   = "vertex"
)

// preset holds the defaults of a built-in provider.
type preset struct {
	name         string
	api          api
	baseURL      string
	keyVariables []string
	urlVariables []string
	headers      map[string]string
	listed       bool   // the catalogue has its models
	plan         bool   // it runs on a person's subscription, so its calls have no price
	command      string // that of its agent CLI, with driver
	driver       cli.Driver
	quirks       fault.Quirks
	newCloud     func(cloud.Setup) cloud.Provider // nil unless it is a cloud
}

// presets returns the built-in providers. The list is shared, and must not be changed.
var presets = sync.OnceValue(listPresets)

func listPresets() []preset {
	standard := func(name string, a api, baseURL string) preset { // with NAME_API_KEY and NAME_BASE_URL
		prefix := strings.ToUpper(name)
		return preset{
			name: name, api: a, baseURL: baseURL, listed: true,
			keyVariables: []string{prefix + "_API_KEY"}, urlVariables: []string{prefix + "_BASE_URL"},
		}
	}
	gpt := standard(openAI, responsesAPI, "https://api.openai.com/v1")
	gpt.headers = map[string]string{"OpenAI-Organization": "${OPENAI_ORG_ID}", "OpenAI-Project": "${OPENAI_PROJECT_ID}"}
	claude := standard("anthropic", anthropicAPI, "https://api.anthropic.com/v1")
	claude.headers = map[string]string{"Anthropic-Workspace-Id": "${ANTHROPIC_WORKSPACE_ID}"}
	mistral := standard("mistral", chatAPI, "https://api.mistral.ai/v1")
	mistral.quirks = fault.StrictTurns
	deepSeek := standard("deepseek", chatAPI, "https://api.deepseek.com/v1")
	deepSeek.quirks = fault.NeedsReasoning
	return append([]preset{
		gpt,
		{
			name: azure, api: responsesAPI, listed: true,
			keyVariables: []string{"AZURE_OPENAI_API_KEY", "AZURE_API_KEY"},
			urlVariables: []string{"AZURE_OPENAI_ENDPOINT", "AZURE_OPENAI_API_ENDPOINT", "AZURE_OPENAI_BASE_URL"},
		},
		claude,
		{name: "bedrock", listed: true, keyVariables: []string{"AWS_BEARER_TOKEN_BEDROCK"}, newCloud: bedrock.NewProvider},
		{name: vertexAI, listed: true, newCloud: vertex.NewProvider},
		{
			name: "google", api: geminiAPI, baseURL: "https://generativelanguage.googleapis.com/v1beta", listed: true,
			keyVariables: []string{"GEMINI_API_KEY", "GOOGLE_API_KEY"},
			urlVariables: []string{"GOOGLE_GEMINI_BASE_URL", "GEMINI_BASE_URL"},
		},
		{
			name: ollama, api: chatAPI, baseURL: "http://127.0.0.1:11434/v1",
			keyVariables: []string{"OLLAMA_API_KEY"}, urlVariables: []string{"OLLAMA_BASE_URL", "OLLAMA_HOST"},
		},
		standard(openRouter, chatAPI, "https://openrouter.ai/api/v1"),
		standard("groq", chatAPI, "https://api.groq.com/openai/v1"),
		mistral,
		deepSeek,
		standard("xai", chatAPI, "https://api.x.ai/v1"),
		// Its variable names a mock of both the API and the issuer. Only tokens that the mock has issued go there.
		{name: chatGPT, api: responsesAPI, baseURL: chatgpt.API, urlVariables: []string{"CHATGPT_MOCK_URL"}, plan: true},
	}, cliPresets()...)
}

// Providers returns the names of the built-in providers.
func Providers() (names []string) {
	for _, provider := range presets() {
		names = append(names, provider.name)
	}
	return names
}

// IsCloud reports whether a provider is a built-in one that finds credentials of its own.
func IsCloud(provider string) bool {
	return slices.ContainsFunc(presets(), func(p preset) bool { return p.name == provider && p.newCloud != nil })
}

// vendorUnless returns the vendor behind a built-in provider at an address that is not the vendor's own. That is a proxy
// for the vendor, except on openai and on a plan's name, where it is any server that is compatible with OpenAI's.
func (p preset) vendorUnless(address string) string {
	if !slices.Contains(Providers(), p.name) || (p.name == openAI && address != "") || (p.name == chatGPT && !p.plan) {
		return ""
	}
	return p.name
}

// apiAt returns the API to speak unless the user names one. OpenAI's newer models refuse tools on Chat Completions, which is
// all that most compatible servers have.
func (p preset) apiAt(vendor string) api {
	if p.name == openAI && vendor != openAI && vendor != azure {
		return chatAPI
	}
	return cmp.Or(p.api, chatAPI)
}
