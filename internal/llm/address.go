package llm

import (
	"net"
	"net/url"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/wire"
)

// vendorAt returns the built-in provider whose own host an address names, or "".
func vendorAt(address string) string {
	given := wire.ParseURL(address)
	if given == nil {
		return ""
	}
	host := strings.ToLower(given.Hostname())
	within := func(domain string) bool { return host == domain || strings.HasSuffix(host, "."+domain) }
	if slices.ContainsFunc([]string{"openai.azure.com", "cognitiveservices.azure.com", "services.ai.azure.com", "openai.azure.us"}, within) {
		return azure
	}
	for _, builtIn := range presets() {
		if own := wire.ParseURL(builtIn.baseURL); own != nil && builtIn.name != ollama && within(own.Hostname()) {
			return builtIn.name
		}
	}
	return ""
}

// parseBaseURL reads a base URL as people paste it: with or without the API's version, or with the whole path of a call.
// It returns nil for one that is no http or https URL.
func (p preset) parseBaseURL(address, vendor string) *url.URL {
	address = strings.TrimSpace(address)
	if p.name == ollama && !strings.Contains(address, "://") {
		address = ollamaURL(address)
	}
	base := wire.ParseURL(address)
	if base == nil {
		return nil
	}
	base.Path = p.basePath(strings.TrimRight(base.Path, "/"), vendor)
	base.RawPath = ""
	return base
}

func (p preset) basePath(path, vendor string) string {
	if p.newCloud != nil {
		return path
	}
	for _, call := range []string{"/chat/completions", "/responses", "/messages"} {
		if root, whole := strings.CutSuffix(path, call); whole {
			return root
		}
	}
	usual, err := url.Parse(p.baseURL)
	switch {
	case p.api == anthropicAPI:
		return strings.TrimSuffix(path, "/v1") + "/v1"
	case vendor == azure && (path == "" || path == "/openai"):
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
