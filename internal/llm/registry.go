package llm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tmc/langchaingo/llms"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/catalogue"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/chatgpt"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/cli"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/wire"
	"github.com/mcpsubagents/mcp-subagents/internal/secret"
)

const (
	defaultRetry = 10 * time.Minute
	// defaultName is the NAME of a model that the provider itself chooses.
	defaultName = "default"
)

// Options is what a Registry needs from its process. Any field may be left out.
type Options struct {
	Getenv func(string) string
	// StoredKey returns the key that login keeps for a provider, or "".
	StoredKey func(provider string) string
	// HasLogin reports whether login has set a provider up.
	HasLogin func(provider string) bool
	// SignInFile is where the sign-in to ChatGPT is kept.
	SignInFile string
	// RunCommand runs an api_key_command and returns its standard output.
	RunCommand func(ctx context.Context, line string) (string, error)
	// Secrets is given every key that New can see, and later ones as they come.
	Secrets *secret.Set
	// Launcher starts agent CLIs.
	Launcher *cli.Launcher
	// SeveralUsers says that the process serves more than one person, so that no plan is offered.
	SeveralUsers bool
	// Custom holds the models from Go code, by provider name. They beat any other provider of that name.
	Custom map[string]llms.Model
}

// Registry knows the providers and calls their models. It is safe for concurrent use. Connections and max_concurrent
// belong to one Registry, so workers that share a provider should share it.
type Registry struct {
	options     Options
	client      *http.Client
	providers   []*provider // the built-in ones first
	aliases     map[string]string
	overrides   map[string]ModelInfo
	retryFor    time.Duration
	catalogue   func() *catalogue.Catalogue
	dollarLimit string

	mu     sync.Mutex
	models map[string]*model
}

// New returns a Registry for a valid Config. It loads nothing and connects to nothing.
func New(config Config, options Options) *Registry {
	r := &Registry{
		options:     options.withDefaults(),
		client:      wire.NewClient(),
		aliases:     config.normalAliases(),
		dollarLimit: config.DollarLimit,
		overrides:   map[string]ModelInfo{},
		retryFor:    cmp.Or(seconds(config.RetrySeconds), defaultRetry),
		catalogue:   sync.OnceValue(catalogue.Load),
		models:      map[string]*model{},
	}
	for id, info := range config.Models {
		provider, name := splitModel(id)
		r.overrides[provider+"/"+name] = info
	}
	r.addProviders(config)
	return r
}

func (o Options) withDefaults() Options {
	nothing := func(string) string { return "" }
	if o.Getenv == nil {
		o.Getenv = nothing
	}
	if o.StoredKey == nil {
		o.StoredKey = nothing
	}
	if o.HasLogin == nil {
		o.HasLogin = func(string) bool { return false }
	}
	if o.RunCommand == nil {
		o.RunCommand = func(context.Context, string) (string, error) { return "", errors.ErrUnsupported }
	}
	o.Secrets = cmp.Or(o.Secrets, new(secret.Set))
	return o
}

// firstSet returns the value of the first of the variables that has one.
func (o *Options) firstSet(variables []string) string {
	for _, variable := range variables {
		if value := strings.TrimSpace(o.Getenv(variable)); value != "" {
			return value
		}
	}
	return ""
}

func (r *Registry) addProviders(config Config) {
	settings, custom := map[string]Provider{}, map[string]llms.Model{}
	for name, model := range r.options.Custom {
		settings[normalizeName(name)] = Provider{}
		custom[normalizeName(name)] = model
	}
	for name, entry := range config.Providers {
		settings[normalizeName(name)] = entry
	}
	all := slices.Clone(presets())
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		if !slices.Contains(Providers(), name) {
			all = append(all, preset{name: name})
		}
	}
	for _, defaults := range all {
		p := newProvider(defaults, settings[defaults.name], &r.options, r.client)
		p.custom = custom[defaults.name]
		_, hasEntry := settings[defaults.name]
		p.chosen = hasEntry || defaults.name == config.Cloud
		r.providers = append(r.providers, p)
	}
}

// Close waits until tokens that are being refreshed are saved, and closes the idle connections. The Registry stays usable.
func (r *Registry) Close() {
	if account := r.Account(chatGPT); account != nil {
		account.Wait()
	}
	r.client.CloseIdleConnections()
}

