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
	"golang.org/x/sync/semaphore"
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
	settings Provider
	options  *Options
	client   *http.Client
	custom   llms.Model

	base     *url.URL // nil if it is not set, or wrong
	header   http.Header
	needsKey bool
	timeout  time.Duration
	slots    *semaphore.Weighted // max_concurrent of them, or Ollama's one

	commandKey *ttlCache[string]
	server     *ttlCache[serverKind]
}

func newProvider(defaults preset, settings Provider, options *Options, client *http.Client) *provider {
	p := &provider{
		preset: defaults, settings: settings, options: options, client: client, header: http.Header{},
		timeout:    cmp.Or(seconds(settings.TimeoutSeconds), defaultTimeout),
		slots:      semaphore.NewWeighted(int64(max(settings.MaxConcurrent, 1))),
		commandKey: newTTLCache[string](),
		server:     newTTLCache[serverKind](),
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
	p.needsKey = !keyless && settings.APIKeyCommand == ""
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
	p.options.Secrets.Add(key)
	return key
}

func (p *provider) key(ctx context.Context) (string, error) {
	if p.settings.APIKeyCommand == "" {
		return p.plainKey(), nil
	}
	return p.commandKey.get(ctx, func() (string, time.Duration, error) {
		ctx, cancel := context.WithTimeout(ctx, commandTimeout)
		defer cancel()
		output, err := p.options.RunCommand(ctx, p.settings.APIKeyCommand)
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

// is reports whether this is the built-in provider of that name, or another at its host.
func (p *provider) is(name, host string) bool {
	return p.name == name || p.base.Hostname() == host
}
