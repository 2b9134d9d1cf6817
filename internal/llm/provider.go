package llm

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/tmc/langchaingo/llms"
)

const (
	defaultTimeout = 10 * time.Minute
	// A key from a command is often a short-lived token.
	commandKeyTTL = 5 * time.Minute
	// Long enough for a person to unlock a password manager.
	commandTimeout = 2 * time.Minute
)

// provider is one place that serves models: a built-in one, an entry under providers, or a model from Go code.
type provider struct {
	preset
	options *Options
	client  *http.Client
	custom  llms.Model

	base       *url.URL // nil if it is not set, or wrong
	header     http.Header
	needsKey   bool
	keyCommand string
	timeout    time.Duration

	maxConcurrent int
	slots         limiter

	commandKey ttlCache[string]
	server     ttlCache[serverKind]
}

func newProvider(defaults preset, settings Provider, options *Options, client *http.Client) *provider {
	p := &provider{
		preset: defaults, options: options, client: client, header: http.Header{},
		keyCommand:    settings.APIKeyCommand,
		maxConcurrent: settings.MaxConcurrent,
		timeout:       cmp.Or(seconds(settings.TimeoutSeconds), defaultTimeout),
	}
	address := cmp.Or(settings.BaseURL, p.firstSet(defaults.urlVariables))
	keyless := defaults.name == ollama || settings.BaseURL != ""
	if defaults.name == openAI && address != "" { // another server that is compatible with OpenAI's
		p.api = chatAPI
		keyless = true
	}
	p.api = cmp.Or(api(normalizeName(settings.API)), p.api, chatAPI)
	p.base = p.parseBaseURL(cmp.Or(address, defaults.baseURL))

	if variable := strings.TrimSpace(settings.APIKeyEnv); variable != "" {
		options.Secrets.Add(p.firstSet(defaults.keyVariables))
		p.keyVariables = []string{variable}
		keyless = false
	}
	p.needsKey = !keyless && p.keyCommand == ""
	p.addHeaders(defaults.headers)
	p.addHeaders(settings.Headers)
	p.rememberSecrets()
	return p
}

func seconds(count float64) time.Duration {
	const century = 100 * 365 * 24 * 3600
	return time.Duration(min(count, century) * float64(time.Second))
}

func (p *provider) firstSet(variables []string) string {
	for _, variable := range variables {
		if value := strings.TrimSpace(p.options.Getenv(variable)); value != "" {
			return value
		}
	}
	return ""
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
			p.header.Set(name, value)
			p.rememberIfSecret(name, value[strings.LastIndexByte(value, ' ')+1:]) // without a scheme such as Bearer
		}
	}
}

func (p *provider) rememberSecrets() {
	for _, variable := range p.keyVariables {
		p.options.Secrets.Add(strings.TrimSpace(p.options.Getenv(variable)))
	}
	if p.base == nil {
		return
	}
	password, _ := p.base.User.Password()
	p.options.Secrets.Add(password)
	for name, values := range p.base.Query() {
		p.rememberIfSecret(name, values[0])
	}
}

// rememberIfSecret marks a value for redaction only if its name suggests a secret, or ordinary words would be redacted.
func (p *provider) rememberIfSecret(name, value string) {
	if containsAny(strings.ToLower(name), "key", "token", "auth", "secret", "password", "cookie") {
		p.options.Secrets.Add(strings.TrimSpace(value))
	}
}

// setupProblem returns what a person must do before the provider can be used, or "".
func (p *provider) setupProblem() string {
	switch {
	case p.custom != nil:
		return ""
	case p.base == nil && len(p.urlVariables) > 0:
		return "set " + strings.Join(p.urlVariables, " or ") + " to an http or https URL"
	case p.base == nil:
		return "set its base_url to an http or https URL"
	case p.needsKey && p.plainKey() == "":
		return fmt.Sprintf("set %s, or run `mcp-subagents login %s`", p.keyVariables[0], p.name)
	}
	return ""
}

// plainKey returns the key from the environment or from login. It is not cached, so that a login takes effect at once.
func (p *provider) plainKey() string {
	if key := p.firstSet(p.keyVariables); key != "" {
		return key
	}
	key := strings.TrimSpace(p.options.StoredKey(p.name))
	if key != "" {
		p.options.Secrets.Add(key)
	}
	return key
}

func (p *provider) key(ctx context.Context) (string, error) {
	if p.keyCommand == "" {
		return p.plainKey(), nil
	}
	return p.commandKey.get(ctx, func() (string, time.Duration, error) {
		ctx, cancel := context.WithTimeout(ctx, commandTimeout)
		defer cancel()
		output, err := p.options.RunCommand(ctx, p.keyCommand)
		key, _, _ := strings.Cut(strings.TrimSpace(output), "\n") // password managers put notes on further lines
		key = strings.TrimSpace(key)
		p.options.Secrets.Add(key)
		switch {
		case err != nil:
			return "", 0, newError(Rejected, "the api_key_command of %s failed: %v", p.name, err)
		case key == "":
			return "", 0, newError(Rejected, "the api_key_command of %s printed no key", p.name)
		}
		return key, commandKeyTTL, nil
	})
}

// acquire waits for one of the provider's max_concurrent slots. Ollama has one unless that is set.
func (p *provider) acquire(ctx context.Context, kind serverKind) (release func(), err error) {
	limit := p.maxConcurrent
	if limit == 0 && kind == ollamaServer {
		limit = 1
	}
	if limit == 0 {
		return func() {}, nil
	}
	return p.slots.acquire(ctx, limit)
}

// is reports whether this is the built-in provider of that name, or another at its host.
func (p *provider) is(name, host string) bool {
	return p.name == name || p.base.Hostname() == host
}
