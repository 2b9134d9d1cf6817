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

const keysFile = "keys.json"

// A storedKey is one login. The file keeps them in the order in which they were made.
type storedKey struct {
	Provider string `json:"provider"`
	Key      string `json:"key"`
}

func readKeys(files *watch.Files, stateDir string) (keys []storedKey, err error) {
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
	for _, stored := range c.keys {
		if strings.EqualFold(stored.Provider, provider) {
			return stored.Key
		}
	}
	return ""
}

// SaveKey keeps a provider's key, as it was pasted, where only the user can read it.
func (c *Config) SaveKey(provider, key string) error {
	if key = pasted(key); key == "" {
		return errors.New("no key was given")
	}
	if strings.ContainsFunc(key, func(r rune) bool { return r <= ' ' || r >= unicode.MaxASCII }) {
		return errors.New("that is not a key: it holds a space, a line break or a character that is not ASCII; give the key alone")
	}
	return c.updateKeys(func(keys []storedKey) []storedKey {
		login := storedKey{Provider: strings.ToLower(provider), Key: key}
		if i := slices.IndexFunc(keys, func(stored storedKey) bool { return stored.Provider == login.Provider }); i >= 0 {
			return slices.Replace(keys, i, i+1, login)
		}
		return append(keys, login)
	})
}

// RemoveKey forgets a provider's key.
func (c *Config) RemoveKey(provider string) error {
	return c.updateKeys(func(keys []storedKey) []storedKey {
		return slices.DeleteFunc(keys, func(stored storedKey) bool { return strings.EqualFold(stored.Provider, provider) })
	})
}

func (c *Config) updateKeys(change func([]storedKey) []storedKey) error {
	if err := os.MkdirAll(c.ownState, 0o700); err != nil {
		return err
	}
	lock := flock.New(filepath.Join(c.ownState, "keys.lock"))
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	keys, err := readKeys(new(watch.Files), c.ownState)
	if err != nil {
		return err
	}
	return writeJSON(filepath.Join(c.ownState, keysFile), change(keys))
}

// writeJSON replaces a file whole, with mode 0600.
func writeJSON[T any](path string, value T) error {
	data, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	return fsx.WritePrivate(path, append(data, '\n'))
}

func remove(path string) error {
	if err := os.Remove(path); !watch.Missing(err) {
		return err
	}
	return nil
}
