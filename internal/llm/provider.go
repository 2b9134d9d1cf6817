package llm

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/tmc/langchaingo/llms"
	"golang.org/x/sync/semaphore"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/chatgpt"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/cli"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/cloud"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/ttl"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/wire"
)

// provider is one place that serves models: a built-in one, an entry under providers, or a model from Go code.
type provider struct {
	preset
	settings Provider
	options  *Options
	vendor   string // as in wire.Options

	endpoint *wire.Endpoint // its Base is nil if that is not set, or wrong
	key      *apiKey
	needsKey bool
	chosen   bool           // the user has named it, as the model or under providers
	cloud    cloud.Provider // nil unless it is one
	custom   llms.Model     // nil unless it is from Go code

	account *chatgpt.Account // nil unless it runs on a ChatGPT plan
	program *cli.Program     // nil unless it runs on an agent CLI
	clis    *cli.Pool

	calls  *semaphore.Weighted // max_concurrent of them, or Ollama's one
	server *ttl.Cache[serverKind]
}

func newProvider(defaults preset, settings Provider, options *Options, client *http.Client) *provider {
	if settings.API != "" { // It is a gateway with a cloud's name.
		defaults.newCloud = nil
	}
	ownWay := cmp.Or(settings.API, settings.APIKeyEnv, settings.APIKeyCommand) != ""
	if (defaults.plan && settings.BaseURL != "") || (defaults.name == chatGPT && ownWay) {
		defaults = preset{name: defaults.name} // It only has a plan's name, and so never gets the plan's tokens.
	}
	p := &provider{
		preset: defaults, settings: settings, options: options,
		calls:  semaphore.NewWeighted(int64(max(settings.MaxConcurrent, 1))),
		server: ttl.New[serverKind](),
	}
	address := cmp.Or(settings.BaseURL, options.firstSet(defaults.urlVariables))
	p.vendor = cmp.Or(vendorAt(address), defaults.vendorUnless(address))
	p.api = cmp.Or(api(normalizeName(settings.API)), defaults.apiAt(p.vendor))
	p.endpoint = &wire.Endpoint{
		Client: client, Base: p.parseBaseURL(cmp.Or(address, defaults.baseURL), p.vendor), Header: http.Header{},
		Timeout: cmp.Or(seconds(settings.TimeoutSeconds), p.defaultTimeout()),
	}
	p.addHeaders(defaults.headers)
	p.addHeaders(settings.Headers)
	p.setKey()
	if p.newCloud != nil {
		p.cloud = p.newCloud(cloud.Setup{Endpoint: *p.endpoint, Getenv: options.Getenv, Secrets: options.Secrets, RunCommand: options.RunCommand})
	}
	if p.name == chatGPT && p.plan {
		p.setAccount(address != "")
	}
	p.setProgram()
	p.rememberSecrets()
	return p
}

func (p *provider) setKey() {
	p.key = &apiKey{
		provider: p.name, options: p.options, variables: p.keyVariables, command: p.settings.APIKeyCommand, printed: ttl.New[string](),
	}
	p.endpoint.Credentials = p.key
	switch {
	case p.api == anthropicAPI:
		p.key.header = "X-Api-Key"
	case p.api == geminiAPI:
		p.key.header = "X-Goog-Api-Key"
	case p.name == azure && p.key.command == "": // A command gives an Entra token.
		p.key.header = "Api-Key"
	}
	keyless := p.name == ollama || p.newCloud != nil || p.settings.BaseURL != "" || (p.name == openAI && p.vendor == "")
	if variable := strings.TrimSpace(p.settings.APIKeyEnv); variable != "" {
		p.key.variables = []string{variable}
		keyless = false
	}
	p.needsKey = !keyless && p.key.command == ""
}

// setAccount has the provider call the API with the user's sign-in to ChatGPT.
func (p *provider) setAccount(mock bool) {
	issuer := chatgpt.Issuer
	if base := p.endpoint.Base; mock && base != nil {
		issuer = base.Scheme + "://" + base.Host
	}
	p.vendor = chatGPT
	p.needsKey = false
	p.settings.Stream = nil // A plan only streams.
	p.account = chatgpt.NewAccount(p.options.SignInFile, issuer, p.endpoint.Client, p.options.Secrets)
	p.endpoint.Credentials = p.account
}

