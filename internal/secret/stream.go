package secret

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
)

// SafeLength returns the length of the longest start of text, of at most limit bytes, that Redact can be given apart from
// the rest: no secret lies across the cut, whatever comes after text.
func (s *Set) SafeLength(text string, limit int) int {
	s.mu.RLock()
	defer s.mu.RUnlock()
	cut := min(limit, len(text))
	for moved := true; moved; {
		moved = false
		for _, value := range s.values {
			for start := max(cut-len(value)+1, 0); start < cut; start++ {
				if strings.HasPrefix(value, text[start:min(start+len(value), len(text))]) {
					cut, moved = start, true
				}
			}
		}
	}
	return cut
}

// Digest returns a name for the secrets in the set, by which a text that was redacted earlier is known to be up to date.
func (s *Set) Digest() string {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(slices.Sorted(slices.Values(s.values)), "\x00"))))
}
