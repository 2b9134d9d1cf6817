package llm

import (
	"net"
	"net/url"
	"strings"
)

const (
	openAI     = "openai"
	azure      = "azure"
	ollama     = "ollama"
	openRouter = "openrouter"
)

// known describes a built-in provider.
type known struct {
	name         string
	api          api
	baseURL      string
	keyVariables []string
	urlVariables []string
	headers      map[string]string
	listedAs     string // its name in the catalogue
	defaultModel string // where the catalogue has none
	quirks       quirks
}

func knownProviders() []known {
	chat := func(name, baseURL string) known {
		prefix := strings.ToUpper(name)
		return known{
			name: name, api: chatAPI, baseURL: baseURL, listedAs: name,
			keyVariables: []string{prefix + "_API_KEY"}, urlVariables: []string{prefix + "_BASE_URL"},
		}
	}
	mistral, deepSeek := chat("mistral", "https://api.mistral.ai/v1"), chat("deepseek", "https://api.deepseek.com/v1")
	mistral.defaultModel, mistral.quirks, deepSeek.quirks = "mistral-large-latest", strictTurns, needsReasoning
	return []known{
		{
			name: openAI, api: responsesAPI, baseURL: "https://api.openai.com/v1", listedAs: openAI,
			keyVariables: []string{"OPENAI_API_KEY"}, urlVariables: []string{"OPENAI_BASE_URL"},
			headers: map[string]string{"OpenAI-Organization": "${OPENAI_ORG_ID}", "OpenAI-Project": "${OPENAI_PROJECT_ID}"},
		},
		{
			name: azure, api: responsesAPI, listedAs: azure,
			keyVariables: []string{"AZURE_OPENAI_API_KEY", "AZURE_API_KEY"},
			urlVariables: []string{"AZURE_OPENAI_ENDPOINT", "AZURE_OPENAI_API_ENDPOINT", "AZURE_OPENAI_BASE_URL"},
		},
		{
			name: "anthropic", api: anthropicAPI, baseURL: "https://api.anthropic.com/v1", listedAs: "anthropic",
			keyVariables: []string{"ANTHROPIC_API_KEY"}, urlVariables: []string{"ANTHROPIC_BASE_URL"},
		},
		{
			name: "google", api: geminiAPI, baseURL: "https://generativelanguage.googleapis.com/v1beta", listedAs: "gemini",
			keyVariables: []string{"GEMINI_API_KEY", "GOOGLE_API_KEY"},
			urlVariables: []string{"GOOGLE_GEMINI_BASE_URL", "GEMINI_BASE_URL"},
		},
		{
			name: ollama, api: chatAPI, baseURL: "http://127.0.0.1:11434/v1",
			keyVariables: []string{"OLLAMA_API_KEY"}, urlVariables: []string{"OLLAMA_BASE_URL", "OLLAMA_HOST"},
		},
		chat(openRouter, "https://openrouter.ai/api/v1"),
		chat("groq", "https://api.groq.com/openai/v1"),
		mistral,
		deepSeek,
		chat("xai", "https://api.x.ai/v1"),
	}
}

// Providers returns the names of the built-in providers.
func Providers() []string {
	var names []string
	for _, provider := range knownProviders() {
		names = append(names, provider.name)
	}
	return names
}

// base reads a base URL as people paste it: with or without the API's version, or with the whole path of a call.
// It returns nil for one that is no http or https URL.
func (k known) base(address string) *url.URL {
	address = strings.TrimSpace(address)
	if k.name == ollama && !strings.Contains(address, "://") {
		address = ollamaURL(address)
	}
	base, err := url.Parse(address)
	if err != nil || !isHTTP(address) {
		return nil
	}
	base.Path, base.RawPath = k.basePath(strings.TrimRight(base.Path, "/")), ""
	return base
}

func (k known) basePath(path string) string {
	for _, call := range []string{"/chat/completions", "/responses", "/messages"} {
		if root, whole := strings.CutSuffix(path, call); whole {
			return root
		}
	}
	usual, err := url.Parse(k.baseURL)
	switch {
	case k.api == anthropicAPI:
		return strings.TrimSuffix(path, "/v1") + "/v1"
	case k.name == azure && (path == "" || path == "/openai"):
		return "/openai/v1"
	case path != "":
		return path
	case err == nil && usual.Path != "":
		return usual.Path
	case k.api == geminiAPI:
		return "/v1beta"
	}
	return "/v1"
}

// ollamaURL reads OLLAMA_HOST, which is also the server's listening address: it may lack the host or the port.
func ollamaURL(address string) string {
	address, path, _ := strings.Cut(address, "/")
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		host, port = strings.Trim(address, "[]"), "11434"
	}
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "127.0.0.1"
	}
	return "http://" + net.JoinHostPort(host, port) + "/" + path
}