// defaultTimeout returns how long the provider may be silent unless the user says otherwise.
func (p *provider) defaultTimeout() time.Duration {
	if p.api == geminiAPI || p.name == vertexAI { // Gemini can think for twenty minutes before its first byte.
		return 30 * time.Minute
	}
	return 10 * time.Minute
}

func seconds(count float64) time.Duration {
	const century = 100 * 365 * 24 * 3600
	return time.Duration(min(count, century) * float64(time.Second))
}

// addHeaders fills in each ${VARIABLE}, and leaves out a header whose value is then empty.
func (p *provider) addHeaders(headers map[string]string) {
	for name, value := range headers {
		if strings.Contains(value, "${") {
			value = os.Expand(value, func(variable string) string {
				p.rememberIfSecret(variable, p.options.Getenv(variable))
				return p.options.Getenv(variable)
			})
		}
		if value = strings.TrimSpace(value); value != "" {
			p.endpoint.Header.Set(name, value)
			p.rememberIfSecret(name, value[strings.LastIndexByte(value, ' ')+1:]) // without a scheme such as Bearer
		}
	}
}

func (p *provider) rememberSecrets() {
	for _, variable := range slices.Concat(p.keyVariables, p.key.variables) {
		p.options.Secrets.Add(strings.TrimSpace(p.options.Getenv(variable)))
	}
	base := p.endpoint.Base
	if base == nil {
		return
	}
	password, _ := base.User.Password()
	p.options.Secrets.Add(password)
	for name, values := range base.Query() {
		p.rememberIfSecret(name, values[0])
	}
}

// rememberIfSecret marks a value for redaction only if its name suggests a secret, or ordinary words would be redacted.
func (p *provider) rememberIfSecret(name, value string) {
	inName := func(word string) bool { return strings.Contains(strings.ToLower(name), word) }
	if slices.ContainsFunc([]string{"key", "token", "auth", "secret", "password", "cookie"}, inName) {
		p.options.Secrets.Add(strings.TrimSpace(value))
	}
}

// setupProblem returns what a person must do before the provider can be used, or "".
func (p *provider) setupProblem() string {
	switch {
	case p.custom != nil:
		return ""
	case p.program != nil || (p.plan && p.options.SeveralUsers):
		return p.planProblem()
	case p.account != nil && !p.options.HasLogin(p.name):
		return "run `mcp-subagents login chatgpt`"
	case p.needsKey && p.key.plain() == "" && (p.cloud != nil || p.endpoint.Base != nil):
		return fmt.Sprintf("set %s, or run `mcp-subagents login %s`", p.key.variables[0], p.name)
	case p.cloud != nil && (p.chosen || p.key.plain() != ""): // A machine's own role cannot be seen without the network.
		return ""
	case p.cloud != nil:
		return p.cloud.SetupProblem()
	case p.endpoint.Base == nil && len(p.urlVariables) > 0:
		return "set " + strings.Join(p.urlVariables, " or ") + " to an http or https URL"
	case p.endpoint.Base == nil:
		return "set its base_url to an http or https URL"
	}
	return ""
}

// admit waits until the provider takes another call, and returns a function to call at that call's end.
func (p *provider) admit(ctx context.Context, model string, request Request) (release func(), err error) {
	yield := func(wait func() error) error { return request.Observer.Wait(ctx, Delay{Model: model}, wait) }
	if p.program != nil && p.custom == nil { // The session keeps its place for as long as it has the CLI.
		return func() {}, p.clis.Admit(ctx, &request.Session.seat, yield)
	}
	request.Session.Close()
	if p.settings.MaxConcurrent == 0 && p.identify(ctx) != ollamaServer { // Ollama takes one unless that is set.
		return func() {}, nil
	}
	admitted := p.calls.TryAcquire(1)
	if !admitted {
		err = yield(func() error {
			err := p.calls.Acquire(ctx, 1)
			admitted = err == nil
			return err
		})
	}
	if err != nil && admitted {
		p.calls.Release(1)
	}
	return func() { p.calls.Release(1) }, err
}
