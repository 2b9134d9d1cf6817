package llm

import (
	"context"
	"net/http"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/fault"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/ttl"
)

const (
	// A key from a command is often a short-lived token.
	commandKeyTTL = 5 * time.Minute
	// Long enough for a person to unlock a password manager.
	commandTimeout = 2 * time.Minute
)

// apiKey is a provider's key, from a variable, from login or from a command. It implements wire.Credentials.
type apiKey struct {
	provider  string
	options   *Options
	variables []string
	command   string
	header    string // the one that carries it; "" for a bearer token
	printed   *ttl.Cache[string]
}

// plain returns the key from the environment or from login. It is not cached, so that a login takes effect at once.
func (k *apiKey) plain() string {
	if key := k.options.firstSet(k.variables); key != "" {
		return key
	}
	key := strings.TrimSpace(k.options.StoredKey(k.provider))
	k.options.Secrets.Add(key)
	return key
}

// get returns the key, or "" if there is none.
func (k *apiKey) get(ctx context.Context) (string, error) {
	if k.command == "" {
		return k.plain(), nil
	}
	return k.printed.Get(ctx, func() (string, time.Duration, error) {
		ctx, cancel := context.WithTimeout(ctx, commandTimeout)
		defer cancel()
		output, err := k.options.RunCommand(ctx, k.command)
		key, _, _ := strings.Cut(strings.TrimSpace(output), "\n") // password managers put notes on further lines
		key = strings.TrimSpace(key)
		k.options.Secrets.Add(key)
		switch {
		case err != nil:
			return "", 0, fault.New(fault.Rejected, "the api_key_command of %s failed: %v", k.provider, err)
		case key == "":
			return "", 0, fault.New(fault.Rejected, "the api_key_command of %s printed no key", k.provider)
		}
		return key, commandKeyTTL, nil
	})
}

// Authorize implements wire.Credentials.
func (k *apiKey) Authorize(request *http.Request) error {
	key, err := k.get(request.Context())
	switch {
	case err != nil || key == "":
		return err
	case !httpguts.ValidHeaderFieldValue(key):
		return fault.New(fault.Rejected, "the key of %s holds a line break or another control character", k.provider)
	case k.header == "":
		request.Header.Set("Authorization", "Bearer "+key)
	default:
		request.Header.Set(k.header, key)
	}
	return nil
}

// Renew implements wire.Credentials. Only a command can give another key.
func (k *apiKey) Renew(ctx context.Context, refusal *fault.Error) bool {
	if k.command == "" || refusal.Status != http.StatusUnauthorized {
		return false
	}
	k.printed.Invalidate(ctx)
	return true
}