// Resolve turns an alias, a provider alone or PROVIDER/NAME into the PROVIDER/NAME of a provider that is set up.
// Its error lists the usable providers and aliases.
func (r *Registry) Resolve(name string) (string, error) {
	p, model, err := r.find(name)
	if err != nil {
		return "", fmt.Errorf("%w. %s", err, r.choices())
	}
	if model == "" {
		model = r.defaultModel(p)
	}
	if model == "" {
		return "", fmt.Errorf("%s has no default model: name yours, as in %[1]s/DEPLOYMENT", p.name)
	}
	if family := claudeFamily(model); family != "" && p.name == claudeProvider && p.custom == nil {
		model = cmp.Or(r.catalogue().NewestClaude(family), model)
	}
	return p.name + "/" + model, nil
}

// Check returns the reason why Resolve would refuse a name, without loading the catalogue.
func (r *Registry) Check(name string) error {
	_, _, err := r.find(name)
	return err
}

// find returns the provider of any name that Resolve takes, and the NAME, which is "" for a provider alone.
func (r *Registry) find(given string) (*provider, string, error) {
	given = unalias(r.aliases, given)
	providerName, name := splitModel(given)
	p := r.named(providerName)
	if p == nil && name == "" {
		return nil, "", fmt.Errorf("%q is no provider and not in model_aliases: name a model as PROVIDER/NAME", given)
	}
	if p == nil {
		return nil, "", fmt.Errorf("unknown provider %q in %q: add it under providers, or use another", providerName, given)
	}
	if problem := p.setupProblem(); problem != "" {
		return nil, "", fmt.Errorf("provider %s is not set up: %s", providerName, problem)
	}
	return p, name, nil
}

// named returns the provider of that name, or nil.
func (r *Registry) named(name string) *provider {
	name = normalizeName(name)
	if at := slices.IndexFunc(r.providers, func(p *provider) bool { return p.name == name }); at >= 0 {
		return r.providers[at]
	}
	return nil
}

// choices lists the usable providers and aliases, for an error message.
func (r *Registry) choices() string {
	providers, aliases := r.Usable()
	choices := "Usable providers: " + cmp.Or(strings.Join(providers, ", "), "none")
	if len(aliases) > 0 {
		choices += ". Aliases: " + strings.Join(aliases, ", ")
	}
	return choices
}

func (r *Registry) defaultModel(p *provider) string {
	if p.custom != nil || p.program != nil {
		return defaultName
	}
	if p.account != nil {
		return r.catalogue().Default(openAI)
	}
	if p.listed {
		return r.catalogue().Default(p.name)
	}
	for _, id := range slices.Sorted(maps.Keys(r.overrides)) {
		if provider, name := splitModel(id); provider == p.name {
			return name
		}
	}
	return defaultName
}

// Usable returns the providers that are set up, and the aliases that lead to them.
func (r *Registry) Usable() (providers, aliases []string) {
	for _, p := range r.providers {
		if p.setupProblem() == "" {
			providers = append(providers, p.name)
		}
	}
	for _, alias := range slices.Sorted(maps.Keys(r.aliases)) {
		if slices.Contains(providers, ProviderOf(r.aliases[alias])) {
			aliases = append(aliases, alias)
		}
	}
	return providers, aliases
}

// KeysFound returns the names of the variables that hold a provider's key.
func (r *Registry) KeysFound() []string {
	var found []string
	for _, p := range r.providers {
		for _, variable := range p.key.variables {
			if r.options.Getenv(variable) != "" && !slices.Contains(found, variable) {
				found = append(found, variable)
			}
		}
	}
	return found
}

// model returns what is known of a model, for any name that Resolve takes.
func (r *Registry) model(given string) (*model, error) {
	id, err := r.Resolve(given)
	if err != nil {
		return nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.models[id] == nil {
		providerName, name := splitModel(id)
		p := r.named(providerName)
		var listed catalogue.Model
		if p.listed {
			listed = r.catalogue().Find(p.name, name)
		} else if p.account != nil {
			listed = chatgpt.OnPlan(r.catalogue().Find(openAI, name))
		} else if p.vendor != "" && p.vendor != ollama && !p.plan {
			listed = r.catalogue().Find(p.vendor, name)
		}
		if p.cloud != nil && p.cloud.Regional(name) {
			listed = listed.InRegion()
		}
		r.models[id] = newModel(p, name, listed, r.overrides[id])
	}
	return r.models[id], nil
}
