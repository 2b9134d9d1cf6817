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

// preset holds the defaults of a built-in provider.
type preset struct {
	name         string
	api          api
	baseURL      string
	keyVariables []string
	urlVariables []string
	headers      map[string]string
	catalogueID  string // its name in the catalogue
	defaultModel string // where the catalogue has none
	quirks       quirks
}

func presets() []preset {
	standard := func(name string, a api, baseURL string) preset { // with NAME_API_KEY and NAME_BASE_URL
		prefix := strings.ToUpper(name)
		return preset{
			name: name, api: a, baseURL: baseURL, catalogueID: name,
			keyVariables: []string{prefix + "_API_KEY"}, urlVariables: []string{prefix + "_BASE_URL"},
		}
	}
	gpt := standard(openAI, responsesAPI, "https://api.openai.com/v1")
	gpt.headers = map[string]string{"OpenAI-Organization": "${OPENAI_ORG_ID}", "OpenAI-Project": "${OPENAI_PROJECT_ID}"}
	mistral := standard("mistral", chatAPI, "https://api.mistral.ai/v1")
	mistral.defaultModel = "mistral-large-latest"
	mistral.quirks = strictTurns
	deepSeek := standard("deepseek", chatAPI, "https://api.deepseek.com/v1")
	deepSeek.quirks = needsReasoning
	return []preset{
		gpt,
		{
			name: azure, api: responsesAPI, catalogueID: azure,
			keyVariables: []string{"AZURE_OPENAI_API_KEY", "AZURE_API_KEY"},
			urlVariables: []string{"AZURE_OPENAI_ENDPOINT", "AZURE_OPENAI_API_ENDPOINT", "AZURE_OPENAI_BASE_URL"},
		},
		standard("anthropic", anthropicAPI, "https://api.anthropic.com/v1"),
		{
			name: "google", api: geminiAPI, baseURL: "https://generativelanguage.googleapis.com/v1beta", catalogueID: "gemini",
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
	}
}

// Providers returns the names of the built-in providers.
func Providers() (names []string) {
	for _, provider := range presets() {
		names = append(names, provider.name)
	}
	return names
}

// parseBaseURL reads a base URL as people paste it: with or without the API's version, or with the whole path of a call.
// It returns nil for one that is no http or https URL.
func (p preset) parseBaseURL(address string) *url.URL {
	address = strings.TrimSpace(address)
	if p.name == ollama && !strings.Contains(address, "://") {
		address = ollamaURL(address)
	}
	base, err := url.Parse(address)
	if err != nil || !isHTTP(address) {
		return nil
	}
	base.Path = p.basePath(strings.TrimRight(base.Path, "/"))
	base.RawPath = ""
	return base
}

func (p preset) basePath(path string) string {
	for _, call := range []string{"/chat/completions", "/responses", "/messages"} {
		if root, whole := strings.CutSuffix(path, call); whole {
			return root
		}
	}
	usual, err := url.Parse(p.baseURL)
	switch {
	case p.api == anthropicAPI:
		return strings.TrimSuffix(path, "/v1") + "/v1"
	case p.name == azure && (path == "" || path == "/openai"):
		return "/openai/v1"
	case path != "":
		return path
	case err == nil && usual.Path != "":
		return usual.Path
	case p.api == geminiAPI:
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
