// Package secret remembers the keys and tokens of this process, so that they can be kept out of all that it outputs.
//
// It also takes the credentials out of settings files such as .npmrc. format.go knows those files by name, find.go finds
// the credentials in one, and mask.go hides them and puts them back. repository.go finds such files in a git repository.
package secret

import (
	"slices"
	"strings"
	"sync"
)

// Shorter values are placeholders such as "ollama" or "none". Hiding them would mangle ordinary text.
const minLength = 8

// Set is a set of secret values. The zero value is empty, and it is safe for concurrent use.
type Set struct {
	mu     sync.RWMutex
	values []string // longest first, so that a secret which contains another is redacted whole
}

// Add remembers values.
func (s *Set) Add(values ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, value := range values {
		if len(value) >= minLength && !slices.Contains(s.values, value) {
			s.values = append(s.values, value)
		}
	}
	slices.SortFunc(s.values, func(a, b string) int { return len(b) - len(a) })
}

// Redact returns text with every secret replaced.
func (s *Set) Redact(text string) string {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for _, value := range s.values {
		text = strings.ReplaceAll(text, value, "[redacted]")
	}
	return text
}

// In reports whether text holds a secret.
func (s *Set) In(text string) bool { return s.Redact(text) != text }

// IsName reports whether the name of a variable or header marks its value as a credential. Only such values
// are redacted, since redacting one such as HOME's would mangle ordinary text.
func IsName(name string) bool {
	name = "_" + strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
	endings := []string{
		"_KEY", "_KEYS", "APIKEY", "TOKEN", "_PAT", "SECRET", "PASSWORD", "PASSWD", "PASSPHRASE", "_AUTH", "_AUTHORIZATION",
		"_AUTH_CONTENT", "_COOKIE", "DATABASE_URL", "OTLP_HEADERS", "TRACES_HEADERS",
	}
	return strings.Contains(name, "API_KEY") || strings.Contains(name, "BEARER_TOKEN") ||
		slices.ContainsFunc(endings, func(ending string) bool { return strings.HasSuffix(name, ending) })
}
