package llm

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/catalogue"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/wire"
)

// Config is the part of the configuration file that concerns models.
type Config struct {
	Providers    map[string]Provider  `json:"providers,omitempty"     yaml:"providers,omitempty"`
	Aliases      map[string]string    `json:"model_aliases,omitempty" yaml:"model_aliases,omitempty"`
	Models       map[string]ModelInfo `json:"models,omitempty"        yaml:"models,omitempty"`
	RetrySeconds float64              `json:"retry_seconds,omitempty" yaml:"retry_seconds,omitempty"`
	// DollarLimit names a limit in dollars that the user has set, or is "". With one, no model of unknown price is called.
	DollarLimit string `json:"dollar_limit,omitempty" yaml:"-"`
	// Cloud is the cloud provider that the user's MODEL names, or "". It may use the machine's own role, which cannot be seen offline.
	Cloud string `json:"cloud,omitempty" yaml:"-"`
}

// ProviderFor returns the PROVIDER that an alias, a provider alone or PROVIDER/NAME leads to. It need not exist.
func (c Config) ProviderFor(name string) string {
	return ProviderOf(unalias(c.normalAliases(), name))
}

// normalAliases returns the aliases by their normalized names.
func (c Config) normalAliases() map[string]string {
	aliases := map[string]string{}
	for _, alias := range slices.Sorted(maps.Keys(c.Aliases)) {
		aliases[normalizeName(alias)] = c.Aliases[alias]
	}
	return aliases
}

// Provider is an entry under providers. One with the name of a built-in provider changes only what it sets.
type Provider struct {
	API            string            `json:"api,omitempty"             yaml:"api,omitempty"`
	BaseURL        string            `json:"base_url,omitempty"        yaml:"base_url,omitempty"`
	APIKeyEnv      string            `json:"api_key_env,omitempty"     yaml:"api_key_env,omitempty"`
	APIKeyCommand  string            `json:"api_key_command,omitempty" yaml:"api_key_command,omitempty"`
	Headers        map[string]string `json:"headers,omitempty"         yaml:"headers,omitempty"`
	MaxConcurrent  int               `json:"max_concurrent,omitempty"  yaml:"max_concurrent,omitempty"`
	TimeoutSeconds float64           `json:"timeout_seconds,omitempty" yaml:"timeout_seconds,omitempty"`
	// Stream is nil for true.
	Stream *bool `json:"stream,omitempty" yaml:"stream,omitempty"`

	// Command, Args and Env are those of an agent CLI. In Env, ${VARIABLE} is filled in.
	Command string            `json:"command,omitempty" yaml:"command,omitempty"`
	Args    []string          `json:"args,omitempty" yaml:"args,omitempty"`
	Env     map[string]string `json:"env,omitempty" yaml:"env,omitempty"`
}

// ModelInfo is an entry under models. What it sets overrides the catalogue.
type ModelInfo struct {
	ContextWindow        int      `json:"context_window,omitempty"           yaml:"context_window,omitempty"`
	InputUSDPerMTok      *float64 `json:"input_usd_per_mtok,omitempty"       yaml:"input_usd_per_mtok,omitempty"`
	CachedUSDPerMTok     *float64 `json:"cached_usd_per_mtok,omitempty"      yaml:"cached_usd_per_mtok,omitempty"`
	CacheWriteUSDPerMTok *float64 `json:"cache_write_usd_per_mtok,omitempty" yaml:"cache_write_usd_per_mtok,omitempty"`
	OutputUSDPerMTok     *float64 `json:"output_usd_per_mtok,omitempty"      yaml:"output_usd_per_mtok,omitempty"`
	Images               *bool    `json:"images,omitempty"                   yaml:"images,omitempty"`
}

func (m ModelInfo) hasPrice() bool {
	return cmp.Or(m.InputUSDPerMTok, m.OutputUSDPerMTok, m.CachedUSDPerMTok, m.CacheWriteUSDPerMTok) != nil
}

// override returns what the catalogue says of a model, with this entry's values in place of its own.
func (m ModelInfo) override(listed catalogue.Model) catalogue.Model {
	listed.Window = cmp.Or(m.ContextWindow, listed.Window)
	if m.Images != nil {
		listed.NoImages = !*m.Images
	}
	if !m.hasPrice() || (listed.Price == nil && (m.InputUSDPerMTok == nil || m.OutputUSDPerMTok == nil)) {
		return listed // A model that the catalogue lacks needs both prices.
	}
	price := cmp.Or(listed.Price, &catalogue.Price{})
	listed.Price = &catalogue.Price{
		Input:      *cmp.Or(m.InputUSDPerMTok, &price.Input),
		Output:     *cmp.Or(m.OutputUSDPerMTok, &price.Output),
		Cached:     *cmp.Or(m.CachedUSDPerMTok, m.InputUSDPerMTok, &price.Cached),
		CacheWrite: *cmp.Or(m.CacheWriteUSDPerMTok, m.InputUSDPerMTok, &price.CacheWrite),
	}
	return listed
}

