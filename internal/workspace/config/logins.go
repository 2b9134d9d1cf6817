package config

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/gofrs/flock"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace/watch"
)

const (
	keysFile = "keys.json"
	// signInFile has the tokens for chatgpt. They change every hour, so they are no part of a Config.
	signInFile = "chatgpt.json"
)

// A Login is a provider that the login command has set up, with its key unless it runs on a plan. keysFile keeps them in
// the order in which they were made.
type Login struct {
	Provider string `json:"provider"`
	Key      string `json:"key,omitempty"`
}

func readLogins(files *watch.Files, stateDir string) (keys []Login, err error) {
	path := filepath.Join(stateDir, keysFile)
	data, err := files.Read(path)
	if watch.Missing(err) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if json.Unmarshal(data, &keys) != nil {
		return nil, fmt.Errorf("%s is damaged: remove it, and run `mcp-subagents login` again", path)
	}
	return keys, nil
}

// StoredKey returns the key that login had kept for a provider when c was read, or "".
func (c *Config) StoredKey(provider string) string {
	for _, stored := range c.Logins {
		if strings.EqualFold(stored.Provider, provider) {
			return stored.Key
		}
	}
	return ""
}

// HasLogin reports whether login had set a provider up when c was read.
func (c *Config) HasLogin(provider string) bool { return hasLogin(c.Logins, provider) }

func hasLogin(logins []Login, provider string) bool {
	return slices.ContainsFunc(logins, func(stored Login) bool { return strings.EqualFold(stored.Provider, provider) })
}

// SignInFile returns where the sign-in to ChatGPT is kept.
func (c *Config) SignInFile() string { return filepath.Join(c.userStateDir, signInFile) }

// SavePlan records a login that has no key.
func (c *Config) SavePlan(provider string) error {
	return c.updateLogins(func(logins []Login) []Login {
		if hasLogin(logins, provider) {
			return logins
		}
		return append(logins, Login{Provider: strings.ToLower(provider)})
	})
}

// SaveKey keeps a provider's key, as it was pasted, where only the user can read it.
func (c *Config) SaveKey(provider, key string) error {
	if key = cleanValue(key); key == "" {
		return errors.New("no key was given")
	}
	if strings.ContainsFunc(key, func(r rune) bool { return r <= ' ' || r >= unicode.MaxASCII }) {
		return errors.New("that is not a key: it holds a space, a line break or a character that is not ASCII; give the key alone")
	}
	fresh := Login{Provider: strings.ToLower(provider), Key: key}
	return c.updateLogins(func(keys []Login) []Login {
		if i := slices.IndexFunc(keys, func(stored Login) bool { return stored.Provider == fresh.Provider }); i >= 0 {
			return slices.Replace(keys, i, i+1, fresh)
		}
		return append(keys, fresh)
	})
}

// RemoveKey forgets a provider's login, and its key if it has one.
func (c *Config) RemoveKey(provider string) error {
	return c.updateLogins(func(keys []Login) []Login {
		return slices.DeleteFunc(keys, func(stored Login) bool { return strings.EqualFold(stored.Provider, provider) })
	})
}

// updateLogins rewrites keysFile under a lock, so that two logins at once both last.
func (c *Config) updateLogins(change func([]Login) []Login) error {
	if err := os.MkdirAll(c.userStateDir, 0o700); err != nil {
		return err
	}
	lock := flock.New(filepath.Join(c.userStateDir, "keys.lock"))
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	keys, err := readLogins(new(watch.Files), c.userStateDir)
	if err != nil {
		return err
	}
	data, _ := json.MarshalIndent(change(keys), "", "  ") // It is plain data.
	return fsx.WritePrivate(filepath.Join(c.userStateDir, keysFile), append(data, '\n'))
}
