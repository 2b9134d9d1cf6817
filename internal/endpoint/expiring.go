package endpoint

import (
	"maps"
	"sync"
	"time"
)

// An expiringSet is a set of ids, each with a time to live. The zero value is empty, and safe for concurrent use.
type expiringSet struct {
	mu      sync.Mutex
	expiry  map[string]time.Time
	sweepAt int // the size at which expired ids are next dropped
}

// add is put for an id that is not in the set. It reports false, and changes nothing, for one that is.
func (s *expiringSet) add(id string, ttl time.Duration) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Now().Before(s.expiry[id]) {
		return false
	}
	s.putLocked(id, ttl)
	return true
}

// put keeps id in the set for ttl from now. A ttl of zero removes it.
func (s *expiringSet) put(id string, ttl time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.putLocked(id, ttl)
}

func (s *expiringSet) contains(id string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return time.Now().Before(s.expiry[id])
}

func (s *expiringSet) putLocked(id string, ttl time.Duration) {
	now := time.Now()
	if s.expiry == nil {
		s.expiry = map[string]time.Time{}
	}
	if len(s.expiry) >= s.sweepAt {
		maps.DeleteFunc(s.expiry, func(_ string, expiry time.Time) bool { return !now.Before(expiry) })
		s.sweepAt = 2*len(s.expiry) + 64
	}
	s.expiry[id] = now.Add(ttl)
}