// Validate reports every wrong value, by its key. It quotes no URL or header, since they may hold a secret.
func (c Config) Validate() error {
	var problems []error
	if !(c.RetrySeconds >= 0) {
		problems = append(problems, errors.New("retry_seconds must be 0 or more"))
	}
	for _, name := range slices.Sorted(maps.Keys(c.Providers)) {
		if err := c.Providers[name].validate(name); err != nil {
			problems = append(problems, fmt.Errorf("providers.%s: %w", name, err))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(c.Models)) {
		if err := c.Models[name].validate(name); err != nil {
			problems = append(problems, fmt.Errorf("models.%s: %w", name, err))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(c.Aliases)) {
		if ProviderOf(c.Aliases[name]) == "" {
			problems = append(problems, fmt.Errorf("model_aliases.%s: give a model as PROVIDER/NAME", name))
		}
	}
	return errors.Join(problems...)
}

func (p Provider) validate(name string) error {
	builtIn := slices.Contains(Providers(), normalizeName(name))
	knownAPI := slices.Contains([]api{"", chatAPI, responsesAPI, anthropicAPI, geminiAPI, acpAPI}, api(normalizeName(p.API)))
	builtInCLI := slices.ContainsFunc(cliPresets(), func(c preset) bool { return c.name == normalizeName(name) })
	onCLI := api(normalizeName(p.API)) == acpAPI || (builtInCLI && p.API == "" && p.BaseURL == "")
	switch {
	case normalizeName(name) == "" || strings.Contains(name, "/"):
		return errors.New("a provider's name cannot be empty or hold a /")
	case !knownAPI:
		return fmt.Errorf("api is %q: use chat, responses, anthropic, gemini or acp", p.API)
	case onCLI && !builtInCLI && p.Command == "":
		return errors.New("api: acp needs the command that starts the agent")
	case onCLI && (p.BaseURL != "" || p.APIKeyEnv != "" || p.APIKeyCommand != "" || len(p.Headers) > 0):
		return errors.New("an agent CLI takes command, args and env, and no base_url, key or headers")
	case !onCLI && (p.Command != "" || len(p.Args) > 0 || len(p.Env) > 0):
		return errors.New("command, args and env are for an agent CLI: add api: acp")
	case !onCLI && (p.BaseURL != "" || !builtIn || builtInCLI) && wire.ParseURL(p.BaseURL) == nil:
		return errors.New("base_url must be an http or https URL, such as http://127.0.0.1:8080/v1")
	case p.APIKeyEnv != "" && p.APIKeyCommand != "":
		return errors.New("set api_key_env or api_key_command, not both")
	case strings.ContainsAny(strings.TrimSpace(p.APIKeyEnv), "-$={} "):
		return errors.New("api_key_env takes the name of a variable, such as LAB_API_KEY, not its value")
	case p.MaxConcurrent < 0:
		return errors.New("max_concurrent must be 0 or more")
	case !(p.TimeoutSeconds >= 0):
		return errors.New("timeout_seconds must be 0 or more")
	}
	for header, value := range p.Headers {
		if !httpguts.ValidHeaderFieldName(header) || !httpguts.ValidHeaderFieldValue(strings.TrimSpace(value)) {
			return fmt.Errorf("headers: the name or the value of %q is not valid in HTTP", header)
		}
	}
	return nil
}

func (m ModelInfo) validate(name string) error {
	if provider, model := splitModel(name); provider == "" || model == "" {
		return errors.New("name the model as PROVIDER/NAME")
	}
	if m.ContextWindow < 0 {
		return errors.New("context_window must be 0 or more")
	}
	for _, price := range []*float64{m.InputUSDPerMTok, m.CachedUSDPerMTok, m.CacheWriteUSDPerMTok, m.OutputUSDPerMTok} {
		if price != nil && !(*price >= 0) {
			return errors.New("a price must be 0 or more")
		}
	}
	return nil
}

// ProviderOf returns the PROVIDER of PROVIDER/NAME.
func ProviderOf(model string) string {
	provider, _ := splitModel(model)
	return provider
}

func splitModel(model string) (provider, name string) {
	provider, name, _ = strings.Cut(model, "/")
	return normalizeName(provider), strings.Trim(name, " \t\r\n/")
}

func normalizeName(name string) string { return strings.ToLower(strings.TrimSpace(name)) }
